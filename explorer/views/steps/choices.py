"""What the user can choose in “Step by step”, its folds, and its examples."""

from dataclasses import dataclass, replace
from typing import ClassVar

from headscope.explorer.document.example import MADRID, Example, word
from headscope.explorer.document.state import Fold, State
from headscope.explorer.registry import View
from headscope.language import Message

FOLDS = (Fold.QUERY, View.PROBE, View.SOURCES, Fold.ARITHMETIC)


@dataclass(frozen=True)
class StepsChoices:
    """The words that the user adds to a link's table, and how the arithmetic lists the keys."""

    centre_keys: bool = False
    by_weight: bool = False  # list the strongest keys first
    every_key: bool = False  # or else only the strongest
    words: str = ""  # with spaces between them

    shows_its_text: ClassVar[bool] = True

    @property
    def contents(self) -> str:
        return Message("the words that you tried in Step by step") if self.words else ""


CHOICES = StepsChoices


def open_fold(state: State) -> Fold | View | None:
    """Returns the fold that is open under the table. Only one is at a time."""
    if state.view.is_fold:
        return state.view
    return next((fold for fold in FOLDS if fold in state.unfolded), None)


def with_fold(state: State, fold: Fold | View | None) -> State:
    """Returns the State in Step by step, with this fold open and no other."""
    unfolded = tuple(other for other in state.unfolded if other not in FOLDS)
    state = replace(state, view=fold if isinstance(fold, View) else View.STEPS, unfolded=unfolded)
    return state.unfolding(fold) if isinstance(fold, Fold) else state


def _example(title: str, hint: str, text: str, head: tuple[int, int], key: str) -> Example:
    return Example(title, hint, State(text=text, head=head, second=word(text, key)))


TABLES = (
    _example(
        Message("From a country to its language"),
        Message("L11 H2 looks for a place, and writes its language. Click a word of the table."),
        MADRID,
        (11, 2),
        "Madrid",
    ),
    _example(
        Message("The next in a series"),
        Message("L9 H1 looks for a day or a month, and writes the next one."),
        "Monday, Tuesday, Wednesday,",
        (9, 1),
        "Wednesday",
    ),
    _example(
        Message("From “either” to “or”"),
        Message("L8 H5 writes “or” after “either”, and “nor” after “neither”."),
        "You can either stay here",
        (8, 5),
        "either",
    ),
    _example(
        Message("He, she or it"),
        Message("L10 H9 writes a pronoun. Type “mother” or “medication” under the table."),
        "The nurse said that",
        (10, 9),
        "nurse",
    ),
    _example(
        Message("From a word to its initial"),
        Message("L10 H10 writes the first letter of the word that it looks at."),
        "The Global Water Project (GW",
        (10, 10),
        "Project",
    ),
)
