"""What the user can choose in “Which heads matter”, and its example."""

from dataclasses import dataclass
from enum import StrEnum

from headscope.explorer.document.example import DRINK, MARY_GIVES, MARY_OR_JOHN, Example
from headscope.explorer.document.state import State
from headscope.explorer.registry import View
from headscope.models.masks import Mode


class Method(StrEnum):
    """How the effect of a head or a token is measured."""

    DIRECT = "direct"
    ZERO = "zero"
    MEAN = "mean"
    PATCH = "patch"
    TOKENS = "tokens"


@dataclass(frozen=True)
class EffectsChoices:
    """The method that “Which heads matter” uses."""

    method: Method = Method.DIRECT

    @property
    def mask(self) -> Mode:
        """Returns the mask whose effect the cells show, which a right-click therefore sets."""
        return Mode.MEAN if self.method is Method.MEAN else Mode.ZERO


CHOICES = EffectsChoices


NAMES = Example(
    "Which heads pick the name",
    "Head 9.9 pushes hardest for “Mary”. Choose “Mask: zero” to see that it is not missed.",
    State(text=DRINK, other=MARY_GIVES, head=(9, 9), view=View.EFFECTS, question=MARY_OR_JOHN),
)
