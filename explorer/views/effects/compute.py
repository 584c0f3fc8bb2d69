from typing import NamedTuple

from headscope.explorer.compute.inputs import Inputs
from headscope.explorer.views.effects.choices import EffectsChoices, Method
from headscope.models.analysis import sweeps
from headscope.models.analysis.direct import direct_effects
from headscope.models.analysis.metric import Metric, token_id
from headscope.models.errors import HeadscopeError
from headscope.models.heads import Mode
from headscope.models.runs.model import run_work
from headscope.models.runs.trace import Array, Trace
from headscope.models.work import Work


class Effects(NamedTuple):
    problem: str = ""  # why there is nothing to show
    values: Array | None = None  # [L, H]; NaN where the sweep has not been yet
    target: str = ""
    rival: str = ""
    metric: float = 0.0
    donor_metric: float | None = None
    seconds: float = 0.0  # that the whole sweep will take


def compute(inputs: Inputs) -> Work[Effects]:
    try:
        return (yield from _effects(inputs, inputs.state.of(EffectsChoices)))
    except HeadscopeError as error:
        return Effects(problem=str(error))


def _effects(inputs: Inputs, choices: EffectsChoices) -> Work[Effects]:
    scene, trace, at = inputs.scene, inputs.scene.trace, inputs.position
    model = trace.model
    target = token_id(model, choices.target or inputs.favourite)
    rival = token_id(model, choices.rival) if choices.rival else None
    metric = Metric.of(trace, target, rival, at)
    known = Effects(
        target=model.tokenizer.label(target),
        rival="" if rival is None else model.tokenizer.label(rival),
        metric=metric.value(trace),
    )
    if choices.method is Method.DIRECT:
        return known._replace(values=scene.keep(direct_effects, trace, target, rival, at))
    seconds = sweeps.sweep_seconds(trace, metric, model.config.heads)
    if choices.method is Method.PATCH:
        donor = yield from scene.keep_work(_donor, trace, choices.donor)
        known = known._replace(donor_metric=metric.value(donor))
        job = inputs.job(sweeps.patching_sweep, trace, donor, metric, False, seconds=seconds)
    else:
        mode = Mode(choices.method)
        needs = [inputs.means] if mode is Mode.MEAN else []
        job = inputs.job(
            sweeps.ablation_sweep, trace, metric, mode, False, needs=needs, seconds=seconds
        )
    return known._replace(values=job.so_far, seconds=seconds)


def _donor(trace: Trace, text: str) -> Work[Trace]:
    """The second sentence, under the same masks."""
    if not text:
        raise HeadscopeError("Type a second sentence of the same length to patch heads in from.")
    tokens = trace.model.tokenize(text, trace.tokens.has_start)
    donor = yield from run_work(trace.model, tokens, trace.masking.masks, [trace.layers])
    sweeps.check_patchable(trace, donor)
    return donor
