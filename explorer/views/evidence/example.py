from headscope.explorer.document.example import LIST, Example
from headscope.explorer.document.state import State
from headscope.explorer.registry import View

REPEATS = Example(
    "A head's best examples",
    "In head 5.5's strongest links, the key follows an earlier copy of the query.",
    State(text=LIST, head=(5, 5), view=View.EVIDENCE),
)
