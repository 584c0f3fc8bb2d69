"""All heads, as a figure and as a table of numbers."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np
from PySide6.QtCore import QPointF, QRectF, QSize, QSizeF
from PySide6.QtGui import QPainter

from headscope.explorer.document.state import Show
from headscope.explorer.exports import figures
from headscope.explorer.exports.numbers import Rows, token_names
from headscope.explorer.exports.parts import Figure, FigurePart
from headscope.explorer.panels.wall_content import (
    HINT,
    WallContent,
    wall_content,
    with_values_as_captions,
)
from headscope.language import join_sentences, tr
from headscope.models.core.scoring import Visibility
from headscope.models.errors import HeadscopeError
from headscope.widgets.base.paint import draw_legend, draw_word
from headscope.widgets.charts.wall_figure import LEFT_MARGIN, Thumbnails, Tiles, WallFigure

if TYPE_CHECKING:
    from headscope.explorer.compute.frame import Frame

THUMBNAIL_PITCH = QSize(56, 56)
TILE_PITCH = QSize(42, 28)
PIXELS_PER_POINT = 4  # of the thumbnails, which are an image even in a vector figure
LEGEND_SIZE = QSizeF(420, 24)


def finished_wall(frame: Frame) -> WallContent:
    """Returns what the wall shows, or raises to say why it has no numbers."""
    if frame.wall is None:
        raise HeadscopeError("All heads is not on show. Go to One head first.")
    content = wall_content(frame, frame.wall)
    if content.scale is None:
        raise HeadscopeError("All heads shows no numbers. {reason}", reason=content.meaning)
    if isinstance(content.tiles, Tiles) and np.isnan(content.tiles.values).any():
        raise HeadscopeError("Not every head is scored yet. Export once the status bar is clear.")
    return content


def wall_figure(frame: Frame, width: float) -> Figure:
    content = finished_wall(frame)
    tiles = content.tiles
    config = frame.model_info.config
    has_thumbnails = isinstance(tiles, Thumbnails)
    widest = int(width - figures.AXIS_SIZE - LEFT_MARGIN) // config.n_heads
    pitch = (THUMBNAIL_PITCH if has_thumbnails else TILE_PITCH).boundedTo(QSize(widest, widest))
    wall = WallFigure((config.n_layers, config.n_heads), pitch)
    note = content.meaning if content.note in ("", HINT) else content.note

    def paint(painter: QPainter) -> None:
        wall.paint_labels(painter, config.heads_per_kv)
        if isinstance(tiles, Thumbnails):
            wall.paint_thumbnails(painter, tiles, wall.mosaic(tiles, PIXELS_PER_POINT))
        else:
            wall.paint_tiles(painter, with_values_as_captions(tiles), QRectF(QPointF(), wall.size))
        legend = QRectF(0, wall.size.height() + 6, LEGEND_SIZE.width(), 16)
        draw_word(painter, draw_legend(painter, legend, tiles.scale, content.ends), note)

    size = QSizeF(
        max(wall.size.width(), LEGEND_SIZE.width()), wall.size.height() + LEGEND_SIZE.height()
    )
    part = figures.with_axes(FigurePart(size, paint), tr("head"), tr("layer"), wall.size.width())
    finding = tr("All heads: {meaning}.", meaning=content.meaning)
    if frame.state.wall.trait or frame.state.wall.show is Show.WORD:  # they use no text or masks
        caption = join_sentences(
            tr("{sentence}.", sentence=frame.model_info.metadata.title), finding
        )
    else:
        caption = figures.caption(frame, finding)
    return Figure([part], caption)


def wall_table(frame: Frame) -> Rows:
    """Returns a row for each head or, of thumbnails, for each of their cells that is seen."""
    content = finished_wall(frame)
    if isinstance(content.tiles, Tiles):
        cells = np.ndenumerate(content.tiles.values)
        return [["layer", "head", _heading(content)], *([*head, value] for head, value in cells)]
    assert frame.wall
    _, values, visibility, keys, *_ = frame.wall
    assert values is not None and visibility is not None and keys
    names = token_names(frame.tokens)
    key_names = [
        names[run[0]] if len(run) == 1 else f"the strongest of tokens {run[0]} to {run[-1]}"
        for run in keys.columns
    ]
    is_seen = np.broadcast_to(visibility[:, None] == Visibility.SEEN, values.shape)
    rows: Rows = [["layer", "head", "query", "key", _heading(content)]]
    for (layer, head, row, column), value in zip(
        np.argwhere(is_seen).tolist(), values[is_seen], strict=True
    ):
        rows.append([layer, head, names[keys.span[row]], key_names[column], value])
    return rows


def _heading(content: WallContent) -> str:
    """Names the numbers. It may quote the user's tokens, so it does not begin with them."""
    return f"value ({content.meaning})"
