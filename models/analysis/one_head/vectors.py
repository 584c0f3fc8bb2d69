"""One head's activations, and one token's inputs to it."""

from typing import NamedTuple

import numpy as np
import torch

from headscope.models.heads import Head
from headscope.models.runs.reuse import RunKey, reusable_tokens
from headscope.models.runs.trace import Array, Trace, as_array


class HeadArrays(NamedTuple):
    """One head's vectors and attention weights over a whole text."""

    query: Array
    key: Array
    value: Array
    attention: Array
    context: Array

    def scores(self, queries: int | slice) -> Array:
        """Returns [T] or [queries, T]: their q·k with every key, unscaled."""
        return as_array(torch.from_numpy(self.query[queries]) @ torch.from_numpy(self.key).T)


class HeadCache:
    """Computes one head's arrays. A keystroke changes only the last rows of its attention."""

    def __init__(self) -> None:
        self._head: Head | None = None
        self._run_key: RunKey | None = None
        self._attention = np.zeros((0, 0), np.float32)

    def of(self, trace: Trace, head: Head) -> HeadArrays:
        return HeadArrays(
            query=trace.query(head),
            key=trace.key(head),
            value=trace.value(head),
            attention=self._attention_of(trace, head),
            context=trace.context(head),
        )

    def _attention_of(self, trace: Trace, head: Head) -> Array:
        layer, head_index = head
        n_tokens = len(trace.tokens)
        n_kept = 0
        model = trace.model
        if head == self._head and model.config.causal and model.network.can_resume:
            n_kept = reusable_tokens(self._run_key, trace.run_key, layer)
        attention = np.zeros((n_tokens, n_tokens), np.float32)
        attention[:n_kept, :n_kept] = self._attention[:n_kept, :n_kept]
        if n_kept < n_tokens:
            masking = trace.masking.for_head(head_index)
            attention[n_kept:] = as_array(trace.head_attention(layer, head_index, n_kept, masking))
        self._head = head
        self._run_key = trace.run_key
        self._attention = attention
        return attention


class QueryAndKey(NamedTuple):
    """One token's query and key vectors in one head."""

    query: Array
    key: Array


class InputVectors(NamedTuple):
    """One token's vectors on their way into a head."""

    token: Array
    position: Array | None  # rotary models have none
    input: Array  # the residual stream as it enters the first layer
    # The rest is None for a model that does not show its blocks.
    resid: Array | None = None  # the same as it enters the head's layer
    normalized: Array | None = None  # that, after the layer's norm, as the head reads it
    unrotated: QueryAndKey | None = None  # before the rotary embedding, if the model has one


def input_vectors(trace: Trace, head: Head, arrays: HeadArrays, position: int) -> InputVectors:
    layer, _ = head
    token = as_array(trace.model.network.embed_tokens(torch.tensor(trace.tokens.ids[position])))
    embedding = as_array(trace.resid(0, position, position + 1)[0])
    if not trace.model.config.shows_blocks:
        return InputVectors(token, None, embedding)

    transformer = trace.model.transformer
    parameters = transformer.parameters
    position_table = parameters.position_embedding
    residual = trace.resid(layer, position, position + 1)[0]

    unrotated = None
    if transformer.config.rotary:
        rotated = torch.from_numpy(np.stack([arrays.query[position], arrays.key[position]]))
        rotated = rotated.to(transformer.device)[:, None]
        query, key = as_array(transformer.apply_rotary(layer, rotated, position, direction=-1))
        unrotated = QueryAndKey(query[0], key[0])

    return InputVectors(
        token=token,
        position=None if position_table is None else as_array(position_table[position].clone()),
        input=embedding,
        resid=as_array(residual),
        normalized=as_array(transformer.normalize(residual, parameters.blocks[layer].norm)),
        unrotated=unrotated,
    )
