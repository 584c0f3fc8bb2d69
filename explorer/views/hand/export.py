"""Exports “By hand” as a script, a figure and a table."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np
from PySide6.QtCore import QPointF, QRectF

from headscope.explorer.compute.frame import Frame
from headscope.explorer.exports import figures
from headscope.explorer.exports.numbers import Rows, as_safe_cell
from headscope.explorer.exports.parts import Figure, FigurePart
from headscope.explorer.exports.script import print_weights, shown_trace_name
from headscope.explorer.panels.grid import why_no_grid
from headscope.explorer.views.hand import content, tables
from headscope.explorer.views.hand.tables import Computed
from headscope.language import join_sentences, tr
from headscope.models.errors import HeadscopeError
from headscope.widgets.charts.sheet_figure import NumberTable, SheetData, SheetFigure

if TYPE_CHECKING:
    from headscope.explorer.views.hand.compute import HandResult

MAX_FIGURE_TOKENS = 128  # the figure has a row for each token
STEP_ORDER: dict[str, int] = {Computed.INPUTS: 0, Computed.ATTENTION: 2, Computed.CONTEXT: 3}
AFTER_GRID = Computed.ATTENTION, Computed.CONTEXT


def script(frame: Frame, result: HandResult) -> list[str]:
    trace = shown_trace_name(frame)
    return [*print_weights(trace), f'print("context:", {trace}.context(head)[position])']


def figure(frame: Frame, result: HandResult, width: float) -> Figure:
    assert frame.focus
    if len(frame.tokens) > MAX_FIGURE_TOKENS:
        raise HeadscopeError(
            "This figure takes up to {most_tokens} tokens. Shorten the text.",
            most_tokens=MAX_FIGURE_TOKENS,
        )
    data = tables.sheet_data(frame, frame.focus, result)
    sheets = [_sheet_part(data)]
    n_before_grid = 1
    if sheets[0].size.width() > width:
        steps = _steps(data.tables)
        sheets = [_sheet_part(replace(data, tables=step)) for step in steps]
        n_before_grid = sum(step[0].name not in AFTER_GRID for step in steps)
    design = result.design
    causal_text = tr("The future is hidden.") if design.causal else tr("The future is visible.")
    scaling_text = (
        tr("Scores are divided by √{width}.", width=len(design.key_names))
        if design.scaled
        else tr("Scores are not divided.")
    )
    text = join_sentences(
        str(content.statement(frame, frame.focus, result)), causal_text, scaling_text
    )
    if not why_no_grid(frame, frame.focus):
        grid_width = width if len(sheets) == 1 else width * 0.65  # beside the values
        grid = figures.grid_figure(frame, frame.focus, grid_width).parts
        sheets = [*sheets[:n_before_grid], *grid, *sheets[n_before_grid:]]
    return Figure(sheets, figures.caption(frame, text))


def _steps(all_tables: Sequence[NumberTable]) -> list[list[NumberTable]]:
    """Parts the tables in the order that they are computed, with each matrix over its product."""
    by_slot: dict[tuple[int, int], list[NumberTable]] = defaultdict(list)
    for table in all_tables:
        order = STEP_ORDER.get(table.name, 1), table.slot
        by_slot[order].append(replace(table, slot=0, shows_rows=True))
    return [by_slot[order] for order in sorted(by_slot)]


def _sheet_part(data: SheetData) -> FigurePart:
    sheet = SheetFigure(data)
    return FigurePart(
        sheet.size, lambda painter: sheet.paint(painter, QRectF(QPointF(), sheet.size))
    )


def table(frame: Frame, result: HandResult) -> Rows:
    assert frame.focus
    rows: Rows = [["table", "row", "column", "value"]]
    for number_table in tables.sheet_data(frame, frame.focus, result).tables:
        for (row, column), value in np.ndenumerate(number_table.values):
            names = (
                as_safe_cell(row, number_table.rows[row]),
                as_safe_cell(column, number_table.columns[column]),
            )
            rows.append([number_table.name, *names, value])
    return rows
