"""What the user can choose in the Circuit view, and its examples."""

from dataclasses import dataclass

from headscope.explorer.document.example import DRINK, MARY_GIVES, Example
from headscope.explorer.document.fields import Count
from headscope.explorer.document.state import Question, Side, State
from headscope.explorer.registry import View
from headscope.language import Message
from headscope.models.core.config import Config

MAX_NODES = 60  # a picture with more would be unreadable


@dataclass(frozen=True)
class CircuitChoices:
    """How many nodes the Circuit view keeps, and whether MLPs are among them."""

    kept: Count = 20
    mlps: bool = False

    def has_mlps(self, config: Config) -> bool:
        return self.mlps and bool(config.d_mlp)


CHOICES = CircuitChoices


CIRCUIT = Example(
    Message("A circuit finds the name"),
    Message("L5 H5 at “John” feeds L8 H6, which feeds L9 H9. Click a head to see what feeds it."),
    State(text=DRINK, other=MARY_GIVES, side=Side.DIFFERENCE, head=(9, 9), view=View.CIRCUIT),
)
WAR = "The war lasted from the year 1732 to the year 17"
GREATER_THAN = Example(
    Message("A later year, with MLPs"),
    Message("L9 H1 brings “32” to the end, and MLPs 8 to 11 turn it into later years."),
    State(
        text=WAR,
        other=WAR.replace("1732", "1701"),
        side=Side.DIFFERENCE,
        head=(9, 1),
        view=View.CIRCUIT,
        question=Question("33-99", "00-32"),
    ).choosing(CircuitChoices(14, mlps=True)),
)
