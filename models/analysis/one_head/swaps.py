"""Swaps other tokens in at one position of a text, reruns it from there, and reads one head."""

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

MAX_BATCH_TOKENS = 48  # a keystroke may have to wait for one block of so many
MAX_BATCH_KEYS = 2048  # each text of a batch has its own copy of the earlier keys


class Swap(NamedTuple):
    """Where the tokens go, and whose attention is read. The query may be just past the text."""

    trace: Trace
    head: Head
    place: int
    query: int

    @property
    def ids(self) -> tuple[int, ...]:
        """The text up to the query, with 0 at the position to be filled."""
        ids = self.trace.tokens.ids
        return (*ids[: self.place], 0, *ids[self.place + 1 : self.query + 1])

    def seconds(self, n_swaps: int) -> float:
        """Estimates the seconds to try this many tokens."""
        model = self.trace.model
        layer, _ = self.head
        n_tokens = n_swaps * (self.query + 1 - self.place)
        return n_tokens * model.speed.of_pass(1) * (layer + 1) / model.config.n_layers


@dataclass(frozen=True, eq=False)
class Swapped:
    """What a head computes with each token swapped in."""

    weights: Array  # [tokens, keys] the query's whole row
    values: Array  # [tokens, d_value] each swapped token's own value


def swap_work(swap: Swap, tokens: Sequence[int]) -> Work[Swapped]:
    """Runs only the positions from the swap to the query, and only as far as the head's weights."""
    trace, (layer, head_index), position, query = swap
    transformer = trace.model.transformer
    past = SharedPrefix(trace, position)
    block = transformer.parameters.blocks[layer]
    kv_head = head_index // transformer.config.heads_per_kv
    n_keys = query + 1
    n_rerun = n_keys - position
    batch_size = max(1, min(MAX_BATCH_TOKENS // n_rerun, MAX_BATCH_KEYS // n_keys))
    # Both are made first: small results that lay between the large copies would pin the heap.
    weights = np.empty((len(tokens), n_keys), np.float32)
    values = np.empty((len(tokens), transformer.config.d_value), np.float32)
    for first in range(0, len(tokens), batch_size):
        rows = slice(first, first + batch_size)
        progress = Progress(Message("Trying words"), first / len(tokens))
        batch = tokens[rows]
        ids = torch.tensor([swap.ids] * len(batch), device=transformer.device)
        ids[:, position] = ids.new_tensor(batch)
        edit = _batch_masking(trace, ids)
        x = transformer.embed(ids, position)
        for activations in transformer.blocks(x, range(layer), edit, past):
            x = activations.output
            yield progress
        q, k, v = transformer.project_qkv(block, transformer.normalize(x, block.norm))
        keys, _ = past.join(layer, transformer.apply_rotary(layer, k, position), v)
        last_query = transformer.apply_rotary(layer, q[:, :, -1:], query)
        weights[rows] = as_array(
            transformer.attention_weights(layer, last_query, keys, edit)[:, head_index, 0]
        )
        values[rows] = as_array(v[:, kv_head, 0])
        yield progress
    release_freed_memory()
    return Swapped(weights, values)


def _batch_masking(trace: Trace, ids: Tensor) -> Masking:
    """Returns the trace's masks for a batch of texts, with each text's features for the rules."""
    if trace.masking.described is None:
        return trace.masking
    features = [trace.model.lexicon.describe(row) for row in ids.tolist()]
    return replace(trace.masking, described=torch.stack(features))
