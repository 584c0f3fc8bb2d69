"""One head's numbers, and one token's way through it."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from headscope.language import Message
from headscope.models.analysis.predictions import head_output, top_tokens
from headscope.models.core.measures import total_variation
from headscope.models.heads import Head
from headscope.models.runs.trace import Array, Trace, as_array
from headscope.models.work import Progress, Work

LISTED = 3
MOVES = 0.05  # of the probability; a head that moves less of it directly lists no tokens
CHANGED = 0.02  # a token whose probability changes by less is not listed


class HeadArrays(NamedTuple):
    """One head's vectors, scores and attention weights over a whole text."""

    query: Array
    key: Array
    value: Array
    scores: Array
    attention: Array
    context: Array


def head_arrays(trace: Trace, head: Head) -> HeadArrays:
    return HeadArrays(*(getattr(trace, name)(head) for name in HeadArrays._fields))


class DirectEffect(NamedTuple):
    """How the direct output of a head, or of one link, changes the next token's chances."""

    moved: float  # total variation
    changes: list[tuple[str, float, float]]  # tokens, with their chances without it and with it


class Walk(NamedTuple):
    """One token's numbers on their way into a head."""

    token: Array
    position: Array | None  # rotary models have none
    input: Array
    read: Array  # as the chosen layer's heads read it, after its norm
    unrotated: tuple[Array, Array] | None  # the query and the key


def walk(trace: Trace, which: Head, head: HeadArrays, position: int) -> Walk:
    layer = which[0]
    transformer = trace.model.transformer
    parameters = transformer.parameters
    places = transformer.parameters.position_embedding
    entering = trace.resid(layer, position, position + 1)[0]

    unrotated = None
    if transformer.config.rotary:
        pair = torch.from_numpy(np.stack([head.query[position], head.key[position]]))
        pair = pair.to(transformer.device)
        before = as_array(transformer.apply_rotary(layer, pair[:, None], position, direction=-1))
        unrotated = before[0, 0], before[1, 0]

    return Walk(
        token=as_array(transformer.embed_tokens(torch.tensor(trace.tokens.ids[position]))),
        position=None if places is None else as_array(places[position].clone()),
        input=as_array(trace.resid(0, position, position + 1)[0]),
        read=as_array(transformer.normalize(entering, parameters.blocks[layer].norm)),
        unrotated=unrotated,
    )


def head_effect(trace: Trace, which: Head, position: int) -> DirectEffect:
    return _effect(trace, position, head_output(trace, *which, position))


def link_effect(trace: Trace, which: Head, query: int, key: int) -> Work[DirectEffect]:
    """Follows a link's weight times its value through the output matrix, with the norms frozen."""
    yield Progress(Message("Trying words"))
    transformer = trace.model.transformer
    (layer, number) = which
    share = trace.masking.passed_on(layer, trace.layer_attention(layer, query, query + 1), query)
    value = torch.from_numpy(trace.value(which)[key]).to(transformer.device)
    written = head_output(trace, layer, number, query, share[number, 0, key] * value)
    return _effect(trace, query, written)


def _effect(trace: Trace, position: int, written: Tensor) -> DirectEffect:
    transformer = trace.model.transformer
    whole = transformer.final_norm(trace.final_resid(position))[0]
    now, without = transformer.unembed(torch.stack([whole, whole - written])).softmax(-1)
    label = trace.model.tokenizer.label
    moved = float(total_variation(now, without))
    change = (now - without).abs()
    most = top_tokens(change, LISTED) if moved >= MOVES else []
    changes = [(label(n), float(without[n]), float(now[n])) for n in most if change[n] >= CHANGED]
    return DirectEffect(moved, changes)
