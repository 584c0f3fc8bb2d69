"""The chosen token's way through the chosen head."""

import math
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from headscope.explorer.frames.head import HeadArrays, hidden_start
from headscope.explorer.frames.predictions import top_tokens
from headscope.explorer.state import State
from headscope.models.runs.trace import Array, Trace, as_array

PROMOTED = 4


class Walk(NamedTuple):
    token: Array
    position: Array | None  # rotary models have none
    input: Array
    read: Array  # as the chosen layer's heads read it, after its norm
    unrotated: tuple[Array, Array] | None  # the query and the key
    keys: Array  # [position + 1, d], less their mean if that was asked for
    products: Array
    scores: Array  # [position + 1], scaled
    skipped: int  # rows that the colour scales leave out
    promoted: list[tuple[str, float]]  # tokens, and what this head adds to their logits


def walk(trace: Trace, head: HeadArrays, state: State, position: int, added: Tensor) -> Walk:
    transformer, layer = trace.model.transformer, state.head[0]
    weights = transformer.parameters
    entering = trace.stream(layer, position, position + 1)[0]
    query, keys = head.query[position], head.key[: position + 1]

    unrotated = None
    if transformer.config.rotary:
        pair = torch.from_numpy(np.stack([query, keys[position]])).to(transformer.device)
        before = as_array(transformer.rotate(pair[:, None], position, direction=-1))
        unrotated = before[0, 0], before[1, 0]

    skipped = min(hidden_start(trace, state), position)
    scores = head.scores[position, : position + 1]
    if state.steps.centre_keys:
        keys = keys - keys[skipped:].mean(axis=0)
        scores = scores - scores[skipped:].mean()

    added = added - added.mean()  # raising every logit alike changes nothing
    best = [token for token in top_tokens(added, PROMOTED) if added[token] > 0]
    return Walk(
        token=as_array(weights.tokens[trace.tokens.ids[position]].clone()),
        position=None
        if weights.positions is None
        else as_array(weights.positions[position].clone()),
        input=as_array(trace.stream(0, position, position + 1)[0]),
        read=as_array(transformer.normalize(entering, weights.blocks[layer].norm)),
        unrotated=unrotated,
        keys=keys,
        products=keys * query,
        scores=scores / np.float32(math.sqrt(len(query))),
        skipped=skipped,
        promoted=[(trace.model.tokenizer.label(token), float(added[token])) for token in best],
    )
