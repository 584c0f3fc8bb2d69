"""The examples that the window offers, each with a hint. The hints describe GPT-2 small."""

from headscope.explorer.document.example import CAT, DRINK, JORDAN, LIST, Example, word
from headscope.explorer.document.state import State
from headscope.explorer.registry import View
from headscope.explorer.shell.hands_on import HANDS_ON
from headscope.explorer.shell.keys import native_text, shortcuts
from headscope.explorer.tables.pairs import bundled
from headscope.explorer.views.answer.choices import MANY_LINKS, MISTAKE, ONE_LINK
from headscope.explorer.views.circuit.choices import CIRCUIT, GREATER_THAN, CircuitChoices
from headscope.explorer.views.effects.choices import FACT, NAMES
from headscope.explorer.views.evidence.choices import REPEATS
from headscope.explorer.views.hand.choices import ARTICLE_HEAD
from headscope.explorer.views.layers.choices import TAKING_OVER
from headscope.explorer.views.probe.choices import SAME_WORD
from headscope.explorer.views.read.choices import FORGETTING
from headscope.explorer.views.sources.choices import INDUCTION
from headscope.explorer.views.steps.choices import TABLES
from headscope.explorer.views.training.choices import LEARNING
from headscope.explorer.views.write.choices import STUTTER
from headscope.language import Message

MANY = Example(
    Message("The same circuit in 20 sentences"),
    Message("Each dot is one pair of sentences. Click a pair to see its own circuit."),
    State(
        text=DRINK,
        head=(9, 9),
        view=View.CIRCUIT,
        pairs=bundled("indirect-objects"),
        over_pairs=True,
    ).choosing(CircuitChoices(26)),
)
EXAMPLES_BY_QUESTION = {
    Message("Where does a head look?"): (
        Example(
            Message("Is it an article head?"),
            Message(
                "In L3 H2, “cat” looks at “The”. Change that to “Big”, and it looks just as hard."
            ),
            State(text=CAT, head=(3, 2), pinned=word(CAT, "cat")),
        ),
        Example(
            Message("The previous token"),
            Message("L4 H11 looks one token back, whatever you type."),
            State(text="Every token here looks at the one before it", head=(4, 11)),
        ),
        Example(
            Message("Looking back for a repeat"),
            Message(
                "L5 H5 looks at what followed this word the last time. Change “tiger”, and it "
                "follows."
            ),
            State(text=LIST, head=(5, 5)),
        ),
        SAME_WORD,
        REPEATS,
        INDUCTION,
        Example(
            Message("Characters in pieces"),
            Message("GPT-2 reads bytes, so one character can take three tokens."),
            State(text="猫坐在垫子上", head=(4, 11)),
        ),
    ),
    Message("What does a head write?"): TABLES,
    Message("What if I change a head?"): (
        Example(
            Message("One head holds up the answer"),
            Message(
                "Switch L0 H7 off ({keys}), and “basketball” falls from 50% to under 20%.",
                keys=native_text(shortcuts().mask),
            ),
            State(text=JORDAN, head=(0, 7)),
        ),
        *HANDS_ON,
        STUTTER,
    ),
    Message("Why this word?"): (ONE_LINK, MANY_LINKS, MISTAKE, TAKING_OVER),
    Message("How do heads work together?"): (NAMES, FACT, CIRCUIT, MANY, GREATER_THAN),
    Message("What does a long text cost?"): (FORGETTING,),
    Message("Where do heads come from?"): (ARTICLE_HEAD, LEARNING),
}
EXAMPLES = tuple(example for group in EXAMPLES_BY_QUESTION.values() for example in group)
