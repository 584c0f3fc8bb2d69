"""Something of every head: a thumbnail, or one number."""

from typing import NamedTuple

import numpy as np

from headscope.explorer.compute.scene import Scene
from headscope.explorer.document.state import Show, State
from headscope.models.analysis.patterns import Thumbnails, link_weights, moved_attention
from headscope.models.runs.trace import Array, Trace
from headscope.models.work import Work

THUMBNAIL = 32  # tokens
STRIDE = 8


class WallArrays(NamedTuple):
    show: Show
    values: Array | None  # [L, H, n, n] thumbnails, or [L, H]
    first: int = 0  # the first token in the thumbnails
    peaks: Array | None = None  # [L, H], where each thumbnail has its own colour scale


def wall_arrays(
    scene: Scene, state: State, position: int, second: int | None, thumbnails: Thumbnails
) -> Work[WallArrays]:
    trace, show = scene.trace, state.wall.show
    if show is Show.PATTERN:
        hidden, count = scene.hidden(state.hide_start), len(trace.tokens)
        # Moving in strides lets neighbouring tokens, and keystrokes, share their thumbnails.
        last = min(position + STRIDE, count - 1) // STRIDE * STRIDE + STRIDE
        first = max(hidden, last - THUMBNAIL)
        span = range(first, min(count, first + THUMBNAIL))
        return scene.keep(_patterns, thumbnails, trace, span, bool(hidden))
    if show is Show.LINK and second is not None:
        return scene.keep(_links, trace, max(position, second), min(position, second))
    if show is Show.CHANGE:
        return (yield from scene.keep_work(_changes, scene))
    return scene.keep(WallArrays, show, None)


def _patterns(thumbnails: Thumbnails, trace: Trace, span: range, own_scales: bool) -> WallArrays:
    values = thumbnails.of(trace, span)
    peaks = np.maximum(values.max(axis=(2, 3)), 1e-6) if own_scales else None
    return WallArrays(Show.PATTERN, values, span.start, peaks)


def _links(trace: Trace, query: int, key: int) -> WallArrays:
    return WallArrays(Show.LINK, link_weights(trace, query, key))


def _changes(scene: Scene) -> Work[WallArrays]:
    return WallArrays(Show.CHANGE, (yield from moved_attention(scene.trace, scene.plain)))
