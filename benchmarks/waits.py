"""All that a user waits for: each view and fold, each flag that writes, and each public function.

The texts are a short and a long piece of one that nothing is tuned on. Each table begins with an
empty cache, so work that is done once for a model counts in the first row that needs it.
"""

import _thread
import os
import subprocess
import sys
import threading
import time
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from unittest.mock import patch

from desk import until, window_on
from PySide6.QtCore import QTimer
from timing import TEXTS, header, ms, row, seconds

from headscope import models
from headscope.explorer.compute.engine import Engine
from headscope.explorer.compute.results import NoResult
from headscope.explorer.document.model_choice import ModelChoice
from headscope.explorer.document.state import Fold, State
from headscope.explorer.registry import Room, View
from headscope.explorer.shell.window import Window
from headscope.explorer.views.effects.choices import EffectsChoices, Method
from headscope.explorer.views.read.choices import ReadChoices, Tint
from headscope.explorer.views.steps.choices import with_fold
from headscope.models import HeadscopeError
from headscope.models.core.scoring import Memory
from headscope.models.loading.catalog import CATALOG
from headscope.models.runs.model import Model
from headscope.widgets.controls.canvas import Canvas

LENGTHS = 12, 120  # tokens
PATIENCE = float(os.environ.get("WAITS_PATIENCE", "60"))  # seconds, after which one is given up
TOO_LONG = f"over {PATIENCE:g} s"
REFUSED = "refused"
TITLES = [f"{n} tokens" for n in LENGTHS]
FLAGS = (
    "--save a.headscope",
    *(f"--export a.{suffix}" for suffix in ("svg", "pdf", "png", "csv", "npz", "html")),
    "--export a.html --lesson",
    "--export-view a.svg",
    "--screenshot a.png",
)
# A script for `--model`, which gives a model that our own pass does not take.
OWN_CODE = """
import sys
sys.path.insert(0, {folder!r})
from transformers import AutoModelForCausalLM, AutoTokenizer
from own_code import Unrecognised
model = AutoModelForCausalLM.from_pretrained({repo!r})
mine = Unrecognised(model), AutoTokenizer.from_pretrained({repo!r})
"""


def report(name: str) -> None:
    with own_code_source(name) as script:
        for source, how in ((name, "our own pass"), (script, "its own code")):
            print(f"\n#### Waits, by {how}")
            report_window(source)
            report_python(source)
            report_flags(source)


@contextmanager
def own_code_source(name: str) -> Iterator[str]:
    with TemporaryDirectory() as folder:
        script = Path(folder, "mine.py")
        code = OWN_CODE.format(folder=str(Path(__file__).parent), repo=CATALOG[name].repo)
        script.write_text(code, "utf-8")
        yield f"{script}:mine"


@contextmanager
def _empty_cache() -> Iterator[None]:
    with TemporaryDirectory() as folder, patch.dict(os.environ, HEADSCOPE_CACHE=folder):
        yield


def _texts(model: Model) -> list[tuple[str, str]]:
    """Returns a text A and a text B of each length. They differ in their first word."""
    body = " ".join((TEXTS / "legal.txt").read_text("utf-8")[:2000].split())
    spans = model.tokenize(f"The {body}", True).spans
    texts = (f"The {body}"[: spans[length - 1][1]] for length in LENGTHS)
    return [(text, text.replace("The", "A", 1)) for text in texts]


def _states(source: str, text: str, other: str) -> dict[str, State]:
    plain = State(ModelChoice(source), text=text, head=(5, 1))
    states = {x.caption: replace(plain, view=x) for x in View if x.room is not Room.MAKE}
    states[View.CIRCUIT.caption] = replace(plain, view=View.CIRCUIT, other=other)
    for fold in (Fold.QUERY, Fold.ARITHMETIC):
        states[f"Step by step: {fold}"] = with_fold(plain, fold)
    states["Q·K space: directions"] = replace(plain, view=View.SPACE).unfolding(Fold.DIRECTIONS)
    effects = replace(plain, view=View.EFFECTS, other=other)
    for method in (Method.ZERO, Method.PATCH, Method.TOKENS, Method.KNOCKOUT):
        states[f"Which heads matter: {method}"] = effects.choosing(EffectsChoices(method))
    reading = replace(plain, view=View.READ)
    states["Read: received"] = reading.choosing(ReadChoices(Tint.RECEIVED))
    states["Read: a memory"] = replace(reading, memory=Memory(1, 4))
    return states


def report_window(source: str) -> None:
    header("In the window: to a first picture, and to the end", *TITLES)
    with _empty_cache():
        model = models.load(source)
        columns = [_states(source, *texts) for texts in _texts(model)]
        with window_on(source, model, is_prepared=False) as window:
            for what in columns[0]:
                row(what, *(_wait_for_view(window, model, states[what]) for states in columns))


