"""Computes what each layer takes in at the token that gives the answer, and the answer's chance."""

from typing import NamedTuple

from headscope.explorer.compute.computation import Computation
from headscope.explorer.compute.inputs import Inputs
from headscope.explorer.compute.results import NoResult, ResolvedQuestion
from headscope.language import Message
from headscope.models.analysis.attribution.layers import Layers, layers
from headscope.models.analysis.differences import pairing_of
from headscope.models.work import Work

NOT_IN_B = NoResult(
    Message("Read the answer after another token, or show A alone."),
    Message("B has no such token."),
)


class LayersResult(NamedTuple):
    """The layers of the text on show and, where the difference is on show, those of B."""

    asked: ResolvedQuestion
    own: Layers
    in_b: Layers | None = None


def compute(inputs: Inputs) -> Work[LayersResult | NoResult]:
    text_run = inputs.text_run
    less = inputs.less
    asked = inputs.question
    assert asked
    if isinstance(asked, NoResult):
        return asked
    if (at := inputs.place_on_show(asked)) is None:
        return NOT_IN_B
    own = yield from text_run.cached_work(layers, text_run.trace, at, asked.target)
    if less is None:
        return LayersResult(asked, own)
    if (there := pairing_of(text_run.trace, less.trace).counterpart(at)) is None:
        return NOT_IN_B
    return LayersResult(
        asked, own, (yield from less.cached_work(layers, less.trace, there, asked.target))
    )


COMPUTATION: Computation[LayersResult] = Computation(compute)
