"""A view's question, put to every pair of the set."""

import numpy as np

from headscope.explorer.compute.inputs import Inputs
from headscope.explorer.compute.results import Studied
from headscope.explorer.document.state import Pair
from headscope.models.analysis.circuits import circuit_seconds
from headscope.models.analysis.studies import Case, Cases, kept_metrics, study_work
from headscope.models.errors import HeadscopeError
from headscope.models.runs.loaded import LoadedModel


def studied(inputs: Inputs, kept: int | None = None) -> Studied:
    """Direct effects or, given how many heads to keep, circuit effects and their check."""
    state, trace = inputs.state, inputs.a.trace
    model, circuits = trace.model, kept is not None
    usable, skipped = inputs.lasting.keep(_checked, model, state.pairs, state.start_token, circuits)
    cases = Cases(model, tuple(usable.values()), frozenset(trace.masking.masks.items()))
    runs = sum(2 * model.pace.of_pass(len(case.a) + 16) for case in cases.cases)
    seconds = runs + sum(circuit_seconds(model, c.a.ids, c.b.ids) for c in cases.cases if circuits)
    job = inputs.job(study_work, cases, circuits, seconds=seconds)

    metrics = np.full((len(state.pairs), 2), np.nan, np.float32)
    effects = np.full((len(metrics), model.config.layers, model.config.heads), np.nan, np.float32)
    if study := job.so_far:
        metrics[list(usable)] = study.metrics
        effects[list(usable)] = study.circuit if circuits else study.direct
    done = effects[~np.isnan(metrics[:, 0])]
    mean, spread = (done.mean(0), done.std(0)) if len(done) else (effects[0], effects[0])
    order = np.argsort(-np.abs(mean), axis=None, kind="stable").tolist() if len(done) else []
    ranked = [divmod(n, model.config.heads) for n in order]
    check = None
    if circuits and job.result and usable:
        check = inputs.job(kept_metrics, cases, frozenset(ranked[:kept])).result
    return Studied(metrics, effects, mean, spread, ranked, len(done), skipped, seconds, check)


def _checked(
    model: LoadedModel, pairs: tuple[Pair, ...], start_token: bool, circuits: bool
) -> tuple[dict[int, Case], dict[int, str]]:
    usable, skipped = {}, {}
    for number, pair in enumerate(pairs):
        try:
            usable[number] = Case.of(model, pair.row, start_token, circuits)
        except HeadscopeError as error:
            skipped[number] = str(error)
    return usable, skipped
