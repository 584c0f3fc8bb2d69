"""Answers a Request with Frames: the live one first, then one more as each long job gets on."""

import time
from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import count
from pathlib import Path

from headscope.explorer.compute.frame import STILL_OPENING, Frame, Pause, Preview, Request
from headscope.explorer.compute.frame_builder import Cast, FrameBuilder
from headscope.explorer.compute.scheduler import JobOrders, Task
from headscope.explorer.compute.second_model import SecondModel
from headscope.explorer.compute.timeline_cursor import TimelineCursor
from headscope.explorer.document.model_choice import ModelChoice
from headscope.explorer.document.state import Pattern, State
from headscope.models.designs.design import BY_HAND, Design
from headscope.models.errors import HeadscopeError
from headscope.models.formats.native import write_new
from headscope.models.hand import model_of
from headscope.models.loading.timelines import open_work
from headscope.models.places import is_shown_copy
from headscope.models.runs.model import Model
from headscope.models.runs.trace import Trace
from headscope.models.training.timeline import Timeline
from headscope.models.work import Progress, Work

LULL = 0.3  # seconds without a request, before long work starts
GLIMPSE = 0.5  # seconds that a new step may take to fill its view, so that a drag blanks nothing


class Engine:
    """Answers requests for one open model, and moves along its timeline if it has one."""

    def __init__(self, model: Model, choice: ModelChoice, timeline: Timeline | None = None) -> None:
        self.timeline = timeline
        self._cursor = TimelineCursor(timeline, model) if timeline else None
        self.model = model  # A's, at the step of the latest Frame
        self._title = timeline.title if timeline else None
        self._builder = FrameBuilder(Cast(model, self._title, None, model), choice)
        self._second: SecondModel | None = None
        self.opened = self._builder.opened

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
        rested = False
        unseen_until = 0.0
        if (design := request.state.design_in_use) and (design,) != self.model.about.designs:
            self.model = model_of(design, self.model.transformer.device)
            self._second = None
        while True:
            if cursor := self._cursor:
                yield from cursor.go_to(request.state.step)
                if (cursor.model, cursor.title) != (self.model, self._title):
                    self.model = cursor.model
                    self._title = cursor.title
                    unseen_until = time.monotonic() + GLIMPSE
            is_b_alone = self._choose_models(request)
            frame = yield from self._builder.frames(
                request, None if is_b_alone else cursor, self._second
            )
            if not (frame.running in (Task.MEANS, Task.VIEW) and time.monotonic() < unseen_until):
                yield frame
                if frame.running is None:
                    return
                if not rested:
                    yield Pause(LULL)
                rested = True
            yield from self._builder.scheduler.advance()

    def complete(self, state: State, *, view: bool = False) -> Frame:
        """Returns the first Frame that has all the grid needs, or with `view`, all the view needs.

        It waits for long jobs, however long they take.
        """
        ruled = state.grid.pattern is Pattern.RULE
        for reply in self.answer(Request(state, JobOrders(patient=True))):
            if not (isinstance(reply, Frame) and reply.is_whole):
                continue
            is_due = reply.plan.left & {Task.MATTERS, Task.OTHER_MODEL}
            if reply.waiting or reply.running is Task.TRAINING or is_due:
                continue
            if not reply.view_is_busy if view else reply.rules or not ruled:
                return reply
        raise AssertionError("the last Frame has everything")

    def keep_models_beside(self, state: State, file: Path) -> tuple[State, list[Path]]:
        """Writes each model that came from `show` to a new folder beside a saved file.

        Such a model is otherwise only in the cache. Returns the State that names those folders.
        """
        folders = []
        if is_shown_copy(state.model.source) and state.model == self.opened.choice:
            folders.append(_write_beside(self.model, file))
            state = replace(state, model=replace(state.model, source=str(folders[-1])))
        other = state.other_model
        if other and other.model and is_shown_copy(other.model.source):
            second = self._second if self._second and self._second.chosen == other else None
            if not (second and (second.model or second.seen().refusal)):
                raise HeadscopeError(STILL_OPENING)
            if second.model:
                folders.append(_write_beside(second.model, file))
                kept = replace(other.model, source=str(folders[-1]))
                state = replace(state, other_model=replace(other, model=kept))
        return state, folders

    def page(self, frame: Frame) -> Callable[[], bytes]:
        return self._builder.page(frame)

    def traces(self, frame: Frame) -> list[Trace]:
        return self._builder.traces(frame)

    def _choose_models(self, request: Request) -> bool:
        """Makes the builder for the models on show, and returns whether that is model B alone."""
        chosen = request.state.other_model
        second = self._second
        choice = self.opened.choice
        if chosen != (second and second.chosen):
            second = SecondModel(chosen, self.model, choice, self.timeline) if chosen else None
            self._second = second
        if second:
            second.follow(self.model, may_download=request.allowed == chosen)
        other = second.model if second else None
        cast = Cast(self.model, self._title, other, self.model)
        if second and other and request.state.shows_other_model:
            cast = Cast(other, second.seen().title, None, self.model)
        if cast != self._builder.cast:  # a new builder lets go of the models that are not on show
            self._builder = FrameBuilder(cast, choice)
        return bool(other and request.state.shows_other_model)


def _write_beside(model: Model, file: Path) -> Path:
    names = (f"{file.stem}-model{f'-{n}' if n > 1 else ''}" for n in count(1))
    folder = next(x for x in map(file.absolute().with_name, names) if not x.exists())
    write_new(model, folder)
    return folder
