"""Exports the Read view as a script, a figure and a table."""

from __future__ import annotations

from typing import TYPE_CHECKING

from PySide6.QtCore import QRectF, QSizeF
from PySide6.QtGui import QPainter

from headscope.explorer.compute.frame import Frame
from headscope.explorer.exports import figures
from headscope.explorer.exports.numbers import Rows, as_safe_cell, token_names
from headscope.explorer.exports.parts import Figure, FigurePart, headed
from headscope.explorer.exports.script import shown_trace_name, unmasked_run_code
from headscope.explorer.panels import rule_slider
from headscope.explorer.views.read import content, memory
from headscope.explorer.views.read.choices import ReadChoices, Tint
from headscope.language import join_sentences, tr
from headscope.widgets.base.paint import draw_legend, draw_word
from headscope.widgets.base.selection import Selection
from headscope.widgets.charts.curves_figure import CurvesFigure

if TYPE_CHECKING:
    from headscope.explorer.views.read.compute import ReadResult


def script(frame: Frame, result: ReadResult) -> list[str]:
    trace = shown_trace_name(frame)
    span = result.span
    tint = frame.state.of(ReadChoices).tint
    lines = []
    if tint is Tint.ATTENTION:
        variable = "attended"
        labels = f"{trace}.labels"
    elif tint.is_received:
        variable = "received"
        labels = f"{trace}.labels"
        lines = [
            f"heads = {list(tint.heads(frame.model_info.config, frame.state.head))}",
            f"received = sum({trace}.attention(each).mean(0) for each in heads) / len(heads)",
        ]
    else:  # the other tints have no value for the first token
        variable = tint.value
        labels = f"{trace}.labels[1:]"
    return [
        f"surprise = {trace}.losses()",
        f"harm = surprise - {unmasked_run_code(frame)}.losses()",
        f"awake = ({trace}.attention(head).sum(1) - {trace}.resting(head))[1:]",
        f"attended = {trace}.attention(head)[{span.start}:{span.stop}].mean(0)",
        *lines,
        f"for label, value in zip({labels}, {variable}):",
        '    print(f"{value:.3f}", label)',
    ]


def figure(frame: Frame, result: ReadResult, width: float) -> Figure:
    data = content.prose_data(frame, result)
    tint = frame.state.of(ReadChoices).tint
    has_one_query = tint is Tint.ATTENTION and len(result.span) == 1
    prose = figures.prose_part(data, Selection(result.span.start if has_one_query else None), width)

    def paint(painter: QPainter) -> None:
        prose.paint(painter)
        legend_rect = QRectF(0, prose.size.height() + 6, prose.size.width(), 16)
        draw_word(painter, draw_legend(painter, legend_rect, data.scale), content.TINT_LABELS[tint])

    parts = [FigurePart(prose.size + QSizeF(0, 22), paint)]
    said = str(content.statement(frame, result))
    if result.memory:
        curves = CurvesFigure(memory.curves_data(frame, result.memory), QSizeF(300, 220))
        parts.append(FigurePart(curves.size, curves.paint))
        said = join_sentences(said, memory.detail(frame, result.memory))
    if frame.state.rule_heads and frame.perplexity:
        bars = figures.table_part(rule_slider.perplexity_columns(frame.perplexity), min(width, 460))
        parts.append(headed(tr("Perplexity"), bars))
        said = join_sentences(said, rule_slider.headline_text(frame, frame.perplexity))
    return Figure(parts, figures.caption(frame, said, texts=False))


def table(frame: Frame, result: ReadResult) -> Rows:
    label_of = frame.model_info.tokenizer.label
    expected_ids = result.masked.top_ids.tolist()
    expected_labels = [
        "",
        *(as_safe_cell(token_id, label_of(token_id)) for token_id in expected_ids),
    ]
    shown = frame.state.of(ReadChoices).tint
    tints = [tint for tint in Tint if tint is shown or not tint.is_received]
    columns = [content.tint_values(frame, result, tint) for tint in tints]
    rows = zip(token_names(frame.tokens), *columns, expected_labels, strict=True)
    return [["token", *tints, "expected"], *rows]
