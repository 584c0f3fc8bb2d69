"""The jobs that measure a model on the reference text, and when each may start by itself."""

import math
from typing import Any

from headscope.explorer.compute.scheduler import Job, Scheduler, Task
from headscope.explorer.document.state import Pattern, RunChoice, State
from headscope.models.masks import NO_MASKS, Masks, Mode
from headscope.models.runs.model import Model

FIT = 30.0  # seconds; a longer fit waits to be asked for


class ReferenceJobs:
    """Holds one model's jobs for its heads' means, rules, traits and order of replacement."""

    def __init__(self, model: Model, scheduler: Scheduler) -> None:
        self._scheduler = scheduler
        self._wired = bool(model.about.designs)
        self._is_causal = model.config.causal
        self.means = Job(Task.MEANS, model.means)
        self.traits = Job(Task.TRAITS, model.traits)
        self.rules = Job(Task.RULES, model.rules)
        self.order = Job(Task.ORDER, model.safest, patience=math.inf, needs=[self.rules])

    def with_slider(self, run: RunChoice, own: Masks, mode: Mode) -> Masks:
        """Returns the user's own masks, with `mode` on the heads that the slider replaces."""
        return NO_MASKS.with_heads((self.order.result or [])[: run.rule_heads], mode) | own

    def masks(self, run: RunChoice, own: Masks) -> tuple[Masks, list[Job[Any]]]:
        """Returns the masks that can be applied now, and the jobs that the rest wait for."""
        if not self._is_causal:  # it has no means or rules, and `own` asks for none
            return own, []
        masks = self.with_slider(run, own, Mode.RULE)
        needs: dict[Mode, Job[Any]] = {Mode.MEAN: self.means, Mode.RULE: self.rules}
        missing = {m: job for m, job in needs.items() if masks.uses(m) and job.result is None}
        jobs = [*missing.values(), *(self.order.to_do() if run.rule_heads else [])]
        return masks.without(missing), [self._scheduler.want(job) for job in jobs]

    def want_the_rest(self, state: State, passing: bool) -> None:
        """Schedules the rules and traits that the wall, the grid and the head's card show.

        A `passing` model will soon be replaced, so its jobs start only if the user asks for them.
        """
        unasked = 0.0 if passing else FIT
        is_ruled = any(entry.on and entry.value is Mode.RULE for entry in state.masks)
        asked = state.rule_heads or is_ruled or state.grid.pattern is Pattern.RULE
        self.rules.patience = math.inf if asked else unasked
        self.traits.patience = math.inf if state.wall.trait else unasked
        if state.wall.trait:
            self._scheduler.want(self.traits)
        if asked or not self._wired:
            self._scheduler.want(self.rules)
        if not self._wired:
            self._scheduler.want(self.traits)
