"""Answers a Request with Frames: the live one first, then one more as each long task gets on."""

import time
from collections.abc import Iterator
from functools import lru_cache, partial
from itertools import islice
from typing import Any

import numpy as np

from headscope.explorer.frames.effects import Effects, Question, ask
from headscope.explorer.frames.frame import Focus, Frame, Opened, Perplexity, Request, Task
from headscope.explorer.frames.head import grid_arrays, head_arrays
from headscope.explorer.frames.heap import release_freed_memory
from headscope.explorer.frames.layers import Layers, layers
from headscope.explorer.frames.predictions import predictions, read_logits
from headscope.explorer.frames.scene import Scene
from headscope.explorer.frames.space import Space, space
from headscope.explorer.frames.steps import Walk, walk
from headscope.explorer.frames.wall import Thumbnails, wall_arrays
from headscope.explorer.state import ModelChoice, Pattern, State, View
from headscope.models.heads import Head, Masks, Mode
from headscope.models.runs.model import Model, run_work
from headscope.models.runs.pages import Layer
from headscope.models.runs.trace import Trace
from headscope.models.tokenizers.base import Tokens
from headscope.models.work import Once, Progress, Work

LULL = 0.3  # seconds without a request, before long work starts
HEAVY = 0.4  # seconds of computing, after which there is scratch memory worth giving back


