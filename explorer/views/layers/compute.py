"""Computes each token's share of each layer's head outputs, and the logit lens for the answer."""

from typing import NamedTuple

from headscope.explorer.compute.computation import Computation
from headscope.explorer.compute.inputs import Inputs
from headscope.explorer.compute.results import NoResult, ResolvedQuestion
from headscope.language import Message
from headscope.models.analysis.attribution.layers import LayerSummary, summarize_layers
from headscope.models.analysis.differences import pairing_of
from headscope.models.work import Work

NOT_IN_B = NoResult(
    Message("Read the answer after another token, or show A alone."),
    Message("B has no such token."),
)


class LayersResult(NamedTuple):
    """The layers of the text on screen and, if A − B is shown, those of B."""

    question: ResolvedQuestion
    own: LayerSummary
    in_b: LayerSummary | None = None


def compute(inputs: Inputs) -> Work[LayersResult | NoResult]:
    text_run = inputs.text_run
    run_b = inputs.subtracted_run
    question = inputs.question
    assert question
    if isinstance(question, NoResult):
        return question
    position = inputs.position_on_show(question)
    if position is None:
        return NOT_IN_B
    main_layers = yield from text_run.cached_work(
        summarize_layers, text_run.trace, position, question.target
    )
    if run_b is None:
        return LayersResult(question, main_layers)
    position_b = pairing_of(text_run.trace, run_b.trace).counterpart(position)
    if position_b is None:
        return NOT_IN_B
    layers_b = yield from run_b.cached_work(
        summarize_layers, run_b.trace, position_b, question.target
    )
    return LayersResult(question, main_layers, layers_b)


COMPUTATION: Computation[LayersResult] = Computation(compute)
