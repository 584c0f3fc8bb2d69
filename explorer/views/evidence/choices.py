"""What the user can choose in the Evidence view, and its example."""

from dataclasses import dataclass
from enum import StrEnum
from typing import ClassVar

from headscope.explorer.document.example import LIST, Example
from headscope.explorer.document.state import State
from headscope.explorer.registry import View
from headscope.language import Message


class Listing(StrEnum):
    """Which list the Evidence view shows."""

    STRONGEST = "strongest"  # the links with the largest weights
    FAVOURED = "favoured"  # the pairs of tokens and the distances that get the most attention
    WRONGEST = "wrongest"  # the links on which the head differs most from its rule


@dataclass(frozen=True)
class EvidenceChoices:
    """The list that the Evidence view shows, and the text that it searches."""

    listing: Listing = Listing.STRONGEST
    name: str = ""  # the name of the user's file
    text: str = ""  # the file's text; if it is empty, the reference text is searched

    shows_its_text: ClassVar[bool] = False

    @property
    def contents(self) -> str:
        """Returns a phrase that names the user's text in these choices, or "" if there is none."""
        if not self.text:
            return ""
        return Message("the whole text of {name}, which Evidence searches", name=self.name)


CHOICES = EvidenceChoices


REPEATS = Example(
    Message("A head's best examples"),
    Message("In head 5.5's strongest links, the key follows an earlier copy of the query."),
    State(text=LIST, head=(5, 5), view=View.EVIDENCE),
)
