"""The chosen head's numbers, and the grid made from them."""

import math
from typing import NamedTuple

import numpy as np

from headscope.explorer.frames.scene import Scene
from headscope.explorer.state import Pattern, Stage, State
from headscope.models.heads import Head
from headscope.models.rules.rule import Rule
from headscope.models.runs.trace import Array, Trace


class HeadArrays(NamedTuple):
    query: Array
    key: Array
    value: Array
    scores: Array
    attention: Array
    context: Array


class GridArrays(NamedTuple):
    values: Array  # [T, T]; 0 in the future, once that is masked
    limit: float  # of the colour scale
    stage: Stage
    pattern: Pattern  # as shown, which is not as asked while there is no rule yet


def head_arrays(trace: Trace, head: Head) -> HeadArrays:
    return HeadArrays(*(getattr(trace, name)(head) for name in HeadArrays._fields))


def grid_arrays(scene: Scene, head: HeadArrays, state: State, rule: Rule | None) -> GridArrays:
    stage, pattern = state.grid.stage, state.grid.pattern
    if stage is not Stage.SOFTMAX or (pattern is Pattern.RULE and rule is None):
        pattern = Pattern.USED
    if stage is not Stage.SOFTMAX:
        values = head.scores
        if stage is not Stage.RAW:
            values = values / np.float32(math.sqrt(head.query.shape[1]))
        if stage is Stage.CAUSAL:
            values = np.tril(values)
    elif rule and pattern is Pattern.RULE:
        values = scene.trace.rule_attention(state.head[0], rule)
    elif pattern is Pattern.CHANGE:
        values = head.attention - scene.plain.attention(state.head)
    else:
        values = head.attention
    skipped = hidden_start(scene.trace, state)
    weights = stage is Stage.SOFTMAX and pattern is not Pattern.CHANGE
    limit = 1.0 if weights and not skipped else peak(values[skipped:, skipped:])
    return GridArrays(values, limit, stage, pattern)


def hidden_start(trace: Trace, state: State) -> int:
    """How many tokens colour scales and thumbnails leave out: the start token, or none."""
    return int(state.hide_start and trace.tokens.has_start and len(trace.tokens) > 1)


def peak(values: Array) -> float:
    """The largest size, as the limit of a colour scale."""
    size = max(float(values.max(initial=0)), -float(values.min(initial=0)))
    return size if 0 < size < math.inf else 1.0
