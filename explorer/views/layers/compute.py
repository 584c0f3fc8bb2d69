"""Computes what each layer makes of the chosen token."""

from typing import NamedTuple

from headscope.explorer.compute.computation import Computation
from headscope.explorer.compute.inputs import Inputs
from headscope.explorer.compute.results import NoResult
from headscope.models.analysis.attribution.layers import (
    LayerDifferences,
    Layers,
    layer_differences,
    layers,
)
from headscope.models.analysis.differences import pairing_of
from headscope.models.work import Work


class LayersResult(NamedTuple):
    """One token through the layers: in one text, or as the difference between two."""

    position: int
    own: Layers | None = None
    difference: LayerDifferences | None = None
    in_b: int = 0


def compute(inputs: Inputs) -> Work[LayersResult | NoResult]:
    text_run, at, asked = inputs.text_run, inputs.position, inputs.question
    assert asked
    if isinstance(asked, NoResult):
        return asked
    if not (inputs.other and inputs.state.shows_difference):
        arguments = text_run.trace, at, inputs.hidden, asked.target
        return LayersResult(at, (yield from text_run.cached_work(layers, *arguments)))
    in_b = pairing_of(text_run.trace, inputs.other.trace).counterpart(at)
    if in_b is None:
        return NoResult("Choose another token, or show A or B alone.", "B has no such token.")
    difference = text_run.cached(
        layer_differences, text_run.trace, inputs.other.trace, at, in_b, asked.target
    )
    return LayersResult(at, None, difference, in_b)


COMPUTATION: Computation[LayersResult] = Computation(compute)
