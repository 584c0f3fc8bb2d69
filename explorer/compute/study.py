"""Runs a study, which asks a view's question of every pair of texts in the set."""

from contextlib import suppress

import numpy as np

from headscope.explorer.compute.inputs import Inputs
from headscope.explorer.compute.results import StudyResult
from headscope.explorer.document.state import Pair
from headscope.models.analysis.answers import likeliest_spelling
from headscope.models.analysis.circuits.circuit import circuit_seconds
from headscope.models.analysis.circuits.studies import (
    Case,
    Cases,
    Row,
    dropped_from,
    kept_metrics,
    study_work,
)
from headscope.models.errors import HeadscopeError
from headscope.models.masks import NO_MASKS
from headscope.models.runs.loaded import LoadedModel
from headscope.models.runs.running import run_work
from headscope.models.tokenizers.spacing import spellings
from headscope.models.work import Progress, Work, finish, quietly


def studied(inputs: Inputs, kept: int | None = None) -> StudyResult:
    """Returns every pair's direct effects or, if `kept` is given, its circuit effects.

    The best `kept` heads of the circuit are then checked by real runs.
    """
    state, trace = inputs.state, inputs.a.trace
    model, circuits = trace.model, kept is not None
    rows, seconds = _spelled_rows(inputs)
    usable, skipped = inputs.lasting.cached(_checked, model, rows, state.start_token, circuits)
    cases = Cases(model, tuple(usable.values()), trace.masks)
    study, is_done = None, False
    if rows:
        seconds = sum(2 * model.pace.of_pass(len(case.a) + 16) for case in cases.cases)
        seconds += sum(
            circuit_seconds(model, c.a.ids, c.b.ids) for c in cases.cases if circuits and c.b
        )
        job = inputs.job(study_work, cases, circuits, seconds=seconds)
        study, is_done = job.so_far, job.result is not None

    chances = np.full(len(state.pairs), np.nan, np.float32)
    metrics = np.full((len(state.pairs), 2), np.nan, np.float32)
    effects = np.full((len(metrics), model.config.layers, model.config.heads), np.nan, np.float32)
    if study:
        metrics[list(usable)], chances[list(usable)] = study.metrics, study.chances
        effects[list(usable)] = study.circuit if circuits else study.direct
    done = effects[~np.isnan(metrics[:, 0])]
    mean, spread = (done.mean(0), done.std(0)) if len(done) else (effects[0], effects[0])
    order = np.argsort(-np.abs(mean), axis=None, kind="stable").tolist() if len(done) else []
    ranked = [divmod(n, model.config.heads) for n in order]
    check = None
    if circuits and is_done and usable:
        check = inputs.job(kept_metrics, cases, frozenset(ranked[:kept])).result
    used, remarks = {n: rows[n] for n in usable}, (dropped_from(cases.cases),)
    found = chances, metrics, effects, mean, spread, ranked
    return StudyResult(used, remarks, *found, len(done), skipped, seconds, check)


def _spelled_rows(inputs: Inputs) -> tuple[tuple[Row, ...], float]:
    """Returns the pairs with their answers' spellings chosen, and the seconds that takes.

    There are no rows until the model has chosen every spelling.
    """
    model, pairs = inputs.a.trace.model, inputs.state.pairs
    undecided = [x for x in pairs if len(spellings(x.target) + spellings(x.against)) > 2]
    if not undecided:
        return finish(_spell(model, pairs, inputs.state.start_token)), 0.0
    seconds = sum(model.pace.of_pass(len(each.text) // 4 + 16) for each in undecided)
    return inputs.job(
        _spell, model, pairs, inputs.state.start_token, seconds=seconds
    ).result or (), seconds


def _spell(
    model: LoadedModel, pairs: tuple[Pair, ...], start_token: bool | None
) -> Work[tuple[Row, ...]]:
    rows = []
    for done, pair in enumerate(pairs):
        progress = Progress("Choosing the answers' spellings", done / len(pairs))
        target, against = yield from quietly(_answers(model, pair, start_token), progress)
        rows.append((pair.text, pair.other, target, against or None))
    return tuple(rows)


def _answers(model: LoadedModel, pair: Pair, start_token: bool | None) -> Work[list[str]]:
    """Returns a pair's two answers, each in the spelling that the model finds likelier.

    A pair that cannot be run is left for `_checked` to report.
    """
    answers, trace = [], None
    for typed in (pair.target, pair.against):
        answer, *others = spellings(typed)
        with suppress(HeadscopeError):
            if others:
                trace = trace or (
                    yield from run_work(model, model.tokenize(pair.text, start_token), NO_MASKS)
                )
                answer = yield from likeliest_spelling(trace, trace.tokens.position(-1), typed)
        answers.append(answer)
    return answers


def _checked(
    model: LoadedModel, rows: tuple[Row, ...], start_token: bool | None, circuits: bool
) -> tuple[dict[int, Case], dict[int, str]]:
    usable, skipped = {}, {}
    for number, row in enumerate(rows):
        try:
            usable[number] = Case.of(model, row, start_token, circuits)
        except HeadscopeError as error:
            skipped[number] = str(error)
    return usable, skipped
