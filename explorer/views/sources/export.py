"""Exports “Why there?” as a script, a figure and a table."""

from __future__ import annotations

from typing import TYPE_CHECKING

from headscope.explorer.compute.frame import Frame
from headscope.explorer.exports import figures
from headscope.explorer.exports.numbers import Rows
from headscope.explorer.exports.script import subject
from headscope.explorer.views.sources import content
from headscope.models.heads import head_name

if TYPE_CHECKING:
    from headscope.explorer.views.sources.compute import SourcesResult


def script(frame: Frame, why: SourcesResult) -> list[str]:
    return [
        f"sources = score_sources({subject(frame)}, head, position, {why.key}, {why.versus})",
        'print(f"The lead is {sources.lead:+.2f}.")',
        'for side, shares in (("query", sources.query), ("key", sources.key)):',
        "    for writer in sorted(shares, key=lambda each: -abs(shares[each]))[:5]:",
        '        print(side, writer, f"{shares[writer]:+.2f}")',
    ]


def figure(frame: Frame, why: SourcesResult) -> figures.Figure:
    both = content.sides(frame, why)
    scale = content.common_scale(both)
    parts = (figures.table_part(content.columns(frame, side, scale), 380) for side in both)
    return figures.beside(figures.caption(frame, str(content.said(frame, why))), *parts)


def table(frame: Frame, why: SourcesResult) -> Rows:
    rows: Rows = [["source", "through the query", "through the key"]]
    for writer, share in why.sources.query.items():
        name = f"head {head_name(writer)}" if isinstance(writer, tuple) else writer
        rows.append([name, share, why.sources.key[writer]])
    return [*rows, ["lead", why.sources.lead, why.sources.lead]]
