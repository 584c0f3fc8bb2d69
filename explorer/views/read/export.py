"""Exports the Read view as a script, a figure and a table."""

from __future__ import annotations

from typing import TYPE_CHECKING

from PySide6.QtCore import QRectF, QSizeF
from PySide6.QtGui import QPainter

from headscope.explorer.compute.frame import Frame
from headscope.explorer.exports import figures
from headscope.explorer.exports.numbers import Rows, guarded, token_names
from headscope.explorer.exports.script import subject, unmasked
from headscope.explorer.views.read import content
from headscope.explorer.views.read.choices import ReadChoices, Tint
from headscope.widgets.base.paint import draw_legend, draw_word
from headscope.widgets.base.selection import Selection

if TYPE_CHECKING:
    from headscope.explorer.views.read.compute import ReadResult


def script(frame: Frame, read: ReadResult) -> list[str]:
    trace = subject(frame)
    span = read.span
    tint = frame.state.of(ReadChoices).tint
    name = "attended" if tint is Tint.ATTENTION else tint.value
    return [
        f"surprise = {trace}.losses()",
        f"harm = surprise - {unmasked(frame)}.losses()",
        f"awake = {trace}.attention(head)[1:, 1:].sum(1)",
        f"attended = {trace}.attention(head)[{span.start}:{span.stop}].mean(0)",
        f"for label, value in zip({trace}.labels{'' if name == 'attended' else '[1:]'}, {name}):",
        '    print(f"{value:.3f}", label)',
    ]


def figure(frame: Frame, read: ReadResult) -> figures.Figure:
    data = content.prose(frame, read)
    tint = frame.state.of(ReadChoices).tint
    one = tint is Tint.ATTENTION and len(read.span) == 1
    text = figures.prose_part(data, Selection(read.span.start if one else None))

    def paint(painter: QPainter) -> None:
        text.paint(painter)
        line = QRectF(0, text.size.height() + 6, text.size.width(), 16)
        draw_word(painter, draw_legend(painter, line, data.scale), content.MEANINGS[tint])

    caption = figures.caption(frame, str(content.said(frame, read)), texts=False)
    return figures.Figure(text.size + QSizeF(0, 22), paint, caption)


def table(frame: Frame, read: ReadResult) -> Rows:
    label = frame.opened.tokenizer.label
    expected = ["", *(guarded(token, label(token)) for token in read.masked.expected.tolist())]
    columns = [content.values(frame, read, tint) for tint in Tint]
    rows = zip(token_names(frame.tokens), *columns, expected, strict=True)
    return [["token", *Tint, "expected"], *rows]
