"""Exports the Circuit view as a script, a figure and a table."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np
from PySide6.QtCore import QRectF, QSizeF
from PySide6.QtGui import QPainter

from headscope.explorer.compute.frame import Frame
from headscope.explorer.compute.results import StudyResult
from headscope.explorer.exports import figures, study
from headscope.explorer.exports.numbers import Rows, question_numbers, token_names
from headscope.explorer.exports.script import print_strongest, question_lines
from headscope.explorer.views.circuit import content
from headscope.language import sentences, tr
from headscope.models.analysis.circuits.faithfulness import faithfulness
from headscope.models.heads import Node, head_name
from headscope.widgets.charts.circuit_figure import LEGEND, CircuitFigure, paint_legend

if TYPE_CHECKING:
    from headscope.explorer.views.circuit.compute import CircuitResult

ROOM = QSizeF(1000, 2000)


def script(frame: Frame, result: CircuitResult | StudyResult) -> list[str]:
    kept = content.kept_count(frame)
    mlps = content.has_mlps(frame)
    if isinstance(result, StudyResult):
        lines = [
            *study.script(frame, result, mlps=mlps),
            "effects = study.summary(study.circuit).mean",
            f'best = (-abs(effects)).argsort(axis=None, kind="stable")[:{kept}]',
            *print_strongest("effects", "head", frame.opened.config.n_heads if mlps else None),
        ]
        check = "study.faithfulness([divmod(n, effects.shape[1]) for n in best])"
    else:
        lines = [
            *question_lines(result.asked),
            f"circuit = find_circuit(trace, other, target, against, at, mlps={mlps})",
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
        said = content.study_said(frame, result)
        return study.figure(frame, result, content.MEANING, tr("logits"), said)
    outline = content.kept_outline(frame, result)
    assert outline
    drawn = CircuitFigure(content.circuit_data(frame, result, outline), ROOM)

    def paint(painter: QPainter) -> None:
        paint_legend(painter, QRectF(0, 0, drawn.size.width(), LEGEND - 3), drawn.data)
        painter.translate(0, LEGEND)
        drawn.paint(painter, None)

    words = sentences(str(content.said(frame, result)), content.caveat(frame))
    part = figures.FigurePart(drawn.size + QSizeF(0, LEGEND), paint)
    return figures.beside(figures.caption(frame, words), figures.with_axes(part, "", tr("token")))


def table(frame: Frame, result: CircuitResult | StudyResult) -> Rows:
    """Returns a row for each node that is kept, for every link among them, and for each check."""
    if isinstance(result, StudyResult):
        assert result.kept
        checks = _checks(*result.kept, float(np.nanmean(result.metrics[:, 0])))
        return [*study.table(frame, result), *([x, *[""] * 4, y] for x, y in checks.items())]
    outline = content.kept_outline(frame, result)
    tokens = token_names(frame.a)
    assert outline

    def named(node: Node | None) -> list[str]:
        if node is None:
            return ["", ""]
        is_head = node[1] < frame.opened.config.n_heads
        return [f"head {head_name(node[:2])}" if is_head else f"MLP {node[0]}", tokens[node[2]]]

    rows: Rows = [["kind", "from", "at", "to", "at", "port", "estimated effect"]]
    rows += [["node", *named(each.node), "", "", "", each.effect] for each in outline.members]
    rows += [["link", *named(a), *named(b), port, effect] for a, b, port, effect in outline.links]
    metrics = result.metrics
    kept = [each.node for each in outline.members]
    checks = _checks(metrics[0], metrics[len(kept)], result.asked.lead)
    measured = [[name, "", x] for name, x in (question_numbers(result.asked) | checks).items()]
    measured += [[*named(x), result.patched[x]] for x in kept if x in result.patched]
    rows[0] = [*rows[0], "measured"]
    return [*rows, *(["real run", *each[:2], *[""] * 4, each[2]] for each in measured)]


def _checks(none: float, kept: float, whole: float) -> dict[str, float]:
    share = faithfulness(kept, none, whole) if abs(whole - none) >= content.SLIGHT else np.nan
    return {"lead, none kept": none, "lead, these kept": kept, "share of the difference": share}
