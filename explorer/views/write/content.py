"""The Write view's statement and prose, which the panel and the figure share."""

from __future__ import annotations

from typing import TYPE_CHECKING

from headscope.explorer.compute.scheduler import Task
from headscope.explorer.panels.finding import Statement
from headscope.explorer.panels.prose import words_of
from headscope.explorer.panels.words import PENDING, UNTRAINED, quoted_apart
from headscope.explorer.views.write.choices import WriteChoices
from headscope.language import Message, join_sentences, tr
from headscope.models.runs.stop_reason import StopReason
from headscope.models.tokenizers.base import common_prefix_length
from headscope.widgets.base.theme import Role
from headscope.widgets.charts.prose_figure import ProseData

if TYPE_CHECKING:
    from headscope.explorer.compute.frame import Frame
    from headscope.explorer.views.write.compute import Continuation, WriteResult

ENDING_MESSAGES = {
    None: "",
    StopReason.END_TOKEN: Message("It wrote an end token."),
    StopReason.LENGTH: Message("It was cut off at the length that you chose."),
    StopReason.CONTEXT: Message("The context is full."),
}


def first_difference(result: WriteResult) -> int | None:
    """Returns the first position at which the two continuations differ, if there is one."""
    if len(result.texts) < 2:
        return None
    unmasked_ids, masked_ids = (continuation.tokens.ids for continuation in result.texts)
    n_shared = common_prefix_length(unmasked_ids, masked_ids)
    return n_shared if n_shared < min(len(unmasked_ids), len(masked_ids)) else None


def titles() -> tuple[str, str]:
    return tr("Untouched"), tr("With the masks")


def prose_data(result: WriteResult, continuation: Continuation) -> ProseData:
    tokens = continuation.tokens
    inks: list[Role] = [
        "muted" if position < result.prompt else "text" for position in range(len(tokens))
    ]

    def tooltip(position: int) -> str:
        return tr("Token {number}: {word}", number=position, word=tokens.labels[position])

    return ProseData(words_of(tokens), tooltip, inks=inks)


def statement(frame: Frame, result: WriteResult) -> Statement:
    choices = frame.state.of(WriteChoices)
    difference_position = first_difference(result)
    if choices.sampled:
        method = tr(
            "Each token is drawn by its chance at temperature {temperature:g}, with seed {seed}.",
            temperature=frame.state.temperature,
            seed=choices.seed,
        )
    else:
        method = tr("Each token is the likeliest one.")
    if difference_position is not None:
        method = join_sentences(method, tr("The first difference is outlined."))
    detail = method if frame.model_info.metadata.trained else UNTRAINED
    if difference_position is not None:
        labels = (continuation.tokens.labels[difference_position] for continuation in result.texts)
        unmasked_token, masked_token = quoted_apart(*labels)
        return Statement(
            tr(
                "With the masks, new token {number} is {masked}, not {own}.",
                number=difference_position - result.prompt + 1,
                masked=masked_token,
                own=unmasked_token,
            ),
            detail,
        )
    if frame.waiting:
        return Statement(PENDING, tr("It writes once they are."))
    if frame.view_is_busy:
        return Statement(tr("Stopped.") if Task.VIEW in frame.stopped else tr("Writing…"), detail)
    n_new = min(
        (len(continuation.tokens) - result.prompt for continuation in result.texts), default=0
    )
    if not n_new:
        return Statement(
            tr("The model's context is full."), tr("Shorten the text, to leave room to write.")
        )
    if result.is_masked:
        if n_new == 1:
            return Statement(tr("The masks change nothing in one token."), detail)
        return Statement(tr("The masks change nothing in {count:,} tokens.", count=n_new), detail)
    if n_new == 1:
        return Statement(tr("The model writes one token."), detail)
    return Statement(tr("The model writes {count:,} tokens.", count=n_new), detail)
