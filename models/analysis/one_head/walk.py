"""One head's numbers, and one token's way through it."""

from typing import NamedTuple

import numpy as np
import torch

from headscope.models.analysis.predictions import Logits, top_tokens
from headscope.models.core.measures import total_variation
from headscope.models.heads import Head
from headscope.models.runs.parts import parts_of
from headscope.models.runs.trace import Array, Trace, as_array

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
    """How one head's direct output changes the prediction of the next token."""

    moved: float  # the probability that a head's direct output moves: total variation
    changes: list[tuple[str, float]]  # tokens, and what that adds to their probabilities


class Walk(NamedTuple):
    """One token's numbers at each step through a head, from its embedding to the prediction."""

    token: Array
    position: Array | None  # rotary models have none
    input: Array
    read: Array  # as the chosen layer's heads read it, after its norm
    unrotated: tuple[Array, Array] | None  # the query and the key
    keys: Array  # [position + 1, d], less their mean if that was asked for
    products: Array
    scores: Array  # [position + 1], scaled
    skipped: int  # rows that the colour scales leave out
    matrices: dict[str, Array]  # a hand-wired head's, each [width, d]
    effect: DirectEffect | None  # none without the logits


def walk(
    trace: Trace,
    which: Head,
    head: HeadArrays,
    position: int,
    hidden: int,
    centre: bool,
    logits: Logits | None,
) -> Walk:
    """Follows one token through a head. The first `hidden` keys are left out of every mean."""
    layer = which[0]
    transformer, scoring = trace.model.transformer, trace.model.config.scoring(layer)
    parameters, places = transformer.parameters, transformer.parameters.positions
    entering = trace.stream(layer, position, position + 1)[0]
    query, keys = head.query[position], head.key[: position + 1]

    unrotated = None
    if transformer.config.rotary:
        pair = torch.from_numpy(np.stack([query, keys[position]])).to(transformer.device)
        before = as_array(transformer.rotate(layer, pair[:, None], position, direction=-1))
        unrotated = before[0, 0], before[1, 0]

    skipped = scoring.first_shown(position, hidden)
    scores = head.scores[position, : position + 1]
    if centre:
        keys = keys - keys[skipped:].mean(axis=0)
        scores = scores - scores[skipped:].mean()

    wired = parts_of(transformer, which) if trace.model.about.wiring else {}
    return Walk(
        token=as_array(transformer.token_vectors(torch.tensor(trace.tokens.ids[position]))),
        position=None if places is None else as_array(places[position].clone()),
        input=as_array(trace.stream(0, position, position + 1)[0]),
        read=as_array(transformer.normalize(entering, parameters.blocks[layer].norm)),
        unrotated=unrotated,
        keys=keys,
        products=keys * query,
        scores=scores / np.float32(scoring.divisor),
        skipped=skipped,
        matrices={name: as_array(each) for name, each in wired.items()},
        effect=_direct_effect(trace, logits) if logits else None,
    )


def _direct_effect(trace: Trace, logits: Logits) -> DirectEffect:
    without, label = (logits.masked - logits.head).softmax(0), trace.model.tokenizer.label
    change = logits.probabilities - without
    moved = float(total_variation(logits.probabilities, without))
    most = top_tokens(change.abs(), LISTED) if moved >= MOVES else []
    return DirectEffect(
        moved, [(label(n), float(change[n])) for n in most if abs(change[n]) >= CHANGED]
    )
