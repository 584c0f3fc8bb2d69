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
from headscope.explorer.exports.parts import Figure, FigurePart
from headscope.explorer.exports.render import part_height
from headscope.explorer.exports.script import print_strongest, question_lines
from headscope.explorer.views.circuit import content
from headscope.explorer.views.circuit.nodes import is_mlp
from headscope.language import join_sentences, tr
from headscope.models.analysis.circuits.faithfulness import faithfulness
from headscope.models.heads import Node, head_name
from headscope.widgets.charts.circuit_figure import LEGEND, CircuitFigure, paint_legend

if TYPE_CHECKING:
    from headscope.explorer.views.circuit.compute import CircuitResult

MAX_SIZE = QSizeF(1000, 2000)


def script(frame: Frame, result: CircuitResult | StudyResult) -> list[str]:
    n_kept = content.kept_count(frame)
    has_mlps = content.has_mlps(frame)
    if isinstance(result, StudyResult):
        lines = [
            *study.script(frame, result, mlps=has_mlps),
            "effects = study.summary(study.circuit).mean",
            f'best = (-abs(effects)).argsort(axis=None, kind="stable")[:{n_kept}]',
            *print_strongest(
                "effects", "head", frame.model_info.config.n_heads if has_mlps else None
            ),
        ]
        faithfulness_call = "study.faithfulness([divmod(n, effects.shape[1]) for n in best])"
    else:
        lines = [
            *question_lines(result.question),
            f"circuit = find_circuit(trace, other, target, against, at, mlps={has_mlps})",
            f"effects, links = circuit.effects, circuit.links({n_kept})",
            "for sender, receiver, port, effect in links[:10]:",
            '    print(sender, "feeds", receiver or "the", port, f"{effect:+.2f}")',
        ]
        faithfulness_call = f"circuit.faithfulness({n_kept})"
    return [
        *lines,
        "try:",
        f"    faithfulness = {faithfulness_call}",
        '    print(f"These heads make {faithfulness:.0%} of the difference between A and B.")',
        "except HeadscopeError as error:  # the heads make no difference",
        "    print(error)",
    ]


def figure(frame: Frame, result: CircuitResult | StudyResult, width: float) -> Figure:
    if isinstance(result, StudyResult):
        statement = content.study_statement(frame, result)
        return study.figure(frame, result, width, content.VALUE_NAME, tr("logits"), statement)
    outline = content.kept_outline(frame, result)
    assert outline
    room = MAX_SIZE.boundedTo(QSizeF(width - figures.AXIS_SIZE, part_height(width) - LEGEND))
    circuit_figure = CircuitFigure(content.circuit_data(frame, result, outline), room)

    def paint(painter: QPainter) -> None:
        paint_legend(
            painter, QRectF(0, 0, circuit_figure.size.width(), LEGEND - 3), circuit_figure.data
        )
        painter.translate(0, LEGEND)
        circuit_figure.paint(painter, None)

    text = join_sentences(str(content.statement(frame, result)), content.caveat(frame))
    part = FigurePart(circuit_figure.size + QSizeF(0, LEGEND), paint)
    return Figure([figures.with_axes(part, "", tr("token"))], figures.caption(frame, text))


def table(frame: Frame, result: CircuitResult | StudyResult) -> Rows:
    """Returns a row for each node that is kept, for every link among them, and for each check."""
    if isinstance(result, StudyResult):
        assert result.kept
        empty_metric, kept_metric = result.kept
        full_metric = float(np.nanmean(result.metrics[:, 0]))
        checks = _faithfulness_numbers(empty_metric, kept_metric, full_metric)
        check_rows = [[name, *[""] * 4, value] for name, value in checks.items()]
        return [*study.table(frame, result), *check_rows]
    outline = content.kept_outline(frame, result)
    tokens = token_names(frame.a)
    assert outline

    def node_cells(node: Node | None) -> list[str]:
        """Returns a node's name and its token."""
        if node is None:
            return ["", ""]
        layer, head, position = node
        if is_mlp(node, frame.model_info.config):
            return [f"MLP {layer}", tokens[position]]
        return [f"head {head_name((layer, head))}", tokens[position]]

    rows: Rows = [["kind", "from", "at", "to", "at", "port", "estimated effect", "measured"]]
    for member in outline.members:
        rows.append(["node", *node_cells(member.node), "", "", "", member.effect])
    for sender, receiver, port, effect in outline.links:
        rows.append(["link", *node_cells(sender), *node_cells(receiver), port, effect])
    kept_metric = result.metrics[len(outline.members)]
    checks = _faithfulness_numbers(result.metrics[0], kept_metric, result.question.logit_diff)
    for name, value in (question_numbers(result.question) | checks).items():
        rows.append(["real run", name, *[""] * 5, value])
    for member in outline.members:
        if member.node in result.patch_effects:
            effect = result.patch_effects[member.node]
            rows.append(["real run", *node_cells(member.node), *[""] * 4, effect])
    return rows


def _faithfulness_numbers(
    empty_metric: float, kept_metric: float, full_metric: float
) -> dict[str, float]:
    share = np.nan
    if abs(full_metric - empty_metric) >= content.MIN_DIFFERENCE:
        share = faithfulness(kept_metric, empty_metric, full_metric)
    return {
        "lead, none kept": empty_metric,
        "lead, these kept": kept_metric,
        "share of the difference": share,
    }
