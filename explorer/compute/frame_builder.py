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
from headscope.explorer.compute.grid import difference_grid, effects_grid, grid_arrays
from headscope.explorer.compute.inputs import Inputs
from headscope.explorer.compute.link_effects import LinkEffects, link_effects_job
from headscope.explorer.compute.memo import Memo
from headscope.explorer.compute.passage_jobs import PassageJobs
from headscope.explorer.compute.reference_jobs import ReferenceJobs
from headscope.explorer.compute.results import ListsPassages, NoResult
from headscope.explorer.compute.scheduler import LONG, Job, Scheduler, Task
from headscope.explorer.compute.second_model import ModelB, ModelBInfo
from headscope.explorer.compute.text_run import Runner, TextRun
from headscope.explorer.compute.timeline_cursor import TimelineCursor
from headscope.explorer.compute.wall import WallBuilder
from headscope.explorer.document.mask_placing import place_masks
from headscope.explorer.document.model_choice import ModelChoice
from headscope.explorer.document.state import GridChoices, Pattern, RunChoice
from headscope.explorer.registry import Pane, Room, View
from headscope.language import Message
from headscope.models.analysis.attribution.influential_head import (
    InfluentialHead,
    influential_head_seconds,
    most_influential_head,
)
from headscope.models.analysis.differences import pairing_of
from headscope.models.analysis.one_head.patterns import rule_overlap
from headscope.models.analysis.one_head.token_links import links_by_key
from headscope.models.analysis.passages.passage import Passage
from headscope.models.analysis.predictions import (
    Perplexity,
    compared_predictions,
    perplexity,
    predictions,
    shift_at_end,
)
from headscope.models.core.config import OpaqueError
from headscope.models.errors import HeadscopeError
from headscope.models.limits import check_page
from headscope.models.masks import Masks, Mode
from headscope.models.runs.generation import complete_character
from headscope.models.runs.model import Model
from headscope.models.runs.trace import Trace
from headscope.models.tokenizers.base import Tokens
from headscope.models.work import Progress, Work

NOT_FOR_THIS_MODEL = Message("This model cannot show that.")


class ShownModels(NamedTuple):
    """The models that a Frame is about."""

    model: Model
    title: str | None  # in place of the model's own
    model_b: Model | None  # the model that it is compared with, if any
    tokenizing_model: Model  # the one that turns text into ids, which is always A