def _wait_for_view(window: Window, model: Model, state: State) -> str:
    store = window.store
    window.session.adopt(Engine(model, state.model))
    store.reset(State(state.model, text="", start_token=False, view=state.view))
    until(lambda: store.current_frame)
    pictures = window.views.views[state.view].findChildren(Canvas)
    deadline = QTimer(singleShot=True)
    deadline.start(int(1000 * PATIENCE))

    def wait_for(condition: Callable[[], object]) -> str:
        until(lambda: not deadline.isActive() or (store.current_frame and condition()))
        return ms(time.perf_counter() - began) if deadline.isActive() else TOO_LONG

    def is_done() -> bool:
        return not store.frame.view_is_busy

    began = time.perf_counter()
    store.reset(state)
    window.session.start_all()
    first = wait_for(lambda: is_done() or any(x.isVisible() and not x.is_empty() for x in pictures))
    end = wait_for(is_done)
    focus = store.frame.focus
    return REFUSED if focus and isinstance(focus.view, NoResult) else f"{first}, {end}"


def _calls(model: Model, text: str, other: str) -> dict[str, Callable[[], object]]:
    trace, donor = model.run(text), model.run(other)
    last = len(trace.ids) - 1
    head, answer = (5, 1), " the"
    pairs = [(text, other, answer, " of")] * 2
    return {
        "run": lambda: model.run(text).logits(),
        "generate, 32 tokens": lambda: model.generate(text, 32),
        "losses": trace.losses,
        "block": lambda: trace.block(5),
        "logit_lens": lambda: models.logit_lens(trace),
        "answer_chance": lambda: models.answer_chance(trace, " Rio de Janeiro"),
        "direct_effects": lambda: models.direct_effects(trace, answer),
        "ablation_effects": lambda: models.ablation_effects(trace, answer),
        "patching_effects": lambda: models.patching_effects(trace, donor, answer),
        "patching_effects, by token": lambda: models.patching_effects(
            trace, donor, answer, by="token"
        ),
        "knockout_chances": lambda: models.knockout_chances(
            trace, answer, [[n] for n in range(1, last)]
        ),
        "score_sources": lambda: models.score_sources(trace, head, last, 1),
        "find_links": lambda: models.find_links(trace).probability(20),
        "find_circuit": lambda: models.find_circuit(trace, donor, answer).faithfulness(20),
        "study_pairs, 2 pairs": lambda: models.study_pairs(model, pairs).direct,
        "describe_link": lambda: models.describe_link(trace, head, last, last - 8).best,
        "what_and_where": lambda: models.what_and_where(trace, head),
        "where_it_matters, in the text": lambda: models.where_it_matters(model, head, texts=[text]),
        "head_examples, in the text": lambda: models.head_examples(model, head, [text]),
        "compare_models, with untrained": lambda: models.compare_models(
            model, model.untrained(), [text]
        ),
    }


def report_python(source: str) -> None:
    with _empty_cache(), warnings.catch_warnings(action="ignore"):
        model = models.load(source)
        header("In Python", "Time")
        for what, call in {
            "load": lambda: models.load(source),
            "head_scores": lambda: models.head_scores(model),
            "head_examples": lambda: models.head_examples(model, (5, 1)),
            "head_evidence": lambda: models.head_evidence(model, (5, 1)),
            "where_it_matters": lambda: models.where_it_matters(model, (5, 1)),
            "head_rules": lambda: models.head_rules(model),
            "by_hand": lambda: models.by_hand({"a": [1.0]}, [[1.0]], [[1.0]], [[1.0]]),
            "train_tiny": lambda: models.train_tiny("article"),
        }.items():
            row(what, _wait_for_call(call))
        header("In Python", *TITLES)
        columns = [_calls(model, *texts) for texts in _texts(model)]
        for what in columns[0]:
            row(what, *(_wait_for_call(calls[what]) for calls in columns))


def _wait_for_call(call: Callable[[], object]) -> str:
    deadline = threading.Timer(PATIENCE, _thread.interrupt_main)
    deadline.start()
    try:
        return ms(seconds(call))
    except HeadscopeError:
        return REFUSED
    except KeyboardInterrupt:
        if deadline.is_alive() and not deadline.finished.wait(0.1):  # it was the user's
            raise
        return TOO_LONG
    finally:
        deadline.cancel()


def report_flags(source: str) -> None:
    header("From the command", *TITLES)
    texts = [text for text, _ in _texts(models.load(source))]
    for flags in FLAGS:
        row(
            f"`{flags}`",
            *(_wait_for_command(text, "--model", source, *flags.split()) for text in texts),
        )


def _wait_for_command(*arguments: str) -> str:
    command = [Path(sys.executable).with_name("headscope"), *arguments]
    with _empty_cache(), TemporaryDirectory() as folder, suppress(subprocess.TimeoutExpired):
        began = time.perf_counter()
        done = subprocess.run(command, cwd=folder, capture_output=True, timeout=PATIENCE)
        return REFUSED if done.returncode else ms(time.perf_counter() - began)
    return TOO_LONG
