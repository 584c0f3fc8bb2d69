"""The figure with a row for each layer: what it reads from tokens, and the answer's probability."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from PySide6.QtCore import QPointF, QRectF, QSizeF
from PySide6.QtGui import QColor, QPainter

from headscope.language import tr
from headscope.widgets.base.paint import CENTRE, RIGHT, draw_text, fill_rounded, outline
from headscope.widgets.base.scales import Array, Scale, fill_and_ink, whole_percent
from headscope.widgets.base.theme import Face, colour
from headscope.widgets.charts.token_axis import TokenAxis

LEFT_MARGIN = 50
TITLE_HEIGHT = 20
FOOTER_HEIGHT = 34
SECTION_GAP = 18  # between the cells of the token shares and the bars of the probabilities
PERCENT_WIDTH = 36
N_LABELLED_TOKENS = 9  # in a long text, this many of the strongest get columns of their own
MAX_BLOCK_WIDTH = 9  # pixels for each token in the footer's strip
MIN_LABELLED_SHARE = 0.1  # a smaller share has no number written in its cell


@dataclass(frozen=True, eq=False)
class LayersData:
    """All that the chart shows. The last token is the one that predicts the answer."""

    labels: Sequence[str]
    contribution_norms: Array  # [layers, tokens]: each token's share of what a layer reads
    scale: Scale
    chances: Array  # [layers]: the answer's probability, if the model stopped after each layer
    beside: Array | None  # the probabilities in another text
    titles: tuple[str, str]  # over the token shares, and over the probabilities
    n_resid_tokens: int  # the number of tokens in the residual stream, which each layer passes on
    resid_caption: str
    describe_intake: Callable[[int, range], str]
    describe_chance: Callable[[int], str]


class LayersFigure:
    """Fits every layer into its size, with layer 0 at the bottom."""

    def __init__(self, data: LayersData, size: QSizeF) -> None:
        self.data = data
        self.size = size
        self._bars_width = max(size.width() * 0.28, 120)
        strongest = np.argsort(-np.abs(data.contribution_norms).max(0))[:N_LABELLED_TOKENS].tolist()
        required = {*strongest, len(data.labels) - 1}
        axis_width = size.width() - LEFT_MARGIN - self._bars_width - SECTION_GAP
        self.axis = TokenAxis(data.labels, required, LEFT_MARGIN, axis_width)
        self.axis_top = size.height() - FOOTER_HEIGHT - self.axis.height
        self._row_height = min((self.axis_top - 3 - TITLE_HEIGHT) / len(data.chances), 44)

    def row(self, layer: int) -> QRectF:
        top = self.axis_top - 3 - (layer + 1) * self._row_height
        return QRectF(0, top, self.size.width() - 1, self._row_height)

    def layer_at(self, point: QPointF) -> int | None:
        return next((n for n in range(len(self.data.chances)) if self.row(n).contains(point)), None)

    def describe(self, point: QPointF) -> str:
        if (layer := self.layer_at(point)) is None:
            return self.axis.describe(point.x()) if point.y() >= self.axis_top else ""
        if positions := self.axis.tokens_at(point.x()):
            return self.data.describe_intake(layer, positions)
        return self.data.describe_chance(layer)

    def paint(self, painter: QPainter, marked: int | None = None) -> None:
        data = self.data
        n_layers = len(data.chances)
        bars_left = self.axis.right + SECTION_GAP
        top = self.row(n_layers - 1).top() - TITLE_HEIGHT
        label_stride = 1 + int(11 // self._row_height)
        title_rects = (
            QRectF(LEFT_MARGIN, top, bars_left - LEFT_MARGIN - 6, TITLE_HEIGHT - 3),
            QRectF(bars_left, top, self.size.width() - bars_left, TITLE_HEIGHT - 3),
        )
        for rect, title in zip(title_rects, data.titles, strict=True):
            draw_text(painter, rect, title, "text", Face.SMALL_BOLD)
        for layer in range(n_layers):
            row = self.row(layer)
            is_labelled = (n_layers - 1 - layer) % label_stride == 0
            if is_labelled:
                is_end = layer in (0, n_layers - 1)
                name = tr("layer {layer}", layer=layer) if is_end else str(layer)
                name_rect = QRectF(0, row.y(), LEFT_MARGIN - 6, row.height())
                draw_text(painter, name_rect, name, "muted", Face.TINY, RIGHT)
            self._paint_shares(painter, layer)
            self._paint_probability(painter, layer, bars_left, is_labelled)
        if marked is not None and marked < n_layers:
            outline(painter, self.row(marked).adjusted(0.5, 0, 0, 0), "muted")
        self.axis.paint(painter, self.axis_top, len(data.labels) - 1)
        self._paint_footer(painter)

    def _paint_shares(self, painter: QPainter, layer: int) -> None:
        row = self.row(layer)
        starts = [run.start for run in self.axis.columns]
        token_shares = self.data.contribution_norms[layer]
        shares = np.add.reduceat(token_shares, starts)
        # A run of skipped tokens is tinted by its strongest. Its sum would pass for one token's.
        tints = [token_shares[run][np.abs(token_shares[run]).argmax()] for run in self.axis.columns]
        for n, pixel in enumerate(self.data.scale.pixels(np.array(tints, np.float32)).tolist()):
            left, width = self.axis.span(n)
            fill, ink = fill_and_ink(pixel)
            cell = QRectF(left + 1, row.y() + 0.75, width - 2, row.height() - 1.5)
            fill_rounded(painter, cell, fill, 2)
            if abs(shares[n]) >= MIN_LABELLED_SHARE and cell.height() >= 10 and cell.width() >= 30:
                number = whole_percent(shares[n]).replace("-", "−")
                draw_text(painter, cell, number, ink, Face.TINY, CENTRE)

    def _paint_probability(
        self, painter: QPainter, layer: int, left: float, is_labelled: bool
    ) -> None:
        data = self.data
        row = self.row(layer)
        other_max = 0 if data.beside is None else float(data.beside.max())
        max_prob = max(float(data.chances.max()), other_max, 0.01)
        max_length = self._bars_width - PERCENT_WIDTH - 8
        inset = min(row.height() / 4, 6)
        length = max(max_length * data.chances[layer] / max_prob, 1)
        bar = QRectF(left, row.y() + inset, length, row.height() - 2 * inset)
        is_last_layer = layer == len(data.chances) - 1
        fill = QColor(colour("text" if is_last_layer else "muted"))
        fill.setAlphaF(1 if is_last_layer else 0.55)
        fill_rounded(painter, bar, fill, 2)
        if data.beside is not None:
            x = left + max_length * float(data.beside[layer]) / max_prob
            painter.fillRect(QRectF(x - 1, row.y() + 1, 2, row.height() - 2), colour("key"))
        if is_labelled and (is_last_layer or data.chances[layer] >= 0.005):
            label_rect = QRectF(left + max_length + 2, row.y(), PERCENT_WIDTH, row.height())
            face = Face.SMALL_BOLD if is_last_layer else Face.SMALL
            draw_text(painter, label_rect, whole_percent(data.chances[layer]), "text", face, RIGHT)

    def _paint_footer(self, painter: QPainter) -> None:
        """Draws a block for each token, so that the strip grows with the text."""
        data = self.data
        left = LEFT_MARGIN + 2
        top = self.size.height() - FOOTER_HEIGHT + 6
        available = self.size.width() - left
        width = min(MAX_BLOCK_WIDTH, available / data.n_resid_tokens)
        if width >= 3:
            blocks = [
                QRectF(left + n * width, top, width - 1.5, 10) for n in range(data.n_resid_tokens)
            ]
        else:  # too narrow to tell apart, so they merge into one
            blocks = [QRectF(left, top, data.n_resid_tokens * width - 1.5, 10)]
        for block in blocks:
            fill_rounded(painter, block, "muted", 1.5)
        caption_rect = QRectF(left, top + 12, available, 15)
        draw_text(painter, caption_rect, data.resid_caption, "muted", Face.SMALL)
