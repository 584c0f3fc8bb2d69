"""What the user can choose in the Circuit view, and its example."""

from dataclasses import dataclass

from headscope.explorer.document.example import DRINK, MARY_GIVES, Example
from headscope.explorer.document.fields import Count
from headscope.explorer.document.state import Side, State
from headscope.explorer.registry import View

MOST = 60  # heads; more could not be read


@dataclass(frozen=True)
class CircuitChoices:
    """How many heads the Circuit view keeps."""

    kept: Count = 20


CHOICES = CircuitChoices


CIRCUIT = Example(
    "A circuit finds the name",
    "Head 5.5 at “John” feeds 8.6, which feeds 9.9. Click a head to see what feeds it.",
    State(text=DRINK, other=MARY_GIVES, side=Side.DIFFERENCE, head=(9, 9), view=View.CIRCUIT),
)
