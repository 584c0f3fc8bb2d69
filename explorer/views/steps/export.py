"""Exports “Step by step” as a script, a figure and a table."""

from __future__ import annotations

from typing import TYPE_CHECKING

from headscope.explorer.compute.frame import Frame
from headscope.explorer.exports import figures
from headscope.explorer.exports.numbers import Rows, token_names
from headscope.explorer.exports.script import print_weights, subject
from headscope.explorer.panels.kinds import kind_columns
from headscope.explorer.panels.words import head_words, quoted
from headscope.explorer.views.steps import content
from headscope.explorer.views.steps.keys import key_columns, key_order, keys_and_scores
from headscope.language import sentences, tr

if TYPE_CHECKING:
    from headscope.explorer.views.steps.compute import StepsResult

LISTED = 64


def script(frame: Frame, result: StepsResult) -> list[str]:
    if not (result.link and content.trials(result)[0]):  # words that wait for Start are slow
        return []
    link = f"link = describe_link({subject(frame)}, head, position, {result.link.key})"
    return [link, *print_weights(subject(frame))]


def figure(frame: Frame, result: StepsResult) -> figures.Figure:
    focus = frame.focus
    assert focus
    token = quoted(frame.tokens.labels[focus.position])
    head = head_words(frame.state.head)
    words = tr("In {head}, the query of {token} against each key.", head=head, token=token)
    words = sentences(
        words,
        tr("The strongest {count} are shown.", count=LISTED) if focus.position >= LISTED else "",
    )
    parts = [figures.table_part(key_columns(frame, focus, key_order(frame, focus, LISTED)), 620)]
    if result.link:
        words = sentences(
            words, tr("Each kind's bar is the median weight of its words, in real runs.")
        )
        titles = content.evidence_titles(frame, result)[1:]
        parts += [
            figures.table_part(kind_columns(trial.taste, [*trial.taste.ranked], ink, title), 300)
            for trial, ink, title in zip(content.trials(result), content.INKS, titles, strict=True)
            if trial and title
        ]
    return figures.beside(figures.caption(frame, words), *parts)


def table(frame: Frame, result: StepsResult) -> Rows:
    focus = frame.focus
    assert focus
    scores = keys_and_scores(frame, focus)[1]
    weights = focus.head.attention[focus.position]
    rows = zip(token_names(frame.tokens), scores, weights, strict=False)
    return [["key", "scaled score", "weight"], *rows]
