"""Computes the circuit between texts A and B, and checks it by real runs."""

from typing import NamedTuple

from headscope.explorer.compute.computation import Computation
from headscope.explorer.compute.inputs import Inputs
from headscope.explorer.compute.results import NoResult, ResolvedQuestion, StudyResult
from headscope.explorer.compute.study import studied
from headscope.explorer.views.circuit.choices import MOST, CircuitChoices
from headscope.models.analysis.circuits.circuit import circuit_seconds
from headscope.models.analysis.circuits.contrast import check_comparable
from headscope.models.analysis.circuits.outline import Outline, metrics_keeping, outline
from headscope.models.errors import HeadscopeError
from headscope.models.runs.trace import Trace
from headscope.models.tokenizers.base import shared_length

CURVE_TOKENS = 1000  # about how many tokens the runs for the curve may take between them


class CircuitResult(NamedTuple):
    """The circuit for two texts, and the metrics of the real runs that check it."""

    asked: ResolvedQuestion
    outline: Outline | None  # of as many nodes as the slider can keep
    metrics: dict[int, float]  # of real runs, by how many nodes they kept
    seconds: float


def compute(inputs: Inputs) -> CircuitResult | StudyResult | NoResult:
    kept, asked = min(inputs.state.of(CircuitChoices).kept, MOST), inputs.question
    if inputs.state.shows_pairs:
        return studied(inputs, kept)
    assert asked
    if isinstance(asked, NoResult):
        return asked
    if inputs.other is None:
        advice = "Press Compare, and change a word in B so that the answer changes."
        advice = advice if inputs.state.other is None else "Type a text in B."
        return NoResult(
            advice, "A circuit explains the difference between two texts.", wants_b=True
        )
    a, b = inputs.a.trace, inputs.other.trace
    try:
        check_comparable(a.tokens, b.tokens)
    except HeadscopeError as error:
        return NoResult(str(error), "There is no circuit for these two texts.")
    if shared_length(a.tokens.ids, b.tokens.ids) > asked.position:
        advice = "Change a word in B, before the answer, so that the answer changes."
        return NoResult(advice, "A and B do not differ yet.", wants_b=True)
    return _found(inputs, a, b, asked, kept)


def _found(inputs: Inputs, a: Trace, b: Trace, asked: ResolvedQuestion, kept: int) -> CircuitResult:
    metric, ids = inputs.metric(asked), a.tokens.ids[: asked.position + 1]
    seconds = circuit_seconds(a.model, ids, b.tokens.ids)
    found = inputs.job(outline, a, b, metric, MOST, seconds=seconds).result
    if found is None:
        return CircuitResult(asked, None, {}, seconds)
    nodes = tuple(member.node for member in found.members)
    kept, tokens = min(kept, len(nodes)), len(ids) - shared_length(ids, b.tokens.ids)
    step = next((n for n in (1, 2, 5, 10) if MOST * tokens <= n * CURVE_TOKENS), 20)
    curve = inputs.job(
        metrics_keeping, a, b, metric, nodes, (*range(0, len(nodes), step), len(nodes))
    )
    metrics = curve.result or {}
    if kept not in metrics:
        check = inputs.job(metrics_keeping, a, b, metric, nodes[:kept], (0, kept))
        if check is not curve:  # they are the same job when there are very few nodes
            curve.needs = [*curve.needs, check]  # the headline comes first
        metrics = metrics | (check.result or {})
    return CircuitResult(asked, found, metrics, seconds)


COMPUTATION: Computation[CircuitResult | StudyResult] = Computation.at_once(compute)
