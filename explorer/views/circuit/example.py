from headscope.explorer.document.example import DRINK, MARY_GIVES, Example
from headscope.explorer.document.pairs import bundled
from headscope.explorer.document.state import Side, State
from headscope.explorer.registry import View
from headscope.explorer.views.circuit.choices import CircuitChoices

CIRCUIT = Example(
    "A circuit finds the name",
    "Head 5.5 at “John” feeds 8.6, which feeds 9.9. Click a head to see what feeds it.",
    State(text=DRINK, other=MARY_GIVES, side=Side.DIFFERENCE, head=(9, 9), view=View.CIRCUIT),
)
MANY = Example(
    "The same circuit in 20 sentences",
    "Each dot is one pair of sentences. Click a pair to see its own circuit.",
    State(
        text=DRINK,
        head=(9, 9),
        view=View.CIRCUIT,
        pairs=bundled("indirect-objects"),
        over_pairs=True,
    ).choosing(CircuitChoices(26)),
)
