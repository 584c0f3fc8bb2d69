"""Moves along a model's timeline, and owns the work that outlasts any one step."""

from collections.abc import Hashable
from dataclasses import dataclass
from functools import partial
from typing import Any

from headscope.explorer.compute.scheduler import Job, Task
from headscope.explorer.document.state import State
from headscope.language import Message, capitalised
from headscope.models.analysis.whole_text.training_curves import TrainingCurves
from headscope.models.assumptions import LoadOptions
from headscope.models.loading.steps import FINAL, step_name
from headscope.models.loading.timelines import Checkpoints, Revisions, Stored
from headscope.models.runs.model import Model
from headscope.models.tokenizers.base import Tokens
from headscope.models.training.recipe import Recipe
from headscope.models.training.run import TrainingRun
from headscope.models.training.timeline import Timeline
from headscope.models.training.verdict import Verdict
from headscope.models.work import ResumableWork, Work


@dataclass(frozen=True)
class TimelineInfo:
    """What the window may know of the model's timeline."""

    steps: tuple[int, ...]  # all, even those that are still to come
    usable: frozenset[int]
    damaged: dict[int, str]
    step: int  # the one that the Frame shows
    is_aside: bool  # people open this model for itself, so its timeline keeps out of the way
    is_growing: bool  # later steps may come
    source: str  # the shown step's source, if it is on disk
    given: LoadOptions  # the options needed to open that step alone
    remarks: list[str]
    recipe: Recipe | None  # this field and those below are only for a tiny model
    accuracy: tuple[float, ...]
    verdict: Verdict | None

    def why_not(self, wanted: int | None) -> str:
        """Returns why the step on show is not the wanted one, or "" if there is no reason."""
        step = self.steps[-1] if wanted is None and self.steps else wanted
        if step is None or step == self.step or (wanted is None and self.recipe):
            return ""
        name = capitalised(step_name(step))
        why = self.damaged.get(step)
        return (
            Message("{name} is skipped: {reason}", name=name, reason=why)
            if why
            else Message("{name} is not here.", name=name)
        )


class TimelineCursor:
    """Holds the model at one step of a timeline, and the jobs that train, fetch and measure."""

    def __init__(self, timeline: Timeline, model: Model) -> None:
        """Starts from the model of any step. Call `go_to` before anything else."""
        self.timeline = timeline
        self.model = model
        self.step = 0
        self._stamp: Hashable = None
        self._run = timeline if isinstance(timeline, TrainingRun) else None
        self._training = self._run and Job(Task.TRAINING, self._run.training)
        self._download: tuple[int, Job[bool]] | None = None
        self._course: tuple[Hashable, TrainingCurves] | None = None
        self._measuring: tuple[TrainingCurves, Job[bool]] | None = None

    @property
    def title(self) -> str:
        usual = isinstance(self.timeline, Revisions) and not self.is_passing
        title = self.timeline.title
        return (
            title if usual else Message("{model}, {step}", model=title, step=step_name(self.step))
        )

    @property
    def is_passing(self) -> bool:
        """Whether the open step is not the final one, or training is still going on."""
        return self._is_growing or self.step != self.timeline.steps[-1]

    @property
    def _is_growing(self) -> bool:
        if isinstance(self.timeline, Checkpoints):
            return FINAL not in self.timeline.steps
        return bool(self._training and self._training.result is None)

    def go_to(self, wanted: int | None) -> Work[None]:
        """Opens the usable step nearest to `wanted`. If there is none, the open one stays."""
        self.timeline.refresh()
        while (step := self.timeline.nearest(wanted)) is not None:
            if (stamp := self.timeline.stamp(step)) == self._stamp:
                return
            if model := (yield from self.timeline.open(step)):
                self.model = model
                self.step = step
                self._stamp = stamp

    def jobs(self, state: State) -> list[Job[Any]]:
        timeline = self.timeline
        step = state.step
        if (
            step is None
            or step not in timeline.steps
            or step in (*timeline.usable, *timeline.damaged)
        ):
            return [self._training] if self._training else []
        if not (self._download and self._download[0] == step):
            once = ResumableWork(partial(self._fetch, step))
            self._download = step, Job(Task.DOWNLOAD, once)
        return [self._download[1]]

    def course(self, tokens: Tokens, query: int) -> TrainingCurves:
        if not (self._course and self._course[0] == (tokens.ids, query)):
            self._course = (tokens.ids, query), TrainingCurves(self.timeline, tokens, query)
        return self._course[1]

    def measuring(self, course: TrainingCurves, tokens: int) -> Job[bool]:
        """Returns the job that measures the steps which the training curves still lack."""
        if not (self._measuring and self._measuring[0] is course and not self._measuring[1].result):
            each = self.model.pace.of_pass(max(tokens, 32))
            seconds = sum(self.timeline.seconds(step) + each for step in course.missing)
            self._measuring = course, Job(Task.VIEW, ResumableWork(course.measure), seconds)
        return self._measuring[1]

    def seen(self) -> TimelineInfo:
        timeline = self.timeline
        run = self._run
        place = timeline.places.get(self.step) if isinstance(timeline, Stored) else None
        given = (
            timeline.given_for(place) if isinstance(timeline, Stored) and place else LoadOptions()
        )
        return TimelineInfo(
            steps=tuple(run.planned if run else timeline.steps),
            usable=frozenset(timeline.usable),
            damaged=dict(timeline.damaged),
            step=self.step,
            is_aside=isinstance(timeline, Revisions),
            is_growing=self._is_growing,
            source=place.source if place else "",
            given=given,
            remarks=timeline.remarks,
            recipe=run.recipe if run else None,
            accuracy=tuple(run.accuracy) if run else (),
            verdict=run.training.result if run else None,
        )

    def _fetch(self, step: int) -> Work[bool]:
        yield from self.timeline.open(step)
        return True
