"""Answers a Request with Frames: a quick one first, then one more as each long job advances."""

import time
from collections.abc import Callable, Hashable, Iterator
from dataclasses import replace
from pathlib import Path

from headscope.explorer.compute.frame import STILL_OPENING, Frame, Pause, Preview, Request
from headscope.explorer.compute.frame_builder import FrameBuilder, ShownModels
from headscope.explorer.compute.scheduler import JobOrders, Task
from headscope.explorer.compute.second_model import ModelB
from headscope.explorer.compute.timeline_cursor import TimelineCursor
from headscope.explorer.document.model_choice import ModelChoice
from headscope.explorer.document.state import Pattern, State
from headscope.explorer.document.work import content_key
from headscope.models.cache_paths import is_shown_copy
from headscope.models.designs.design import BY_HAND, Design
from headscope.models.errors import HeadscopeError
from headscope.models.formats.native import write_new
from headscope.models.hand import model_of
from headscope.models.loading.timelines import open_work
from headscope.models.runs.model import Model
from headscope.models.runs.trace import Trace
from headscope.models.training.timeline import Timeline
from headscope.models.work import Progress, Work

LULL = 0.3  # seconds without a request after an edit, before long work starts
# For this many seconds after a change of training step, Frames are withheld while the view is still
# being computed, so that dragging along the timeline does not blank the view.
GLIMPSE = 0.5


class Engine:
    """Answers requests for one open model, and moves along its timeline if it has one."""

    def __init__(self, model: Model, choice: ModelChoice, timeline: Timeline | None = None) -> None:
        self.timeline = timeline
        self._cursor = TimelineCursor(timeline, model) if timeline else None
        self.model = model  # A's, at the step of the latest Frame
        self._title = timeline.title if timeline else None
        self._builder = FrameBuilder(ShownModels(model, self._title, None, model), choice)
        self._second_model: ModelB | None = None
        self._last_work: Hashable = None
        self.model_info = self._builder.model_info

    @classmethod
    def opening(
        cls, choice: ModelChoice, device: str, design: Design | None = None
    ) -> Work["Engine"]:
        """Opens a model. `design` is the user's own head, in case that is the choice."""
        model, timeline = yield from open_work(choice.source, choice.given, device)
        if design and choice.source == BY_HAND:
            model = model_of(design, device)
        return cls(model, choice, timeline)

    def answer(self, request: Request) -> Iterator[Frame | Preview | Progress | Pause]:
        """Yields Frames until no work is left. The caller may drop it after any reply."""
        # An edit is often followed by another, but after a click the user is waiting.
        work = content_key(request.state)
        needs_pause = work != self._last_work
        self._last_work = work
        withhold_until = 0.0
        design = request.state.design_in_use
        if design and (design,) != self.model.metadata.designs:
            self.model = model_of(design, self.model.network.device)
            self._second_model = None
        while True:
            if cursor := self._cursor:
                yield from cursor.go_to(request.state.step)
                if (cursor.model, cursor.title) != (self.model, self._title):
                    self.model = cursor.model
                    self._title = cursor.title
                    withhold_until = time.perf_counter() + GLIMPSE
            is_b_alone = self._choose_models(request)
            frame = yield from self._builder.frames(
                request, None if is_b_alone else cursor, self._second_model
            )
            is_view_running = frame.running is Task.LINK_WORDS and frame.view_is_busy
            is_view_pending = is_view_running or frame.running in (Task.MEANS, Task.VIEW)
            is_withheld = is_view_pending and time.perf_counter() < withhold_until
            if not is_withheld:
                yield frame
                if frame.running is None:
                    return
                if needs_pause:
                    yield Pause(LULL)
                needs_pause = False
            yield from self._builder.scheduler.advance()

    def complete(self, state: State, *, view: bool = False) -> Frame:
        """Returns the first Frame that has all the grid needs, or with `view`, all the view needs.

        It waits for long jobs, however long they take.
        """
        needs_rules = state.grid.pattern is Pattern.RULE
        for reply in self.answer(Request(state, JobOrders(patient=True))):
            if not (isinstance(reply, Frame) and reply.is_complete):
                continue
            unfinished_tasks = reply.plan.left & {Task.MATTERS, Task.OTHER_MODEL}
            if reply.waiting or reply.running is Task.TRAINING or unfinished_tasks:
                continue
            is_grid_ready = bool(reply.rules) or not needs_rules
            is_ready = not reply.view_is_busy if view else is_grid_ready
            if is_ready:
                return reply
        raise AssertionError("the last Frame has everything")

    def keep_models_beside(self, state: State, file: Path) -> tuple[State, list[Path]]:
        """Writes each model that came from `show` to a new folder beside a saved file.

        Such a model is otherwise only in the cache. Returns the State that names those folders.
        """
        folders = []
        if is_shown_copy(state.model.source) and state.model == self.model_info.choice:
            folders.append(_write_model_beside(self.model, file))
            state = replace(state, model=replace(state.model, source=str(folders[-1])))
        other = state.other_model
        if other and other.model and is_shown_copy(other.model.source):
            second = self._second_model
            if not (second and second.choice == other and (second.model or second.info().refusal)):
                raise HeadscopeError(STILL_OPENING)
            if second.model:
                folders.append(_write_model_beside(second.model, file))
                copied = replace(other.model, source=str(folders[-1]))
                state = replace(state, other_model=replace(other, model=copied))
        return state, folders

    def page(self, frame: Frame) -> Callable[[], bytes]:
        return self._builder.page(frame)

    def traces(self, frame: Frame) -> list[Trace]:
        return self._builder.traces(frame)

    def _choose_models(self, request: Request) -> bool:
        """Makes the builder for the shown models, and returns whether that is model B alone."""
        chosen = request.state.other_model
        second = self._second_model
        choice = self.model_info.choice
        if chosen != (second.choice if second else None):
            second = ModelB(chosen, self.model, choice, self.timeline) if chosen else None
            self._second_model = second
        if second:
            second.set_model_a(self.model, may_download=request.allowed_download == chosen)
        model_b = second.model if second else None
        models = ShownModels(self.model, self._title, model_b, self.model)
        if second and model_b and request.state.shows_other_model:
            models = ShownModels(model_b, second.info().title, None, self.model)
        if models != self._builder.models:  # a new builder frees the models that are not shown
            self._builder = FrameBuilder(models, choice)
        return bool(model_b and request.state.shows_other_model)


def _write_model_beside(model: Model, file: Path) -> Path:
    """Writes a model to the first free folder of NAME-model, NAME-model-2 and so on."""
    folder = file.absolute().with_name(f"{file.stem}-model")
    number = 1
    while folder.exists():
        number += 1
        folder = folder.with_name(f"{file.stem}-model-{number}")
    write_new(model, folder)
    return folder
