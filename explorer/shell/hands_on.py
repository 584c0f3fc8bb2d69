"""The examples that edit attention by hand: scaled heads, a cut link and tables of weights."""

import re
from dataclasses import replace

from headscope.explorer.document.example import CAT, JORDAN, Example, word
from headscope.explorer.document.masks import CUT, MaskEntry, of_heads
from headscope.explorer.document.state import State
from headscope.language import Message
from headscope.models.tokenizers.base import Anchor

# The scores that Giles Thomas imagines for the sentence, in part 13 of “Writing an LLM from
# scratch” (CC BY 4.0). Rows are queries.
CLEVER = (
    (1,),
    (0.2, 1),
    (0.6, 0.8, 1),
    (0.1, 0, 0.85, 1),
    (0, 0.1, 0.4, 0.6, 1),
    (0, 0, 0, 0, 0.1, 1),
    (0, 0, 0.2, 0.8, 0.7, 0.6, 1),
)
DUMB_TABLE = (
    (0,),
    (0, 0),
    (0.8, 0, 1),
    (0, 0, 0, 0),
    (0, 0, 0, 0, 0),
    (0, 0, 0, 0, 0, 0),
    (0.1, 0, 0, 0, 0, 0.8, 1),
)
CREDIT = Message(
    "These weights are from Giles Thomas's “Writing an LLM from scratch”, 13 (CC BY 4.0)."
)


def _state_with_table(rows: tuple[tuple[float, ...], ...]) -> State:
    """Returns the default State, with the default head's attention weights set to a table."""
    anchors = tuple(Anchor(match.start()) for match in re.finditer(r"\w+", CAT))
    table = tuple(tuple(map(float, row)) for row in rows)
    mask = replace(MaskEntry.of_head(State.head), keys=anchors, table=table)
    return State(masks=(mask,))


_JORDAN_ANCHOR = word(JORDAN, "Jordan")
_MICHAEL_ANCHOR = word(JORDAN, "Michael")
HANDS_ON = (
    Example(
        Message("Turn two heads backwards"),
        Message(
            "With L10 H9 and L9 H7 at strength −1, “he” comes before “she”. Drag the Strength dial."
        ),
        State(text="The nurse said that", head=(10, 9), masks=of_heads([(10, 9), (9, 7)], -1.0)),
    ),
    Example(
        Message("A word that may not see another"),
        Message("In L0 H7, “Jordan” may not see “Michael”. Drag the dashed arc up, to let it."),
        State(
            text=JORDAN,
            head=(0, 7),
            pinned=_JORDAN_ANCHOR,
            masks=(MaskEntry((0, 0), 7, CUT, (_JORDAN_ANCHOR,), (_MICHAEL_ANCHOR,)),),
        ),
    ),
    Example(
        Message("The blog's clever table"),
        Message("{credit} Rows are scaled to sum to 1.", credit=CREDIT),
        _state_with_table(CLEVER),
    ),
    Example(
        Message("The blog's dumb table"),
        Message("{credit} A row of zeros goes to the start.", credit=CREDIT),
        _state_with_table(DUMB_TABLE),
    ),
)
