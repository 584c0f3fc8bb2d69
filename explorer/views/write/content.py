"""What the view says and draws, on screen and in a figure."""

from __future__ import annotations

from typing import TYPE_CHECKING

from headscope.explorer.compute.scheduler import Task
from headscope.explorer.panels.finding import Statement
from headscope.explorer.panels.prose import words_of
from headscope.explorer.panels.words import PENDING, UNTRAINED, quoted_apart
from headscope.explorer.views.write.choices import WriteChoices
from headscope.language import Message, sentences, tr
from headscope.models.runs.endings import Ending
from headscope.models.tokenizers.base import shared_length
from headscope.widgets.base.theme import Role
from headscope.widgets.charts.prose_figure import ProseData

if TYPE_CHECKING:
    from headscope.explorer.compute.frame import Frame
    from headscope.explorer.views.write.compute import Continuation, WriteResult

ENDINGS = {
    None: "",
    Ending.END_TOKEN: Message("It wrote an end token."),
    Ending.LENGTH: Message("It was cut off at the length that you chose."),
    Ending.CONTEXT: Message("The context is full."),
}


def first_difference(written: WriteResult) -> int | None:
    if len(written.texts) < 2:
        return None
    a, b = (each.tokens.ids for each in written.texts)
    return same if (same := shared_length(a, b)) < min(len(a), len(b)) else None


def titles(frame: Frame) -> tuple[str, str]:
    return tr("Untouched"), tr("With the masks")


def prose(written: WriteResult, text: Continuation) -> ProseData:
    tokens = text.tokens
    inks: list[Role] = ["muted" if n < written.prompt else "text" for n in range(len(tokens))]
    return ProseData(
        words_of(tokens),
        lambda n: tr("Token {number}: {word}", number=n, word=tokens.labels[n]),
        inks=inks,
    )


def said(frame: Frame, written: WriteResult) -> Statement:
    choices = frame.state.of(WriteChoices)
    at = first_difference(written)
    how = tr("Each token is the likeliest one.")
    if choices.sampled:
        how = tr("Each token is drawn from its probabilities, with seed {seed}.", seed=choices.seed)
    how = sentences(how, tr("The first difference is outlined.") if at is not None else "")
    detail = how if frame.opened.about.trained else UNTRAINED
    count = min((len(each.tokens) - written.prompt for each in written.texts), default=0)
    if at is not None:
        own, masked = quoted_apart(*(each.tokens.labels[at] for each in written.texts))
        number = at - written.prompt + 1
        return Statement(
            tr(
                "With the masks, new token {number} is {masked}, not {own}.",
                number=number,
                masked=masked,
                own=own,
            ),
            detail,
        )
    if frame.waiting:
        return Statement(PENDING, tr("It writes once they are."))
    if frame.view_is_busy:
        return Statement(tr("Stopped.") if Task.VIEW in frame.stopped else tr("Writing…"), detail)
    if not count:
        return Statement(
            tr("The model's context is full."), tr("Shorten the text, to leave room to write.")
        )
    if count == 1:
        return Statement(
            tr("The masks change nothing in one token.")
            if written.is_masked
            else tr("The model writes one token."),
            detail,
        )
    if written.is_masked:
        return Statement(tr("The masks change nothing in {count:,} tokens.", count=count), detail)
    return Statement(tr("The model writes {count:,} tokens.", count=count), detail)
