"""Exports the Write view as a script, a figure and a table."""

from __future__ import annotations

from itertools import zip_longest
from typing import TYPE_CHECKING

from PySide6.QtCore import QRectF, QSizeF
from PySide6.QtGui import QPainter

from headscope.explorer.compute.frame import Frame
from headscope.explorer.exports import figures
from headscope.explorer.exports.numbers import Rows, token_names
from headscope.explorer.exports.script import masks_name, start_option
from headscope.explorer.views.write import content
from headscope.explorer.views.write.choices import TEMPERATURE, WriteChoices
from headscope.widgets.base.paint import draw_text
from headscope.widgets.base.selection import Selection
from headscope.widgets.base.theme import ROW, Face

if TYPE_CHECKING:
    from headscope.explorer.views.write.compute import WriteResult

NAMES = ("untouched", "masked")


def script(frame: Frame, written: WriteResult) -> list[str]:
    state = frame.state
    choices = frame.state.of(WriteChoices)
    prompt = "text_b" if state.shows_b else "text"
    masks = masks_name(frame, in_b=state.shows_b)
    if written.is_chat:
        if frame.masks != (usable := frame.masks.at_every_token()):
            masks = repr(usable.written())
        prompt = f'model.chat_text([{{"role": "user", "content": {choices.question!r}}}])'
    options = "" if written.is_chat else start_option(state)
    # The window writes on past the length that was chosen, to finish a character.
    counts = [max(choices.count, len(x.tokens) - written.prompt) for x in written.texts]
    untouched = (counts or [choices.count])[0]
    masked = (counts or [choices.count])[-1]
    options += f", temperature={TEMPERATURE}, seed={choices.seed}" * choices.sampled
    return [
        f"prompt = {prompt}",
        f"untouched = model.generate(prompt, {untouched}{options})",
        f"masked = model.generate(prompt, {masked}, masks={masks}{options})",
        'print("Untouched:", untouched.text)',
        *(['print("Masked:", masked.text)'] if frame.masks else []),
    ]


def figure(frame: Frame, written: WriteResult) -> figures.Figure:
    marks = Selection(outlined=content.first_difference(written))
    parts = [figures.prose_part(content.prose(written, text), marks) for text in written.texts]
    width = parts[0].size.width()

    def paint(painter: QPainter) -> None:
        for title, part in zip(content.titles(frame), parts, strict=False):
            draw_text(painter, QRectF(3, 0, width, ROW), title, face=Face.BOLD)
            painter.translate(0, ROW)
            part.paint(painter)
            painter.translate(0, part.size.height() + ROW / 2)

    size = QSizeF(width, sum(part.size.height() + 1.5 * ROW for part in parts))
    caption = figures.caption(frame, str(content.said(frame, written)), texts=False)
    return figures.Figure(size, paint, caption)


def table(frame: Frame, written: WriteResult) -> Rows:
    columns = [token_names(text.tokens)[written.prompt :] for text in written.texts]
    return [NAMES[: len(columns)], *zip_longest(*columns, fillvalue="")]
