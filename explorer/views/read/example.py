from headscope.explorer.document.example import Example
from headscope.explorer.document.state import State
from headscope.explorer.registry import View
from headscope.explorer.views.read.choices import ReadChoices, Tint
from headscope.models.masks import Mode

KEEPER = (
    "The keeper of Karsk Point wrote everything in a green ledger. Ships, storms and visitors all "
    "went into it. When the lamp was automated, the keeper of Karsk Point took the green "
    "ledger home."
)
FORGETTING = Example(
    "A model that forgets a name",
    "With five induction heads given their means, the second “Point” is a surprise. Zero harms "
    "other words instead.",
    State(text=KEEPER, head=(5, 5), view=View.READ)
    .with_mask([(5, 1), (5, 5), (6, 9), (7, 2), (7, 10)], Mode.MEAN)
    .choosing(ReadChoices(Tint.HARM)),
)
