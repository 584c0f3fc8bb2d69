"""Something of every head: a thumbnail, or one number."""

from functools import cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from headscope.explorer.compute.grid import with_unpaired
from headscope.explorer.compute.scene import Scene
from headscope.explorer.document.state import Show, State
from headscope.models.analysis.differences import (
    differing_attention,
    pairing_of,
    pattern_differences,
)
from headscope.models.analysis.patterns import Thumbnails, link_weights, moved_attention
from headscope.models.analysis.thumbnail_keys import Keys
from headscope.models.core.scoring import Scoring
from headscope.models.runs.trace import Array, Trace
from headscope.models.work import Work

THUMBNAIL = 32  # tokens
STRIDE = 8


class WallArrays(NamedTuple):
    show: Show
    values: Array | None  # [L, H, queries, columns] thumbnails, or [L, H]
    sight: NDArray[np.uint8] | None = None  # [L, queries, columns] of the thumbnails
    keys: Keys | None = None
    peaks: Array | None = None  # [L, H], where each thumbnail has its own colour scale


def wall_arrays(
    scene: Scene,
    less: Scene | None,
    state: State,
    position: int,
    second: int | None,
    thumbnails: Thumbnails,
) -> Work[WallArrays]:
    """With `less`, it is the difference between the two scenes."""
    trace, other, show = scene.trace, less.trace if less else None, state.wall.show
    if show is Show.PATTERN:
        hidden, count = scene.hidden(state.hide_start), len(trace.tokens)
        # Moving in strides lets neighbouring tokens, and keystrokes, share their thumbnails.
        last = min(position + STRIDE, count - 1) // STRIDE * STRIDE + STRIDE
        first = max(hidden, last - THUMBNAIL)
        keys = Keys.up_to(range(first, min(count, first + THUMBNAIL)), hidden)
        return scene.keep(_patterns, thumbnails, trace, other, keys, bool(hidden))
    if show is Show.LINK and second is not None:
        return scene.keep(_links, trace, other, max(position, second), min(position, second))
    if show is Show.CHANGE:
        return (yield from scene.keep_work(_changes, scene, other))
    return scene.keep(WallArrays, show, None)


def _patterns(
    thumbnails: Thumbnails, trace: Trace, other: Trace | None, keys: Keys, own_scales: bool
) -> WallArrays:
    config, span = trace.model.config, keys.span
    unpaired = pairing_of(trace, other) if other else None

    @cache
    def sight_of(scoring: Scoring) -> NDArray[np.uint8]:
        seen = scoring.sight(len(span), span.stop)
        marked = with_unpaired(seen, unpaired, span) if unpaired else seen
        assert marked is not None
        return keys.sight(marked)

    sight = np.stack([sight_of(config.scoring(layer)) for layer in range(config.layers)])
    if other:
        return WallArrays(Show.PATTERN, pattern_differences(trace, other, keys), sight, keys)
    values = thumbnails.of(trace, keys)
    peaks = np.maximum(values.max(axis=(2, 3)), 1e-6) if own_scales else None
    return WallArrays(Show.PATTERN, values, sight, keys, peaks)


def _links(trace: Trace, other: Trace | None, query: int, key: int) -> WallArrays:
    weights = link_weights(trace, query, key)
    if other is None:
        return WallArrays(Show.LINK, weights)
    partners = pairing_of(trace, other).partners
    if query not in partners or key not in partners:
        return WallArrays(Show.LINK, None)
    return WallArrays(Show.LINK, weights - link_weights(other, partners[query], partners[key]))


def _changes(scene: Scene, other: Trace | None) -> Work[WallArrays]:
    trace = scene.trace
    work = differing_attention(trace, other) if other else moved_attention(trace, scene.plain)
    return WallArrays(Show.CHANGE, (yield from work))
