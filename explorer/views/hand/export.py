"""Exports “By hand” as a script, a figure and a table."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np
from PySide6.QtCore import QPointF, QRectF

from headscope.explorer.compute.frame import Frame
from headscope.explorer.exports import figures
from headscope.explorer.exports.numbers import Rows, guarded
from headscope.explorer.exports.script import print_weights, subject
from headscope.explorer.panels.grid import why_no_grid
from headscope.explorer.views.hand import content, tables
from headscope.language import sentences, tr
from headscope.models.errors import HeadscopeError
from headscope.widgets.charts.sheet_figure import SheetFigure

if TYPE_CHECKING:
    from headscope.explorer.views.hand.compute import HandResult

MOST_TOKENS = 128  # in a figure, which has a row for each


def script(frame: Frame, result: HandResult) -> list[str]:
    trace = subject(frame)
    return [*print_weights(trace), f'print("context:", {trace}.context(head)[position])']


def figure(frame: Frame, result: HandResult) -> figures.Figure:
    assert frame.focus
    if len(frame.tokens) > MOST_TOKENS:
        raise HeadscopeError(
            "This figure takes up to {most_tokens} tokens. Shorten the text.",
            most_tokens=MOST_TOKENS,
        )
    drawn = SheetFigure(tables.sheet(frame, frame.focus, result))
    sheet = figures.FigurePart(
        drawn.size, lambda painter: drawn.paint(painter, QRectF(QPointF(), drawn.size))
    )
    design = result.design
    future = tr("The future is hidden.") if design.causal else tr("The future is visible.")
    scores = (
        tr("Scores are divided by √{width}.", width=len(design.key_names))
        if design.scaled
        else tr("Scores are not divided.")
    )
    words = sentences(str(content.said(frame, frame.focus, result)), future, scores)
    if why_no_grid(frame, frame.focus):
        return figures.beside(figures.caption(frame, words), sheet)
    grid = figures.grid_figure(frame, frame.focus)
    return figures.beside(
        figures.caption(frame, words), sheet, figures.FigurePart(grid.size, grid.paint)
    )


def table(frame: Frame, result: HandResult) -> Rows:
    assert frame.focus
    rows: Rows = [["table", "row", "column", "value"]]
    for each in tables.sheet(frame, frame.focus, result).tables:
        for (row, column), value in np.ndenumerate(each.values):
            names = guarded(row, each.rows[row]), guarded(column, each.columns[column])
            rows.append([each.name, *names, value])
    return rows
