"""The example of the Layers view, which has no choices of its own."""

from headscope.explorer.document.example import DAYS, Example
from headscope.explorer.document.state import State
from headscope.explorer.registry import View
from headscope.language import Message

CHOICES = None


DAYS_IN_TURN = Example(
    Message("An answer takes shape"),
    Message("Read from the bottom up: “Friday” is the top guess only from layer 9 on."),
    State(text=DAYS, head=(9, 1), view=View.LAYERS),
)
