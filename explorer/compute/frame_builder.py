"""Builds the Frame for a Request, for one model."""

import time
from collections.abc import Callable, Generator
from dataclasses import replace
from functools import lru_cache
from typing import Any, NamedTuple

from headscope.explorer.compute.computation import Computation
from headscope.explorer.compute.frame import (
    LITTLE,
    NOT_YET,
    SLOW,
    Focus,
    Frame,
    ModelInfo,
    Preview,
    Request,
)
from headscope.explorer.compute.grid import grid_arrays, grid_differences, grid_of_effects
from headscope.explorer.compute.inputs import Inputs
from headscope.explorer.compute.matters import Matters, matters
from headscope.explorer.compute.measures import ReferenceJobs
from headscope.explorer.compute.memo import Memo
from headscope.explorer.compute.scheduler import LONG, Job, Scheduler, Task
from headscope.explorer.compute.second_model import OtherInfo, SecondModel
from headscope.explorer.compute.text_run import Runner, TextRun
from headscope.explorer.compute.timeline_cursor import TimelineCursor
from headscope.explorer.compute.wall import WallMaker
from headscope.explorer.document.mask_placing import place
from headscope.explorer.document.model_choice import ModelChoice
from headscope.explorer.document.state import GridChoices, Pattern, RunChoice
from headscope.explorer.registry import Pane, Room, View
from headscope.language import Message
from headscope.models.analysis.attribution.telling_head import (
    TellingHead,
    telling_head,
    telling_seconds,
)
from headscope.models.analysis.differences import pairing_of
from headscope.models.analysis.one_head.patterns import rule_overlap
from headscope.models.analysis.one_head.walk import head_arrays
from headscope.models.analysis.predictions import (
    Perplexity,
    compared_predictions,
    perplexity,
    predictions,
    shift_at_end,
)
from headscope.models.errors import HeadscopeError
from headscope.models.limits import check_page
from headscope.models.masks import Masks, Mode
from headscope.models.runs.model import Model
from headscope.models.runs.trace import Trace
from headscope.models.runs.writing import completed
from headscope.models.tokenizers.base import Tokens
from headscope.models.work import Progress, Work


class Cast(NamedTuple):
    """The models that a Frame is about."""

    model: Model
    title: str | None  # in place of the model's own
    other: Model | None  # model B, where it is compared with that
    reader: Model  # the one that turns text into ids, which is always A


