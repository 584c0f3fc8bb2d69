"""What the user can choose in “What and where”, and its example."""

from dataclasses import dataclass
from typing import ClassVar

from headscope.explorer.document.example import Example
from headscope.explorer.document.fields import Whole
from headscope.explorer.document.state import State
from headscope.explorer.registry import View
from headscope.language import Message


@dataclass(frozen=True)
class ProbeChoices:
    """The words that the user added to “What and where”, and the position that is marked."""

    words: str = ""  # more words to try, with spaces between them
    # How many tokens before the chosen one. 0 is wherever a word gets the most attention.
    back: Whole = 0

    shows_its_text: ClassVar[bool] = True

    @property
    def contents(self) -> str:
        return Message("the words that you added to What and where") if self.words else ""


CHOICES = ProbeChoices


SAME_WORD = Example(
    Message("A head that looks for the same word"),
    Message("L3 H0 wants another “cat”, anywhere. L4 H11 wants one place, whatever is in it."),
    State(text="The fat cat sat on the cat", head=(3, 0), view=View.PROBE),
)
