"""What a State holds that a person may have written, as opposed to ways of looking at it."""

from collections.abc import Hashable
from typing import Protocol, TypeAlias, runtime_checkable

from headscope.explorer.document.splice import Splice
from headscope.explorer.document.state import State
from headscope.explorer.registry import Pane
from headscope.language import Message, with_semicolons
from headscope.models.designs.starts import STARTS
from headscope.models.toy_words import TOY, is_toy

Writing: TypeAlias = frozenset[Hashable]
"""Each text in a State, its set of pairs, and its hand-made head."""

# Removing half of a text at one stroke may have been a slip. These bound that, in characters.
SMALL_EDIT, LARGE_EDIT = 4, 200


@runtime_checkable
class HoldsText(Protocol):
    """A view's choices that have text of the user's in them."""

    @property
    def typed(self) -> str:
        """Returns the text that the user typed here, and that is kept nowhere else."""

    @property
    def contents(self) -> str:
        """Returns a phrase that names what these choices hold, or "" if they hold nothing."""


def writing_in(state: State) -> Writing:
    toy_words = state.model.source if is_toy(state.model.source) else ""
    own = state.text, state.other, state.notes, state.question.target, state.question.rival
    in_views = (each.typed for each in state.choices if isinstance(each, HoldsText))
    given = {"", (), None, TOY, State.text, *STARTS}
    return frozenset([*own, *in_views, state.pairs, state.design, toy_words]) - given


def pushed_out(before: State, after: State, *, by_typing: bool) -> Writing:
    """Returns the writing that a change removes. Typing counts only if it removes a lot."""
    if by_typing:
        texts = (
            (before.text, after.text),
            (before.other, after.other),
            (before.notes, after.notes),
        )
        wiped: set[Hashable] = {old for old, new in texts if old and _is_wiped(old, new or "")}
        if before.design != after.design and not before.design_in_use:
            wiped.add(before.design)  # a change to another model's head has taken its place
        return writing_in(before) & wiped
    left = writing_in(after)
    texts_left = [each for each in left if isinstance(each, str)]
    return frozenset(
        each
        for each in writing_in(before) - left
        if not (isinstance(each, str) and any(text.startswith(each) for text in texts_left))
    )


def _is_wiped(old: str, new: str) -> bool:
    if old == new:
        return False
    start, end, _ = Splice.between(old, new)
    return end - start >= min(max(len(old) / 2, SMALL_EDIT), LARGE_EDIT)


def unseen_sentence(state: State, model_path: str) -> str:
    """Returns a sentence on what a saved file holds that the window does not show, or ""."""
    unseen = [
        each.contents
        for each in state.choices
        if isinstance(each, HoldsText) and each.contents
        if type(each) is not state.view.choices or not each.typed
    ]
    if state.pairs and not state.shows_pairs:
        unseen.append(Message("{count:,} pairs of texts", count=len(state.pairs)))
    if state.on_screen is not state and (state.text != State.text or state.other):
        unseen.append(Message("your own text, which is behind the pairs"))
    asks = Pane.QUESTION in state.view.panes and not state.shows_pairs
    if (state.question.target or state.question.rival) and not asks:
        unseen.append(Message("the answer that you typed in Many heads"))
    if is_toy(state.model.source) and state.model.source != TOY:
        unseen.append(Message("the words that you added to the toy"))
    if state.design and not state.design_in_use:
        unseen.append(Message("the head that you made by hand"))
    if model_path:
        unseen.append(Message("the model's path, {model_path}", model_path=model_path))
    return (
        Message("Beyond what is on screen, it holds {names}.", names=with_semicolons(unseen))
        if unseen
        else ""
    )
