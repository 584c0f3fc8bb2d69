"""The jobs that measure a model on the reference text, and when each may start unasked."""

import math
from typing import Any

from headscope.explorer.compute.scheduler import Job, Scheduler, Task
from headscope.explorer.document.state import Pattern, State
from headscope.models.heads import Head, Masks, Mode
from headscope.models.runs.model import Model

FIT = 30.0  # seconds; a longer fit waits to be asked for


class Measures:
    def __init__(self, model: Model, scheduler: Scheduler) -> None:
        self._scheduler, self._wired = scheduler, bool(model.about.wiring)
        self.means, self.traits = Job(Task.MEANS, model.means), Job(Task.TRAITS, model.traits)
        self.rules = Job(Task.RULES, model.rules)
        self.order = Job(Task.ORDER, model.safest, patience=math.inf, needs=[self.rules])

    def safest(self, state: State) -> list[Head]:
        """The heads that the slider replaces."""
        return (self.order.result or [])[: state.rule_heads]

    def masks(self, state: State) -> tuple[Masks, list[Job[Any]]]:
        """The masks that can be applied now, and the jobs that the rest wait for."""
        masks = dict.fromkeys(self.safest(state), Mode.RULE) | dict(state.masks)
        needs: dict[Mode, Job[Any]] = {Mode.MEAN: self.means, Mode.RULE: self.rules}
        missing = {m: job for m, job in needs.items() if m in masks.values() and job.result is None}
        applied = {head: mode for head, mode in masks.items() if mode not in missing}
        jobs = [*missing.values(), *(self.order.to_do() if state.rule_heads else [])]
        return applied, [self._scheduler.want(job) for job in jobs]

    def want_the_rest(self, state: State, passing: bool) -> None:
        """For the wall, the grid and the card. A `passing` model will soon give way to another."""
        modes, unasked = dict(state.masks).values(), 0.0 if passing else FIT
        asked = state.rule_heads or Mode.RULE in modes or state.grid.pattern is Pattern.RULE
        self.rules.patience = math.inf if asked else unasked
        self.traits.patience = math.inf if state.wall.trait else unasked
        if state.wall.trait:
            self._scheduler.want(self.traits)
        if asked or not self._wired:
            self._scheduler.want(self.rules)
        if not self._wired:
            self._scheduler.want(self.traits)
