"""Exports “Step by step” as a figure and a table. It adds no script lines."""

from __future__ import annotations

from typing import TYPE_CHECKING

from headscope.explorer.compute.frame import Frame
from headscope.explorer.exports import figures
from headscope.explorer.exports.numbers import Rows, token_names
from headscope.explorer.panels.words import quoted
from headscope.explorer.views.steps.content import key_columns, key_order
from headscope.models.heads import head_name

if TYPE_CHECKING:
    from headscope.models.analysis.one_head.walk import Walk

LISTED = 64


def script(frame: Frame, walk: Walk) -> list[str]:
    return []  # it draws only from the head's own numbers, which every script has


def figure(frame: Frame, walk: Walk) -> figures.Figure:
    assert frame.focus
    token, head = quoted(frame.tokens.labels[frame.focus.position]), head_name(frame.state.head)
    words = f"In head {head}, the query of {token} against each key."
    words += f" The strongest {LISTED} are shown." if len(walk.scores) > LISTED else ""
    rows = key_order(frame, frame.focus, LISTED)
    part = figures.table_part(key_columns(frame, frame.focus, walk, rows), 760)
    return figures.beside(figures.caption(frame, words), part)


def table(frame: Frame, walk: Walk) -> Rows:
    assert frame.focus
    weights = frame.focus.head.attention[frame.focus.position]
    rows = zip(token_names(frame.tokens), walk.scores, weights, strict=False)
    return [["key", "scaled score", "weight"], *rows]
