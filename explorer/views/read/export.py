"""Exports the Read view as a script, a figure and a table."""

from __future__ import annotations

from typing import TYPE_CHECKING

from PySide6.QtCore import QRectF, QSizeF
from PySide6.QtGui import QPainter

from headscope.explorer.compute.frame import Frame
from headscope.explorer.exports import figures
from headscope.explorer.exports.numbers import Rows, as_safe_cell, token_names
from headscope.explorer.exports.script import shown_trace_name, unmasked_run_code
from headscope.explorer.views.read import content
from headscope.explorer.views.read.choices import ReadChoices, Tint
from headscope.widgets.base.paint import draw_legend, draw_word
from headscope.widgets.base.selection import Selection

if TYPE_CHECKING:
    from headscope.explorer.views.read.compute import ReadResult


def script(frame: Frame, result: ReadResult) -> list[str]:
    trace = shown_trace_name(frame)
    span = result.span
    tint = frame.state.of(ReadChoices).tint
    if tint is Tint.ATTENTION:
        variable = "attended"
        labels = f"{trace}.labels"
    else:  # the other tints have no value for the first token
        variable = tint.value
        labels = f"{trace}.labels[1:]"
    return [
        f"surprise = {trace}.losses()",
        f"harm = surprise - {unmasked_run_code(frame)}.losses()",
        f"awake = ({trace}.attention(head).sum(1) - {trace}.resting(head))[1:]",
        f"attended = {trace}.attention(head)[{span.start}:{span.stop}].mean(0)",
        f"for label, value in zip({labels}, {variable}):",
        '    print(f"{value:.3f}", label)',
    ]


def figure(frame: Frame, result: ReadResult) -> figures.Figure:
    data = content.prose_data(frame, result)
    tint = frame.state.of(ReadChoices).tint
    has_one_query = tint is Tint.ATTENTION and len(result.span) == 1
    prose = figures.prose_part(data, Selection(result.span.start if has_one_query else None))

    def paint(painter: QPainter) -> None:
        prose.paint(painter)
        legend_rect = QRectF(0, prose.size.height() + 6, prose.size.width(), 16)
        draw_word(painter, draw_legend(painter, legend_rect, data.scale), content.TINT_LABELS[tint])

    caption = figures.caption(frame, str(content.statement(frame, result)), texts=False)
    return figures.Figure(prose.size + QSizeF(0, 22), paint, caption)


def table(frame: Frame, result: ReadResult) -> Rows:
    label_of = frame.model_info.tokenizer.label
    expected_ids = result.masked.top_ids.tolist()
    expected_labels = [
        "",
        *(as_safe_cell(token_id, label_of(token_id)) for token_id in expected_ids),
    ]
    columns = [content.tint_values(frame, result, tint) for tint in Tint]
    rows = zip(token_names(frame.tokens), *columns, expected_labels, strict=True)
    return [["token", *Tint, "expected"], *rows]
