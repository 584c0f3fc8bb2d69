from headscope.explorer.document.example import DRINK, MARY_GIVES, MARY_OR_JOHN, Example
from headscope.explorer.document.state import State
from headscope.explorer.registry import View

NAMES = Example(
    "Which heads pick the name",
    "Head 9.9 pushes hardest for “Mary”. Choose “Mask: zero” to see that it is not missed.",
    State(text=DRINK, other=MARY_GIVES, head=(9, 9), view=View.EFFECTS, question=MARY_OR_JOHN),
)
