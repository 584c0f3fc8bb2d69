"""Exports “What and where” as a script, a figure and a table."""

from __future__ import annotations

from typing import TYPE_CHECKING

from headscope.explorer.compute.frame import Frame
from headscope.explorer.exports import figures
from headscope.explorer.exports.numbers import Rows, as_safe_cell, token_names
from headscope.explorer.exports.parts import Figure
from headscope.explorer.exports.script import shown_trace_name
from headscope.explorer.views.probe import content
from headscope.language import tr

if TYPE_CHECKING:
    from headscope.explorer.views.probe.compute import ProbeResult


def script(frame: Frame, result: ProbeResult) -> list[str]:
    words = result.probe.words or None
    return [
        f"table = what_and_where({shown_trace_name(frame)}, head, position, {words})",
        'print(f"The word explains {table.what:.0%}, and the place {table.where:.0%}.")',
    ]


def figure(frame: Frame, result: ProbeResult, width: float) -> Figure:
    data = content.heatmap_data(frame, result)
    assert data
    heatmap = figures.heat_part(data, width, tr("weight"), tr("in the place of"), tr("word"))
    text = figures.with_head_name(frame, str(content.statement(frame, result)))
    return Figure([heatmap], figures.caption(frame, text))


def table(frame: Frame, result: ProbeResult) -> Rows:
    probe = result.probe
    names = token_names(frame.tokens)
    rows: Rows = [["word \\ in place of", *(names[position] for position in probe.places)]]
    label = frame.model_info.tokenizer.label
    for token, weights in zip(probe.words, probe.weights, strict=True):
        rows.append([as_safe_cell(token, label(token)), *weights])
    return rows
