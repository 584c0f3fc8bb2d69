"""Computes the circuit between texts A and B, and checks it by real runs."""

from collections.abc import Mapping
from typing import NamedTuple

from headscope.explorer.compute.computation import Computation
from headscope.explorer.compute.inputs import Inputs
from headscope.explorer.compute.results import NoResult, ResolvedQuestion, StudyResult
from headscope.explorer.compute.scheduler import Task
from headscope.explorer.compute.study import study_result
from headscope.explorer.views.circuit.choices import MAX_NODES, CircuitChoices
from headscope.explorer.views.circuit.nodes import is_mlp
from headscope.language import Message
from headscope.models.analysis.circuits.circuit import circuit_seconds
from headscope.models.analysis.circuits.contrast import check_comparable
from headscope.models.analysis.circuits.outline import (
    Outline,
    metrics_keeping,
    outline_circuit,
    patch_each_node,
)
from headscope.models.analysis.circuits.suggestions import suggest_contrasts
from headscope.models.analysis.studies.measures import CircuitEffects
from headscope.models.errors import HeadscopeError
from headscope.models.heads import Node
from headscope.models.limits import MAX_CIRCUIT_TOKENS
from headscope.models.runs.trace import Trace
from headscope.models.tokenizers.base import common_prefix_length

CURVE_TOKENS = 1000  # about how many tokens all the runs for the faithfulness curve may take


class CircuitResult(NamedTuple):
    """The circuit for two texts, and the metrics of the real runs that check it."""

    question: ResolvedQuestion
    outline: Outline | None  # with as many nodes as the slider allows
    metrics: dict[int, float]  # of real runs, by how many nodes they kept
    seconds: float
    patch_effects: Mapping[Node, float] = {}  # the measured effect of patching each MLP from B


def compute(inputs: Inputs) -> CircuitResult | StudyResult | NoResult:
    inputs.a.trace.model.config.check_shows_blocks()
    choices = inputs.state.of(CircuitChoices)
    n_kept = min(choices.kept, MAX_NODES)
    question = inputs.question
    has_mlps = choices.has_mlps(inputs.a.trace.model.config)
    if inputs.state.other_model:
        advice = Message("Press Compare for a text B. Between two models, use Which heads matter.")
        return NoResult(
            advice, Message("A circuit compares two texts in one model."), needs_text_b=True
        )
    if inputs.state.shows_pairs:
        return study_result(inputs, CircuitEffects(has_mlps), n_kept)
    assert question
    if isinstance(question, NoResult):
        return question
    if inputs.other_run is None:
        if inputs.state.other is None:
            advice = Message("Press Compare, and change a word in B so that the answer changes.")
        else:
            advice = Message("Type a text in B.")
        headline = Message("A circuit explains the difference between two texts.")
        return _ask_for_b(inputs, question, advice, headline)
    a = inputs.a.trace
    b = inputs.other_run.trace
    try:
        check_comparable(a.tokens, b.tokens)
    except HeadscopeError as error:
        return NoResult(str(error), Message("There is no circuit for these two texts."))
    if common_prefix_length(a.tokens.ids, b.tokens.ids) > question.position:
        advice = Message("Change a word in B, before the answer, so that the answer changes.")
        return _ask_for_b(inputs, question, advice, Message("A and B do not differ yet."))
    return _find_circuit(inputs, a, b, question, n_kept, has_mlps)


def _ask_for_b(inputs: Inputs, question: ResolvedQuestion, advice: str, headline: str) -> NoResult:
    """Returns a request for a suitable text B, with suggestions if the model and text allow."""
    a = inputs.a
    suggestions = None
    is_short_enough = len(a.trace.tokens) <= MAX_CIRCUIT_TOKENS and not a.trace.tokens.n_truncated
    if is_short_enough and a.trace.model.metadata.trained:
        metric = inputs.metric(question)
        suggestions = inputs.job(
            suggest_contrasts, a.trace, a.unmasked, metric, task=Task.SUGGESTIONS
        ).result
    return NoResult(advice, headline, needs_text_b=True, suggestions=suggestions)


def _find_circuit(
    inputs: Inputs, a: Trace, b: Trace, question: ResolvedQuestion, n_kept: int, has_mlps: bool
) -> CircuitResult:
    """Finds the circuit, and then measures the metric with more and more of its nodes kept."""
    metric = inputs.metric(question)
    ids = a.tokens.ids[: question.position + 1]
    seconds = circuit_seconds(a.model, ids, b.tokens.ids) * len(metric.stems)
    full_outline = inputs.job(
        outline_circuit, a, b, metric, MAX_NODES, has_mlps, seconds=seconds
    ).result
    if full_outline is None:
        return CircuitResult(question, None, {}, seconds)
    nodes = tuple(member.node for member in full_outline.members)
    n_kept = min(n_kept, len(nodes))
    tokens_per_run = len(ids) - common_prefix_length(ids, b.tokens.ids)
    total_tokens = MAX_NODES * tokens_per_run  # if the curve had a point for every node
    step = next((step for step in (1, 2, 5, 10) if total_tokens <= step * CURVE_TOKENS), 20)
    node_counts = (*range(0, len(nodes), step), len(nodes))
    curve_job = inputs.job(metrics_keeping, a, b, metric, nodes, node_counts, has_mlps)
    metrics = curve_job.result or {}
    if n_kept not in metrics:
        headline_job = inputs.job(
            metrics_keeping, a, b, metric, nodes[:n_kept], (0, n_kept), has_mlps
        )
        if headline_job is not curve_job:  # they are the same job when there are very few nodes
            curve_job.needs = [*curve_job.needs, headline_job]  # the headline's run goes first
        metrics = metrics | (headline_job.result or {})
    mlp_nodes = tuple(node for node in nodes if is_mlp(node, a.model.config))
    patch_effects = (
        inputs.job(patch_each_node, a, b, metric, mlp_nodes).result if mlp_nodes else None
    )
    return CircuitResult(question, full_outline, metrics, seconds, patch_effects or {})


COMPUTATION: Computation[CircuitResult | StudyResult] = Computation.at_once(compute)
