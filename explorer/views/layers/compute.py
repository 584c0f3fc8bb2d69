from typing import NamedTuple

from headscope.explorer.compute.inputs import Inputs
from headscope.explorer.compute.results import Unasked
from headscope.models.analysis.differences import pairing_of
from headscope.models.analysis.layers import LayerDifferences, Layers, layer_differences, layers
from headscope.models.work import Work


class Reading(NamedTuple):
    """Of one text, or else of the difference between two."""

    position: int
    own: Layers | None = None
    difference: LayerDifferences | None = None
    in_b: int = 0


def compute(inputs: Inputs) -> Work[Reading | Unasked]:
    scene, at, asked = inputs.scene, inputs.position, inputs.question
    assert asked
    if isinstance(asked, Unasked):
        return asked
    if not (inputs.other and inputs.state.shows_difference):
        return Reading(
            at, (yield from scene.keep_work(layers, scene.trace, at, inputs.hidden, asked.target))
        )
    in_b = pairing_of(scene.trace, inputs.other.trace).counterpart(at)
    if in_b is None:
        return Unasked("Choose another token, or show A or B alone.", "B has no such token.")
    difference = scene.keep(
        layer_differences, scene.trace, inputs.other.trace, at, in_b, asked.target
    )
    return Reading(at, None, difference, in_b)
