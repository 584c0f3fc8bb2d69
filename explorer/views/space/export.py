"""Exports the Q·K space view as a script, a figure and a table."""

from __future__ import annotations

from typing import TYPE_CHECKING

from PySide6.QtCore import QSizeF

from headscope.explorer.compute.frame import Frame
from headscope.explorer.exports import figures
from headscope.explorer.exports.numbers import Rows, as_safe_cell
from headscope.explorer.exports.parts import Figure, FigurePart
from headscope.explorer.exports.script import shown_trace_name
from headscope.explorer.views.space import content
from headscope.explorer.views.space.choices import SpaceChoices
from headscope.language import join_sentences, tr
from headscope.models.errors import HeadscopeError
from headscope.widgets.charts.plane_figure import PlaneData, paint_plane

if TYPE_CHECKING:
    from headscope.explorer.views.space.compute import SpaceResult


def script(frame: Frame, result: SpaceResult) -> list[str]:
    if not (result.table and result.word_map):
        return []
    query, key = result.table.link
    trace = shown_trace_name(frame)
    lines = [f"link = describe_link({trace}, head, {query}, {key})", "points = link.points"]
    if result.word_map.axes:
        axes = list(frame.state.of(SpaceChoices).axes or ())
        run = f"model.run([*{trace}.ids[:{key}], word])"
        lines[-1] = f"points = {{word: {run}.key(head)[-1, {axes}] for word in link.tried}}"
    return [
        *lines,
        "for word, (x, y) in points.items():",
        '    print(f"{x:+.2f} {y:+.2f}", model.run([word]).labels[0])',
    ]


def figure(frame: Frame, result: SpaceResult, width: float) -> Figure:
    data = _plane_data(frame, result)
    size = QSizeF(min(width, 640), 420)
    text = join_sentences(
        figures.with_head_name(frame, str(content.statement(frame, result))),
        tr("A dot is larger and darker the more weight it gets."),
    )
    plane = FigurePart(size, lambda painter: paint_plane(painter, data, size))
    return Figure([plane], figures.caption(frame, text))


def table(frame: Frame, result: SpaceResult) -> Rows:
    data = _plane_data(frame, result)
    assert result.table and result.table.tried
    label = frame.model_info.tokenizer.label
    names = [as_safe_cell(token, label(token)) for token in result.table.tried.weights]
    rows = zip(names, *data.points.T, data.scores, data.weights, strict=True)
    axes = data.axes if data.true_angles else ("along the query", "across the query")
    return [["word", *axes, "scaled score", "weight"], *rows]


def _plane_data(frame: Frame, result: SpaceResult) -> PlaneData:
    data = content.plane_data(frame, result)
    if data is None:
        raise HeadscopeError("There is no map, since no words have been tried on this token.")
    return data
