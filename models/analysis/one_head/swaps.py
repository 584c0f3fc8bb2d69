"""Puts other words in one place of a text, reruns it from there, and reads one head."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from headscope.language import Message
from headscope.models.analysis.prefix import SharedPrefix
from headscope.models.core.heap import release_freed_memory
from headscope.models.heads import Head
from headscope.models.runs.masking import Masking
from headscope.models.runs.trace import Array, Trace, as_array
from headscope.models.work import Progress, Work

TOKENS_AT_ONCE = 48  # a keystroke may have to wait for one block of so many
KEYS_AT_ONCE = 2048  # each text of a batch has its own copy of the earlier keys


class Swap(NamedTuple):
    """Where the words go, and whose attention is read. The query may be just past the text."""

    trace: Trace
    head: Head
    place: int
    query: int

    @property
    def ids(self) -> tuple[int, ...]:
        """Returns the text up to the query, with 0 in the place to be filled."""
        ids = self.trace.tokens.ids
        return (*ids[: self.place], 0, *ids[self.place + 1 : self.query + 1])

    def seconds(self, words: int) -> float:
        model = self.trace.model
        tokens = words * (self.query + 1 - self.place)
        return tokens * model.pace.of_pass(1) * (self.head[0] + 1) / model.config.n_layers


@dataclass(frozen=True, eq=False)
class Swapped:
    """What a head computes with each word in the place."""

    weights: Array  # [words, keys] the query's whole row
    values: Array  # [words, d] each word's own value


def swap_work(swap: Swap, words: Sequence[int]) -> Work[Swapped]:
    """Runs only the tokens from the place to the query, and only as far as the head's weights."""
    trace, (layer, number), place, query = swap
    transformer = trace.model.transformer
    past = SharedPrefix(trace, place)
    block = transformer.parameters.blocks[layer]
    shared = number // transformer.config.heads_per_kv
    size = max(1, min(TOKENS_AT_ONCE // (query + 1 - place), KEYS_AT_ONCE // (query + 1)))
    # Both are made first: small results that lay between the large copies would pin the heap.
    weights = np.empty((len(words), query + 1), np.float32)
    values = np.empty((len(words), transformer.config.d_value), np.float32)
    for first in range(0, len(words), size):
        rows = slice(first, first + size)
        progress = Progress(Message("Trying words"), first / len(words))
        some = words[rows]
        ids = torch.tensor([swap.ids] * len(some), device=transformer.device)
        ids[:, place] = ids.new_tensor(some)
        edit = _masking_for(trace, ids)
        x = transformer.embed(ids, place)
        for activations in transformer.blocks(x, range(layer), edit, past):
            x = activations.output
            yield progress
        queries, key, value = transformer.project_qkv(block, transformer.normalize(x, block.norm))
        keys, _ = past.join(layer, transformer.apply_rotary(layer, key, place), value)
        last = transformer.apply_rotary(layer, queries[:, :, -1:], query)
        weights[rows] = as_array(
            transformer.attention_weights(layer, last, keys, edit)[:, number, 0]
        )
        values[rows] = as_array(value[:, shared, 0])
        yield progress
    release_freed_memory()
    return Swapped(weights, values)


def _masking_for(trace: Trace, ids: Tensor) -> Masking:
    """Returns the trace's masks for a batch of texts, each described anew for rules to read."""
    if trace.masking.described is None:
        return trace.masking
    described = map(trace.model.lexicon.describe, ids.tolist())
    return replace(trace.masking, described=torch.stack(list(described)))
