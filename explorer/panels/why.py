"""“Why?”, which opens the view “Why this word?” on a prediction from anywhere in the window."""

from collections.abc import Sequence
from dataclasses import replace

from headscope.explorer.compute.frame import Frame
from headscope.explorer.document.history import UndoLabel
from headscope.explorer.document.state import Question, Side, State
from headscope.explorer.registry import View
from headscope.explorer.session.store import Store
from headscope.language import Message, tr
from headscope.models.tokenizers.answer_syntax import as_one_answer, as_typed
from headscope.models.tokenizers.base import Tokenizer, Tokens

WHY = Message("Why?")
WHY_TIP = Message("See which links between the words this prediction needs")


def ask_why(
    store: Store,
    frame: Frame,
    position: int,
    answer: Sequence[int],
    *,
    is_top: bool,
    state: State | None = None,
    tokens: Tokens | None = None,
) -> None:
    """Asks why some tokens come after a position of the shown text, or of `tokens` in `state`.

    The unmasked model's top prediction is left unnamed, so that the question follows typing.
    """
    tokenizer = frame.model_info.tokenizer
    text = tokenizer.text_of(answer[0]) if len(answer) == 1 else tokenizer.spelled(answer)
    tokens = tokens or frame.tokens
    if not store.shows_text_of(frame):
        return
    if problem := "" if is_top else _why_not_named(tokenizer, text, answer):
        store.complained.emit(problem)
        return
    state = state or store.editable_state()
    if state.shows_b:  # the question is always about A
        state = store.swapped(state)
    anchor = None if position == len(tokens) - 1 else tokens.anchor(position)
    target = ""
    if text and not is_top:
        target = as_typed(text) if len(answer) == 1 else as_one_answer(text)
    question = Question(target, average=state.has_b, position=anchor)
    side = Side.B if state.shows_other_model else Side.A
    state = replace(state, question=question, view=View.ANSWER, side=side, over_pairs=False)
    store.set(state, UndoLabel.WHY, supplied=True)


def _why_not_named(tokenizer: Tokenizer, text: str | None, answer: Sequence[int]) -> str:
    """Says why a text, typed as the answer, would not mean these tokens, or returns ""."""
    if not text or "\ufffd" in text:
        return tr("That token is only a part of a character, so it cannot be named.")
    if tokenizer.encode_continuation(text) != list(answer):
        return tr(
            "Typed as an answer, that text would be cut into other tokens than these. Choose "
            "fewer, or others."
        )
    return ""
