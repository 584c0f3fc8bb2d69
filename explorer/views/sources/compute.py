"""Computes which parts of the model wrote a query and a key."""

from typing import NamedTuple

import torch

from headscope.explorer.compute.computation import Computation
from headscope.explorer.compute.inputs import Inputs
from headscope.explorer.compute.results import NoResult
from headscope.explorer.compute.text_run import TextRun
from headscope.explorer.views.sources.choices import SourcesChoices
from headscope.language import Message
from headscope.models.analysis.attribution.score_sources import Sources, sources_work
from headscope.models.analysis.one_head.patterns import favoured, favoured_keys
from headscope.models.analysis.one_head.walk import head_arrays
from headscope.models.errors import HeadscopeError
from headscope.models.heads import Head
from headscope.models.work import Work


class SourcesResult(NamedTuple):
    """Who wrote the query and the key behind one attention weight."""

    query: int
    key: int
    versus: int | None
    weight: float
    favoured: bool  # whether no other key but the first gets more
    sources: Sources
    # Where earlier heads looked from the query and from the key.
    looks: tuple[dict[Head, int], dict[Head, int]]


def compute(inputs: Inputs) -> Work[SourcesResult | NoResult]:
    text_run = inputs.text_run
    state = inputs.state
    versus = text_run.trace.tokens.find(state.of(SourcesChoices).versus)
    return text_run.cached_work(_why, text_run, state.head, inputs.position, inputs.second, versus)


def _why(
    text_run: TextRun, head: Head, query: int, key: int | None, versus: int | None
) -> Work[SourcesResult | NoResult]:
    """Explains a key's score. With no marked key in sight, it takes the favoured one."""
    trace = text_run.trace
    seen = text_run.trace.model.config.scoring(head[0]).seen(query)
    weights = text_run.cached(head_arrays, trace, head).attention[query]
    if key is None or key not in seen:
        key = int(favoured(torch.from_numpy(weights[: query + 1])))
    versus = versus if versus in seen and versus != key else None
    try:
        sources = yield from sources_work(trace, head, query, key, versus)
    except HeadscopeError as error:
        return NoResult(str(error), Message("There is nothing to explain here."))
    looks = favoured_keys(trace, head[0], query), favoured_keys(trace, head[0], key)
    return SourcesResult(
        query,
        key,
        versus,
        float(weights[key]),
        bool(weights[key] >= weights[1:].max(initial=0)),
        sources,
        looks,
    )


COMPUTATION: Computation[SourcesResult] = Computation(compute, is_early=True)
