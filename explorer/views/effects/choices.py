"""What the user can choose in “Which heads matter”, and its example."""

from dataclasses import dataclass, replace
from enum import StrEnum
from typing import Self

from headscope.explorer.document.example import (
    DRINK,
    EIFFEL,
    MARY_GIVES,
    MARY_OR_JOHN,
    Example,
    word,
)
from headscope.explorer.document.fields import Count, Mark
from headscope.explorer.document.splice import Splice
from headscope.explorer.document.state import Question, State
from headscope.explorer.registry import View
from headscope.language import Message
from headscope.models.masks import Mode


class Method(StrEnum):
    """How the effect of a head or a token is measured."""

    DIRECT = "direct"
    ZERO = "zero"
    MEAN = "mean"
    PATCH = "patch"
    TOKENS = "tokens"
    KNOCKOUT = "knockout"


# These replace each head's output in turn, and differ in what they replace it with.
REPLACING_METHODS = (Method.ZERO, Method.MEAN, Method.PATCH)


@dataclass(frozen=True)
class EffectsChoices:
    """The method that “Which heads matter” uses."""

    method: Method = Method.DIRECT
    together: tuple[Mark, ...] = ()  # the tokens that the knockout also hides as a group
    layers: Count = 3  # the size of the knockout's window of layers

    def carried_in_a(self, splice: Splice) -> Self:
        """Returns the choices after an edit of text A, less any token that the edit removed."""
        marks = (splice.carry(mark) for mark in self.together)
        return replace(self, together=tuple(mark for mark in marks if mark))

    @property
    def mask(self) -> Mode:
        """Returns the ablation whose effect the cells show, which a right-click therefore sets."""
        return Mode.MEAN if self.method is Method.MEAN else Mode.ZERO


CHOICES = EffectsChoices


NAMES = Example(
    Message("Which heads pick the name"),
    Message(
        "L9 H9 pushes hardest for “Mary”. Choose “Replace heads” to see that it is not missed."
    ),
    State(text=DRINK, other=MARY_GIVES, head=(9, 9), view=View.EFFECTS, question=MARY_OR_JOHN),
)


FACT = Example(
    Message("Where a fact moves"),
    Message(
        "The tower is hidden from the last word, a few layers at a time. Try other tokens together."
    ),
    State(text=EIFFEL, head=(9, 8), view=View.EFFECTS, question=Question(" Paris")).choosing(
        EffectsChoices(
            Method.KNOCKOUT, tuple(word(EIFFEL, piece) for piece in ("E", "iff", "el", "Tower"))
        )
    ),
)
