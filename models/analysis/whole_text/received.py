"""How much attention each token of a text receives, and how much of that is only resting."""

from typing import NamedTuple

import numpy as np

from headscope.language import Message
from headscope.models.core.transformer import QUERIES_AT_ONCE
from headscope.models.heads import Head
from headscope.models.runs.trace import Array, Trace, as_array
from headscope.models.work import Progress, Work


class Received(NamedTuple):
    """Each token's share of all the attention that some heads give. Each array is [T]."""

    total: Array
    resting: Array  # from the heads in which the token is a sink


def attention_received(trace: Trace, heads: tuple[Head, ...]) -> Work[Received]:
    n_tokens = len(trace.tokens)
    total = np.zeros(n_tokens, np.float32)
    resting = np.zeros(n_tokens, np.float32)
    layers = sorted({layer for layer, _ in heads})
    for n_done, layer in enumerate(layers):
        indices = [index for head_layer, index in heads if head_layer == layer]
        is_sink = trace.sinks(layer)[indices].cpu().numpy()
        for start in range(0, n_tokens, QUERIES_AT_ONCE):
            stop = min(start + QUERIES_AT_ONCE, n_tokens)
            sums = as_array(trace.layer_attention(layer, start, stop).sum(1)[indices])
            total[:stop] += sums.sum(0)
            resting[:stop] += (sums * is_sink[:, :stop]).sum(0)
            yield Progress(Message("Computing"), n_done / len(layers))
    n_rows = np.float32(len(heads) * n_tokens)
    return Received(total / n_rows, resting / n_rows)
