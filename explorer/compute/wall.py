"""Computes the wall of heads: a thumbnail or one number for every head."""

from functools import cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from headscope.explorer.compute.grid import mark_unpaired
from headscope.explorer.compute.inputs import Inputs
from headscope.explorer.compute.link_effects import LinkEffects
from headscope.explorer.compute.scheduler import Task
from headscope.explorer.compute.text_run import TextRun
from headscope.explorer.document.state import Pair, Show
from headscope.models.analysis.differences import pairing_of
from headscope.models.analysis.one_head.changes import AttentionChanges
from headscope.models.analysis.one_head.patterns import (
    ThumbnailCache,
    link_weights,
    pattern_differences,
)
from headscope.models.analysis.one_head.thumbnail_keys import ThumbnailKeys
from headscope.models.analysis.passages.by_word import WordMatch, heads_by_word
from headscope.models.analysis.passages.where_it_matters import PassagesByHead
from headscope.models.analysis.studies.two_models import attention_changes
from headscope.models.core.scoring import Scoring
from headscope.models.runs.loaded import LoadedModel
from headscope.models.runs.trace import Array, Trace
from headscope.models.tokenizers.base import Tokens
from headscope.models.work import Work

THUMBNAIL_TOKENS = 32
THUMBNAIL_STRIDE = 8  # tokens by which a thumbnail's span of queries moves


class LinkPositions(NamedTuple):
    """The two ends of a link, which is the same in every head."""

    query: int
    key: int


class WallArrays(NamedTuple):
    """The numbers that the wall shows for every head."""

    show: Show
    values: Array | None  # [L, H, queries, columns] thumbnails, or [L, H] with NaN if pending
    visibility: NDArray[np.uint8] | None = None  # [L, queries, columns] of the thumbnails
    keys: ThumbnailKeys | None = None
    peaks: Array | None = None  # [L, H], where each thumbnail has its own colour scale
    link: LinkPositions | None = None  # if the wall shows one link's weights
    matches: tuple[WordMatch, ...] = ()  # if it shows the heads of a word


class WallBuilder:
    """Computes the wall's arrays, and reuses the rows that a keystroke leaves unchanged."""

    def __init__(self) -> None:
        self._thumbnails = ThumbnailCache()
        self._changes = AttentionChanges(ignore_resting=True)

    def arrays(self, inputs: Inputs, effects: LinkEffects | None) -> Work[WallArrays]:
        """Returns the wall for the layers so far, as A − B if the difference is shown."""
        text_run = inputs.text_run
        position = inputs.position
        second = inputs.second
        n_layers_done = inputs.n_layers_done
        trace = text_run.trace
        trace_b = inputs.subtracted_run.trace if inputs.subtracted_run else None
        show = inputs.state.wall.show
        if show in (Show.PATTERN, Show.MATTERS):
            n_hidden = text_run.n_hidden_tokens(hide_start=True)
            span = _thumbnail_span(position, len(trace.tokens), n_hidden)
            keys = ThumbnailKeys.up_to(span, n_hidden)
            if effects and show is Show.MATTERS:
                return text_run.cached(_effects_wall, trace, effects, keys)
            scales_each = bool(n_hidden and inputs.hidden)
            return text_run.cached(
                _pattern_wall, self._thumbnails, trace, trace_b, n_layers_done, keys, scales_each
            )
        if show is Show.LINK and second is not None:
            link = LinkPositions(query=max(position, second), key=min(position, second))
            return text_run.cached(_link_wall, trace, trace_b, n_layers_done, link)
        if show is Show.CHANGE and (trace_b is None or _can_differ(trace, trace_b)):
            return (
                yield from text_run.cached_work(
                    _change_wall, self._changes, text_run, trace_b, n_layers_done
                )
            )
        if show is Show.CHANGE_IN_SET and inputs.other_model and inputs.state.pairs:
            return WallArrays(show, _changes_in_set(inputs, inputs.other_model))
        word = inputs.state.wall.word.strip()
        is_searching = show is Show.WORD and word and trace.model.metadata.trained
        if is_searching and (passages := inputs.passage_jobs.of_all_heads()):
            return inputs.cache.cached(_word_wall, trace.model, passages, word)
        return text_run.cached(WallArrays, show, None)


def _word_wall(model: LoadedModel, passages: PassagesByHead, word: str) -> WallArrays:
    """Returns each head's largest effect in a passage with a word, or 0 if it has none."""
    effects = np.full((model.config.n_layers, model.config.n_heads), np.nan, np.float32)
    effects.flat[: len(passages.heads)] = 0
    matches = heads_by_word(model, passages, word)
    for match in matches:
        effects[match.head] = abs(match.passage.effect)
    return WallArrays(Show.WORD, effects, matches=tuple(matches))


