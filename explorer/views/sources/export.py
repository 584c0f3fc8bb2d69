"""Exports “Why there?” as a script, a figure and a table."""

from __future__ import annotations

from typing import TYPE_CHECKING

from headscope.explorer.compute.frame import Frame
from headscope.explorer.exports import figures
from headscope.explorer.exports.numbers import Rows
from headscope.explorer.exports.parts import Figure
from headscope.explorer.exports.script import shown_trace_name
from headscope.explorer.views.sources import content
from headscope.models.heads import head_name

if TYPE_CHECKING:
    from headscope.explorer.views.sources.compute import SourcesResult


def script(frame: Frame, result: SourcesResult) -> list[str]:
    trace = shown_trace_name(frame)
    return [
        f"sources = score_sources({trace}, head, position, {result.key}, {result.versus})",
        'print(f"The lead is {sources.lead:+.2f}.")',
        'for side, shares in (("query", sources.query), ("key", sources.key)):',
        "    for writer in sorted(shares, key=lambda each: -abs(shares[each]))[:5]:",
        '        print(side, writer, f"{shares[writer]:+.2f}")',
    ]


def figure(frame: Frame, result: SourcesResult, width: float) -> Figure:
    both_sides = content.writer_lists(frame, result)
    scale = content.common_scale(both_sides)
    parts = (figures.table_part(content.columns(frame, side, scale), 380) for side in both_sides)
    return Figure(list(parts), figures.caption(frame, str(content.statement(frame, result))))


def table(frame: Frame, result: SourcesResult) -> Rows:
    rows: Rows = [["source", "through the query", "through the key"]]
    for writer, share in result.sources.query.items():
        name = f"head {head_name(writer)}" if isinstance(writer, tuple) else writer
        rows.append([name, share, result.sources.key[writer]])
    return [*rows, ["lead", result.sources.lead, result.sources.lead]]
