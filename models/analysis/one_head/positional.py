"""Finds the heads that attend by position alone, as a previous-token head does.

An odd word can throw even such a head, and that must not be taken for a liking for words.
"""

from collections.abc import Sequence
from weakref import WeakKeyDictionary

import torch

from headscope.models.heads import Head
from headscope.models.masks import NO_MASKS
from headscope.models.runs.loaded import LoadedModel
from headscope.models.runs.running import run_work
from headscope.models.work import Work

N_TOKENS = 32
MAX_DISTANCE = 4
MIN_MEAN_WEIGHT = 0.85

_found: WeakKeyDictionary[LoadedModel, frozenset[Head]] = WeakKeyDictionary()


def positional_heads(model: LoadedModel, unrelated: Sequence[int]) -> Work[frozenset[Head]]:
    """Returns the heads that keep to one distance back, in a text of some unrelated words."""
    if model not in _found:
        start = [] if model.config.start_id is None else [model.config.start_id]
        ids = [*start, *unrelated][: min(N_TOKENS, model.max_tokens)]
        trace = yield from run_work(model, model.tokens_of(ids), NO_MASKS)
        layers = range(model.config.n_layers)
        weights = torch.stack([trace.layer_attention(layer, 0, len(ids)) for layer in layers])
        heads: set[Head] = set()
        for distance in range(1, min(MAX_DISTANCE, len(ids) // 3) + 1):
            # The link to the first token is left out, since that is the attention sink.
            means = weights.diagonal(-distance, -2, -1)[..., 1:].mean(-1)
            heads |= set(map(tuple, (means >= MIN_MEAN_WEIGHT).nonzero().tolist()))
        _found[model] = frozenset(heads)
    return _found[model]
