"""The chosen head's Q·K space."""

import math
from typing import NamedTuple

import numpy as np

from headscope.explorer.frames.head import HeadArrays, hidden_start
from headscope.explorer.frames.scene import Scene
from headscope.explorer.state import State
from headscope.models.analysis.space import LowRank, plane
from headscope.models.rules.rule import overlap
from headscope.models.runs.trace import Array, as_array
from headscope.models.work import Progress, Work

CURVE = (1, 2, 3, 4, 6, 8, 12, 16, 24, 32, 48, 64, 96)  # ranks


class Poorer(NamedTuple):
    """The head with only a few directions left to match in."""

    rank: int
    most: int  # a short text needs fewer than the head has
    attention: Array
    overlap: float
    curve: dict[int, float]  # overlap by rank


class Space(NamedTuple):
    first: int  # the token of the first point
    points: Array  # [keys, 2]
    query: tuple[float, float]
    axes: tuple[str, str] | None  # their names, if they are the model's own
    scores: Array  # of each point, scaled and centred
    poorer: Poorer | None  # needs two tokens


def space(scene: Scene, head: HeadArrays, state: State, position: int) -> Work[Space]:
    first = min(hidden_start(scene.trace, state), position)
    query, keys = head.query[position], head.key[first : position + 1]
    length, points = plane(query, keys)
    scores = points[:, 0] * np.float32(length / math.sqrt(len(query)))
    arrow, axes = (length, 0.0), None
    names = scene.trace.model.about.dimensions.key.get(state.head, ())
    if state.space.axes and max(state.space.axes) < len(names):
        x, y = state.space.axes
        points, arrow, axes = (
            keys[:, [x, y]],
            (float(query[x]), float(query[y])),
            (names[x], names[y]),
        )

    poorer = None
    if len(head.query) > 1:
        low = scene.keep(
            "low rank",
            state.head,
            lambda: LowRank(head.query, head.key, scene.trace.model.config.scoring(state.head[0])),
        )
        curve = yield from scene.keep_steps("curve", state.head, lambda: _curve(low))
        rank = min(state.space.rank, low.most)
        attention = low.attention(rank)
        poorer = Poorer(
            rank, low.most, as_array(attention), float(overlap(attention, low.real)), curve
        )
    return Space(first, points, arrow, axes, scores, poorer)


def _curve(low: LowRank) -> Work[dict[int, float]]:
    curve = {}
    for rank in [*(rank for rank in CURVE if rank < low.most), low.most]:
        curve[rank] = low.overlap(rank)
        yield Progress("Thinning the space")
    return curve
