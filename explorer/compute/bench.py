"""One model, with all that has been computed of it, which makes the Frame for a Request."""

from dataclasses import replace
from functools import lru_cache
from typing import Any

from headscope.explorer.compute.frame import Focus, Frame, Opened, Request
from headscope.explorer.compute.grid import grid_arrays, grid_differences
from headscope.explorer.compute.inputs import Inputs
from headscope.explorer.compute.measures import Measures
from headscope.explorer.compute.memo import Memo
from headscope.explorer.compute.question import ask
from headscope.explorer.compute.scene import Runner, Scene
from headscope.explorer.compute.scheduler import Job, Scheduler, Task
from headscope.explorer.compute.stepper import Stepper
from headscope.explorer.compute.wall import wall_arrays
from headscope.explorer.document.state import ModelChoice, State
from headscope.explorer.registry import Beside
from headscope.models.analysis.differences import pairing_of
from headscope.models.analysis.patterns import Thumbnails, rule_overlap
from headscope.models.analysis.predictions import (
    Perplexity,
    compared_predictions,
    perplexity,
    predictions,
    read_logits,
)
from headscope.models.analysis.walk import head_arrays
from headscope.models.errors import HeadscopeError
from headscope.models.heads import Masks, Mode
from headscope.models.runs.model import Model
from headscope.models.runs.writing import completed
from headscope.models.tokenizers.base import Tokens
from headscope.models.work import Work


class Bench:
    def __init__(self, model: Model, choice: ModelChoice, title: str | None = None) -> None:
        self.model = model
        start = model.config.start_id
        which = "" if start is None else f"{model.tokenizer.label(start)}, id {start}"
        parts = frozenset(model.head_parameters((0, 0)))
        about = replace(model.about, title=title or model.about.title)
        self.opened = Opened(
            choice, model.config, about, model.tokenizer, model.max_tokens, which, parts
        )
        self._tokenize = lru_cache(maxsize=3)(model.tokenize)
        self._a, self._b = Runner(model), Runner(model)
        self.scheduler, self._lasting = Scheduler(), Memo()
        self._measures = Measures(model, self.scheduler)
        self._thumbnails = Thumbnails()

    def page(self, frame: Frame) -> str:
        """The HTML page of the latest Frame. A trace never changes, so any thread may ask."""
        scene = (self._b if frame.state.shows_b else self._a).scene
        if not (scene and frame.focus and scene.shows(frame.tokens, frame.masks)):
            raise HeadscopeError("The results are still being computed. Try again in a moment.")
        return scene.trace.page(frame.state.head, frame.focus.position)

    def frame(self, request: Request, stepper: Stepper | None) -> Work[Frame]:
        """Jobs are wanted in order of need: by the timeline, the masks, the view and the card."""
        state, scheduler, measures = request.state, self.scheduler, self._measures
        scheduler.begin()
        for job in stepper.jobs(state) if stepper else ():
            scheduler.want(job)
        masks, waiting = measures.masks(state)
        a = yield from self._scene(
            self._a, self._b, self._tokenize(state.text, state.start_token, state.kept), masks
        )
        b = None
        if state.other is None:
            scheduler.forget(self._b.scene)
            self._b = Runner(self.model)
        else:
            tokens = self._tokenize(state.other, state.start_token, state.other_kept)
            b = yield from self._scene(self._b, self._a, tokens, masks)
        scene = b if b and state.shows_b else a
        focus = None
        if scene.trace.tokens:
            focus = yield from self._focus(
                state, scene, a, b if b and b.trace.tokens else None, waiting, stepper
            )
        open_ended = scene.trace.tokens.kept and not scene.trace.tokens.left_out and not waiting
        whole = (yield from scene.keep_work(completed, scene.trace)) if open_ended else None
        score = None if waiting else self._perplexity(scene, state)
        measures.want_the_rest(
            state, request.orders.reloaded or bool(stepper and stepper.is_passing)
        )
        return Frame(
            state=state,
            opened=self.opened,
            a=a.trace.tokens,
            b=b.trace.tokens if b else None,
            focus=focus,
            masks=masks,
            waiting=frozenset(job.task for job in waiting),
            rules=measures.rules.result or {},
            safest=measures.order.result or [],
            traits=measures.traits.result or {},
            perplexity=score,
            completed=whole,
            timeline=stepper.seen() if stepper else None,
            plan=scheduler.plan(request.orders),
        )

    def _scene(self, runner: Runner, helper: Runner, tokens: Tokens, masks: Masks) -> Work[Scene]:
        if runner.scene and runner.scene.shows(tokens, masks):
            return runner.scene
        self.scheduler.forget(runner.scene)
        return (yield from runner.run(tokens, masks, helper))

    def _focus(
        self,
        state: State,
        scene: Scene,
        a: Scene,
        b: Scene | None,
        waiting: list[Job[Any]],
        stepper: Stepper | None,
    ) -> Work[Focus]:
        trace, tokens, keep = scene.trace, scene.trace.tokens, scene.keep
        pinned, second = tokens.find(state.pinned), tokens.find(state.second)
        at = len(tokens) - 1 if pinned is None else pinned
        less = b if state.shows_difference else None  # what is taken from the scene
        rule = (self._measures.rules.result or {}).get(state.head)
        look = state.head, state.grid, state.hide_start, rule

        head = keep(head_arrays, trace, state.head)
        grid = (
            keep(grid_differences, scene, less, *look) if less else keep(grid_arrays, scene, *look)
        )
        wall = yield from wall_arrays(scene, less, state, at, second, self._thumbnails)
        logits = keep(read_logits, trace, scene.plain, state.head, at)
        if less and (there := pairing_of(trace, less.trace).counterpart(at)) is not None:
            guesses = keep(compared_predictions, logits, less.trace, there)
        else:
            guesses = keep(predictions, self.model.tokenizer, logits)
        asks = Beside.QUESTION in state.view.beside
        question = a.keep(ask, a, b, state.question) if asks else None
        inputs = Inputs(
            state=state,
            scene=scene,
            a=a,
            b=b,
            position=at,
            second=second,
            logits=logits,
            question=question,
            lasting=self._lasting,
            measures=self._measures,
            waiting=waiting,
            stepper=stepper,
            scheduler=self.scheduler,
        )
        view = yield from state.view.part("compute").compute(inputs)
        carded = Beside.HEADS in state.view.beside
        fit = keep(rule_overlap, trace, state.head, rule) if rule and carded else None
        return Focus(at, second, head, grid, wall, fit, guesses, question, view)

    def _perplexity(self, scene: Scene, state: State) -> Perplexity | None:
        if not state.rule_heads or len(scene.trace.tokens) < 2:
            return None
        rivals = dict.fromkeys(self._measures.safest(state), Mode.MEAN) | dict(state.masks)
        arguments = scene.trace, scene.plain, frozenset(rivals.items())
        job = self.scheduler.ask(
            Task.PERPLEXITY, perplexity, *arguments, needs=[self._measures.means]
        )
        return job.result
