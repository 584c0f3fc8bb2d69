"""Runs a study, which asks a view's question of every pair of texts in the set."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from headscope.explorer.compute.inputs import Inputs
from headscope.explorer.compute.results import CircuitMetrics, StudyResult, TokenAxes
from headscope.explorer.document.state import Pair, on_mixed_rivals
from headscope.language import Message, join_sentences
from headscope.models.analysis.answer_tokens import TokenSet
from headscope.models.analysis.answers import resolve_spelling
from headscope.models.analysis.attribution.direct import FIRST_TOKEN_ONLY
from headscope.models.analysis.metric import Metric
from headscope.models.analysis.studies.cases import Case, Cases, Row, dropped_from
from headscope.models.analysis.studies.measures import (
    Ablation,
    Direct,
    Knockout,
    Measure,
    Patching,
    TokenPatching,
    measure_each,
)
from headscope.models.analysis.studies.study import kept_metrics
from headscope.models.analysis.studies.summary import Summary
from headscope.models.errors import HeadscopeError
from headscope.models.masks import NO_MASKS, Mode
from headscope.models.runs.loaded import LoadedModel
from headscope.models.runs.running import run_work
from headscope.models.tokenizers.answer_syntax import spellings
from headscope.models.work import Progress, Work, finish, with_fixed_progress

OWN_PART = Message("own part")


class _CheckedRows(NamedTuple):
    """The pairs that can be measured, and why the others cannot. Both are keyed by index."""

    usable: dict[int, Case]
    skipped: dict[int, str]


def study_result(inputs: Inputs, measure: Measure, n_kept: int | None = None) -> StudyResult:
    """Returns what a measure gives for every pair. Real runs check the best `n_kept` parts."""
    state = inputs.state
    model = inputs.a.trace.model
    rows, seconds = _spelled_rows(inputs)
    ignores_text_b = state.other_model is not None
    is_model_b_open = inputs.other_model is not None
    usable, skipped = inputs.cache.cached(
        _check_rows, model, rows, state.start_token, measure, ignores_text_b, is_model_b_open
    )
    cases = Cases(model, tuple(usable.values()), inputs.a.trace.masks, inputs.other_model)
    n_pairs = len(state.pairs)
    probs = np.full((n_pairs, 2), np.nan, np.float32)
    metrics = np.full((n_pairs, 2), np.nan, np.float32)
    effects = np.full((n_pairs, *measure.shape(cases)), np.nan, np.float32)
    is_done = False
    if usable:
        seconds = sum(
            2 * model.speed.of_pass(len(case.a) + 16) + measure.seconds(cases, case)
            for case in cases.cases
        )
        needs_means = isinstance(measure, Ablation) and measure.mode is Mode.MEAN
        needs = [inputs.reference_jobs.means] if needs_means else []
        job = inputs.job(measure_each, cases, measure, needs=needs, seconds=seconds)
        if measured := job.partial_result:
            indices = list(usable)
            is_done = job.result is not None
            metrics[indices] = measured.metrics
            probs[indices] = measured.chances
            effects[indices] = measured.effects

    summary = Summary.of(effects)
    order = np.argsort(-np.abs(summary.mean), axis=None, kind="stable")  # NaN comes last
    n_finite = np.isfinite(summary.mean).sum()
    n_columns = effects.shape[2]
    ranked = [divmod(index, n_columns) for index in order[:n_finite].tolist()]
    circuit_metrics = None
    if n_kept is not None and is_done:
        check = inputs.job(kept_metrics, cases, frozenset(ranked[:n_kept]), measure.mlps)
        if check.result is not None:
            circuit_metrics = CircuitMetrics(*check.result)
    long_metrics = [case.metric for case in cases.cases if case.metric.is_long]
    return StudyResult(
        rows={n: row for n, row in enumerate(rows) if n in usable and not isinstance(row, str)},
        remarks=(
            dropped_from(cases.cases),
            on_mixed_rivals([state.pairs[n] for n in usable]),
            _length_remark(cases) if isinstance(measure, Patching) else "",
            _nesting_remark(long_metrics),
            *(_first_token_remarks(long_metrics) if isinstance(measure, Direct) else ()),
        ),
        chances=probs,
        metrics=metrics,
        effects=effects,
        places=_token_axes(cases, measure),
        effect=summary,
        ranked=ranked,
        done=int(np.isfinite(metrics[:, 0]).sum()),
        skipped=skipped,
        seconds=seconds,
        has_long_answer=bool(long_metrics),
        kept=circuit_metrics,
    )


def _token_axes(cases: Cases, measure: Measure) -> TokenAxes | None:
    if isinstance(measure, Knockout):
        return TokenAxes(measure.windows(cases), (*cases.places[:-1], OWN_PART))
    if isinstance(measure, TokenPatching):
        layers = [range(layer, layer + 1) for layer in range(cases.model.config.n_layers)]
        return TokenAxes(layers, cases.places)
    return None


def _nesting_remark(metrics: list[Metric]) -> str:
    if nestings := [nesting for metric in metrics if (nesting := metric.nesting)]:
        count = Message(
            "In {count} of the pairs, one answer begins with the other.", count=len(nestings)
        )
        return join_sentences(count, nestings[0])
    return ""


def _first_token_remarks(long_metrics: list[Metric]) -> Iterator[str]:
    if long_metrics:
        yield FIRST_TOKEN_ONLY
    if count := sum(bool(metric.of_first_tokens.overlap) for metric in long_metrics):
        yield Message(
            "In {count} of the pairs, the answer and its rival share that token, so its effects "
            "cancel. “Replace heads” measures the whole.",
            count=count,
        )


def _length_remark(cases: Cases) -> str:
    n_uneven = sum(len(case.a) != len(case.b or case.a) for case in cases.cases)
    if not n_uneven:
        return ""
    return Message(
        "In {uneven} of the pairs, A and B differ in length, so some of their tokens are "
        "unpaired and are not patched.",
        uneven=n_uneven,
    )


def _spelled_rows(inputs: Inputs) -> tuple[tuple[Row | str, ...], float]:
    """Returns the pairs with their answers' spellings chosen, and the seconds that takes.

    There are no rows until the model has chosen every spelling. A bad row is an error message.
    """
    model = inputs.a.trace.model
    pairs = inputs.state.pairs
    start_token = inputs.state.start_token
    undecided = [
        pair
        for pair in pairs
        if not (_has_one_spelling(pair.target) and _has_one_spelling(pair.against))
    ]
    if not undecided:
        return finish(_choose_spellings(model, pairs, start_token)), 0.0
    seconds = sum(model.speed.of_pass(len(pair.text) // 4 + 16) for pair in undecided)
    job = inputs.job(_choose_spellings, model, pairs, start_token, seconds=seconds)
    return job.result or (), seconds


def _has_one_spelling(typed: str) -> bool:
    """Whether an answer is plainly one word in one spelling, so that no run has to choose."""
    first, *others = spellings(typed)
    return not others and (not first or first.strip().isalnum())


def _choose_spellings(
    model: LoadedModel, pairs: tuple[Pair, ...], start_token: bool | None
) -> Work[tuple[Row | str, ...]]:
    rows: list[Row | str] = []
    for n_done, pair in enumerate(pairs):
        progress = Progress(Message("Choosing the answers' spellings"), n_done / len(pairs))
        try:
            target, against = yield from with_fixed_progress(
                _spelled_answers(model, pair, start_token), progress
            )
            rows.append((pair.text, pair.other or None, target, against or None))
        except HeadscopeError as error:
            rows.append(str(error))
    return tuple(rows)


def _spelled_answers(
    model: LoadedModel, pair: Pair, start_token: bool | None
) -> Work[list[TokenSet]]:
    """Returns a pair's two answers, each in the spelling that the model finds likelier."""
    answers: list[TokenSet] = []
    trace = None
    for typed in (pair.target, pair.against):
        if _has_one_spelling(typed):
            answers.append(spellings(typed)[0])
            continue
        tokens = model.tokenize(pair.text, start_token)
        if trace is None:
            trace = yield from run_work(model, tokens, NO_MASKS)
        answers.append((yield from resolve_spelling(trace, tokens.position(-1), typed)))
    return answers


def _check_rows(
    model: LoadedModel,
    rows: tuple[Row | str, ...],
    start_token: bool | None,
    measure: Measure,
    ignores_text_b: bool,
    is_model_b_open: bool,
) -> _CheckedRows:
    """Tokenizes and checks each row. An open model B reads the tokens of text A."""
    usable = {}
    skipped = {}
    for index, row in enumerate(rows):
        try:
            if isinstance(row, str):
                raise HeadscopeError(row)
            text, text_b, target, against = row
            if ignores_text_b:
                text_b = None
            case = Case.of(model, (text, text_b, target, against), start_token)
            if case.metric.overlap:
                raise HeadscopeError(case.metric.overlap)
            if is_model_b_open:
                case = case._replace(b=case.a)
            measure.check(case)
            usable[index] = case
        except HeadscopeError as error:
            skipped[index] = str(error)
    return _CheckedRows(usable, skipped)
