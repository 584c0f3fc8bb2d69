"""Computes each head's or token's effect on the answer."""

from typing import NamedTuple

from headscope.explorer.compute.computation import Computation
from headscope.explorer.compute.inputs import Inputs
from headscope.explorer.compute.results import NoResult, ResolvedQuestion, StudyResult
from headscope.explorer.compute.study import study_result
from headscope.explorer.views.effects.choices import EffectsChoices, Method
from headscope.language import Message
from headscope.models.analysis.attribution import sweeps
from headscope.models.analysis.attribution.direct import direct_attribution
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

    question: ResolvedQuestion
    values: Array | None  # [L, H + 1] or [L, T]; NaN where the sweep has not been yet
    seconds: float = 0.0  # how long the whole sweep will take
    unpaired_note: str = ""  # a sentence on the tokens that patching skips
    knockouts: Knockouts | None = None  # the knockout method's result, in place of `values`

    @property
    def remarks(self) -> tuple[str]:
        return (self.unpaired_note,)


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
    model = inputs.a.trace.model
    measure = _study_measure(choices, bool(model.config.d_mlp))
    measure.check_model(model)
    if inputs.state.shows_pairs:
        return study_result(inputs, measure)
    question = inputs.first_token_question if choices.method is Method.DIRECT else inputs.question
    assert question
    if isinstance(question, NoResult):
        return question
    return _compute_effects(inputs, question, choices.method)


def _study_measure(choices: EffectsChoices, has_mlps: bool) -> measures.Measure:
    return {
        Method.DIRECT: measures.Direct(has_mlps),
        Method.ZERO: measures.Ablation(has_mlps, Mode.ZERO),
        Method.MEAN: measures.Ablation(has_mlps, Mode.MEAN),
        Method.PATCH: measures.Patching(has_mlps),
        Method.TOKENS: measures.TokenPatching(),
        Method.KNOCKOUT: measures.Knockout(layers=choices.layers),
    }[choices.method]


def _compute_effects(
    inputs: Inputs, question: ResolvedQuestion, method: Method
) -> EffectsResult | NoResult:
    trace = inputs.a.trace
    metric = inputs.metric(question)
    if method is Method.DIRECT:
        return EffectsResult(question, inputs.a.cached(direct_attribution, trace, metric))
    if method is Method.KNOCKOUT:
        return _compute_knockouts(inputs, question)
    seconds = sweeps.sweep_seconds(metric, trace.model.config.n_heads + 1)
    if method in (Method.ZERO, Method.MEAN):
        mode = Mode(method)
        needs = [inputs.reference_jobs.means] if method is Method.MEAN else []
        job = inputs.job(
            sweeps.ablation_sweep, trace, metric, mode, True, needs=needs, seconds=seconds
        )
        return EffectsResult(question, job.partial_result, seconds)

    if inputs.other_run is None:
        if inputs.state.other is None:
            advice = Message(
                "Press Compare, and change a word in B. Each head is then taken from B in turn."
            )
        else:
            advice = Message("Type a text in B.")
        return NoResult(advice, Message("Patching needs a second text."), needs_text_b=True)
    donor = inputs.other_run.trace
    try:
        sweeps.check_patchable(trace.tokens, donor.tokens)
    except HeadscopeError as error:
        return NoResult(str(error), Message("A and B cannot be paired."))
    if method is Method.PATCH:
        job = inputs.job(sweeps.patching_sweep, trace, donor, metric, True, seconds=seconds)
    else:
        seconds = sweeps.sweep_seconds(metric, len(sweeps.positions_to_patch(trace, donor, metric)))
        job = inputs.job(sweeps.token_sweep, trace, donor, metric, seconds=seconds)
    unpaired_note = sweeps.unpaired_sentence(trace, donor, metric.position)
    return EffectsResult(question, job.partial_result, seconds, unpaired_note)


def _compute_knockouts(inputs: Inputs, question: ResolvedQuestion) -> EffectsResult | NoResult:
    """Hides each earlier token in turn, and then the user's chosen tokens as one group.

    The start token is never hidden, because it is the attention sink.
    """
    trace = inputs.a.trace
    choices = inputs.state.of(EffectsChoices)
    first_position = 1 if trace.tokens.has_start else 0
    earlier_positions = range(first_position, question.position)
    if not earlier_positions:
        return NoResult(
            Message("Type a longer text."), Message("There is no earlier word to hide.")
        )
    chosen_positions = {trace.tokens.find(mark) for mark in choices.together}
    chosen_group = tuple(position for position in earlier_positions if position in chosen_positions)
    groups: tuple[tuple[int, ...], ...] = tuple((position,) for position in earlier_positions)
    if len(chosen_group) > 1:
        groups = (*groups, chosen_group)
    metric = inputs.metric(question)
    seconds = knockout_seconds(trace.model, len(groups)) * len(metric.stems)
    job = inputs.job(knockout_sweep, trace, metric, groups, choices.layers, seconds=seconds)
    placeholder = Knockouts.unknown(len(trace.layers), groups, choices.layers)
    return EffectsResult(question, None, seconds, knockouts=job.partial_result or placeholder)


COMPUTATION: Computation[EffectsResult | StudyResult] = Computation.at_once(compute)
