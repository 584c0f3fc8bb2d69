"""Exports “Why this word?” as a script, a figure and a table."""

from __future__ import annotations

from typing import TYPE_CHECKING

from PySide6.QtCore import QSizeF

from headscope.explorer.compute.frame import Frame
from headscope.explorer.exports import figures
from headscope.explorer.exports.numbers import Rows, token_names
from headscope.explorer.exports.script import question_lines
from headscope.explorer.views.answer import content
from headscope.language import tr
from headscope.widgets.charts.arrows_figure import ArrowsFigure
from headscope.widgets.charts.curves_figure import CurvesFigure

if TYPE_CHECKING:
    from headscope.explorer.views.answer.compute import AnswerResult


def script(frame: Frame, result: AnswerResult) -> list[str]:
    links = content.drawn(frame, result)
    found = f"links = find_links(trace, target, against, at).links({len(links)})"
    if content.is_against(frame):
        found = f"links = {list(links)}  # the window found these against it"
    return [
        *question_lines(result.asked),
        found,
        "for layer, number, query, key in links:",
        '    print(f"head {layer}.{number}:", trace.labels[query], "looks at", trace.labels[key])',
        'muted = model.run(trace.ids, masks=masks | dict.fromkeys(links, "mean"))',
        "chance = answer_chance(muted, target, against, at)",
        'print(f"With those muted, the chance is {chance:.1%}.")',
    ]


def figure(frame: Frame, result: AnswerResult) -> figures.Figure:
    data = content.arrows(frame, result)
    count = len(content.drawn(frame, result))
    size = QSizeF(760, max(380, 70 + 18 * count + 8 * data.layers))
    parts = [figures.FigurePart(size, ArrowsFigure(data, size).paint)]
    if count:
        parts.append(figures.table_part(content.columns(frame, result), 320, content.ROW))
    if curves := content.curves(frame, result):
        parts.append(figures.FigurePart(plot := QSizeF(300, 200), CurvesFigure(curves, plot).paint))
    caveat = content.CAVEAT_AGAINST if content.is_against(frame) else content.CAVEAT
    words = tr(
        "{said} The list has each link muted alone. {caveat}",
        said=content.said(frame, result),
        caveat=caveat,
    )
    return figures.beside(figures.caption(frame, words), *parts)


def table(frame: Frame, result: AnswerResult) -> Rows:
    """Returns a row for no link muted, and then one for every link that was found."""
    assert result.found and result.checks
    (alone, together, brightest) = result.checks
    names = token_names(frame.a)
    chances = [
        "chance, muted alone",
        "chance, muted with those above",
        "chance, as many of the brightest muted",
    ]
    rows: Rows = [["link", "layer", "head", "query", "key", "weight", *chances]]
    rows.append([0, *[""] * 6, together[0], brightest[0]])
    for n, (layer, head, query, key) in enumerate(result.found.links):
        measured = result.found.weights[n], alone[n], together[n + 1], brightest[n + 1]
        rows.append([n + 1, layer, head, names[query], names[key], *measured])
    return rows
