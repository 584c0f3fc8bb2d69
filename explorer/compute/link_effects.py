"""Estimates each link's effect on the answer, which the grid and the wall show as “Matters”."""

from dataclasses import dataclass

import numpy as np

from headscope.explorer.compute.inputs import Inputs
from headscope.explorer.compute.results import NoResult, ResolvedQuestion
from headscope.explorer.compute.scheduler import Task
from headscope.language import Message
from headscope.models.analysis.attribution.explanation import (
    LinkEstimates,
    estimate_links,
    round_seconds,
)
from headscope.models.analysis.attribution.links import check_explainable
from headscope.models.analysis.metric import Metric
from headscope.models.errors import HeadscopeError
from headscope.models.heads import Head
from headscope.models.runs.trace import Array

MIN_COLOUR_LIMIT = 0.01  # log-odds; nothing smaller gets the full colour
NOT_ESTIMATED_YET = Message("The estimates are still to come.")


@dataclass(frozen=True, eq=False)
class LinkEffects:
    """The estimates for the shown text, or why there are none."""

    why_none: str = ""
    question: ResolvedQuestion | None = None
    position: int = 0  # where the answer is read in the shown text
    estimates: LinkEstimates | None = None

    @property
    def limit(self) -> float:
        """Returns the end of the colour scale, which all heads share."""
        return max(self.estimates.largest if self.estimates else 0.0, MIN_COLOUR_LIMIT)

    def rows(self, queries: range, head: Head | None = None) -> Array:
        """Returns one head's effects, or every head's, as [..., queries, keys to the last query].

        Tokens after the one at which the answer is read have 0.
        """
        assert self.estimates
        effects = self.estimates.effects if head is None else self.estimates.effects[head]
        known = effects[..., queries.start : queries.stop, : queries.stop]
        padding = [(0, 0)] * known.ndim
        padding[-2] = (0, len(queries) - known.shape[-2])
        padding[-1] = (0, queries.stop - known.shape[-1])
        return np.pad(known, padding)


def link_effects_job(inputs: Inputs) -> LinkEffects | None:
    """Returns the link effects and schedules their job, or returns None if they are not shown."""
    if not (inputs.state.shows_matters and inputs.text_run.trace.tokens):
        return None
    cached = inputs.text_run.cached
    trace = inputs.text_run.trace
    if not trace.model.config.causal:
        return cached(LinkEffects, Message("Estimates need the future hidden."))
    question = inputs.question
    if question is None:
        return cached(LinkEffects, NOT_ESTIMATED_YET)
    if isinstance(question, NoResult):
        return cached(LinkEffects, question.problem)
    position = inputs.position_on_show(question)
    if position is None:
        return cached(LinkEffects, Message("B has no token at which to read the answer."))
    try:
        check_explainable(position)
    except HeadscopeError as error:
        return cached(LinkEffects, str(error))
    metric = Metric(question.target, question.rival, position, trace.model)
    needs = [inputs.reference_jobs.means]
    seconds = round_seconds(trace, metric)
    job = inputs.job(estimate_links, trace, metric, needs=needs, seconds=seconds, task=Task.MATTERS)
    return cached(
        LinkEffects, "" if job.result else NOT_ESTIMATED_YET, question, position, job.result
    )
