"""A table's column of vectors: bars that go up or down, or the numbers if they are few."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from PySide6.QtCore import QRectF
from PySide6.QtGui import QImage, QPainter

from headscope.language import tr
from headscope.widgets.base.paint import CENTRE, draw_text, is_vector, text_width
from headscope.widgets.base.scales import Array, Scale, downsample, format_precise, format_short
from headscope.widgets.base.theme import Face, Role, colour
from headscope.widgets.charts.columns import Column

CAPTION = 9  # pixels under a strip, for the names of its dimensions
MAX_PRINTED_LENGTH = 8  # a vector this short is shown as numbers, if there is room
OUTLIER_SHARE = 0.01  # or a few huge dimensions would leave the rest of a long vector flat


def limit_of(vectors: Array) -> float:
    """Returns the number that a bar of full height stands for."""
    return Scale.fitting(vectors, outliers=OUTLIER_SHARE).limit


@dataclass(frozen=True, eq=False)
class Strips(Column):
    """A vector in each row. A positive number's bar goes up, and a negative one's down."""

    vectors: Array | Sequence[Array]
    limits: Sequence[float]  # the value of a full bar in each row, or one value for all
    names: Sequence[Sequence[str]] = ()  # the names of each row's dimensions, or one list for all
    inks: Sequence[Role] = ()  # each row's colour; by default the title's
    captioned: bool = False  # the dimensions that are not 0 are named under each strip

    def __len__(self) -> int:
        return len(self.vectors)

    def paint(self, painter: QPainter, rows: range, cells: list[QRectF]) -> None:
        caption_height = CAPTION if self.captioned else 0
        for row, full_cell in zip(rows, cells, strict=True):
            cell = full_cell.adjusted(0, 0, 0, -caption_height)
            vector = self.vectors[row]
            ink = self.inks[row] if self.inks else self.ink
            if self.captioned:
                self._paint_names(painter, row, cell)
            is_short = len(vector) <= MAX_PRINTED_LENGTH
            if is_short and _draw_numbers(painter, cell, vector, ink, is_small=len(self) > 1):
                continue
            heights = np.nan_to_num(vector / np.float32(self._limit(row))).clip(-1, 1)
            _paint_bars(painter, cell.adjusted(0, 1, 0, -1), heights, ink)

    def describe(self, row: int, x: float, width: float) -> str:
        """Describes the dimension under the mouse: of several in one pixel, the strongest."""
        vector = self.vectors[row]
        first = min(int(x / width * len(vector)), len(vector) - 1)
        covered = vector[first : max(first + 1, int((x + 1) / width * len(vector)))]
        dimension = first + int(np.abs(covered).argmax())
        names = self.names[row % len(self.names)] if self.names else ()
        name = f" ({names[dimension]})" if names else ""
        return tr(
            "dimension {dimension}{name}: {value}\n{count:,} numbers in all; the tallest bars "
            "are ±{limit}",
            dimension=dimension,
            name=name,
            value=format_precise(vector[dimension]),
            count=len(vector),
            limit=format_short(self._limit(row)),
        )

    def _paint_names(self, painter: QPainter, row: int, cell: QRectF) -> None:
        vector = self.vectors[row]
        names = self.names[row % len(self.names)]
        line = QRectF(cell.x(), cell.bottom() - 2, cell.width(), CAPTION)
        if not _draw_evenly(painter, line, names, "muted", Face.TINY):
            nonzero_names = ", ".join(
                names[n] for n in np.flatnonzero(np.abs(vector) > 0.005).tolist()
            )
            draw_text(painter, line, nonzero_names, "muted", Face.TINY)

    def _limit(self, row: int) -> float:
        return self.limits[row % len(self.limits)]


def _draw_numbers(
    painter: QPainter, cell: QRectF, vector: Array, ink: Role, is_small: bool
) -> bool:
    """Draws the numbers as precisely as they fit, and returns whether they fit at all."""
    styles = [(2, Face.TINY), (1, Face.TINY)]
    if not is_small:
        styles.insert(0, (2, Face.BODY))
    for decimals, face in styles:
        texts = [format_short(value, decimals) if value else "0" for value in vector.tolist()]
        if _draw_evenly(painter, cell, texts, ink, face):
            return True
    return False


def _draw_evenly(
    painter: QPainter, line: QRectF, texts: Sequence[str], ink: Role, face: Face
) -> bool:
    """Draws texts in equal parts of a line if they all fit, and returns whether they did."""
    width = line.width() / max(len(texts), 1)
    if any(text_width(text, face) + 2 > width for text in texts):
        return False
    for n, text in enumerate(texts):
        rect = QRectF(line.x() + n * width, line.y(), width, line.height())
        draw_text(painter, rect, text, ink, face, CENTRE)
    return True


def _paint_bars(painter: QPainter, cell: QRectF, heights: Array, ink: Role) -> None:
    """Paints heights from -1 to 1. On screen they are one picture, since shapes are slow."""
    pixel_ratio = painter.device().devicePixelRatioF() * painter.transform().m11()
    width = max(1, round(cell.width() * pixel_ratio))
    half_height = max(1, round(cell.height() * pixel_ratio / 2))
    heights = downsample(heights, width, axis=0, signed=True)
    middle = cell.center().y()
    fill = colour("muted" if ink == "text" else ink)
    painter.fillRect(QRectF(cell.x(), middle - 0.5, cell.width(), 1), colour("border"))
    if is_vector(painter):
        step = cell.width() / len(heights)
        for n, height in enumerate((heights * (cell.height() / -2)).tolist()):
            bar = QRectF(cell.x() + n * step, middle, 0.8 * step, height)
            painter.fillRect(bar.normalized(), fill)
        return
    bar_at_pixel = np.arange(width) * len(heights) // width
    tops = heights[bar_at_pixel] * half_height
    if width >= 3 * len(heights):  # there is room to leave each bar's last pixel blank, as a gap
        tops *= np.diff(bar_at_pixel, append=len(heights)) == 0
    levels = np.arange(half_height - 0.5, -half_height, -1)[:, None]
    pixels = np.where(tops / levels >= 1, np.uint32(fill.rgba()), np.uint32(0))
    painter.drawImage(
        cell, QImage(pixels.data, width, 2 * half_height, QImage.Format.Format_ARGB32)
    )
