"""Moves along a model's timeline, and owns the work that outlasts any one step."""

from collections.abc import Hashable
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

from headscope.explorer.compute.scheduler import Job, Task
from headscope.explorer.document.state import State
from headscope.language import Message, capitalised
from headscope.models.analysis.whole_text.training_curves import TrainingCurves
from headscope.models.assumptions import LoadOptions
from headscope.models.loading.steps import FINAL, step_name
from headscope.models.loading.timelines import CheckpointTimeline, RevisionTimeline, StoredTimeline
from headscope.models.runs.model import Model
from headscope.models.tokenizers.base import Tokens
from headscope.models.training.recipe import Recipe
from headscope.models.training.run import TrainingRun
from headscope.models.training.task_heads import TaskHeads
from headscope.models.training.timeline import Timeline
from headscope.models.work import ResumableWork, Work


@dataclass(frozen=True)
class TimelineInfo:
    """What the window may know of the model's timeline."""

    steps: tuple[int, ...]  # all, even those that are still to come
    usable: frozenset[int]
    damaged: dict[int, str]
    step: int  # the one that the Frame shows
    is_aside: bool  # a published model, which is opened for itself, so its timeline starts hidden
    is_growing: bool  # later steps may come
    source: str  # the shown step's source, if it is on disk
    given: LoadOptions  # the options needed to open that step alone
    remarks: list[str]
    recipe: Recipe | None  # this field and those below are only for a tiny model
    accuracy: tuple[float, ...]
    task_heads: TaskHeads | None

    def why_not(self, wanted: int | None) -> str:
        """Returns why the shown step is not the wanted one, or "" if there is no reason."""
        step = self.steps[-1] if wanted is None and self.steps else wanted
        if step is None or step == self.step or (wanted is None and self.recipe):
            return ""
        name = capitalised(step_name(step))
        if reason := self.damaged.get(step):
            return Message("{name} is skipped: {reason}", name=name, reason=reason)
        return Message("{name} is not here.", name=name)


class _Download(NamedTuple):
    """The job that downloads one step."""

    step: int
    job: Job[bool]


class _CachedCurves(NamedTuple):
    """Training curves, with the token ids and the query that they are for."""

    key: Hashable
    curves: TrainingCurves


class _Measurement(NamedTuple):
    """The job that fills in some training curves."""

    curves: TrainingCurves
    job: Job[bool]


class TimelineCursor:
    """Holds the model at one step of a timeline, and the jobs that train, fetch and measure."""

    def __init__(self, timeline: Timeline, model: Model) -> None:
        """Starts from the model of any step. Call `go_to` before anything else."""
        self.timeline = timeline
        self.model = model
        self.step = 0
        self._stamp: Hashable = None
        self._training_run = timeline if isinstance(timeline, TrainingRun) else None
        self._training_job = (
            Job(Task.TRAINING, self._training_run.training) if self._training_run else None
        )
        self._download: _Download | None = None
        self._cached_curves: _CachedCurves | None = None
        self._measurement: _Measurement | None = None

    @property
    def title(self) -> str:
        """Returns the model's title and step. A published model's final step is not named."""
        title = self.timeline.title
        if isinstance(self.timeline, RevisionTimeline) and not self.is_passing:
            return title
        return Message("{model}, {step}", model=title, step=step_name(self.step))

    @property
    def is_passing(self) -> bool:
        """Whether the open step is not the final one, or training is still going on."""
        return self._is_growing or self.step != self.timeline.steps[-1]

    @property
    def _is_growing(self) -> bool:
        if isinstance(self.timeline, CheckpointTimeline):
            return FINAL not in self.timeline.steps
        return bool(self._training_job and self._training_job.result is None)

    def go_to(self, wanted: int | None) -> Work[None]:
        """Opens the usable step nearest to `wanted`. If there is none, the open one stays."""
        self.timeline.refresh()
        while (step := self.timeline.nearest(wanted)) is not None:
            stamp = self.timeline.stamp(step)
            if stamp == self._stamp:
                return
            model = yield from self.timeline.open(step)
            if model:
                self.model = model
                self.step = step
                self._stamp = stamp

    def jobs(self, state: State) -> list[Job[Any]]:
        """Returns the job that downloads the State's step if it is missing, or any training job."""
        timeline = self.timeline
        step = state.step
        if (
            step is None
            or step not in timeline.steps
            or step in (*timeline.usable, *timeline.damaged)
        ):
            return [self._training_job] if self._training_job else []
        if not (self._download and self._download.step == step):
            work = ResumableWork(partial(self._fetch, step))
            self._download = _Download(step, Job(Task.DOWNLOAD, work))
        return [self._download.job]

    def course(self, tokens: Tokens, query: int) -> TrainingCurves:
        """Returns the training curves for one query of a text. The last ones are cached."""
        key = (tokens.ids, query)
        if not (self._cached_curves and self._cached_curves.key == key):
            self._cached_curves = _CachedCurves(key, TrainingCurves(self.timeline, tokens, query))
        return self._cached_curves.curves

    def measuring(self, curves: TrainingCurves, n_tokens: int) -> Job[bool]:
        """Returns the job that measures the steps which the training curves still lack."""
        current = self._measurement
        if current and current.curves is curves and not current.job.result:
            return current.job
        pass_seconds = self.model.speed.of_pass(max(n_tokens, 32))
        seconds = sum(self.timeline.seconds(step) + pass_seconds for step in curves.missing)
        job = Job(Task.VIEW, ResumableWork(curves.measure), seconds)
        self._measurement = _Measurement(curves, job)
        return job

    def seen(self) -> TimelineInfo:
        timeline = self.timeline
        run = self._training_run
        source = ""
        load_options = LoadOptions()
        if isinstance(timeline, StoredTimeline) and (location := timeline.locations.get(self.step)):
            source = location.source
            load_options = timeline.given_for(location)
        return TimelineInfo(
            steps=tuple(run.planned if run else timeline.steps),
            usable=frozenset(timeline.usable),
            damaged=dict(timeline.damaged),
            step=self.step,
            is_aside=isinstance(timeline, RevisionTimeline),
            is_growing=self._is_growing,
            source=source,
            given=load_options,
            remarks=timeline.remarks,
            recipe=run.recipe if run else None,
            accuracy=tuple(run.accuracy) if run else (),
            task_heads=run.training.result if run else None,
        )

    def _fetch(self, step: int) -> Work[bool]:
        yield from self.timeline.open(step)
        return True
