from typing import NamedTuple

import numpy as np

from headscope.explorer.compute.inputs import Inputs
from headscope.explorer.compute.scene import Scene
from headscope.explorer.views.space.choices import SpaceChoices
from headscope.models.analysis.space import LowRank, Poorer, plane
from headscope.models.analysis.walk import head_arrays
from headscope.models.heads import Head
from headscope.models.runs.trace import Array, Trace
from headscope.models.work import Work

IS_EARLY = True


class Space(NamedTuple):
    first: int  # the token of the first point
    points: Array  # [keys, 2]
    query: tuple[float, float]
    axes: tuple[str, str] | None  # their names, if they are the model's own
    scores: Array  # of each point, scaled and centred
    poorer: Poorer | None  # needs two tokens


def compute(inputs: Inputs) -> Work[Space]:
    scene, state = inputs.scene, inputs.state
    choices = state.of(SpaceChoices)
    return scene.keep_work(_space, scene, state.head, inputs.position, inputs.hidden, choices)


def _space(
    scene: Scene, head: Head, position: int, hidden: int, choices: SpaceChoices
) -> Work[Space]:
    model, arrays = scene.trace.model, scene.keep(head_arrays, scene.trace, head)
    scoring = model.config.scoring(head[0])
    first = scoring.first_shown(position, hidden)
    query, keys = arrays.query[position], arrays.key[first : position + 1]
    length, points = plane(query, keys)
    scores = points[:, 0] * np.float32(length / scoring.divisor)
    arrow, axes = (length, 0.0), None
    names = model.about.dimensions.key.get(head, ())
    if choices.axes and max(choices.axes) < len(names):
        x, y = choices.axes
        points, axes = keys[:, [x, y]], (names[x], names[y])
        arrow = float(query[x]), float(query[y])

    poorer = None
    if len(arrays.query) > 1:
        low = scene.keep(_low_rank, scene.trace, head)
        poorer = low.poorer(choices.rank, (yield from scene.keep_work(LowRank.curve, low)))
    return Space(first, points, arrow, axes, scores, poorer)


def _low_rank(trace: Trace, head: Head) -> LowRank:
    return LowRank(trace.query(head), trace.key(head), trace.model.config.scoring(head[0]))
