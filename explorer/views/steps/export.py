"""Exports “Step by step” as a script, a figure and a table."""

from __future__ import annotations

from typing import TYPE_CHECKING

from headscope.explorer.compute.frame import Frame
from headscope.explorer.document.state import Fold
from headscope.explorer.exports import figures, link_table
from headscope.explorer.exports.numbers import Rows, token_names
from headscope.explorer.exports.parts import Figure, FigurePart, stacked
from headscope.explorer.exports.script import print_weights, shown_trace_name
from headscope.explorer.panels.words import head_words, quoted_at
from headscope.explorer.views.steps import content
from headscope.explorer.views.steps.choices import open_fold
from headscope.explorer.views.steps.keys import key_columns, key_order, keys_and_scores
from headscope.language import join_sentences, tr
from headscope.widgets.charts.link_figure import LinkFigure

if TYPE_CHECKING:
    from headscope.explorer.compute.link_rows import LinkTable
    from headscope.explorer.views.steps.compute import StepsResult

MAX_FIGURE_KEYS = 64


def script(frame: Frame, result: StepsResult) -> list[str]:
    lines = print_weights(shown_trace_name(frame))
    for words in _tables(result):
        lines += link_table.script(frame, words)
    return lines


def figure(frame: Frame, result: StepsResult, width: float) -> Figure:
    focus = frame.focus
    assert focus
    width = min(width, link_table.WIDTH)
    query, key = (quoted_at(frame.tokens, position) for position in result.link)
    head = head_words(frame.state.head)
    sentences = [tr("In {head}, the link from {query} to {key}.", head=head, query=query, key=key)]
    picture = LinkFigure(content.link_data(frame, focus, result), width, 16)
    parts = [FigurePart(picture.size, picture.paint)]
    for words in _tables(result):
        parts.append(link_table.figure_part(frame, words, width))
        sentences.append(link_table.caption(frame, words))
    if open_fold(frame.state) is Fold.ARITHMETIC:
        columns = key_columns(frame, focus, key_order(frame, focus, MAX_FIGURE_KEYS))
        parts.append(figures.table_part(columns, width))
        sentences.append(tr("Last is the query against each key."))
        if focus.position >= MAX_FIGURE_KEYS:
            sentences.append(tr("The strongest {count} are shown.", count=MAX_FIGURE_KEYS))
    stack = stacked(*parts)
    return Figure([stack], figures.caption(frame, join_sentences(*sentences)))


def table(frame: Frame, result: StepsResult) -> Rows:
    """Returns a row for each key, and then one for each word of the link's tables."""
    focus = frame.focus
    assert focus
    _, scores = keys_and_scores(frame, focus)
    weights = focus.head.attention[focus.position]
    rows: Rows = [["key", *link_table.TITLES]]
    rows += zip(token_names(frame.tokens), scores, weights, strict=False)
    for words in _tables(result):
        rows += link_table.rows(frame, words)
    return rows


def _tables(result: StepsResult) -> list[LinkTable]:
    return [words for words in (result.table, result.query_table) if words]
