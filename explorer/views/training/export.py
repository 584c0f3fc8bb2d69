"""Exports the Training view as a script, a figure and a table."""

from __future__ import annotations

from typing import TYPE_CHECKING

from PySide6.QtCore import QSizeF

from headscope.explorer.compute.frame import Frame
from headscope.explorer.exports import figures
from headscope.explorer.exports.numbers import Rows
from headscope.explorer.exports.parts import Figure, FigurePart
from headscope.explorer.exports.script import shown_trace_name, training_code
from headscope.explorer.views.training import content
from headscope.language import tr
from headscope.models.errors import HeadscopeError
from headscope.models.loading.steps import FINAL
from headscope.widgets.charts.curves_figure import CurvesFigure

if TYPE_CHECKING:
    from headscope.explorer.views.training.compute import TrainingResult


def script(frame: Frame, result: TrainingResult) -> list[str]:
    if not (frame.timeline and frame.timeline.recipe):
        return []
    return [
        f"run = {training_code(frame.timeline.recipe)}",
        f"traces = [run.model(step).run({shown_trace_name(frame)}.ids) for step in run.steps]",
        f"link = [each.attention(head)[{result.query}, {result.key}] for each in traces]",
        "loss = [each.losses().mean() for each in traces]",
        "for row in zip(run.steps, run.accuracy, link, loss):",
        '    print("step {}: {:.0%} right, weight {:.2f}, loss {:.2f}".format(*row))',
    ]


def figure(frame: Frame, result: TrainingResult, width: float) -> Figure:
    data = content.curves_data(frame, result)
    if data is None:
        raise HeadscopeError("The run's checkpoints are gone, so there are no curves.")
    curves_figure = CurvesFigure(data, QSizeF(min(width, 620), 150 * len(data.plots)))
    description = tr(
        "{said} The curves are made with no masks.", said=content.statement(frame, result)
    )
    curves = FigurePart(curves_figure.size, curves_figure.paint)
    return Figure([curves], figures.caption(frame, description))


def table(frame: Frame, result: TrainingResult) -> Rows:
    assert frame.timeline
    steps = ["final" if step == FINAL else step for step in frame.timeline.steps]
    rows = zip(
        steps, content.padded_accuracy(frame.timeline), result.weight, result.loss, strict=True
    )
    return [["step", "accuracy", "weight", "loss"], *rows]
