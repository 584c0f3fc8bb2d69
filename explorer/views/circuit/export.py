"""Exports the Circuit view as a script, a figure and a table."""

from __future__ import annotations

from typing import TYPE_CHECKING

from PySide6.QtCore import QRectF, QSizeF
from PySide6.QtGui import QPainter

from headscope.explorer.compute.frame import Frame
from headscope.explorer.compute.results import StudyResult
from headscope.explorer.exports import figures, study
from headscope.explorer.exports.numbers import Rows, token_names
from headscope.explorer.exports.script import print_strongest, question_lines, start_option
from headscope.explorer.views.circuit import content
from headscope.models.heads import Node, head_name
from headscope.widgets.charts.circuit_figure import LEGEND, CircuitFigure, paint_legend

if TYPE_CHECKING:
    from headscope.explorer.views.circuit.compute import CircuitResult

ROOM = QSizeF(1000, 2000)


def script(frame: Frame, result: CircuitResult | StudyResult) -> list[str]:
    kept, start = content.kept_count(frame), start_option(frame.state)
    if isinstance(result, StudyResult):
        lines = [
            *study.script(frame, result),
            f"study = study_pairs(model, pairs{start}, masks=masks)",
            "effects = study.circuit.mean(0)",
            f'best = (-abs(effects)).argsort(axis=None, kind="stable")[:{kept}]',
            *print_strongest("effects", "head"),
        ]
        check = "study.faithfulness([divmod(n, effects.shape[1]) for n in best])"
    else:
        lines = [
            *question_lines(result.asked),
            "circuit = find_circuit(trace, other, target, against, at)",
            f"effects, links = circuit.effects, circuit.links({kept})",
            "for sender, receiver, port, effect in links[:10]:",
            '    print(sender, "feeds", receiver or "the", port, f"{effect:+.2f}")',
        ]
        check = f"circuit.faithfulness({kept})"
    return [
        *lines,
        "try:",
        f"    faithfulness = {check}",
        '    print(f"These heads make {faithfulness:.0%} of the difference between A and B.")',
        "except HeadscopeError as error:  # the heads make no difference",
        "    print(error)",
    ]


def figure(frame: Frame, result: CircuitResult | StudyResult) -> figures.Figure:
    if isinstance(result, StudyResult):
        return study.figure(frame, result, "circuit effect", content.study_said(frame, result))
    outline = content.kept_outline(frame, result)
    assert outline
    drawn = CircuitFigure(content.circuit_data(frame, result, outline), ROOM)

    def paint(painter: QPainter) -> None:
        paint_legend(painter, QRectF(0, 0, drawn.size.width(), LEGEND - 3), drawn.data.scale)
        painter.translate(0, LEGEND)
        drawn.paint(painter, None)

    words = (
        f"{content.said(frame, result)} Lines are estimates. MLPs always run, and are not drawn."
    )
    part = figures.FigurePart(drawn.size + QSizeF(0, LEGEND), paint)
    return figures.beside(figures.caption(frame, words), part)


def table(frame: Frame, result: CircuitResult | StudyResult) -> Rows:
    """Returns a row for each head that is kept, and then for every link among them."""
    if isinstance(result, StudyResult):
        return study.table(frame, result)
    outline, tokens = content.kept_outline(frame, result), token_names(frame.a)
    assert outline

    def named(node: Node | None) -> list[str]:
        return [f"head {head_name(node[:2])}", tokens[node[2]]] if node else ["", ""]

    rows: Rows = [["kind", "from", "at", "to", "at", "port", "estimated effect"]]
    rows += [["node", *named(each.node), "", "", "", each.effect] for each in outline.members]
    rows += [["link", *named(a), *named(b), port, effect] for a, b, port, effect in outline.links]
    return rows