class Engine:
    def __init__(self, model: Model, choice: ModelChoice) -> None:
        self.model = model
        self.opened = Opened(choice, model.config, model.about, model.max_tokens)
        self._tokenize = lru_cache(maxsize=1)(model.tokenize)
        self._scene: Scene | None = None
        # The latest of each layer. A run that is broken off by the next keystroke is not wasted.
        self._plain: list[Layer] = []
        self._masked: list[Layer] = []
        self._thumbnails = Thumbnails()

    def answer(self, request: Request) -> Iterator[Frame | Progress | float]:
        """A float asks to be left alone for that many seconds."""
        state, waited = request.state, False
        tokens = self._tokenize(state.text, state.start_token)
        while True:
            masks, waiting = self._masks(state)
            scene = yield from self._set_scene(tokens, masks)
            focus, question = (yield from self._focus(scene, state)) if tokens else (None, None)
            score = self._score(scene, state) if not waiting else None

            # In order of need: what the masks wait for, what is on screen, and the head card.
            jobs: dict[Task, Once[Any] | None] = {
                Task.MEANS: self.model.means if Task.MEANS in waiting else None,
                Task.SWEEP: question.sweep if question else None,
                Task.PERPLEXITY: score,
                Task.RULES: self.model.rules,
            }
            todo = {task: job for task, job in jobs.items() if job and job.result is None}
            stopped = request.paused
            if question:
                question.may_run |= request.started == state
                stopped |= set() if question.may_run else {Task.SWEEP}
            ready = [task for task in todo if task not in stopped and not (waiting - {task})]
            ready = ready or [task for task in todo if task in waiting - stopped]
            task = ready[0] if ready else None

            yield Frame(
                state=state,
                opened=self.opened,
                tokens=tokens,
                focus=focus,
                masks=masks,
                waiting=waiting,
                rules=self.model.rules.result or {},
                perplexity=score.result if score else None,
                running=task,
                stopped=stopped & todo.keys(),
            )
            if task is None:
                return
            if not waited:
                waited = True
                yield LULL
            yield from _work(todo[task])

    def complete(self, state: State) -> Frame:
        """The first Frame with all that its grid needs, however long that takes."""
        ruled = state.grid.pattern is Pattern.RULE
        frames = (step for step in self.answer(Request(state)) if isinstance(step, Frame))
        return next(f for f in frames if not f.waiting and (f.rules or not ruled))

    def _masks(self, state: State) -> tuple[Masks, frozenset[Task]]:
        """The masks that can be applied now, and the tasks that the rest wait for."""
        masks = dict.fromkeys(self._safest(state), Mode.RULE) | dict(state.masks)
        missing = {}
        if self.model.means.result is None and Mode.MEAN in masks.values():
            missing[Mode.MEAN] = Task.MEANS
        if self.model.rules.result is None and (state.rule_heads or Mode.RULE in masks.values()):
            missing[Mode.RULE] = Task.RULES
        return {h: mode for h, mode in masks.items() if mode not in missing}, frozenset(
            missing.values()
        )

    def _safest(self, state: State) -> list[Head]:
        return list(islice(self.model.rules.result or (), state.rule_heads))

    def _set_scene(self, tokens: Tokens, masks: Masks) -> Work[Scene]:
        scene = self._scene
        if scene and scene.trace.tokens == tokens and scene.trace.masking.masks == masks:
            return scene
        scene = self._scene = None  # so each old layer is freed as its successor is made
        plain = yield from self._run(tokens, {}, self._plain)
        trace = (yield from self._run(tokens, masks, self._masked)) if masks else plain
        self._scene = Scene(trace, plain)
        return self._scene

    def _run(self, tokens: Tokens, masks: Masks, latest: list[Layer]) -> Work[Trace]:
        since = time.monotonic()

        def remember(layer: Layer) -> None:
            nonlocal since
            latest[layer.number : layer.number + 1] = [layer]
            if time.monotonic() - since > HEAVY:
                release_freed_memory()
                since = time.monotonic()

        return run_work(self.model, tokens, masks, [self._plain, self._masked], remember)

    def _focus(self, scene: Scene, state: State) -> Work[tuple[Focus, Question | None]]:
        trace, keep, tokens = scene.trace, scene.keep, scene.trace.tokens
        pinned, second = tokens.find(state.pinned), tokens.find(state.second)
        at = len(tokens) - 1 if pinned is None else pinned
        rule = (self.model.rules.result or {}).get(state.head)
        look = state.head, state.hide_start

        head = keep("head", state.head, lambda: head_arrays(trace, state.head))
        grid = keep("grid", (look, state.grid, rule), lambda: grid_arrays(scene, head, state, rule))
        wall = yield from wall_arrays(scene, state, at, second, self._thumbnails)
        logits = keep("logits", (state.head, at), lambda: read_logits(scene, state.head, at))
        guesses = keep("predictions", at, lambda: predictions(scene, logits))

        view: Walk | Space | Layers | Effects
        question = None
        match state.view:
            case View.STEPS:
                make = partial(walk, trace, head, state, at, logits.head)
                view = keep("walk", (look, at, state.steps), make)
            case View.SPACE:
                plot = partial(space, scene, head, state, at)
                view = yield from scene.keep_steps("space", (look, at, state.space), plot)
            case View.LAYERS:
                read = partial(layers, trace, state, at, guesses.favourite)
                key = state.hide_start, at, state.effects.target
                view = yield from scene.keep_steps("layers", key, read)
            case View.EFFECTS:
                pose = partial(ask, trace, state, at, guesses.favourite)
                question = yield from scene.keep_steps("question", (at, state.effects), pose)
                view = question.so_far()
        return Focus(at, second, head, grid, wall, guesses, view), question

    def _score(self, scene: Scene, state: State) -> Once[Perplexity] | None:
        if not state.rule_heads or len(scene.trace.tokens) < 2:
            return None
        rivals = dict.fromkeys(self._safest(state), Mode.MEAN) | dict(state.masks)
        steps = partial(_perplexity, scene.trace, scene.plain, rivals)
        return scene.keep("score", frozenset(rivals.items()), lambda: Once(steps))


def _work(job: Once[Any]) -> Iterator[Progress]:
    """Until there is something new to show: the result, or another layer of a sweep."""
    for progress in job.work():
        yield progress
        if progress.so_far is not None:
            return


def _perplexity(trace: Trace, plain: Trace, rivals: Masks) -> Work[Perplexity]:
    rival = yield from run_work(trace.model, trace.tokens, rivals, [trace.layers])
    scores = []
    for each in (plain, trace, rival):
        losses = yield from each.loss_work()
        scores.append(float(np.exp(min(float(losses.mean()), 700))))
    return Perplexity(*scores)
