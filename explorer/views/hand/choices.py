"""What the user chooses in “By hand”, and the heads to start from."""

from dataclasses import dataclass, replace
from typing import NamedTuple

from headscope.explorer.document.example import Example, word
from headscope.explorer.document.state import Side, State
from headscope.explorer.registry import View
from headscope.language import Message
from headscope.models.designs import starts
from headscope.models.designs.design import Design
from headscope.models.designs.tasks import HandTask


@dataclass(frozen=True)
class HandChoices:
    """The task that the head is checked on, and which tables are shown."""

    task: HandTask | None = None
    all_words: bool = False  # show every word and position, in place of the text's products


CHOICES = HandChoices


class Preset(NamedTuple):
    """A ready-made head to start from, with its text and its task."""

    caption: str
    tip: str
    design: Design
    task: HandTask | None = None

    def applied_to(self, state: State) -> State:
        text = self.task.example if self.task else " ".join(self.design.words)
        state = state.with_design(self.design).with_text(text).choosing(HandChoices(self.task))
        pinned = None if self.task else word(text, "journey")
        return replace(state.unmasked(), pinned=pinned, second=None, side=Side.A)


STARTS = (
    Preset(
        Message("A head that finds articles"),
        Message(
            "A noun's query means “an article, a little before me”, as in a blog post by Giles "
            "Thomas"
        ),
        starts.NEAREST_ARTICLE,
        HandTask.NEAREST_ARTICLE,
    ),
    Preset(
        Message("A blank head"),
        Message("The same words, with W query and W key all 0"),
        starts.BLANK,
        HandTask.ANY_ARTICLE,
    ),
    Preset(
        Message("The book's example, with no matrices"),
        Message(
            "Raschka's chapter 3 begins with the embeddings themselves as queries, keys and values"
        ),
        starts.BOOK_PLAIN,
    ),
    Preset(
        Message("The book's example, with its matrices"),
        Message("Raschka's chapter 3, with seed 123"),
        starts.BOOK,
    ),
)
GOALS = {
    HandTask.ANY_ARTICLE: Message("Make each noun look at an article (“the” or “a”)."),
    HandTask.NEAREST_ARTICLE: Message("Make each noun look at the nearest article before it."),
    HandTask.PREVIOUS_WORD: Message("Make each word look at the word before it."),
}
TASK_CAPTIONS = {
    HandTask.ANY_ARTICLE: Message("1. Look at any article"),
    HandTask.NEAREST_ARTICLE: Message("2. Look at the nearest article"),
    HandTask.PREVIOUS_WORD: Message("3. Look at the previous word"),
}
TASKS = tuple(Preset(TASK_CAPTIONS[task], GOALS[task], task.start, task) for task in HandTask)

ARTICLE_HEAD = Example(
    Message("An article head, wired by hand"),
    Message(
        "In W query, drag the 1 of “noun” down to 0. Then “mat” cannot tell which “the” is nearer."
    ),
    STARTS[0].applied_to(State(head=(0, 0), view=View.HAND)),
    own_model=True,
)
