"""What the user can choose in the Write view, and its example."""

from dataclasses import dataclass
from typing import ClassVar

from headscope.explorer.document.example import DAYS, Example
from headscope.explorer.document.fields import Count, Whole
from headscope.explorer.document.masks import of_heads
from headscope.explorer.document.state import State
from headscope.explorer.registry import View
from headscope.language import Message


@dataclass(frozen=True)
class WriteChoices:
    """How many tokens the Write view writes, how it picks them, and any chat question."""

    count: Count = 32
    sampled: bool = False
    seed: Whole = 0
    question: str = ""  # for a model with a chat template, which then answers it

    shows_its_text: ClassVar[bool] = True

    @property
    def contents(self) -> str:
        """Returns a phrase that names the user's text in these choices, or "" if there is none."""
        return Message("the question that you asked in Write") if self.question else ""


CHOICES = WriteChoices


STUTTER = Example(
    Message("A model that stutters"),
    Message(
        "With L0 H10 switched off, it never gets past Thursday. The head's mean does no such harm."
    ),
    State(text=DAYS, head=(0, 10), view=View.WRITE, masks=of_heads([(0, 10)])).choosing(
        WriteChoices(count=8)
    ),
)
