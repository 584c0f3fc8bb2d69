"""Computes the wall of heads: a thumbnail or one number for every head."""

from functools import cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from headscope.explorer.compute.grid import with_unpaired
from headscope.explorer.compute.inputs import Inputs
from headscope.explorer.compute.matters import Matters
from headscope.explorer.compute.scheduler import Task
from headscope.explorer.compute.text_run import TextRun
from headscope.explorer.document.state import Pair, Show
from headscope.models.analysis.differences import pairing_of
from headscope.models.analysis.one_head.changes import Changes
from headscope.models.analysis.one_head.patterns import (
    ThumbnailCache,
    link_weights,
    pattern_differences,
)
from headscope.models.analysis.one_head.thumbnail_keys import ThumbnailKeys
from headscope.models.analysis.studies.two_models import attention_changes
from headscope.models.core.scoring import Scoring
from headscope.models.runs.loaded import LoadedModel
from headscope.models.runs.trace import Array, Trace
from headscope.models.tokenizers.base import Tokens
from headscope.models.work import Work

THUMBNAIL = 32  # tokens
STRIDE = 8


class WallArrays(NamedTuple):
    """The numbers that the wall shows for every head."""

    show: Show
    values: Array | None  # [L, H, queries, columns] thumbnails, or [L, H] with NaN to come
    sight: NDArray[np.uint8] | None = None  # [L, queries, columns] of the thumbnails
    keys: ThumbnailKeys | None = None
    peaks: Array | None = None  # [L, H], where each thumbnail has its own colour scale
    link: tuple[int, int] | None = None  # the query and the key of the link that is shown


class WallMaker:
    """Computes the wall's arrays, and reuses the rows that a keystroke leaves unchanged."""

    def __init__(self) -> None:
        self._thumbnails = ThumbnailCache()
        self._changes = Changes()

    def arrays(self, inputs: Inputs, effects: Matters | None) -> Work[WallArrays]:
        """Returns the wall for the layers so far, as A − B if the difference is on show."""
        text_run = inputs.text_run
        at = inputs.position
        second = inputs.second
        depth = inputs.depth
        trace = text_run.trace
        other = inputs.less.trace if inputs.less else None
        if (show := inputs.state.wall.show) in (Show.PATTERN, Show.WHOLE, Show.MATTERS):
            hidden = text_run.hidden(show is not Show.WHOLE)
            count = len(trace.tokens)
            # Moving in strides lets neighbouring tokens, and keystrokes, share their thumbnails.
            last = min(at + STRIDE, count - 1) // STRIDE * STRIDE + STRIDE
            first = max(hidden, last - THUMBNAIL)
            keys = ThumbnailKeys.up_to(range(first, min(count, first + THUMBNAIL)), hidden)
            if effects and show is Show.MATTERS:
                return text_run.cached(_effects, trace, effects, keys)
            return text_run.cached(
                _patterns,
                self._thumbnails,
                trace,
                other,
                depth,
                keys,
                bool(hidden and inputs.hidden),
            )
        if show is Show.LINK and second is not None:
            return text_run.cached(_links, trace, other, depth, max(at, second), min(at, second))
        if show is Show.CHANGE and (other is None or _can_differ(trace, other)):
            return (
                yield from text_run.cached_work(_changes, self._changes, text_run, other, depth)
            )
        if show is Show.CHANGE_IN_SET and (model_b := inputs.other_model) and inputs.state.pairs:
            return WallArrays(show, _changes_in_set(inputs, model_b))
        return text_run.cached(WallArrays, show, None)


def _patterns(
    thumbnails: ThumbnailCache,
    trace: Trace,
    other: Trace | None,
    depth: int,
    keys: ThumbnailKeys,
    own_scales: bool,
) -> WallArrays:
    config = trace.model.config
    span = keys.span
    unpaired = pairing_of(trace, other) if other else None

    @cache
    def sight_of(scoring: Scoring) -> NDArray[np.uint8]:
        seen = scoring.sight(len(span), span.stop)
        marked = with_unpaired(seen, unpaired, span) if unpaired else seen
        assert marked is not None
        return keys.sight(marked)

    sight = np.stack([sight_of(config.scoring(layer)) for layer in range(config.n_layers)])
    if other:
        return WallArrays(Show.PATTERN, pattern_differences(trace, other, keys, depth), sight, keys)
    values = thumbnails.of(trace, keys, depth)
    peaks = np.maximum(values.max(axis=(2, 3)), 1e-6) if own_scales else None
    return WallArrays(Show.PATTERN, values, sight, keys, peaks)


def _effects(trace: Trace, effects: Matters, keys: ThumbnailKeys) -> WallArrays:
    if not effects.found:
        return WallArrays(Show.MATTERS, None)
    scorings = map(trace.model.config.scoring, range(len(trace.layers)))
    span = keys.span
    sight = np.stack([keys.sight(each.sight(len(span), span.stop)) for each in scorings])
    return WallArrays(Show.MATTERS, keys.pooled(effects.of((), span)), sight, keys)


def _links(trace: Trace, other: Trace | None, depth: int, query: int, key: int) -> WallArrays:
    weights = link_weights(trace, query, key, depth)
    link = (query, key)
    if other is None:
        return WallArrays(Show.LINK, weights, link=link)
    partners = pairing_of(trace, other).partners
    if query not in partners or key not in partners:
        return WallArrays(Show.LINK, None, link=link)
    theirs = link_weights(other, partners[query], partners[key], depth)
    return WallArrays(Show.LINK, weights - theirs, link=link)


def _changes_in_set(inputs: Inputs, other: LoadedModel) -> Array | None:
    model = inputs.a.trace.model
    state = inputs.state
    texts = inputs.lasting.cached(_texts_of, model, state.pairs, state.start_token)
    masks = inputs.a.trace.masks.at_every_token()
    return inputs.job(attention_changes, model, other, texts, masks, task=Task.CHANGES).so_far


def _texts_of(
    model: LoadedModel, pairs: tuple[Pair, ...], start_token: bool | None
) -> tuple[Tokens, ...]:
    return tuple(model.tokenize(pair.text, start_token) for pair in pairs)


def _can_differ(trace: Trace, other: Trace) -> bool:
    """Whether any paired query has a choice of keys."""
    return any(map(any, pairing_of(trace, other).partners.items()))


def _changes(
    changes: Changes, text_run: TextRun, other: Trace | None, depth: int
) -> Work[WallArrays]:
    shares = yield from changes.between(text_run.trace, other or text_run.plain, depth)
    return WallArrays(Show.CHANGE, shares)
