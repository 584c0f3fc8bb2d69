"""The jobs that measure a model on the reference text, and when each may start by itself."""

import math
from typing import Any

from headscope.explorer.compute.scheduler import Job, Scheduler, Task
from headscope.explorer.document.state import Pattern, RunChoice, State
from headscope.models.masks import NO_MASKS, Masks, Mode
from headscope.models.runs.model import Model

FIT = 30.0  # seconds; fitting that takes longer waits for the user to start it


class ReferenceJobs:
    """Holds one model's jobs for its heads' means, rules, traits and order of replacement."""

    def __init__(self, model: Model, scheduler: Scheduler) -> None:
        self._scheduler = scheduler
        self._is_hand_made = bool(model.metadata.designs)
        self._is_causal = model.config.causal
        self.means = Job(Task.MEANS, model.means)
        self.traits = Job(Task.TRAITS, model.traits)
        self.rules = Job(Task.RULES, model.rules)
        self.order = Job(
            Task.ORDER, model.rule_order, max_auto_seconds=math.inf, needs=[self.rules]
        )

    def with_slider_masks(self, run: RunChoice, user_masks: Masks, mode: Mode) -> Masks:
        """Returns the user's masks, with `mode` on the heads that the slider replaces."""
        replaced_heads = (self.order.result or [])[: run.rule_heads]
        return NO_MASKS.with_heads(replaced_heads, mode) | user_masks

    def masks(self, run: RunChoice, user_masks: Masks) -> tuple[Masks, list[Job[Any]]]:
        """Returns the masks that can be applied now, and the jobs that the rest wait for."""
        if not self._is_causal:  # it has no means or rules, and `user_masks` asks for none
            return user_masks, []
        masks = self.with_slider_masks(run, user_masks, Mode.RULE)
        needs: dict[Mode, Job[Any]] = {Mode.MEAN: self.means, Mode.RULE: self.rules}
        missing = {
            mode: job for mode, job in needs.items() if masks.uses(mode) and job.result is None
        }
        jobs = list(missing.values())
        if run.rule_heads:
            jobs += self.order.pending_jobs()
        return masks.without(missing), [self._scheduler.want(job) for job in jobs]

    def schedule_rules_and_traits(self, state: State, is_transient: bool) -> None:
        """Schedules the rules and traits that the wall, the grid and the head's card show.

        A transient model will soon be replaced, so its jobs start only if the user asks for them.
        """
        usual_limit = 0.0 if is_transient else FIT
        has_rule_mask = any(entry.on and entry.value is Mode.RULE for entry in state.masks)
        needs_rules = state.rule_heads or has_rule_mask or state.grid.pattern is Pattern.RULE
        self.rules.max_auto_seconds = math.inf if needs_rules else usual_limit
        self.traits.max_auto_seconds = math.inf if state.wall.trait else usual_limit
        if state.wall.trait:
            self._scheduler.want(self.traits)
        if needs_rules or not self._is_hand_made:
            self._scheduler.want(self.rules)
        if not self._is_hand_made:
            self._scheduler.want(self.traits)
