"""Computes each head's or token's effect on the answer."""

from typing import NamedTuple

from headscope.explorer.compute.computation import Computation
from headscope.explorer.compute.inputs import Inputs
from headscope.explorer.compute.results import NoResult, ResolvedQuestion, StudyResult
from headscope.explorer.compute.study import studied
from headscope.explorer.views.effects.choices import EffectsChoices, Method
from headscope.language import Message
from headscope.models.analysis.attribution import sweeps
from headscope.models.analysis.attribution.direct import direct_shares
from headscope.models.analysis.attribution.knockouts import (
    Knockouts,
    knockout_seconds,
    knockout_sweep,
)
from headscope.models.analysis.studies import measures
from headscope.models.errors import HeadscopeError
from headscope.models.masks import Mode
from headscope.models.runs.trace import Array


class EffectsResult(NamedTuple):
    """The effect on the answer of each head and MLP, or of each token at each layer."""

    asked: ResolvedQuestion
    values: Array | None  # [L, H + 1] or [L, T]; NaN where the sweep has not been yet
    seconds: float = 0.0  # how long the whole sweep will take
    unpaired: str = ""  # a sentence on the tokens that patching skips
    knockouts: Knockouts | None = None  # that method's result, in place of `values`

    @property
    def remarks(self) -> tuple[str]:
        return (self.unpaired,)


def compute(inputs: Inputs) -> EffectsResult | StudyResult | NoResult:
    choices = inputs.state.of(EffectsChoices)
    needs_b = choices.method in (Method.PATCH, Method.TOKENS)
    if needs_b and inputs.state.other_model and not inputs.other_model:
        advice = (
            Message("Show A or A − B.")
            if inputs.state.shows_other_model
            else Message("Model B is not open.")
        )
        return NoResult(advice, Message("Patching takes parts of B into A."))
    if inputs.state.shows_pairs:
        return studied(inputs, _measure(choices, bool(inputs.a.trace.model.config.d_mlp)))
    assert inputs.question
    if isinstance(inputs.question, NoResult):
        return inputs.question
    return _effects(inputs, inputs.question, choices.method)


def _measure(choices: EffectsChoices, mlps: bool) -> measures.Measure:
    return {
        Method.DIRECT: measures.Direct(mlps),
        Method.ZERO: measures.Ablation(mlps, Mode.ZERO),
        Method.MEAN: measures.Ablation(mlps, Mode.MEAN),
        Method.PATCH: measures.Patching(mlps),
        Method.TOKENS: measures.TokenPatching(),
        Method.KNOCKOUT: measures.Knockout(layers=choices.layers),
    }[choices.method]


def _effects(inputs: Inputs, asked: ResolvedQuestion, method: Method) -> EffectsResult | NoResult:
    trace = inputs.a.trace
    metric = inputs.metric(asked)
    if method is Method.DIRECT:
        return EffectsResult(asked, inputs.a.cached(direct_shares, trace, metric))
    if method is Method.KNOCKOUT:
        return _knockouts(inputs, asked)
    seconds = sweeps.sweep_seconds(metric, trace.model.config.n_heads + 1)
    if method in (Method.ZERO, Method.MEAN):
        mode = Mode(method)
        needs = [inputs.measures.means] if method is Method.MEAN else []
        job = inputs.job(
            sweeps.ablation_sweep, trace, metric, mode, True, needs=needs, seconds=seconds
        )
        return EffectsResult(asked, job.so_far, seconds)

    if inputs.other is None:
        advice = Message(
            "Press Compare, and change a word in B. Each head is then taken from B in turn."
        )
        advice = advice if inputs.state.other is None else Message("Type a text in B.")
        return NoResult(advice, Message("Patching needs a second text."), wants_b=True)
    donor = inputs.other.trace
    try:
        sweeps.check_patchable(trace.tokens, donor.tokens)
    except HeadscopeError as error:
        return NoResult(str(error), Message("A and B cannot be paired."))
    if method is Method.PATCH:
        job = inputs.job(sweeps.patching_sweep, trace, donor, metric, True, seconds=seconds)
    else:
        seconds = sweeps.sweep_seconds(metric, len(sweeps.worth_patching(trace, donor, metric)))
        job = inputs.job(sweeps.token_sweep, trace, donor, metric, seconds=seconds)
    unpaired = sweeps.unpaired_sentence(trace, donor, metric.position)
    return EffectsResult(asked, job.so_far, seconds, unpaired)


def _knockouts(inputs: Inputs, asked: ResolvedQuestion) -> EffectsResult | NoResult:
    """Hides each earlier token but the start, where heads rest, and then the chosen ones as one."""
    trace = inputs.a.trace
    choices = inputs.state.of(EffectsChoices)
    earlier = range(trace.tokens.has_start, asked.position)
    if not earlier:
        return NoResult(
            Message("Type a longer text."), Message("There is no earlier word to hide.")
        )
    marked = set(map(trace.tokens.find, choices.together))
    together = tuple(n for n in earlier if n in marked)
    groups = (*((n,) for n in earlier), *[together] * (len(together) > 1))
    seconds = knockout_seconds(trace.model, len(groups))
    metric = inputs.metric(asked)
    job = inputs.job(knockout_sweep, trace, metric, groups, choices.layers, seconds=seconds)
    blank = Knockouts.unknown(len(trace.layers), groups, choices.layers)
    return EffectsResult(asked, None, seconds, knockouts=job.so_far or blank)


COMPUTATION: Computation[EffectsResult | StudyResult] = Computation.at_once(compute)
