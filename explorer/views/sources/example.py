from headscope.explorer.document.example import Example
from headscope.explorer.document.state import State
from headscope.explorer.registry import View

INDUCTION = Example(
    "One head feeds another",
    "Click 4.11: it told “ley” which token came before it.",
    State(text="Mr Dursley was the director of a firm. Mr Durs", head=(5, 5), view=View.SOURCES),
)
