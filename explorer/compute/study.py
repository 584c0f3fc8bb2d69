"""Runs a study, which asks a view's question of every pair of texts in the set."""

import numpy as np

from headscope.explorer.compute.inputs import Inputs
from headscope.explorer.compute.results import StudyResult
from headscope.explorer.document.state import Pair, on_mixed_rivals
from headscope.language import Message
from headscope.models.analysis.answers import spelled_answer
from headscope.models.analysis.metric import TokenSet
from headscope.models.analysis.studies.cases import Case, Cases, Row, dropped_from
from headscope.models.analysis.studies.measures import (
    Ablation,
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
from headscope.models.tokenizers.spacing import spellings
from headscope.models.work import Progress, Work, finish, quietly

OWN_PART = Message("own part")


def studied(inputs: Inputs, measure: Measure, kept: int | None = None) -> StudyResult:
    """Returns what a measure gives for every pair. Real runs check the best `kept` parts."""
    state = inputs.state
    model = inputs.a.trace.model
    spelled, seconds = _spelled_rows(inputs)
    usable, skipped = inputs.lasting.cached(
        _checked, model, spelled, state.start_token, measure, state.other_model is not None,
        inputs.other_model is not None,
    )  # fmt: skip
    cases = Cases(model, tuple(usable.values()), inputs.a.trace.masks, inputs.other_model)
    chances, metrics = np.full((2, len(state.pairs), 2), np.nan, np.float32)
    effects = np.full((len(metrics), *measure.shape(cases)), np.nan, np.float32)
    is_done = False
    if usable:
        seconds = sum(
            2 * model.pace.of_pass(len(case.a) + 16) + measure.seconds(cases, case)
            for case in cases.cases
        )
        needs = [inputs.measures.means] * (
            isinstance(measure, Ablation) and measure.mode is Mode.MEAN
        )
        job = inputs.job(measure_each, cases, measure, needs=needs, seconds=seconds)
        if found := job.so_far:
            at = list(usable)
            is_done = job.result is not None
            metrics[at] = found.metrics
            chances[at] = found.chances
            effects[at] = found.effects

    effect = Summary.of(effects)
    order = np.argsort(-np.abs(effect.mean), axis=None, kind="stable")
    ranked = [divmod(n, effects.shape[2]) for n in order[: np.isfinite(effect.mean).sum()].tolist()]
    check = None
    if kept is not None and is_done:
        check = inputs.job(kept_metrics, cases, frozenset(ranked[:kept]), measure.mlps).result
    return StudyResult(
        rows={n: row for n, row in enumerate(spelled) if n in usable and not isinstance(row, str)},
        remarks=(
            dropped_from(cases.cases),
            on_mixed_rivals([state.pairs[n] for n in usable]),
            _on_lengths(cases) if isinstance(measure, Patching) else "",
        ),
        chances=chances,
        metrics=metrics,
        effects=effects,
        places=_places(cases, measure),
        effect=effect,
        ranked=ranked,
        done=int(np.isfinite(metrics[:, 0]).sum()),
        skipped=skipped,
        seconds=seconds,
        kept=check,
    )


def _places(cases: Cases, measure: Measure) -> tuple[list[range], tuple[str, ...]] | None:
    if isinstance(measure, Knockout):
        return measure.windows(cases), (*cases.places[:-1], OWN_PART)
    layers = [range(n, n + 1) for n in range(cases.model.config.n_layers)]
    return (layers, cases.places) if isinstance(measure, TokenPatching) else None


def _on_lengths(cases: Cases) -> str:
    uneven = sum(len(case.a) != len(case.b or case.a) for case in cases.cases)
    return (
        Message(
            "In {uneven} of the pairs, A and B differ in length, so some of their tokens are "
            "unpaired and are not patched.",
            uneven=uneven,
        )
        if uneven
        else ""
    )


def _spelled_rows(inputs: Inputs) -> tuple[tuple[Row | str, ...], float]:
    """Returns the pairs with their answers' spellings chosen, and the seconds that takes.

    There are no rows until the model has chosen every spelling. A bad row is given as its fault.
    """
    model = inputs.a.trace.model
    pairs = inputs.state.pairs
    start_token = inputs.state.start_token
    undecided = [x for x in pairs if not all(map(_is_spelled, (x.target, x.against)))]
    if not undecided:
        return finish(_spell(model, pairs, start_token)), 0.0
    seconds = sum(model.pace.of_pass(len(each.text) // 4 + 16) for each in undecided)
    return inputs.job(_spell, model, pairs, start_token, seconds=seconds).result or (), seconds


def _is_spelled(typed: str) -> bool:
    """Whether an answer is plainly one word in one spelling, so that no run has to choose."""
    first, *others = spellings(typed)
    return not others and (not first or first.strip().isalnum())


def _spell(
    model: LoadedModel, pairs: tuple[Pair, ...], start_token: bool | None
) -> Work[tuple[Row | str, ...]]:
    rows: list[Row | str] = []
    for done, pair in enumerate(pairs):
        progress = Progress(Message("Choosing the answers' spellings"), done / len(pairs))
        try:
            target, against = yield from quietly(_answers(model, pair, start_token), progress)
            rows.append((pair.text, pair.other or None, target, against or None))
        except HeadscopeError as error:
            rows.append(str(error))
    return tuple(rows)


def _answers(model: LoadedModel, pair: Pair, start_token: bool | None) -> Work[list[TokenSet]]:
    """Returns a pair's two answers, each in the spelling that the model finds likelier."""
    answers = list[TokenSet]()
    trace = None
    for typed in (pair.target, pair.against):
        if _is_spelled(typed):
            answers.append(spellings(typed)[0])
            continue
        tokens = model.tokenize(pair.text, start_token)
        trace = trace or (yield from run_work(model, tokens, NO_MASKS))
        answers.append((yield from spelled_answer(trace, tokens.position(-1), typed)))
    return answers


def _checked(
    model: LoadedModel,
    rows: tuple[Row | str, ...],
    start_token: bool | None,
    measure: Measure,
    ignores_b: bool,
    b_reads_a: bool,
) -> tuple[dict[int, Case], dict[int, str]]:
    """Returns the pairs that can be measured, and why the others cannot."""
    usable = {}
    skipped = {}
    for number, row in enumerate(rows):
        try:
            if isinstance(row, str):
                raise HeadscopeError(row)
            case = Case.of(model, (row[0], None, *row[2:]) if ignores_b else row, start_token)
            if case.metric.overlap:
                raise HeadscopeError(case.metric.overlap)
            measure.check(case := case._replace(b=case.a) if b_reads_a else case)
            usable[number] = case
        except HeadscopeError as error:
            skipped[number] = str(error)
    return usable, skipped
