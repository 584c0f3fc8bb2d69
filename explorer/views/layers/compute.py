from headscope.explorer.compute.inputs import Inputs
from headscope.explorer.views.effects.choices import EffectsChoices
from headscope.models.analysis.layers import Layers, layers
from headscope.models.analysis.metric import token_id
from headscope.models.errors import HeadscopeError
from headscope.models.work import Work


def compute(inputs: Inputs) -> Work[Layers]:
    trace = inputs.scene.trace
    try:
        target = token_id(trace.model, inputs.state.of(EffectsChoices).target or inputs.favourite)
    except HeadscopeError:  # the view where it was typed explains why
        target = inputs.favourite
    return inputs.scene.keep_work(layers, trace, inputs.position, inputs.hidden, target)
