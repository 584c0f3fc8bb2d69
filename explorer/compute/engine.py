"""Answers a Request with Frames: the live one first, then one more as each long job gets on."""

from collections.abc import Iterator
from functools import lru_cache
from itertools import count, islice
from typing import Any

from headscope.explorer.compute.frame import Focus, Frame, Opened, Request
from headscope.explorer.compute.grid import grid_arrays
from headscope.explorer.compute.inputs import Inputs
from headscope.explorer.compute.scene import Runner, Scene
from headscope.explorer.compute.scheduler import Job, Orders, Scheduler, Task
from headscope.explorer.compute.wall import wall_arrays
from headscope.explorer.document.state import ModelChoice, Pattern, State
from headscope.models.analysis.patterns import Thumbnails
from headscope.models.analysis.predictions import Perplexity, perplexity, predictions, read_logits
from headscope.models.analysis.walk import head_arrays
from headscope.models.heads import Head, Masks, Mode
from headscope.models.runs.model import Model
from headscope.models.tokenizers.base import Tokens
from headscope.models.work import Progress, Work

LULL = 0.3  # seconds without a request, before long work starts


class Engine:
    def __init__(self, model: Model, choice: ModelChoice) -> None:
        self.model = model
        self.opened = Opened(choice, model.config, model.about, model.max_tokens)
        self._tokenize = lru_cache(maxsize=1)(model.tokenize)
        self._runner = Runner(model)
        self._scheduler = Scheduler()
        self._means, self._rules = Job(Task.MEANS, model.means), Job(Task.RULES, model.rules)
        self._thumbnails = Thumbnails()

    def answer(self, request: Request) -> Iterator[Frame | Progress | float]:
        """A float asks to be left alone for that many seconds."""
        for turn in count():
            frame = yield from self._frame(request)
            yield frame
            if frame.running is None:
                return
            if turn == 0:
                yield LULL
            yield from self._scheduler.advance()

    def complete(self, state: State) -> Frame:
        """The first Frame with all that its grid needs, however long that takes."""
        ruled = state.grid.pattern is Pattern.RULE
        replies = self.answer(Request(state, Orders(patient=True)))
        frames = (reply for reply in replies if isinstance(reply, Frame))
        return next(f for f in frames if not f.waiting and (f.rules or not ruled))

    def _frame(self, request: Request) -> Work[Frame]:
        """Jobs are wanted in order of need: by the masks, by the view, and by the head card."""
        state, scheduler = request.state, self._scheduler
        scheduler.begin()
        masks, waiting = self._masks(state)
        tokens = self._tokenize(state.text, state.start_token)
        scene = yield from self._scene(tokens, masks)
        focus = (yield from self._focus(scene, state, waiting)) if tokens else None
        score = None if waiting else self._perplexity(scene, state)
        scheduler.want(self._rules)
        return Frame(
            state=state,
            opened=self.opened,
            tokens=tokens,
            focus=focus,
            masks=masks,
            waiting=frozenset(job.task for job in waiting),
            rules=self._rules.result or {},
            perplexity=score,
            plan=scheduler.plan(request.orders),
        )

    def _masks(self, state: State) -> tuple[Masks, list[Job[Any]]]:
        """The masks that can be applied now, and the jobs that the rest wait for."""
        masks = dict.fromkeys(self._safest(state), Mode.RULE) | dict(state.masks)
        modes = {*masks.values(), *([Mode.RULE] if state.rule_heads else [])}
        needs: dict[Mode, Job[Any]] = {Mode.MEAN: self._means, Mode.RULE: self._rules}
        missing = {mode: job for mode, job in needs.items() if mode in modes and job.result is None}
        applied = {head: mode for head, mode in masks.items() if mode not in missing}
        return applied, [self._scheduler.want(job) for job in missing.values()]

    def _safest(self, state: State) -> list[Head]:
        return list(islice(self._rules.result or (), state.rule_heads))

    def _scene(self, tokens: Tokens, masks: Masks) -> Work[Scene]:
        if self._runner.scene and self._runner.scene.shows(tokens, masks):
            return self._runner.scene
        self._scheduler.forget(self._runner.scene)
        return (yield from self._runner.run(tokens, masks))

    def _focus(self, scene: Scene, state: State, waiting: list[Job[Any]]) -> Work[Focus]:
        trace, tokens, keep = scene.trace, scene.trace.tokens, scene.keep
        pinned, second = tokens.find(state.pinned), tokens.find(state.second)
        at = len(tokens) - 1 if pinned is None else pinned
        rule = (self._rules.result or {}).get(state.head)

        head = keep(head_arrays, trace, state.head)
        grid = keep(grid_arrays, scene, state.head, state.grid, state.hide_start, rule)
        wall = yield from wall_arrays(scene, state, at, second, self._thumbnails)
        logits = keep(read_logits, trace, scene.plain, state.head, at)
        guesses = keep(predictions, self.model.tokenizer, logits)
        inputs = Inputs(
            scene,
            state,
            at,
            second,
            logits,
            guesses.favourite,
            self._means,
            waiting,
            self._scheduler,
        )
        view = yield from state.view.part("compute").compute(inputs)
        return Focus(at, second, head, grid, wall, guesses, view)

    def _perplexity(self, scene: Scene, state: State) -> Perplexity | None:
        if not state.rule_heads or len(scene.trace.tokens) < 2:
            return None
        rivals = dict.fromkeys(self._safest(state), Mode.MEAN) | dict(state.masks)
        arguments = scene.trace, scene.plain, frozenset(rivals.items())
        job = self._scheduler.ask(Task.PERPLEXITY, perplexity, *arguments, needs=[self._means])
        return job.result
