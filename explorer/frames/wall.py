"""Something of every head: a thumbnail, or one number."""

from typing import NamedTuple

import numpy as np
import torch

from headscope.explorer.frames.head import hidden_start
from headscope.explorer.frames.scene import Scene
from headscope.explorer.state import Show, State
from headscope.models.steps import Progress, Steps
from headscope.models.trace import Array, Trace, as_array
from headscope.models.transformer import QUERIES_AT_ONCE

THUMBNAIL = 32  # tokens


class WallArrays(NamedTuple):
    show: Show
    values: Array | None  # [L, H, n, n] thumbnails, or [L, H]
    first: int = 0  # the first token in the thumbnails
    peaks: Array | None = None  # [L, H], where each thumbnail has its own colour scale


def wall_arrays(scene: Scene, state: State, position: int, second: int | None) -> Steps[WallArrays]:
    trace, show = scene.trace, state.wall.show
    if show is Show.PATTERN:
        skipped, count = hidden_start(trace, state), len(trace.tokens)
        # Moving in strides lets neighbouring tokens share their thumbnails.
        stop = min(count, max(skipped + THUMBNAIL, (position // 8 + 2) * 8))
        window = range(max(skipped, stop - THUMBNAIL), stop)
        key = show, window, skipped
        return scene.keep("wall", key, lambda: _thumbnails(trace, window, bool(skipped)))
    if show is Show.LINK and second is not None:
        pair = max(position, second), min(position, second)
        return scene.keep("wall", (show, pair), lambda: _links(trace, *pair))
    if show is Show.CHANGE:
        return (yield from scene.keep_steps("wall", show, lambda: _changes(scene)))
    return scene.keep("wall", show, lambda: WallArrays(show, None))


def _thumbnails(trace: Trace, window: range, own_scales: bool) -> WallArrays:
    rows = (trace.weights(n, window.start, window.stop) for n in range(len(trace.layers)))
    values = as_array(torch.stack([weights[..., window.start :] for weights in rows]))
    peaks = np.maximum(values.max(axis=(2, 3)), 1e-6) if own_scales else None
    return WallArrays(Show.PATTERN, values, window.start, peaks)


def _links(trace: Trace, query: int, key: int) -> WallArrays:
    rows = [trace.weights(n, query, query + 1)[:, 0, key] for n in range(len(trace.layers))]
    return WallArrays(Show.LINK, as_array(torch.stack(rows)))


def _changes(scene: Scene) -> Steps[WallArrays]:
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