class FrameBuilder:
    """Makes Frames for one model, and caches what it has computed so far."""

    def __init__(self, models: ShownModels, choice: ModelChoice) -> None:
        model, title, model_b, tokenizing_model = models
        self.models = models
        self.model = model
        start_id = tokenizing_model.config.start_id
        start_token = ""
        if start_id is not None:
            label = model.tokenizer.label(start_id)
            start_token = Message("{token}, id {id}", token=label, id=start_id)
        parts = frozenset(model.head_parameters((0, 0)) if model.config.shows_blocks else ())
        metadata = replace(model.metadata, title=title or model.metadata.title)
        self.model_info = ModelInfo(
            choice, model.config, metadata, model.tokenizer, model.max_tokens, start_token, parts
        )
        self._tokenize = lru_cache(maxsize=3)(tokenizing_model.tokenize)
        self._runner_a = Runner(model)
        self._runner_b = Runner(model_b or model)
        self.scheduler = Scheduler()
        self._model_cache = Memo()
        self._reference_jobs = ReferenceJobs(model, self.scheduler)
        self._passage_jobs = PassageJobs(model, self.scheduler)
        self._reference_jobs_b = ReferenceJobs(model_b, self.scheduler) if model_b else None
        self._other_info: ModelBInfo | None = None
        self._wall_builder = WallBuilder()
        self._run_started_at = 0.0

    def page(self, frame: Frame) -> Callable[[], bytes]:
        """Returns a function that makes the latest Frame's HTML page.

        A trace never changes, so any thread may call the function.
        """
        text_run = (self._runner_b if frame.state.shows_b else self._runner_a).text_run
        focus = frame.focus
        trace = text_run.trace if text_run and text_run.matches(frame.tokens, frame.masks) else None
        is_same_model = frame.model_info is self.model_info  # a growing timeline may have moved on
        if not (is_same_model and trace and focus and len(trace.layers) == frame.n_layers_done):
            raise HeadscopeError(NOT_YET)
        check_page(len(trace.tokens))
        title = self.model_info.metadata.title
        return lambda: trace.page(frame.state.head, focus.position, title).encode()

    def traces(self, frame: Frame) -> list[Trace]:
        """Returns the latest Frame's complete trace of A, and that of any B that has tokens."""
        runs = [(self._runner_a.text_run, frame.a)]
        if frame.b:
            runs.append((self._runner_b.text_run, frame.b))
        traces = [run.trace for run, tokens in runs if run and run.trace.tokens == tokens]
        is_complete = all(len(trace.layers) == frame.model_info.config.n_layers for trace in traces)
        if not (frame.model_info is self.model_info and len(traces) == len(runs) and is_complete):
            raise HeadscopeError(NOT_YET)
        shown_trace = traces[1 if frame.state.shows_b else 0]
        if shown_trace.masks != frame.masks:
            raise HeadscopeError(NOT_YET)
        return traces

    def frames(
        self, request: Request, cursor: TimelineCursor | None, second_model: ModelB | None
    ) -> Generator[Progress | Frame | Preview, None, Frame]:
        """Returns the complete Frame. A slow pass first yields Frames of the layers so far.

        Jobs are scheduled in order of need: by the timeline, the masks, the view and the card.
        """
        state = request.state
        scheduler = self.scheduler
        reference_jobs = self._reference_jobs
        scheduler.begin()
        if cursor:
            for job in cursor.jobs(state):
                scheduler.want(job)
        self._other_info = second_model.info() if second_model else None
        if second_model:
            scheduler.want(second_model.job)
        a, mask_jobs = yield from self._place_masks_and_run(self._runner_a, state.a, None)
        b = None
        if self._reference_jobs_b:
            without_slider = replace(state.a, rule_heads=0)
            masks, mask_jobs_b = self._reference_jobs_b.masks(without_slider, a.trace.masks)
            b = yield from self._begin_run(self._runner_b, a.trace.tokens, masks)
            mask_jobs += mask_jobs_b
        elif state.b is None:
            scheduler.forget(self._runner_b.text_run)
            self._runner_b = Runner(self.model)
        else:
            b, mask_jobs_b = yield from self._place_masks_and_run(
                self._runner_b, state.b, a.trace.tokens
            )
            mask_jobs += [job for job in mask_jobs_b if job not in mask_jobs]
        inputs = Inputs(
            state,
            a,
            b,
            self._model_cache,
            reference_jobs,
            self._passage_jobs,
            mask_jobs,
            cursor,
            scheduler,
        )

        n_layers = self.model.config.n_layers
        head_layer = state.head[0]
        sent_at = 0.0
        is_head_sent = False
        for n_done in range(inputs.n_layers_done + 1, n_layers + 1):
            yield from self._runner_a.run_layers(n_done, self._runner_b)
            yield from self._runner_b.run_layers(n_done, self._runner_a)
            is_early = n_done < n_layers
            is_head_done = n_done > head_layer
            if request.wants_preview and is_early and n_done == head_layer + 1:
                yield Preview(
                    (yield from self._build_frame(inputs, with_view=False, head_only=True))
                )
            now = time.perf_counter()
            is_slow = now - self._run_started_at > SLOW
            is_frame_due = (is_head_done and not is_head_sent) or now - sent_at > SLOW
            if is_early and is_slow and is_frame_due:
                # The view is left for the next Frame, so the tokens and grid need not wait for it.
                yield (yield from self._build_frame(inputs, with_view=is_head_sent))
                sent_at = time.perf_counter()
                is_head_sent = is_head_done

        frame = yield from self._build_frame(inputs, with_view=True)
        text_run = inputs.text_run
        trace = text_run.trace
        is_transient = bool(cursor and cursor.is_passing)
        completed_tokens = None
        text_perplexity = None
        suggested_head = None
        if not mask_jobs:
            if trace.tokens.kept and not trace.tokens.n_truncated:
                completed_tokens = yield from text_run.cached_work(complete_character, trace)
            text_perplexity = self._perplexity(text_run, frame)
            if not is_transient:
                suggested_head = self._suggest_head(trace, frame)
        if self.model.config.causal:
            is_soon_replaced = request.orders.is_reloaded or is_transient
            reference_jobs.schedule_rules_and_traits(state, is_soon_replaced)
            self._passage_jobs.set_transient(is_soon_replaced)
        return replace(
            frame,
            perplexity=text_perplexity,
            suggested_head=suggested_head,
            completed_tokens=completed_tokens,
            plan=scheduler.plan(request.orders),
        )

    def _place_masks_and_run(
        self, runner: Runner, run: RunChoice, tokens_a: Tokens | None
    ) -> Work[tuple[TextRun, list[Job[Any]]]]:
        """Returns the run, begun if it is new, and the jobs that some of its masks wait for.

        Masks name tokens of text A, so a run of text B needs `tokens_a`.
        """
        tokens = self._tokenize(run.text, run.start_token, run.kept)
        config = self.model.config
        if tokens_a is None:
            placed = place_masks(run.masks, config, tokens, None, run.memory)
        else:
            placed = place_masks(run.masks, config, tokens_a, tokens, run.memory)
        masks, mask_jobs = self._reference_jobs.masks(run, placed.masks)
        text_run = yield from self._begin_run(runner, tokens, masks)
        return text_run, mask_jobs

    def _begin_run(self, runner: Runner, tokens: Tokens, masks: Masks) -> Work[TextRun]:
        """Returns the runner's run, after beginning a new one if the tokens or masks differ."""
        if runner.text_run and runner.text_run.matches(tokens, masks):
            return runner.text_run
        self.scheduler.forget(runner.text_run)
        self._run_started_at = time.perf_counter()
        return (yield from runner.begin(tokens, masks))

    def _build_frame(
        self, inputs: Inputs, *, with_view: bool, head_only: bool = False
    ) -> Work[Frame]:
        """Builds a Frame from the layers that are done so far."""
        state = inputs.state
        reference_jobs = self._reference_jobs
        trace = inputs.text_run.trace
        is_causal = self.model.config.causal  # if not, only the view By hand has numbers
        has_heads_pane = not head_only and Pane.HEADS in state.view.panes
        effects = link_effects_job(inputs)
        wall = None
        if has_heads_pane and trace.tokens and is_causal:
            wall = yield from self._wall_builder.arrays(inputs, effects)
        is_head_done = len(trace.layers) > state.head[0] and inputs.n_layers_done > state.head[0]
        focus = None
        if is_head_done and (is_causal or state.view is View.HAND):
            focus = yield from self._build_focus(inputs, effects, with_view, has_heads_pane)
        return Frame(
            state=state,
            model_info=self.model_info,
            a=inputs.a.trace.tokens,
            b=inputs.b.trace.tokens if inputs.b else None,
            n_layers_done=inputs.n_layers_done,
            wall=wall,
            focus=focus,
            link_effects=effects,
            masks=trace.masks,
            waiting=frozenset(job.task for job in inputs.mask_jobs),
            rules=reference_jobs.rules.result or {},
            rule_order=reference_jobs.order.result or [],
            traits=reference_jobs.traits.result or {},
            other=self._other_info,
            timeline=inputs.cursor.seen() if inputs.cursor else None,
        )

    def _build_focus(
        self, inputs: Inputs, effects: LinkEffects | None, with_view: bool, has_card: bool
    ) -> Work[Focus]:
        state = inputs.state
        text_run = inputs.text_run
        run_b = inputs.subtracted_run
        position = inputs.position
        trace = text_run.trace
        cached = text_run.cached
        rule = (self._reference_jobs.rules.result or {}).get(state.head)

        head = text_run.head_arrays(state.head)
        if effects and state.grid == GridChoices(pattern=Pattern.MATTERS):
            grid = cached(effects_grid, trace, state.head, effects)
        elif run_b:
            grid = cached(
                difference_grid, text_run, run_b, state.head, state.grid, state.hide_start, rule
            )
        else:
            grid = cached(grid_arrays, text_run, state.head, state.grid, state.hide_start, rule)

        results = {}
        for view in dict.fromkeys((state.view, state.view.tab)):
            computation: Computation[object] = view.part("compute").COMPUTATION
            if with_view and (inputs.is_complete or computation.is_early):
                try:
                    results[view] = yield from computation.work(inputs)
                except OpaqueError as error:
                    results[view] = NoResult(error.args[0], NOT_FOR_THIS_MODEL)

        passages = None
        if has_card and self.model.metadata.trained:
            passages = self._passage_jobs.of_head(state.head, Task.PASSAGES)
        open_passage = _open_passage(trace, passages, results.get(state.view))
        # A passage's link may be a token or two before the prediction that needs it.
        is_at_link = open_passage and position == open_passage.query
        predicted_after = len(trace.tokens) - 1 if is_at_link else position

        next_tokens = None
        if state.view is not View.HAND and (logits := inputs.logits_after(predicted_after)):
            position_b = None
            if run_b:
                position_b = pairing_of(trace, run_b.trace).counterpart(predicted_after)
            if run_b and position_b is not None:
                next_tokens = cached(compared_predictions, logits, run_b.trace, position_b)
            else:
                next_tokens = cached(predictions, self.model.tokenizer, logits)

        shift = None
        has_shift = trace.masks and self.model.metadata.trained and state.view.room is not Room.TEXT
        if has_shift and (logits := inputs.logits_after(predicted_after)):
            shift = cached(shift_at_end, self.model.tokenizer, logits)

        overlap = cached(rule_overlap, trace, state.head, rule) if rule and has_card else None
        links = None
        if has_card and Pane.TOKENS in state.view.panes:
            links = cached(links_by_key, trace, position, inputs.n_layers_done)
        return Focus(
            position,
            inputs.second,
            head,
            grid,
            overlap,
            next_tokens,
            predicted_after,
            shift,
            passages,
            open_passage,
            inputs.question,
            links,
            view=results.get(state.view),
            tab=results.get(state.view.tab),
        )

    def _suggest_head(self, trace: Trace, frame: Frame) -> InfluentialHead | None:
        """Returns a head worth ablating, if the masks change little and one is quick to find."""
        shift = frame.focus.shift if frame.focus and frame.state.masks else None
        if not shift or shift.total_variation >= LITTLE or influential_head_seconds(trace) >= LONG:
            return None
        return self.scheduler.ask(Task.OFFER, most_influential_head, trace).result

    def _perplexity(self, text_run: TextRun, frame: Frame) -> Perplexity | None:
        state = frame.state
        is_shown = state.rule_heads and Pane.RULES in state.view.panes and frame.focus
        if not is_shown or len(text_run.trace.tokens) < 2:
            return None
        user_masks = frame.placed[1 if state.shows_b else 0].masks
        mean_masks = self._reference_jobs.with_slider_masks(state.on_show, user_masks, Mode.MEAN)
        job = self.scheduler.ask(
            Task.PERPLEXITY,
            perplexity,
            text_run.trace,
            text_run.unmasked,
            mean_masks,
            needs=[self._reference_jobs.means],
        )
        return job.result


def _open_passage(trace: Trace, *results: object) -> Passage | None:
    """Returns the passage that is the trace's text, of those that some results offer."""
    offered = [result.passages for result in results if isinstance(result, ListsPassages)]
    return next(
        (x for passages in offered for x in passages if x.tokens.ids == trace.tokens.ids), None
    )
