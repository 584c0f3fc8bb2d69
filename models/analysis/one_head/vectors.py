"""One head's activations, one token's inputs to it, and the direct effect of its output."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from headscope.language import Message
from headscope.models.analysis.predictions import ProbChange, head_output, top_indices
from headscope.models.core.measures import total_variation
from headscope.models.heads import Head
from headscope.models.runs.trace import Array, Trace, as_array
from headscope.models.work import Progress, Work

N_LISTED = 3
MIN_TOTAL_VARIATION = 0.05  # a head that directly moves less of the probability lists no tokens
MIN_PROB_CHANGE = 0.02  # a token whose probability changes by less is not listed


class HeadArrays(NamedTuple):
    """One head's vectors, scores and attention weights over a whole text."""

    query: Array
    key: Array
    value: Array
    scores: Array
    attention: Array
    context: Array


def head_arrays(trace: Trace, head: Head) -> HeadArrays:
    return HeadArrays(
        query=trace.query(head),
        key=trace.key(head),
        value=trace.value(head),
        scores=trace.scores(head),
        attention=trace.attention(head),
        context=trace.context(head),
    )


class DirectEffect(NamedTuple):
    """How the direct output of a head, or of one link, changes the next-token probabilities."""

    moved: float
    changes: list[ProbChange]  # from without that output to with it


class QueryAndKey(NamedTuple):
    """One token's query and key vectors in one head."""

    query: Array
    key: Array


class InputVectors(NamedTuple):
    """One token's vectors on their way into a head."""

    token: Array
    position: Array | None  # rotary models have none
    input: Array  # the residual stream as it enters the first layer
    normalized: Array  # the residual stream as the head reads it, after its layer's norm
    unrotated: QueryAndKey | None  # before the rotary embedding, if the model has one


def input_vectors(trace: Trace, head: Head, arrays: HeadArrays, position: int) -> InputVectors:
    layer, _ = head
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
        token=as_array(transformer.embed_tokens(torch.tensor(trace.tokens.ids[position]))),
        position=None if position_table is None else as_array(position_table[position].clone()),
        input=as_array(trace.resid(0, position, position + 1)[0]),
        normalized=as_array(transformer.normalize(residual, parameters.blocks[layer].norm)),
        unrotated=unrotated,
    )


def head_effect(trace: Trace, head: Head, position: int) -> DirectEffect:
    layer, head_index = head
    return _direct_effect(trace, position, head_output(trace, layer, head_index, position))


def link_effect(trace: Trace, head: Head, query: int, key: int) -> Work[DirectEffect]:
    """Follows a link's weight times its value through the output matrix, with the norms frozen."""
    yield Progress(Message("Trying words"))
    transformer = trace.model.transformer
    layer, head_index = head
    weights = trace.masking.masked_values(
        layer, trace.layer_attention(layer, query, query + 1), query
    )
    value = torch.from_numpy(trace.value(head)[key]).to(transformer.device)
    output = head_output(trace, layer, head_index, query, weights[head_index, 0, key] * value)
    return _direct_effect(trace, query, output)


def _direct_effect(trace: Trace, position: int, output: Tensor) -> DirectEffect:
    """Compares the prediction with what it is when `output` is taken from the normed residual."""
    transformer = trace.model.transformer
    normed = transformer.final_norm(trace.final_resid(position))[0]
    probs, probs_without = transformer.unembed(torch.stack([normed, normed - output])).softmax(-1)
    label = trace.model.tokenizer.label
    variation = float(total_variation(probs, probs_without))
    abs_change = (probs - probs_without).abs()
    tokens = top_indices(abs_change, N_LISTED) if variation >= MIN_TOTAL_VARIATION else []
    changes = [
        ProbChange(label(token), float(probs_without[token]), float(probs[token]))
        for token in tokens
        if abs_change[token] >= MIN_PROB_CHANGE
    ]
    return DirectEffect(variation, changes)
