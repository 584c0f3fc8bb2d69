"""Exports the Q·K space view as a script, a figure and a table."""

from __future__ import annotations

from typing import TYPE_CHECKING

from PySide6.QtCore import QSizeF

from headscope.explorer.compute.frame import Frame
from headscope.explorer.exports import figures
from headscope.explorer.exports.numbers import Rows, token_names
from headscope.explorer.exports.script import shown_trace_name
from headscope.explorer.views.space import content
from headscope.explorer.views.space.choices import SpaceChoices
from headscope.language import join_sentences, tr
from headscope.models.heads import head_name
from headscope.widgets.base.selection import Selection
from headscope.widgets.charts.plane_figure import paint_plane

if TYPE_CHECKING:
    from headscope.explorer.views.space.compute import SpaceResult


def script(frame: Frame, result: SpaceResult) -> list[str]:
    trace = shown_trace_name(frame)
    first = result.first_position
    points = f"key_plane({trace}, head, position, {first})"
    if result.axes:
        axes = list(frame.state.of(SpaceChoices).axes or ())
        points = f"{trace}.key(head)[{first}:{first + len(result.points)}, {axes}]"
    return [
        f"points = {points}",
        f"for label, (x, y) in zip({trace}.labels[{first}:], points):",
        '    print(f"{x:+.2f} {y:+.2f}", label)',
    ]


def figure(frame: Frame, result: SpaceResult) -> figures.Figure:
    assert frame.focus
    data = content.plane_data(frame, frame.focus, result)
    size = QSizeF(640, 420)
    marks = Selection(frame.focus.position, second=frame.focus.second)
    text = tr(
        "Head {head}. {said}",
        head=head_name(frame.state.head),
        said=content.statement(frame, frame.focus, result),
    )
    text = join_sentences(text, tr("A dot is larger and darker the more weight it gets."))
    return figures.Figure(
        size, lambda painter: paint_plane(painter, data, size, marks), figures.caption(frame, text)
    )


def table(frame: Frame, result: SpaceResult) -> Rows:
    names = token_names(frame.tokens)[result.first_position :]
    rows = zip(names, *result.points.T, result.scores, strict=False)
    return [["key", *(result.axes or content.DEFAULT_AXIS_NAMES), "centred score"], *rows]
