"""Each view at its usual size and at ten times that: the time and memory up to the paint."""

import os
import threading
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from tempfile import TemporaryDirectory
from unittest.mock import patch

import psutil
from desk import settle, show, window_on
from timing import TEXTS, header, ms, row, seconds, text_of_length
from waits import own_code_source

from headscope.explorer.compute.engine import Engine
from headscope.explorer.document.masks import CUT, MaskEntry
from headscope.explorer.document.model_choice import ModelChoice, OtherModel
from headscope.explorer.document.state import Question, State
from headscope.explorer.exports.lesson import lesson
from headscope.explorer.registry import Room, View
from headscope.explorer.shell.examples import MANY
from headscope.explorer.shell.window import Window
from headscope.explorer.views.effects.choices import EffectsChoices, Method
from headscope.explorer.views.evidence.choices import EvidenceChoices
from headscope.explorer.views.hand.choices import STARTS
from headscope.explorer.views.training.choices import LEARNING
from headscope.explorer.views.write.choices import WriteChoices
from headscope.models import load
from headscope.models.core.heap import release_freed_memory
from headscope.models.core.scoring import Memory
from headscope.models.runs.model import Model

Case = tuple[str, int, Callable[[int], State]]  # a name, the usual size, and the State of a size

LESSON = "A lesson's page, tokens"


def report(name: str, model: Model) -> None:
    plain = State(ModelChoice(name))
    prose = (TEXTS / "fiction.txt").read_text(encoding="utf-8")

    def on(view: View, tokens: int) -> State:
        return replace(plain, view=view, text=text_of_length(model, tokens))

    def two(view: View, tokens: int) -> State:
        text = " A" + text_of_length(model, tokens - 1)
        return replace(plain, view=view, text=text, other=" The" + text[2:])

    def sweep(tokens: int) -> State:
        return on(View.EFFECTS, tokens).choosing(EffectsChoices(Method.ZERO))

    def pairs(count: int) -> State:
        return replace(MANY.state, model=plain.model, pairs=(MANY.state.pairs * count)[:count])

    def searching(size: int) -> State:
        return on(View.EVIDENCE, 8).choosing(EvidenceChoices(name="a", text=(prose * 9)[:size]))

    def training(words: int) -> State:
        return replace(LEARNING.state, text=" ".join((LEARNING.state.text.split() * 9)[:words]))

    def masked(count: int) -> State:
        state = on(View.STEPS, 128)
        token = model.run(text_of_length(model, 128)).tokens.anchor
        links = (MaskEntry((3, 3), 2, CUT, (token(n + 2),), (token(n + 1),)) for n in range(count))
        return replace(state, masks=tuple(links))

    def knockout(tokens: int) -> State:
        return on(View.EFFECTS, tokens).choosing(EffectsChoices(Method.KNOCKOUT))

    def two_models(tokens: int) -> State:
        return on(View.STEPS, tokens).with_other_model(OtherModel(untrained=True))

    def by_hand(words: int) -> State:
        state = STARTS[0].applied_to(State(view=View.HAND))
        return replace(state, text=" ".join((state.text.split() * 9)[:words]))

    def forgetting(tokens: int) -> State:
        return replace(on(View.READ, tokens), memory=Memory(1, 15))

    def long_answers(count: int) -> State:
        answers = ", ".join(f"{100 + n} big cats" for n in range(count))
        return replace(sweep(15), question=Question(answers))

    cases: list[Case] = [
        ("Step by step, tokens", 8, partial(on, View.STEPS)),
        ("Masks on links, masks", 8, masked),
        ("A knockout, tokens", 12, knockout),
        ("Two models, tokens", 15, two_models),
        ("By hand, words", 6, by_hand),
        ("What and where, tokens", 8, partial(on, View.PROBE)),
        ("Where it matters, characters", 4000, searching),
        ("Why this word?, tokens", 15, partial(on, View.ANSWER)),
        ("Direct effects, tokens", 15, partial(on, View.EFFECTS)),
        ("A sweep, tokens", 15, sweep),
        ("A circuit, tokens", 15, partial(two, View.CIRCUIT)),
        ("All pairs, pairs", 4, pairs),
        ("Why there?, tokens", 15, partial(on, View.SOURCES)),
        ("Layers, tokens", 15, partial(on, View.LAYERS)),
        ("Read, tokens", 100, partial(on, View.READ)),
        ("Read with a memory, tokens", 100, forgetting),
        ("A sweep, answers of three tokens", 2, long_answers),
        ("Write, new tokens", 32, lambda n: on(View.WRITE, 8).choosing(WriteChoices(n))),
        ("Training's curves, words", 2, training),
        (LESSON, 12, partial(on, View.STEPS)),
    ]
    _report_cases("At ten times the size", name, model, cases)
    with own_code_source(name) as script:
        plain = State(ModelChoice(script))
        cases = [
            ("Step by step, tokens", 8, partial(on, View.STEPS)),
            ("Why this word?, tokens", 15, partial(on, View.ANSWER)),
            ("A sweep, tokens", 15, sweep),
            ("Read with a memory, tokens", 50, forgetting),
        ]
        _report_cases("The same, by its own code", script, load(script), cases)


def _report_cases(title: str, name: str, model: Model, cases: list[Case]) -> None:
    header(title, "Sizes", "Time", "Growth", "Memory added", "Growth")
    with window_on(name, model) as window:
        for what, usual, state_of in cases:
            sizes = usual, usual, 10 * usual  # the first builds the view
            work = _write_lesson if what == LESSON else show
            _, (t, m), (ten_t, ten_m) = (_cost(window, model, state_of(n), work) for n in sizes)
            memory = f"{m / 1e6:,.0f}, {ten_m / 1e6:,.0f} MB", f"{ten_m / max(m, 1e6):.1f}×"
            row(
                what,
                f"{usual}, {10 * usual}",
                f"{ms(t)}, {ms(ten_t)}",
                f"{ten_t / t:.1f}×",
                *memory,
            )


def _write_lesson(window: Window, state: State) -> None:
    show(window, state)
    frame = window.store.frame
    b"".join(lesson(frame, window.session.traces(frame)))


def _cost(
    window: Window, model: Model, state: State, work: Callable[[Window, State], None]
) -> tuple[float, int]:
    """With nothing remembered. The memory is the peak, less what was held before."""
    show(window, State(state.model, text="", start_token=False, view=state.view))
    if state.view.room is not Room.MAKE:
        window.session.adopt(Engine(model, state.model))
        settle(window)
    release_freed_memory()
    process = psutil.Process()
    done = threading.Event()
    held = [process.memory_info().rss]

    def watch() -> None:
        while not done.wait(0.01):
            held.append(process.memory_info().rss)

    (watcher := threading.Thread(target=watch)).start()
    try:
        with TemporaryDirectory() as empty, patch.dict(os.environ, HEADSCOPE_CACHE=empty):
            return seconds(partial(work, window, state)), max(held) - held[0]
    finally:
        done.set()
        watcher.join()