def _thumbnail_span(position: int, n_tokens: int, n_hidden: int) -> range:
    """Returns the queries that the thumbnails show, around the chosen position.

    Moving in strides lets neighbouring tokens, and keystrokes, share their thumbnails.
    """
    last_needed = min(position + THUMBNAIL_STRIDE, n_tokens - 1)
    stop = (last_needed // THUMBNAIL_STRIDE + 1) * THUMBNAIL_STRIDE
    start = max(n_hidden, stop - THUMBNAIL_TOKENS)
    return range(start, min(n_tokens, start + THUMBNAIL_TOKENS))


def _pattern_wall(
    thumbnails: ThumbnailCache,
    trace: Trace,
    trace_b: Trace | None,
    n_layers_done: int,
    keys: ThumbnailKeys,
    scales_each: bool,
) -> WallArrays:
    """Returns the heads' attention patterns. With `scales_each`, each has its own colour scale."""
    config = trace.model.config
    span = keys.span
    pairing = pairing_of(trace, trace_b) if trace_b else None

    @cache
    def layer_visibility(scoring: Scoring) -> NDArray[np.uint8]:
        codes = scoring.visibility(len(span), span.stop)
        marked_codes = mark_unpaired(codes, pairing, span) if pairing else codes
        assert marked_codes is not None
        return keys.visibility(marked_codes)

    scorings = [trace.scoring(layer) for layer in range(config.n_layers)]
    visibility = np.stack([layer_visibility(scoring) for scoring in scorings])
    if trace_b:
        differences = pattern_differences(trace, trace_b, keys, n_layers_done)
        return WallArrays(Show.PATTERN, differences, visibility, keys)
    values = thumbnails.of(trace, keys, n_layers_done)
    peaks = np.maximum(values.max(axis=(2, 3)), 1e-6) if scales_each else None
    return WallArrays(Show.PATTERN, values, visibility, keys, peaks)


def _effects_wall(trace: Trace, effects: LinkEffects, keys: ThumbnailKeys) -> WallArrays:
    if not effects.estimates:
        return WallArrays(Show.MATTERS, None)
    scorings = [trace.scoring(layer) for layer in range(len(trace.layers))]
    span = keys.span
    visibility = np.stack(
        [keys.visibility(scoring.visibility(len(span), span.stop)) for scoring in scorings]
    )
    return WallArrays(Show.MATTERS, keys.pooled(effects.rows(span)), visibility, keys)


def _link_wall(
    trace: Trace, trace_b: Trace | None, n_layers_done: int, link: LinkPositions
) -> WallArrays:
    query, key = link
    weights = link_weights(trace, query, key, n_layers_done)
    if trace_b is None:
        return WallArrays(Show.LINK, weights, link=link)
    partners = pairing_of(trace, trace_b).partners
    if query not in partners or key not in partners:
        return WallArrays(Show.LINK, None, link=link)
    weights_b = link_weights(trace_b, partners[query], partners[key], n_layers_done)
    return WallArrays(Show.LINK, weights - weights_b, link=link)


def _changes_in_set(inputs: Inputs, model_b: LoadedModel) -> Array | None:
    """Returns how much each head differs between the two models, over the texts of the pairs."""
    model = inputs.a.trace.model
    state = inputs.state
    texts = inputs.cache.cached(_tokenize_pairs, model, state.pairs, state.start_token)
    masks = inputs.a.trace.masks.at_every_token()
    return inputs.job(
        attention_changes, model, model_b, texts, masks, task=Task.CHANGES
    ).partial_result


def _tokenize_pairs(
    model: LoadedModel, pairs: tuple[Pair, ...], start_token: bool | None
) -> tuple[Tokens, ...]:
    return tuple(model.tokenize(pair.text, start_token) for pair in pairs)


def _can_differ(trace: Trace, trace_b: Trace) -> bool:
    """Whether any paired query has a choice of keys, which a text's first token has not."""
    partners = pairing_of(trace, trace_b).partners
    return any(query_a > 0 or query_b > 0 for query_a, query_b in partners.items())


def _change_wall(
    changes: AttentionChanges, text_run: TextRun, trace_b: Trace | None, n_layers_done: int
) -> Work[WallArrays]:
    """Returns how much each head's attention differs from B's, or else from the unmasked run's."""
    shares = yield from changes.between(text_run.trace, trace_b or text_run.unmasked, n_layers_done)
    return WallArrays(Show.CHANGE, shares)
