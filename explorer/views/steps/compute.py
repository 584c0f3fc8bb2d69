from headscope.explorer.compute.inputs import Inputs
from headscope.explorer.compute.scene import Scene
from headscope.explorer.views.steps.choices import StepsChoices
from headscope.models.analysis.predictions import Logits
from headscope.models.analysis.walk import Walk, head_arrays, walk
from headscope.models.heads import Head
from headscope.models.work import Work

IS_EARLY = True


def compute(inputs: Inputs) -> Work[Walk]:
    yield from ()  # it is all quick
    scene, state = inputs.scene, inputs.state
    centre = state.of(StepsChoices).centre_keys
    return scene.keep(
        _walk, scene, state.head, inputs.position, inputs.hidden, centre, inputs.logits
    )


def _walk(
    scene: Scene, head: Head, position: int, hidden: int, centre: bool, logits: Logits | None
) -> Walk:
    arrays = scene.keep(head_arrays, scene.trace, head)
    return walk(scene.trace, head, arrays, position, hidden, centre, logits)
