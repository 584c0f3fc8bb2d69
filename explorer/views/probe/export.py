"""Exports “What and where” as a script, a figure and a table."""

from __future__ import annotations

from typing import TYPE_CHECKING

from headscope.explorer.compute.frame import Frame
from headscope.explorer.exports import figures
from headscope.explorer.exports.numbers import Rows, as_safe_cell, token_names
from headscope.explorer.exports.script import shown_trace_name
from headscope.explorer.panels.kinds import kind_columns
from headscope.explorer.views.probe import content

if TYPE_CHECKING:
    from headscope.explorer.views.probe.compute import ProbeResult


def script(frame: Frame, result: ProbeResult) -> list[str]:
    return [
        f"table = what_and_where({shown_trace_name(frame)}, head, position, {result.probe.words})",
        'print(f"The word explains {table.what:.0%}, and the place {table.where:.0%}.")',
    ]


def figure(frame: Frame, result: ProbeResult) -> figures.Figure:
    summary = content.PositionSummary(frame, result)
    assert summary.shown_probe
    preference = summary.shown_probe.preference
    titles = summary.titles
    charts = (
        kind_columns(preference, [*preference.ranked], "query", titles.kinds),
        summary.columns(titles.positions),
    )
    caption = figures.caption(frame, str(content.statement(frame, result, summary)))
    return figures.beside(caption, *(figures.table_part(columns, 340) for columns in charts))


def table(frame: Frame, result: ProbeResult) -> Rows:
    probe = result.probe
    names = token_names(frame.tokens)
    rows: Rows = [["word \\ in place of", *(names[position] for position in probe.places)]]
    label = frame.model_info.tokenizer.label
    for token, weights in zip(probe.words, probe.weights, strict=True):
        rows.append([as_safe_cell(token, label(token)), *weights])
    return rows
