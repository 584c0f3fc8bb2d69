"""Exports the Layers view as a script, a figure and a table."""

from __future__ import annotations

from typing import TYPE_CHECKING

from PySide6.QtCore import QSizeF

from headscope.explorer.compute.frame import Frame
from headscope.explorer.exports import figures
from headscope.explorer.exports.numbers import Rows, token_names
from headscope.explorer.exports.script import shown_trace_name
from headscope.explorer.views.layers import content
from headscope.widgets.charts.layers_figure import LayersFigure

if TYPE_CHECKING:
    from headscope.explorer.views.layers.compute import LayersResult


def script(frame: Frame, result: LayersResult) -> list[str]:
    # The script's variable for each logit lens, and the arguments that compute it.
    lenses = {"lens": f"{shown_trace_name(frame)}, {content.query_position(result.own)}"}
    if result.in_b:
        lenses["lens_b"] = f"other, {content.query_position(result.in_b)}"
    lines = [f"{lens} = logit_lens({arguments})" for lens, arguments in lenses.items()]
    target_ids = list(result.question.target)
    label = result.question.target_label
    for lens in lenses:
        ranks = f"({lens} > {lens}[:, {target_ids}].max(1, keepdims=True)).sum(1)[1:] + 1"
        lines.append(f'print("Rank of", {label!r}, "after each layer:", {ranks})')
    return lines


def figure(frame: Frame, result: LayersResult) -> figures.Figure:
    size = QSizeF(820, 90 + 22 * len(result.own.probs))
    layers_figure = LayersFigure(content.chart_data(frame, result), size)
    caption = figures.caption(frame, str(content.statement(frame, result)))
    return figures.Figure(size, layers_figure.paint, caption)


def table(frame: Frame, result: LayersResult) -> Rows:
    """Returns a row for each layer: the answer's probability and rank, and each token's share."""
    if result.in_b is None:
        layers_by_suffix = {"": result.own}
    else:
        layers_by_suffix = {" in A": result.own, " in B": result.in_b}
    shares = content.token_shares(frame, result)
    titles = [f"{name}{suffix}" for suffix in layers_by_suffix for name in ("chance", "rank")]
    rows: Rows = [["layer", *titles, *token_names(frame.tokens)[: shares.shape[1]]]]
    for layer, layer_shares in enumerate(shares):
        answer_cells = []
        for layers in layers_by_suffix.values():
            answer_cells += [layers.probs[layer], layers.ranks[layer]]
        rows.append([layer, *answer_cells, *layer_shares])
    return rows
