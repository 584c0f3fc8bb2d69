"""Computes the circuit between texts A and B, and checks it by real runs."""

from collections.abc import Mapping
from typing import NamedTuple

from headscope.explorer.compute.computation import Computation
from headscope.explorer.compute.inputs import Inputs
from headscope.explorer.compute.results import NoResult, ResolvedQuestion, StudyResult
from headscope.explorer.compute.scheduler import Task
from headscope.explorer.compute.study import studied
from headscope.explorer.views.circuit.choices import MOST, CircuitChoices
from headscope.language import Message
from headscope.models.analysis.circuits.circuit import circuit_seconds
from headscope.models.analysis.circuits.contrast import check_comparable
from headscope.models.analysis.circuits.outline import (
    Outline,
    metrics_keeping,
    outline,
    patched_alone,
)
from headscope.models.analysis.circuits.suggestions import suggest
from headscope.models.analysis.studies.measures import CircuitEffects
from headscope.models.errors import HeadscopeError
from headscope.models.heads import Node
from headscope.models.limits import MAX_CIRCUIT_TOKENS
from headscope.models.runs.trace import Trace
from headscope.models.tokenizers.base import shared_length

CURVE_TOKENS = 1000  # about how many tokens the runs for the curve may take between them


class CircuitResult(NamedTuple):
    """The circuit for two texts, and the metrics of the real runs that check it."""

    asked: ResolvedQuestion
    outline: Outline | None  # of as many nodes as the slider can keep
    metrics: dict[int, float]  # of real runs, by how many nodes they kept
    seconds: float
    patched: Mapping[Node, float] = {}  # what each MLP does when it alone is taken from B


def compute(inputs: Inputs) -> CircuitResult | StudyResult | NoResult:
    kept = min(inputs.state.of(CircuitChoices).kept, MOST)
    asked = inputs.question
    mlps = inputs.state.of(CircuitChoices).has_mlps(inputs.a.trace.model.config)
    if inputs.state.other_model:
        advice = Message("Press Compare for a text B. Between two models, use Which heads matter.")
        return NoResult(advice, Message("A circuit compares two texts in one model."), wants_b=True)
    if inputs.state.shows_pairs:
        return studied(inputs, CircuitEffects(mlps), kept)
    assert asked
    if isinstance(asked, NoResult):
        return asked
    if inputs.other is None:
        advice = Message("Press Compare, and change a word in B so that the answer changes.")
        advice = advice if inputs.state.other is None else Message("Type a text in B.")
        return _wanting_b(
            inputs, asked, advice, Message("A circuit explains the difference between two texts.")
        )
    a = inputs.a.trace
    b = inputs.other.trace
    try:
        check_comparable(a.tokens, b.tokens)
    except HeadscopeError as error:
        return NoResult(str(error), Message("There is no circuit for these two texts."))
    if shared_length(a.tokens.ids, b.tokens.ids) > asked.position:
        advice = Message("Change a word in B, before the answer, so that the answer changes.")
        return _wanting_b(inputs, asked, advice, Message("A and B do not differ yet."))
    return _found(inputs, a, b, asked, kept, mlps)


def _wanting_b(inputs: Inputs, asked: ResolvedQuestion, advice: str, headline: str) -> NoResult:
    a = inputs.a
    found = None
    fits = len(a.trace.tokens) <= MAX_CIRCUIT_TOKENS and not a.trace.tokens.left_out
    if fits and a.trace.model.about.trained:
        metric = inputs.metric(asked)
        found = inputs.job(suggest, a.trace, a.plain, metric, task=Task.SUGGESTIONS).result
    return NoResult(advice, headline, wants_b=True, suggestions=found)


def _found(
    inputs: Inputs, a: Trace, b: Trace, asked: ResolvedQuestion, kept: int, mlps: bool
) -> CircuitResult:
    metric = inputs.metric(asked)
    ids = a.tokens.ids[: asked.position + 1]
    seconds = circuit_seconds(a.model, ids, b.tokens.ids)
    found = inputs.job(outline, a, b, metric, MOST, mlps, seconds=seconds).result
    if found is None:
        return CircuitResult(asked, None, {}, seconds)
    nodes = tuple(member.node for member in found.members)
    kept = min(kept, len(nodes))
    tokens = len(ids) - shared_length(ids, b.tokens.ids)
    step = next((n for n in (1, 2, 5, 10) if MOST * tokens <= n * CURVE_TOKENS), 20)
    curve = inputs.job(
        metrics_keeping, a, b, metric, nodes, (*range(0, len(nodes), step), len(nodes)), mlps
    )
    metrics = curve.result or {}
    if kept not in metrics:
        check = inputs.job(metrics_keeping, a, b, metric, nodes[:kept], (0, kept), mlps)
        if check is not curve:  # they are the same job when there are very few nodes
            curve.needs = [*curve.needs, check]  # the headline comes first
        metrics = metrics | (check.result or {})
    in_mlps = tuple(node for node in nodes if node[1] == a.model.config.n_heads)
    patched = inputs.job(patched_alone, a, b, metric, in_mlps).result if in_mlps else None
    return CircuitResult(asked, found, metrics, seconds, patched or {})


COMPUTATION: Computation[CircuitResult | StudyResult] = Computation.at_once(compute)
