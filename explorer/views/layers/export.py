"""Exports the Layers view as a script, a figure and a table."""

from __future__ import annotations

from typing import TYPE_CHECKING

from PySide6.QtCore import QSizeF

from headscope.explorer.compute.frame import Frame
from headscope.explorer.exports import figures
from headscope.explorer.exports.numbers import Rows, token_names
from headscope.explorer.exports.script import subject
from headscope.explorer.views.layers import content
from headscope.widgets.charts.layers_figure import LayersFigure

if TYPE_CHECKING:
    from headscope.explorer.views.layers.compute import LayersResult


def script(frame: Frame, result: LayersResult) -> list[str]:
    lenses = {"lens": f"{subject(frame)}, {content.position_of(result.own)}"}
    lenses |= {"lens_b": f"other, {content.position_of(result.in_b)}"} if result.in_b else {}
    lines = [f"{name} = logit_lens({where})" for name, where in lenses.items()]
    ids = list(result.asked.target)
    ranks = (f"({x} > {x}[:, {ids}].max(1, keepdims=True)).sum(1)[1:] + 1" for x in lenses)
    label = result.asked.target_label
    return [*lines, *(f'print("Rank of", {label!r}, "after each layer:", {x})' for x in ranks)]


def figure(frame: Frame, result: LayersResult) -> figures.Figure:
    size = QSizeF(820, 90 + 22 * len(result.own.chances))
    drawn = LayersFigure(content.picture(frame, result), size)
    caption = figures.caption(frame, str(content.said(frame, result)))
    return figures.Figure(size, drawn.paint, caption)


def table(frame: Frame, result: LayersResult) -> Rows:
    """Returns a row for each layer, with the answer's chance and rank and each token's share."""
    texts = {"": result.own} if result.in_b is None else {" in A": result.own, " in B": result.in_b}
    shares = content.intake(frame, result)
    titles = [f"{name}{where}" for where in texts for name in ("chance", "rank")]
    rows: Rows = [["layer", *titles, *token_names(frame.tokens)[: shares.shape[1]]]]
    for layer, own in enumerate(shares):
        answers = (x for each in texts.values() for x in (each.chances[layer], each.ranks[layer]))
        rows.append([layer, *answers, *own])
    return rows
