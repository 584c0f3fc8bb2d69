"""Opens the model that is B, as a long job beside the work on A."""

import math
from dataclasses import dataclass, replace

from headscope.explorer.compute.scheduler import Job, Task
from headscope.explorer.compute.timeline_cursor import TimelineCursor, TimelineInfo
from headscope.explorer.document.model_choice import ModelChoice, OtherModel
from headscope.language import Message, join_sentences
from headscope.models.assumptions import NeedsError, Setting
from headscope.models.core.memory import free_memory
from headscope.models.errors import HeadscopeError, size_text
from headscope.models.loading.catalog import title_of
from headscope.models.loading.scripts import Script, awaiting_consent
from headscope.models.loading.steps import step_name
from headscope.models.loading.timelines import open_work
from headscope.models.runs.loaded import ModelMetadata
from headscope.models.runs.model import Model
from headscope.models.runs.same_architecture import check_same_architecture
from headscope.models.training.run import TrainingRun
from headscope.models.training.timeline import Timeline
from headscope.models.work import Progress, ResumableWork, Work, with_fixed_progress


@dataclass(frozen=True)
class ModelBInfo:
    """What the window may know of model B."""

    title: str
    first: ModelMetadata  # model A's, since a Frame of B alone has it nowhere else
    choice: ModelChoice  # with the timeline, this is how a script opens it
    timeline: TimelineInfo | None = None
    metadata: ModelMetadata | None = None  # once it is open
    refusal: str = ""  # why it cannot be opened, or compared with A
    download: str | None = None  # what has to be downloaded first

    @property
    def script(self) -> Script | None:
        """The script that makes it, while the user has yet to allow that."""
        return awaiting_consent(self.choice.source)


class ModelB:
    """Holds model B, or the job that opens it, or why it cannot be compared with A."""

    def __init__(
        self, chosen: OtherModel, model_a: Model, choice: ModelChoice, timeline: Timeline | None
    ) -> None:
        """`model_a`, `choice` and `timeline` are those of model A."""
        self.choice = chosen
        self._model_a = model_a
        self._timeline = timeline
        self._is_same_source = chosen.model in (None, choice)
        self.model: Model | None = None
        source = chosen.model or choice
        download = None if self._is_same_source else chosen.download
        self._info = ModelBInfo(
            title_of(source.source), model_a.metadata, source, download=download
        )
        self.job = Job(Task.OTHER_MODEL, ResumableWork(self._try_to_open))

    def set_model_a(self, model_a: Model, *, may_download: bool) -> None:
        """Takes A's model at its current step. A download or a script waits to be allowed."""
        self._model_a = model_a
        must_wait = self._info.script or (self._info.download and not may_download)
        self.job.estimated_seconds = math.inf if must_wait else 0.0

    def info(self) -> ModelBInfo:
        script = self._info.script
        refusal = script.refusal if script else self._info.refusal
        return replace(self._info, first=self._model_a.metadata, refusal=refusal)

    def _try_to_open(self) -> Work[bool]:
        try:
            model, cursor = yield from self._open()
            check_same_architecture(self._model_a, model)
        except HeadscopeError as error:
            self._info = replace(self._info, refusal=str(error), download=None)
            return False
        title = cursor.title if cursor and not self.choice.untrained else model.metadata.title
        timeline = cursor.seen() if cursor else None
        self.model = model
        self._info = replace(
            self._info, title=title, timeline=timeline, metadata=model.metadata, download=None
        )
        return True

    def _open(self) -> Work[tuple[Model, TimelineCursor | None]]:
        step = self.choice.step
        untrained = self.choice.untrained
        if self._is_same_source or untrained:
            model = self._model_a
            timeline = self._timeline
        else:
            model, timeline = yield from self._load()
        if isinstance(timeline, TrainingRun) and not untrained:
            yield from with_fixed_progress(
                timeline.training.work(), Progress(Message("Training model B"))
            )
        cursor = TimelineCursor(timeline, model) if timeline else None
        if cursor:
            yield from cursor.go_to(step)
        if untrained:
            self._check_memory()
            return (yield from model.untrained_work(0)), cursor
        if step is not None and not (cursor and cursor.step == step):
            reason = cursor.seen().why_not(step) if cursor else Message("It has no steps.")
            raise HeadscopeError(
                "{model} cannot be had at {step}. {reason}",
                model=model.metadata.title,
                step=step_name(step),
                reason=reason,
            )
        return (cursor.model if cursor else model), cursor

    def _load(self) -> Work[tuple[Model, Timeline | None]]:
        """Loads B while A is in memory, so the check of what is free counts both."""
        choice = self._info.choice
        device = self._model_a.network.device
        try:
            return (yield from open_work(choice.source, choice.given, device))
        except NeedsError as error:
            if error.setting is Setting.MEMORY:
                context = Message(
                    "B has to fit in memory beside {model}.", model=self._model_a.metadata.title
                )
                raise HeadscopeError(join_sentences(context, str(error))) from error
            raise

    def _check_memory(self) -> None:
        """Raises if an untrained copy of model A would not fit in memory."""
        model_a = self._model_a
        need = model_a.config.float32_bytes
        free = free_memory(model_a.network.device)
        if self._info.choice.check_memory and need > free:
            raise HeadscopeError(
                "An untrained copy needs {need} beside {model}, and {free} of memory is "
                "free. Close other programs.",
                need=size_text(need),
                model=model_a.metadata.title,
                free=size_text(free),
            )
