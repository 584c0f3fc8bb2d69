"""Says what a saved file holds that the window does not show, so nothing is shared by mistake."""

from typing import ClassVar, Protocol, runtime_checkable

from headscope.explorer.document.state import State
from headscope.explorer.registry import Pane
from headscope.language import Message, join_with_semicolons
from headscope.models.toy_words import TOY, is_toy


@runtime_checkable
class HoldsText(Protocol):
    """A view's choices that have text of the user's in them."""

    shows_its_text: ClassVar[bool]  # whether the view has all of it on screen

    @property
    def contents(self) -> str:
        """Returns a phrase that names what these choices hold, or "" if they hold nothing."""


def hidden_content_remark(state: State, model_path: str) -> str:
    """Returns a sentence on what a saved file holds that the window does not show, or ""."""
    on_screen = state.view.choices, state.view.tab.choices
    hidden = [
        choices.contents
        for choices in state.choices
        if isinstance(choices, HoldsText) and choices.contents
        if type(choices) not in on_screen or not choices.shows_its_text
    ]
    if state.pairs and not state.shows_pairs:
        hidden.append(Message("{count:,} pairs of texts", count=len(state.pairs)))
    pair = state.shown_pair
    hides_texts = pair and (pair.text, pair.other) != (state.text, state.other or "")
    if hides_texts and (state.text != State.text or state.other):
        hidden.append(Message("your own text, which is behind the pairs"))
    shows_question = Pane.QUESTION in state.view.panes and not state.shows_pairs
    if (state.question.target or state.question.rival) and not shows_question:
        hidden.append(Message("the answer that you typed in Many heads"))
    if is_toy(state.model.source) and state.model.source != TOY:
        hidden.append(Message("the words that you added to the toy"))
    if state.design and not state.design_in_use:
        hidden.append(Message("the head that you made by hand"))
    if model_path:
        hidden.append(Message("the model's path, {model_path}", model_path=model_path))
    if not hidden:
        return ""
    return Message(
        "Beyond what is on screen, it holds {names}.", names=join_with_semicolons(hidden)
    )
