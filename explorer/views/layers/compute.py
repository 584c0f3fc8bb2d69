"""Computes one token's way up the model, the inside of the open layer, and the top."""

from dataclasses import replace
from typing import NamedTuple

from headscope.explorer.compute.computation import Computation
from headscope.explorer.compute.inputs import Inputs
from headscope.explorer.compute.results import NoResult, ResolvedQuestion
from headscope.explorer.compute.text_run import TextRun
from headscope.language import Message
from headscope.models.analysis.attribution.layers import (
    Inside,
    LayerSummary,
    TopTokens,
    inside_layer,
    summarize_layers,
    top_tokens,
)
from headscope.models.analysis.differences import pairing_of
from headscope.models.analysis.metric import Metric
from headscope.models.work import Work

NOT_IN_B = NoResult(
    Message("Read the answer after another token, or show A alone."),
    Message("B has no such token."),
)


class LayersResult(NamedTuple):
    """The layers of the text on screen and, if A − B is shown, those of B."""

    question: ResolvedQuestion
    own: LayerSummary
    inside: Inside
    top: TopTokens
    in_b: LayerSummary | None


def compute(inputs: Inputs) -> Work[LayersResult | NoResult]:
    text_run = inputs.text_run
    trace = text_run.trace
    run_b = inputs.subtracted_run
    question = inputs.first_token_question
    assert question
    if isinstance(question, NoResult):
        return question
    position = inputs.position_on_show(question)
    position_b = None
    if run_b and position is not None:
        position_b = pairing_of(trace, run_b.trace).counterpart(position)
    if position is None or (run_b and position_b is None):
        return NOT_IN_B

    metric = inputs.metric(question)
    own = yield from _summary(text_run, metric, position)
    in_b = None
    if run_b and position_b is not None:
        in_b = yield from _summary(run_b, metric, position_b)
    inside = text_run.cached(inside_layer, trace, inputs.state.head[0], position)
    top = top_tokens(trace, own, inputs.state.temperature)
    return LayersResult(question, own, inside, top, in_b)


def _summary(run: TextRun, metric: Metric, position: int) -> Work[LayerSummary]:
    own_metric = replace(metric, position=position, model=run.trace.model)
    return run.cached_work(summarize_layers, run.trace, own_metric)


COMPUTATION: Computation[LayersResult] = Computation(compute)
