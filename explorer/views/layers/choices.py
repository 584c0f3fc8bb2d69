"""How far up the model the user has followed the token, and the view's example."""

from dataclasses import dataclass

from headscope.explorer.document.example import MADRID, Example
from headscope.explorer.document.fields import Whole
from headscope.explorer.document.state import State
from headscope.explorer.registry import View
from headscope.language import Message


@dataclass(frozen=True)
class LayersChoices:
    """The stop that Play is at."""

    stop: Whole | None = None  # 0 is the embedding; by default the whole way is shown


CHOICES = LayersChoices

TAKING_OVER = Example(
    Message("An answer takes shape"),
    Message("Read from the bottom up: it guesses “English” until layer 9. Press Play to follow."),
    State(text=MADRID, head=(9, 8), view=View.LAYERS),
)
