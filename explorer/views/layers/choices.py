"""The example of the Layers view, which has no choices of its own."""

from headscope.explorer.document.example import DAYS, Example
from headscope.explorer.document.state import State
from headscope.explorer.registry import View

CHOICES = None


DAYS_IN_TURN = Example(
    "An answer takes shape",
    "Read from the bottom up: “Friday” is the top guess only from layer 9 on.",
    State(text=DAYS, head=(9, 1), view=View.LAYERS),
)
