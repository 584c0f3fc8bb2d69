"""Exports the Q·K space view as a script, a figure and a table."""

from __future__ import annotations

from typing import TYPE_CHECKING

from PySide6.QtCore import QSizeF

from headscope.explorer.compute.frame import Frame
from headscope.explorer.exports import figures
from headscope.explorer.exports.numbers import Rows, token_names
from headscope.explorer.exports.script import subject
from headscope.explorer.views.space import content
from headscope.explorer.views.space.choices import SpaceChoices
from headscope.language import sentences, tr
from headscope.models.heads import head_name
from headscope.widgets.base.selection import Selection
from headscope.widgets.charts.plane_figure import paint_plane

if TYPE_CHECKING:
    from headscope.explorer.views.space.compute import SpaceResult


def script(frame: Frame, space: SpaceResult) -> list[str]:
    trace = subject(frame)
    first = space.first
    points = f"key_plane({trace}, head, position, {first})"
    if space.axes:
        axes = list(frame.state.of(SpaceChoices).axes or ())
        points = f"{trace}.key(head)[{first}:{first + len(space.points)}, {axes}]"
    return [
        f"points = {points}",
        f"for label, (x, y) in zip({trace}.labels[{first}:], points):",
        '    print(f"{x:+.2f} {y:+.2f}", label)',
    ]


def figure(frame: Frame, space: SpaceResult) -> figures.Figure:
    assert frame.focus
    data = content.plane(frame, frame.focus, space)
    size = QSizeF(640, 420)
    marks = Selection(frame.focus.position, second=frame.focus.second)
    words = tr(
        "Head {head}. {said}",
        head=head_name(frame.state.head),
        said=content.said(frame, frame.focus, space),
    )
    words = sentences(words, tr("A dot is larger and darker the more weight it gets."))
    return figures.Figure(
        size, lambda painter: paint_plane(painter, data, size, marks), figures.caption(frame, words)
    )


def table(frame: Frame, space: SpaceResult) -> Rows:
    names = token_names(frame.tokens)[space.first :]
    rows = zip(names, *space.points.T, space.scores, strict=False)
    return [["key", *(space.axes or content.AXES), "centred score"], *rows]
