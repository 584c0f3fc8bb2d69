"""The Example type, and the texts that the examples share."""

from dataclasses import replace
from typing import NamedTuple

from headscope.explorer.document.state import Question, State
from headscope.models.tokenizers.base import Anchor

CAT = State().text
DRINK = "When Mary and John went to the store, John gave a drink to"
MARY_GIVES = DRINK.replace(", John", ", Mary")
MARY_OR_JOHN = Question(" Mary", " John")
LIST = "Say: river candle tiger piano apple river candle"
JORDAN = "Michael Jordan plays the sport of"
EIFFEL = "The Eiffel Tower is located in the city of"
MADRID = "Anna grew up in Madrid, so she speaks fluent"
DAYS = "Monday, Tuesday, Wednesday, Thursday,"


class Example(NamedTuple):
    """A State worth a look, with a title and a hint on what to look for."""

    title: str
    hint: str  # it describes GPT-2 small
    state: State
    own_model: bool = False  # if False, it is shown on whichever model is open

    def applied_to(self, state: State) -> State:
        """Returns the example's State, with the open folds and perhaps the model of `state`."""
        example = replace(self.state, unfolded=state.unfolded)
        if self.own_model:
            return example
        return replace(example, model=state.model, step=state.step, design=state.design_in_use)


def word(text: str, substring: str) -> Anchor:
    """Returns the anchor of the last occurrence of `substring` in the text."""
    return Anchor(text.rindex(substring))


FIRST_SCREEN = State(pinned=word(CAT, "cat"))
