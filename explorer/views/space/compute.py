"""Computes the plane of the query and keys, and the grid with fewer directions."""

from typing import NamedTuple

from headscope.explorer.compute.computation import Computation
from headscope.explorer.compute.inputs import Inputs
from headscope.explorer.compute.text_run import TextRun
from headscope.explorer.document.state import Fold
from headscope.explorer.views.space.choices import SpaceChoices
from headscope.language import Message
from headscope.models.analysis.one_head.space import LowRank, LowRankGrid, plane
from headscope.models.analysis.one_head.walk import head_arrays
from headscope.models.heads import Head
from headscope.models.masks import Mode
from headscope.models.runs.trace import Array, Trace
from headscope.models.work import Work

OWN_SCORES = Message(
    "Q·K space shows the head's own queries and keys, without the weights that you hold."
)


class SpaceResult(NamedTuple):
    """The query and the keys in a plane, and the grid that fewer directions give."""

    first: int  # the token of the first point
    points: Array  # [keys, 2]
    query: tuple[float, float]
    axes: tuple[str, str] | None  # their names, if they are the model's own
    scores: Array  # of each point, scaled and centred
    poorer: LowRankGrid | None  # None while it is folded, or if there are fewer than two tokens
    remarks: tuple[str, ...]


def compute(inputs: Inputs) -> Work[SpaceResult]:
    text_run = inputs.text_run
    state = inputs.state
    choices = state.of(SpaceChoices)
    asked = state.head, inputs.position, inputs.hidden, choices, Fold.DIRECTIONS in state.unfolded
    return text_run.cached_work(_space, text_run, *asked)


def _space(
    text_run: TextRun, head: Head, position: int, hidden: int, choices: SpaceChoices, fewer: bool
) -> Work[SpaceResult]:
    model = text_run.trace.model
    arrays = text_run.cached(head_arrays, text_run.trace, head)
    scoring = model.config.scoring(head[0])
    first = scoring.first_shown(position, hidden)
    query = arrays.query[position]
    keys = arrays.key[first : position + 1]
    length, points = plane(query, keys)
    scores = scoring.scaled_copy(arrays.scores[position, first : position + 1])
    scores -= scores.mean()
    arrow = (length, 0.0)
    axes = None
    names = model.about.dimensions.key.get(head, ())
    if choices.axes and max(choices.axes) < len(names):
        x, y = choices.axes
        points = keys[:, [x, y]]
        axes = (names[x], names[y])
        arrow = float(query[x]), float(query[y])

    poorer = None
    if fewer and len(arrays.query) > 1:
        low = text_run.cached(_low_rank, text_run.trace, head)
        poorer = low.poorer(choices.rank, (yield from text_run.cached_work(LowRank.curve, low)))
    is_held = any(x is not Mode.MEAN for x in text_run.trace.masks.links_of(head).values())
    return SpaceResult(first, points, arrow, axes, scores, poorer, (OWN_SCORES,) * is_held)


def _low_rank(trace: Trace, head: Head) -> LowRank:
    return LowRank(trace.query(head), trace.key(head), trace.model.config.scoring(head[0]))


COMPUTATION: Computation[SpaceResult] = Computation(compute, is_early=True)
