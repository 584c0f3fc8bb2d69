"""Exports “Why this word?” as a script, a figure and a table."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING

from PySide6.QtCore import QSizeF

from headscope.explorer.compute.frame import Frame
from headscope.explorer.exports import figures, link_table
from headscope.explorer.exports.numbers import Rows, token_names
from headscope.explorer.exports.parts import Figure, FigurePart, headed, stacked
from headscope.explorer.exports.render import part_height
from headscope.explorer.exports.script import question_lines
from headscope.explorer.views.answer import content
from headscope.language import join_sentences, tr
from headscope.widgets.charts.arrows_figure import ArrowsFigure
from headscope.widgets.charts.curves_figure import CurvesFigure

if TYPE_CHECKING:
    from headscope.explorer.views.answer.compute import AnswerResult

N_LISTED_ON_SLIDE = 6  # links, so that the curves fit under them


def script(frame: Frame, result: AnswerResult) -> list[str]:
    links = content.drawn_links(frame, result)
    links_line = f"links = find_links(trace, target, against, at).links({len(links)})"
    if content.is_against(frame):
        links_line = f"links = {list(links)}  # the window found these against it"
    return [
        *question_lines(result.question),
        links_line,
        "for layer, number, query, key in links:",
        '    print(f"head {layer}.{number}:", trace.labels[query], "looks at", trace.labels[key])',
        'muted = model.run(trace.ids, masks=masks | dict.fromkeys(links, "mean"))',
        "chance = answer_chance(muted, target, against, at)",
        'print(f"With those muted, the chance is {chance:.1%}.")',
        *(link_table.script(frame, result.table) if result.table else []),
    ]


def figure(frame: Frame, result: AnswerResult, width: float) -> Figure:
    data = content.arrows_data(frame, result)
    count = len(content.drawn_links(frame, result))
    height = min(max(380, 70 + 18 * count + 8 * data.layers), part_height(width))
    is_column = width < 640
    size = QSizeF(width if is_column else 600, height)
    arrows = FigurePart(size, ArrowsFigure(data, size).paint)
    beside = []
    if count:
        n_listed = count if math.isinf(part_height(width)) else min(count, N_LISTED_ON_SLIDE)
        title: str = content.LIST_TITLE
        if n_listed < count:
            title = tr("The first {count} links, each muted alone", count=n_listed)
        columns = content.columns(frame, result)
        beside.append(headed(title, figures.table_part(columns, 300, content.ROW_HEIGHT, n_listed)))
    if curves := content.curves_data(frame, result):
        plot_size = QSizeF(width if is_column else 300, 150)
        plot = FigurePart(plot_size, CurvesFigure(curves, plot_size).paint)
        beside.append(headed(content.CURVES_TITLE, plot))
    parts = [arrows, stacked(*beside)] if beside else [arrows]
    caveat = content.CAVEAT_AGAINST if content.is_against(frame) else content.CAVEAT
    text = join_sentences(str(content.statement(frame, result)), caveat)
    if result.table:
        parts[0] = stacked(parts[0], link_table.figure_part(frame, result.table, width))
        text = join_sentences(text, link_table.caption(frame, result.table))
    return Figure(parts, figures.caption(frame, text))


def table(frame: Frame, result: AnswerResult) -> Rows:
    """Returns a row for no link muted, and then one for every link that was found."""
    assert result.explanation and result.checks
    checks = result.checks
    names = token_names(frame.a)
    prob_titles = [
        "chance, muted alone",
        "chance, muted with those above",
        "chance, as many of the brightest muted",
    ]
    rows: Rows = [["link", "layer", "head", "query", "key", "weight", *prob_titles]]
    rows.append([0, *[""] * 6, checks.together[0], checks.highest_attention[0]])
    for index, (layer, head, query, key) in enumerate(result.explanation.links):
        n_muted = index + 1
        weight = result.explanation.weights[index]
        probs = checks.alone[index], checks.together[n_muted], checks.highest_attention[n_muted]
        rows.append([n_muted, layer, head, names[query], names[key], weight, *probs])
    if result.table:  # the chosen link's words follow, under a header of their own
        rows += [["word", *link_table.TITLES], *link_table.rows(frame, result.table)]
    return rows
