"""Computes the map of the keys of the words that were tried, and the low-rank attention grid."""

from typing import NamedTuple

from headscope.explorer.compute.computation import Computation
from headscope.explorer.compute.inputs import Inputs
from headscope.explorer.compute.link_rows import LinkTable
from headscope.explorer.compute.link_table import chosen_link, tried_words
from headscope.explorer.compute.scheduler import Task
from headscope.explorer.compute.text_run import TextRun
from headscope.explorer.document.state import Fold
from headscope.explorer.views.space.choices import SpaceChoices
from headscope.language import Message
from headscope.models.analysis.one_head.space import LowRank, LowRankGrid, word_plane
from headscope.models.analysis.one_head.tried_words import TriedWords
from headscope.models.heads import Head
from headscope.models.masks import Mode
from headscope.models.runs.trace import Array, Trace
from headscope.models.work import Work

IGNORES_MASKS_REMARK = Message(
    "Q·K space shows the head's own queries and keys, without the weights that you hold."
)


class WordMap(NamedTuple):
    """The keys of the words that were tried, in a plane."""

    points: Array  # [words, 2]
    query: tuple[float, float]  # its direction in that plane
    axes: tuple[str, str] | None  # their names, if they are the model's own


class SpaceResult(NamedTuple):
    """The words that were tried on the chosen link, their map, and the low-rank attention grid."""

    table: LinkTable | None  # the start token has none
    word_map: WordMap | None  # None until there are words
    low_rank: LowRankGrid | None  # None while it is folded, or if there are fewer than two tokens
    remarks: tuple[str, ...]


def compute(inputs: Inputs) -> Work[SpaceResult]:
    text_run = inputs.text_run
    trace = text_run.trace
    head = inputs.state.head
    choices = inputs.state.of(SpaceChoices)
    table = None
    word_map = None
    if link := chosen_link(inputs):
        table = LinkTable(link, link.key, tried_words(inputs, link, link.key, Task.VIEW))
        if table.tried:
            word_map = text_run.cached(_map, trace, head, link.query, table.tried, choices.axes)
    low_rank = None
    is_qk_alone = not trace.model.config.scoring(head[0]).extras
    if Fold.DIRECTIONS in inputs.state.unfolded and len(trace.tokens) > 1 and is_qk_alone:
        low_rank = yield from text_run.cached_work(_low_rank, text_run, head, choices.rank)
    has_held_weights = any(mask is not Mode.MEAN for mask in trace.masks.links_of(head).values())
    remarks: tuple[str, ...] = (IGNORES_MASKS_REMARK,) if has_held_weights else ()
    remarks += tuple(extra.sentence for extra in trace.model.config.scoring(head[0]).extras)
    return SpaceResult(table, word_map, low_rank, remarks)


def _map(
    trace: Trace, head: Head, position: int, tried: TriedWords, axes: tuple[int, int] | None
) -> WordMap:
    query = trace.query(head)[position]
    names = trace.model.metadata.dimensions.key.get(head, ())
    if axes and max(axes) < len(names):
        x, y = axes
        direction = float(query[x]), float(query[y])
        return WordMap(tried.keys[:, [x, y]], direction, (names[x], names[y]))
    return WordMap(word_plane(tried, query), (1, 0), None)


def _low_rank(text_run: TextRun, head: Head, rank: int) -> Work[LowRankGrid]:
    factors = text_run.cached(_factorise, text_run.trace, head)
    overlap_by_rank = yield from text_run.cached_work(LowRank.curve, factors)
    return factors.grid_at_rank(rank, overlap_by_rank)


def _factorise(trace: Trace, head: Head) -> LowRank:
    layer, _ = head
    return LowRank(trace.query(head), trace.key(head), trace.scoring(layer))


COMPUTATION: Computation[SpaceResult] = Computation(compute, is_early=True)
