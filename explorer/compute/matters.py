"""Computes “Matters”: each link's estimated effect on the answer, for the grid and the wall."""

from dataclasses import dataclass

import numpy as np

from headscope.explorer.compute.inputs import Inputs
from headscope.explorer.compute.results import NoResult, ResolvedQuestion
from headscope.explorer.compute.scheduler import Task
from headscope.language import Message
from headscope.models.analysis.attribution.explanation import Estimates, estimates, round_seconds
from headscope.models.analysis.attribution.links import check_explainable
from headscope.models.analysis.metric import Metric
from headscope.models.errors import HeadscopeError
from headscope.models.heads import Head
from headscope.models.runs.trace import Array

FAINT = 0.01  # log-odds; nothing smaller gets the full colour
COMING = Message("The estimates are still to come.")


@dataclass(frozen=True, eq=False)
class Matters:
    """The estimates for the text on show, or why there are none."""

    why_none: str = ""
    asked: ResolvedQuestion | None = None
    position: int = 0  # in the text on show
    found: Estimates | None = None

    @property
    def limit(self) -> float:
        """Returns the end of the colour scale, which all heads share."""
        return max(self.found.largest if self.found else 0.0, FAINT)

    def of(self, heads: Head | tuple[()], rows: range) -> Array:
        """Returns [..., rows, keys to the last row] for one head or all. Later tokens have 0."""
        assert self.found
        known = self.found.effects[heads][..., rows.start : rows.stop, : rows.stop]
        missing = (0, len(rows) - known.shape[-2]), (0, rows.stop - known.shape[-1])
        return np.pad(known, [*[(0, 0)] * (known.ndim - 2), *missing])


def matters(inputs: Inputs) -> Matters | None:
    if not (inputs.state.shows_matters and inputs.text_run.trace.tokens):
        return None
    cached = inputs.text_run.cached
    trace = inputs.text_run.trace
    if not trace.model.config.causal:
        return cached(Matters, Message("Estimates need the future hidden."))
    if not isinstance(asked := inputs.question, ResolvedQuestion):
        return cached(Matters, asked.problem if isinstance(asked, NoResult) else COMING)
    if (at := inputs.place_on_show(asked)) is None:
        return cached(Matters, Message("B has no token at which to read the answer."))
    try:
        check_explainable(at)
    except HeadscopeError as error:
        return cached(Matters, str(error))
    metric = Metric(asked.target, asked.rival, at, trace.model)
    needs = [inputs.measures.means]
    seconds = round_seconds(trace, metric)
    job = inputs.job(estimates, trace, metric, needs=needs, seconds=seconds, task=Task.MATTERS)
    return cached(Matters, "" if job.result else COMING, asked, at, job.result)
