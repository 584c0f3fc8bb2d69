"""Computes the plane of the query and keys, and the low-rank attention grid."""

from typing import NamedTuple

from headscope.explorer.compute.computation import Computation
from headscope.explorer.compute.inputs import Inputs
from headscope.explorer.compute.text_run import TextRun
from headscope.explorer.document.state import Fold
from headscope.explorer.views.space.choices import SpaceChoices
from headscope.language import Message
from headscope.models.analysis.one_head.space import LowRank, LowRankGrid, project_keys
from headscope.models.analysis.one_head.vectors import head_arrays
from headscope.models.heads import Head
from headscope.models.masks import Mode
from headscope.models.runs.trace import Array, Trace
from headscope.models.work import Work

IGNORES_MASKS_REMARK = Message(
    "Q·K space shows the head's own queries and keys, without the weights that you hold."
)


class SpaceResult(NamedTuple):
    """The query and the keys in a plane, and the low-rank attention grid."""

    first_position: int  # of the first point's key
    points: Array  # [keys, 2]
    query: tuple[float, float]
    axes: tuple[str, str] | None  # their names, if they are the model's own
    scores: Array  # of each point, scaled and centred
    low_rank: LowRankGrid | None  # None while it is folded, or if there are fewer than two tokens
    remarks: tuple[str, ...]


def compute(inputs: Inputs) -> Work[SpaceResult]:
    text_run = inputs.text_run
    state = inputs.state
    choices = state.of(SpaceChoices)
    wants_low_rank = Fold.DIRECTIONS in state.unfolded
    return text_run.cached_work(
        _compute_space,
        text_run,
        state.head,
        inputs.position,
        inputs.hidden,
        choices,
        wants_low_rank,
    )


def _compute_space(
    text_run: TextRun,
    head: Head,
    position: int,
    n_hidden: int,
    choices: SpaceChoices,
    wants_low_rank: bool,
) -> Work[SpaceResult]:
    model = text_run.trace.model
    arrays = text_run.cached(head_arrays, text_run.trace, head)
    layer, _ = head
    scoring = model.config.scoring(layer)
    first_position = scoring.first_visible_key(position, n_hidden)
    query = arrays.query[position]
    keys = arrays.key[first_position : position + 1]
    query_norm, points = project_keys(query, keys)
    scores = scoring.scaled_copy(arrays.scores[position, first_position : position + 1])
    scores -= scores.mean()
    query_point = (query_norm, 0.0)
    axis_names = None
    names = model.metadata.dimensions.key.get(head, ())
    if choices.axes and max(choices.axes) < len(names):
        x, y = choices.axes
        points = keys[:, [x, y]]
        axis_names = (names[x], names[y])
        query_point = float(query[x]), float(query[y])

    low_rank_grid = None
    if wants_low_rank and len(arrays.query) > 1:
        factors = text_run.cached(_factorise, text_run.trace, head)
        overlap_by_rank = yield from text_run.cached_work(LowRank.curve, factors)
        low_rank_grid = factors.grid_at_rank(choices.rank, overlap_by_rank)
    link_masks = text_run.trace.masks.links_of(head).values()
    has_held_weights = any(mask is not Mode.MEAN for mask in link_masks)
    remarks = (IGNORES_MASKS_REMARK,) if has_held_weights else ()
    return SpaceResult(
        first_position, points, query_point, axis_names, scores, low_rank_grid, remarks
    )


def _factorise(trace: Trace, head: Head) -> LowRank:
    layer, _ = head
    return LowRank(trace.query(head), trace.key(head), trace.model.config.scoring(layer))


COMPUTATION: Computation[SpaceResult] = Computation(compute, is_early=True)
