from typing import NamedTuple

from headscope.explorer.compute.inputs import Inputs
from headscope.explorer.compute.results import Unasked
from headscope.explorer.compute.scene import Scene
from headscope.explorer.views.read.choices import ReadChoices
from headscope.models.analysis.reading import Reader, Reading
from headscope.models.work import Work


class Read(NamedTuple):
    masked: Reading
    plain: Reading  # the same one, if there are no masks
    span: range  # the queries: the chosen token, or more


def compute(inputs: Inputs) -> Work[Read | Unasked]:
    scene, at = inputs.scene, inputs.position
    if len(scene.trace.tokens) < 2:
        return Unasked("Type or paste a text.", "There is nothing to read yet.")
    masked, plain = yield from scene.keep_work(_read, scene, *inputs.lasting.keep(_readers))
    other = scene.trace.tokens.find(inputs.state.of(ReadChoices).other_end(inputs.state.pinned))
    first, last = sorted((at, at if other is None else other))
    return Read(masked, plain, range(first, last + 1))


def _readers() -> tuple[Reader, Reader]:
    return Reader(), Reader()


def _read(scene: Scene, of_masked: Reader, of_plain: Reader) -> Work[tuple[Reading, Reading]]:
    plain = yield from of_plain.read(scene.plain)
    return plain if scene.trace is scene.plain else (yield from of_masked.read(scene.trace)), plain
