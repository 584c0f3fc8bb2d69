"""Computes which parts of the model wrote a query and a key."""

from typing import NamedTuple

from headscope.explorer.compute.computation import Computation
from headscope.explorer.compute.inputs import Inputs
from headscope.explorer.compute.link_table import chosen_link
from headscope.explorer.compute.results import NoResult
from headscope.explorer.compute.text_run import TextRun
from headscope.explorer.views.sources.choices import SourcesChoices
from headscope.language import Message
from headscope.models.analysis.attribution.score_sources import ScoreSources, score_sources_work
from headscope.models.analysis.one_head.patterns import top_words
from headscope.models.errors import HeadscopeError
from headscope.models.heads import Head
from headscope.models.work import Work


class SourcesResult(NamedTuple):
    """Which parts of the model wrote the query and the key behind one attention weight."""

    query: int
    key: int
    versus: int | None  # the key that it is compared with; None for the mean of the others
    weight: float
    is_top_key: bool  # no other key gets more weight, except perhaps the first
    sources: ScoreSources
    top_keys_from_query: dict[Head, int | None]  # of each earlier head, or None if it rests
    top_keys_from_key: dict[Head, int | None]


def compute(inputs: Inputs) -> Work[SourcesResult | NoResult]:
    text_run = inputs.text_run
    text_run.trace.model.config.check_shows_blocks()
    state = inputs.state
    versus = text_run.trace.tokens.find(state.of(SourcesChoices).versus)
    query = inputs.position
    key = inputs.second  # unlike the table, this can be about the start token
    if key is None or key not in text_run.trace.scoring(state.head[0]).visible_keys(query):
        link = chosen_link(inputs)
        key = link.key if link else query
    return text_run.cached_work(_explain_score, text_run, state.head, query, key, versus)


def _explain_score(
    text_run: TextRun, head: Head, query: int, key: int, versus: int | None
) -> Work[SourcesResult | NoResult]:
    trace = text_run.trace
    layer, _ = head
    visible_keys = trace.scoring(layer).visible_keys(query)
    weights = text_run.head_arrays(head).attention[query]
    if versus not in visible_keys or versus == key:
        versus = None
    try:
        sources = yield from score_sources_work(trace, head, query, key, versus)
    except HeadscopeError as error:
        return NoResult(str(error), Message("There is nothing to explain here."))
    return SourcesResult(
        query,
        key,
        versus,
        weight=float(weights[key]),
        is_top_key=bool(weights[key] >= weights[1:].max(initial=0)),
        sources=sources,
        top_keys_from_query=top_words(trace, layer, query),
        top_keys_from_key=top_words(trace, layer, key),
    )


COMPUTATION: Computation[SourcesResult] = Computation(compute, is_early=True)
