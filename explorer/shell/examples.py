"""Texts worth a look, each with what to look for. The hints describe GPT-2 small."""

from headscope.explorer.document.example import CAT, DAYS, DRINK, LIST, Example
from headscope.explorer.document.state import State
from headscope.explorer.registry import View
from headscope.explorer.views.effects.choices import EffectsChoices

MARY_OR_JOHN = EffectsChoices(
    target=" Mary", rival=" John", donor=DRINK.replace(", John", ", Mary")
)


EXAMPLES = (
    Example(
        "A noun finds its article",
        "In head 3.2, “mat” looks at “the”. Click “cat”, and it looks at “The”.",
        State(text=CAT, head=(3, 2)),
    ),
    Example(
        "One mask changes the answer",
        "Mask head 0.10 (Ctrl+M), and “Mary” loses nearly all of its lead over “John”.",
        State(text=DRINK, head=(0, 10)).choosing(MARY_OR_JOHN),
    ),
    Example(
        "Which heads pick the name",
        "Head 9.9 pushes hardest for “Mary”. Choose “Mask: zero” to see that it is not missed.",
        State(text=DRINK, head=(9, 9), view=View.EFFECTS).choosing(MARY_OR_JOHN),
    ),
    Example(
        "The previous token",
        "Head 4.11 looks one token back, whatever you type.",
        State(text="Every token here looks at the one before it", head=(4, 11)),
    ),
    Example(
        "Copying from earlier",
        "Head 5.5 finds what followed this word the last time, and so predicts it.",
        State(text=LIST, head=(5, 5)),
    ),
    Example(
        "An answer takes shape",
        "Read the layers from the top: “Friday” takes the lead only after layer 9.",
        State(text=DAYS, head=(9, 1), view=View.LAYERS),
    ),
    Example(
        "Characters in pieces",
        "GPT-2 reads bytes, so one character can take three tokens.",
        State(text="猫坐在垫子上", head=(4, 11)),
    ),
)
