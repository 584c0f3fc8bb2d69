"""What the user can choose in “Why this word?”, and its examples."""

from dataclasses import dataclass

from headscope.explorer.document.example import DAYS, EIFFEL, JORDAN, Example
from headscope.explorer.document.fields import Count
from headscope.explorer.document.state import Question, State
from headscope.explorer.registry import View
from headscope.language import Message

MAX_LINKS = 20  # a picture with more would be unreadable


@dataclass(frozen=True)
class AnswerChoices:
    """How many links are drawn, and whether they are those for the answer or against it."""

    count: Count | None = None  # by default, enough links to make most of the effect
    against: bool = False


CHOICES = AnswerChoices

ONE_LINK = Example(
    Message("Why basketball?"),
    Message(
        "A head in layer 0 joins the two halves of the name. Later heads carry that to the end."
    ),
    State(text=JORDAN, head=(0, 7), view=View.ANSWER),
)
MANY_LINKS = Example(
    Message("Why Friday?"),
    Message(
        "Here no one link decides. The curve shows the answer fading as more of them are muted."
    ),
    State(text=DAYS, view=View.ANSWER),
)
MISTAKE = Example(
    Message("Why not Paris?"),
    Message("GPT-2 puts the Eiffel Tower in London, but only just. These links hold “Paris” back."),
    State(text=EIFFEL, view=View.ANSWER, question=Question(" Paris")).choosing(
        AnswerChoices(against=True)
    ),
)
