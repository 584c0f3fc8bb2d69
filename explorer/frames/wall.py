"""Something of every head: a thumbnail, or one number."""

from typing import NamedTuple

import numpy as np
import torch

from headscope.explorer.frames.head import hidden_start
from headscope.explorer.frames.scene import Scene
from headscope.explorer.state import Show, State
from headscope.models.core.transformer import QUERIES_AT_ONCE
from headscope.models.heads import Masks
from headscope.models.runs.pages import shared_length
from headscope.models.runs.trace import Array, Trace, as_array
from headscope.models.work import Progress, Work

THUMBNAIL = 32  # tokens
STRIDE = 8


class WallArrays(NamedTuple):
    show: Show
    values: Array | None  # [L, H, n, n] thumbnails, or [L, H]
    first: int = 0  # the first token in the thumbnails
    peaks: Array | None = None  # [L, H], where each thumbnail has its own colour scale


class Thumbnails:
    """Keeps the last ones, since a keystroke changes only their last rows."""

    def __init__(self) -> None:
        self._ids: tuple[int, ...] = ()
        self._masks: Masks = {}
        self._window = range(0)
        self._values = np.zeros((0, 0, 0, 0), np.float32)

    def of(self, trace: Trace, window: range, own_scales: bool) -> WallArrays:
        config, first, size = trace.model.config, window.start, len(window)
        values = np.zeros((config.layers, config.heads, size, size), np.float32)
        kept, shift = 0, first - self._window.start
        if shift >= 0 and trace.masking.masks == self._masks:
            same = min(shared_length(trace.tokens.ids, self._ids), self._window.stop, window.stop)
            kept = max(0, same - first)
        if kept:
            old = slice(shift, shift + kept)
            values[..., :kept, :kept] = self._values[..., old, old]
        for layer in range(config.layers if kept < size else 0):
            values[layer, :, kept:] = as_array(trace.weights(layer, first + kept, window.stop))[
                ..., first:
            ]
        self._ids, self._masks = trace.tokens.ids, trace.masking.masks
        self._window, self._values = window, values
        peaks = np.maximum(values.max(axis=(2, 3)), 1e-6) if own_scales else None
        return WallArrays(Show.PATTERN, values, first, peaks)


def wall_arrays(
    scene: Scene, state: State, position: int, second: int | None, thumbnails: Thumbnails
) -> Work[WallArrays]:
    trace, show = scene.trace, state.wall.show
    if show is Show.PATTERN:
        skipped, count = hidden_start(trace, state), len(trace.tokens)
        # Moving in strides lets neighbouring tokens, and keystrokes, share their thumbnails.
        first = max(
            skipped, min(position + STRIDE, count - 1) // STRIDE * STRIDE + STRIDE - THUMBNAIL
        )
        window = range(first, min(count, first + THUMBNAIL))
        key = show, window, skipped
        return scene.keep("wall", key, lambda: thumbnails.of(trace, window, bool(skipped)))
    if show is Show.LINK and second is not None:
        pair = max(position, second), min(position, second)
        return scene.keep("wall", (show, pair), lambda: _links(trace, *pair))
    if show is Show.CHANGE:
        return (yield from scene.keep_steps("wall", show, lambda: _changes(scene)))
    return scene.keep("wall", show, lambda: WallArrays(show, None))


def _links(trace: Trace, query: int, key: int) -> WallArrays:
    rows = [trace.weights(n, query, query + 1)[:, 0, key] for n in range(len(trace.layers))]
    return WallArrays(Show.LINK, as_array(torch.stack(rows)))


def _changes(scene: Scene) -> Work[WallArrays]:
    """The share of its attention that the masks moved: total variation, averaged over queries."""
    config, count = scene.trace.model.config, len(scene.trace.tokens)
    moved = np.zeros((config.layers, config.heads), np.float32)
    for layer in scene.trace.layers:
        for start in range(1, count if layer.masks else 0, QUERIES_AT_ONCE):
            rows = layer.number, start, min(start + QUERIES_AT_ONCE, count)
            difference = scene.trace.weights(*rows) - scene.plain.weights(*rows)
            moved[layer.number] += as_array(difference.abs().sum((1, 2))) / (2 * (count - 1))
            yield Progress("Comparing the patterns", layer.number / config.layers)
    return WallArrays(Show.CHANGE, moved)
