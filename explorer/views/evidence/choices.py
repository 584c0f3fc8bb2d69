"""What the user can choose in Where it matters, and its examples."""

from dataclasses import dataclass
from enum import StrEnum
from typing import ClassVar

from headscope.explorer.document.example import LIST, Example
from headscope.explorer.document.state import State
from headscope.explorer.registry import View
from headscope.language import Message


class Listing(StrEnum):
    """Which list the view shows."""

    MATTERS = "matters"  # the passages in which the head moves a next token most
    STRONGEST = "strongest"  # the links with the largest weights


@dataclass(frozen=True)
class EvidenceChoices:
    """The list that the view shows, and the text that it searches."""

    listing: Listing = Listing.MATTERS
    name: str = ""  # the name of the user's file
    text: str = ""  # the file's text; if it is empty, model-written texts are searched

    shows_its_text: ClassVar[bool] = False

    @property
    def contents(self) -> str:
        """Returns a phrase that names the user's text in these choices, or "" if there is none."""
        if not self.text:
            return ""
        return Message("the whole text of {name}, which you searched", name=self.name)


CHOICES = EvidenceChoices


REPEATS = Example(
    Message("A head's best examples"),
    Message("In L5 H5's strongest links, the key follows an earlier copy of the query."),
    State(text=LIST, head=(5, 5), view=View.EVIDENCE).choosing(EvidenceChoices(Listing.STRONGEST)),
)