class FrameBuilder:
    """Makes Frames for one model, and keeps what it has computed so far for reuse."""

    def __init__(self, cast: Cast, choice: ModelChoice) -> None:
        model, title, other, reader = cast
        self.cast = cast
        self.model = model
        start = reader.config.start_id
        which = (
            ""
            if start is None
            else Message("{token}, id {id}", token=model.tokenizer.label(start), id=start)
        )
        parts = frozenset(model.head_parameters((0, 0)))
        about = replace(model.about, title=title or model.about.title)
        self.opened = ModelInfo(
            choice, model.config, about, model.tokenizer, model.max_tokens, which, parts
        )
        self._tokenize = lru_cache(maxsize=3)(reader.tokenize)
        self._a = Runner(model)
        self._b = Runner(other or model)
        self.scheduler = Scheduler()
        self._lasting = Memo()
        self._measures = ReferenceJobs(model, self.scheduler)
        self._measures_of_b = ReferenceJobs(other, self.scheduler) if other else None
        self._other: OtherInfo | None = None
        self._wall = WallMaker()
        self._begun = 0.0

    def page(self, frame: Frame) -> Callable[[], bytes]:
        """Returns a function that makes the latest Frame's HTML page.

        A trace never changes, so any thread may call the function.
        """
        text_run = (self._b if frame.state.shows_b else self._a).text_run
        focus = frame.focus
        trace = text_run.trace if text_run and text_run.shows(frame.tokens, frame.masks) else None
        is_ours = frame.opened is self.opened  # a growing timeline may have moved on
        if not (is_ours and trace and focus and len(trace.layers) == frame.depth):
            raise HeadscopeError(NOT_YET)
        check_page(len(trace.tokens))
        title = self.opened.about.title
        return lambda: trace.page(frame.state.head, focus.position, title).encode()

    def traces(self, frame: Frame) -> list[Trace]:
        """Returns the latest Frame's whole trace of A, and that of any B that has tokens."""
        runs = [(self._a.text_run, frame.a), *[(self._b.text_run, frame.b)] * bool(frame.b)]
        traces = [run.trace for run, tokens in runs if run and run.trace.tokens == tokens]
        is_whole = all(len(each.layers) == frame.opened.config.n_layers for each in traces)
        if not (frame.opened is self.opened and len(traces) == len(runs) and is_whole):
            raise HeadscopeError(NOT_YET)
        if traces[frame.state.shows_b].masks != frame.masks:
            raise HeadscopeError(NOT_YET)
        return traces

    def frames(
        self, request: Request, cursor: TimelineCursor | None, second: SecondModel | None
    ) -> Generator[Progress | Frame | Preview, None, Frame]:
        """Returns the whole Frame. If the pass is slow, it first yields ones of the layers so far.

        Jobs are wanted in order of need: by the timeline, the masks, the view and the card.
        """
        state = request.state
        scheduler = self.scheduler
        measures = self._measures
        scheduler.begin()
        for job in cursor.jobs(state) if cursor else ():
            scheduler.want(job)
        self._other = second.seen() if second else None
        if second:
            scheduler.want(second.job)
        a, waiting = yield from self._text_run(self._a, state.a, None)
        b = None
        if self._measures_of_b:
            masks, more = self._measures_of_b.masks(replace(state.a, rule_heads=0), a.trace.masks)
            b = yield from self._run(self._b, a.trace.tokens, masks)
            waiting = waiting + more
        elif state.b is None:
            scheduler.forget(self._b.text_run)
            self._b = Runner(self.model)
        else:
            b, b_waiting = yield from self._text_run(self._b, state.b, a.trace.tokens)
            waiting += [job for job in b_waiting if job not in waiting]
        inputs = Inputs(state, a, b, self._lasting, measures, waiting, cursor, scheduler)

        layers = self.model.config.n_layers
        sent_at = 0.0
        head_sent = False
        for depth in range(inputs.depth + 1, layers + 1):
            yield from self._a.deepen(depth, self._b)
            yield from self._b.deepen(depth, self._a)
            if request.head_first and depth == state.head[0] + 1 < layers:
                yield Preview((yield from self._frame(inputs, with_view=False, head_only=True)))
            now = time.monotonic()
            is_news = depth > state.head[0] and not head_sent
            if depth < layers and now - self._begun > SLOW and (is_news or now - sent_at > SLOW):
                # The view is left for the next Frame, so the tokens and grid need not wait for it.
                yield (yield from self._frame(inputs, with_view=head_sent))
                sent_at = time.monotonic()
                head_sent = depth > state.head[0]

        frame = yield from self._frame(inputs, with_view=True)
        trace = inputs.text_run.trace
        open_ended = trace.tokens.kept and not trace.tokens.left_out and not waiting
        whole = (yield from inputs.text_run.cached_work(completed, trace)) if open_ended else None
        score = None if waiting else self._perplexity(inputs.text_run, frame)
        offer = None if waiting or (cursor and cursor.is_passing) else self._offer(trace, frame)
        if self.model.config.causal:
            is_passing = request.orders.reloaded or bool(cursor and cursor.is_passing)
            measures.want_the_rest(state, is_passing)
        plan = scheduler.plan(request.orders)
        return replace(frame, perplexity=score, offer=offer, completed=whole, plan=plan)

    def _text_run(
        self, runner: Runner, run: RunChoice, a: Tokens | None
    ) -> Work[tuple[TextRun, list[Job[Any]]]]:
        """Returns the run, begun if it is new, and the jobs that some of its masks wait for.

        For text B, `a` has the tokens that the masks are on.
        """
        tokens = self._tokenize(run.text, run.start_token, run.kept)
        config = self.model.config
        texts = (tokens, None) if a is None else (a, tokens)
        masks, waiting = self._measures.masks(run, place(run.masks, config, *texts).masks)
        return (yield from self._run(runner, tokens, masks)), waiting

    def _run(self, runner: Runner, tokens: Tokens, masks: Masks) -> Work[TextRun]:
        if runner.text_run and runner.text_run.shows(tokens, masks):
            return runner.text_run
        self.scheduler.forget(runner.text_run)
        self._begun = time.monotonic()
        return (yield from runner.begin(tokens, masks))

    def _frame(self, inputs: Inputs, *, with_view: bool, head_only: bool = False) -> Work[Frame]:
        """Builds a Frame from the layers that are done so far."""
        state = inputs.state
        measures = self._measures
        trace = inputs.text_run.trace
        is_causal = self.model.config.causal  # if not, only By hand holds
        has_heads = not head_only and Pane.HEADS in state.view.panes
        has_wall = has_heads and trace.tokens and is_causal
        effects = matters(inputs)
        wall = (yield from self._wall.arrays(inputs, effects)) if has_wall else None
        has_head = len(trace.layers) > state.head[0] and inputs.depth > state.head[0]
        has_head = has_head and (is_causal or state.view is View.HAND)
        return Frame(
            state=state,
            opened=self.opened,
            a=inputs.a.trace.tokens,
            b=inputs.b.trace.tokens if inputs.b else None,
            depth=inputs.depth,
            wall=wall,
            focus=(yield from self._focus(inputs, effects, with_view, has_heads))
            if has_head
            else None,
            matters=effects,
            masks=trace.masks,
            waiting=frozenset(job.task for job in inputs.waiting),
            rules=measures.rules.result or {},
            safest=measures.order.result or [],
            traits=measures.traits.result or {},
            other=self._other,
            timeline=inputs.cursor.seen() if inputs.cursor else None,
        )

    def _focus(
        self, inputs: Inputs, effects: Matters | None, with_view: bool, has_card: bool
    ) -> Work[Focus]:
        state = inputs.state
        text_run = inputs.text_run
        less = inputs.less
        at = inputs.position
        trace = text_run.trace
        cached = text_run.cached
        rule = (self._measures.rules.result or {}).get(state.head)
        look = state.head, state.grid, state.hide_start, rule

        head = cached(head_arrays, trace, state.head)
        if effects and state.grid == GridChoices(pattern=Pattern.MATTERS):
            grid = cached(grid_of_effects, trace, state.head, effects)
        elif less:
            grid = cached(grid_differences, text_run, less, *look)
        else:
            grid = cached(grid_arrays, text_run, *look)
        computation: Computation[object] = state.view.part("compute").COMPUTATION
        guesses = None
        shift = None
        view = None
        if Pane.NEXT in state.view.panes and (logits := inputs.logits):
            if less and (there := pairing_of(trace, less.trace).counterpart(at)) is not None:
                guesses = cached(compared_predictions, logits, less.trace, there)
            else:
                guesses = cached(predictions, self.model.tokenizer, logits)
        has_shift = trace.masks and self.model.about.trained and state.view.room is not Room.TEXT
        if has_shift and (logits := inputs.logits):
            shift = cached(shift_at_end, self.model.tokenizer, logits)
        if with_view and (inputs.is_whole or computation.is_early):
            view = yield from computation.work(inputs)
        fit = cached(rule_overlap, trace, state.head, rule) if rule and has_card else None
        return Focus(at, inputs.second, head, grid, fit, guesses, shift, inputs.question, view)

    def _offer(self, trace: Trace, frame: Frame) -> TellingHead | None:
        """Returns a head that matters, if the user's masks do not and one is quick to find."""
        shift = frame.focus.shift if frame.focus and frame.state.masks else None
        if not shift or shift.moved >= LITTLE or telling_seconds(trace) >= LONG:
            return None
        return self.scheduler.ask(Task.OFFER, telling_head, trace).result

    def _perplexity(self, text_run: TextRun, frame: Frame) -> Perplexity | None:
        state = frame.state
        is_shown = state.rule_heads and Pane.RULES in state.view.panes and frame.focus
        if not is_shown or len(text_run.trace.tokens) < 2:
            return None
        arguments = (
            text_run.trace,
            text_run.plain,
            self._measures.with_slider(state.on_show, frame.placed[state.shows_b].masks, Mode.MEAN),
        )
        job = self.scheduler.ask(
            Task.PERPLEXITY, perplexity, *arguments, needs=[self._measures.means]
        )
        return job.result
