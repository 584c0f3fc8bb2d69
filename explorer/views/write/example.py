from headscope.explorer.document.example import DAYS, Example
from headscope.explorer.document.state import State
from headscope.explorer.registry import View
from headscope.explorer.views.write.choices import WriteChoices
from headscope.models.masks import Mode

STUTTER = Example(
    "A model that stutters",
    "With head 0.10 zeroed, it never gets past Thursday. The head's mean does no such harm.",
    State(text=DAYS, head=(0, 10), view=View.WRITE)
    .with_mask([(0, 10)], Mode.ZERO)
    .choosing(WriteChoices(count=8)),
)
