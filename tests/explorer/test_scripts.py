"""Copy as Python, and the head in plain torch."""

import random
import re
import subprocess
import sys
from dataclasses import replace
from functools import cache

import numpy as np
import pytest
from PySide6.QtWidgets import QApplication

from headscope import models
from headscope.explorer.compute.results import NoResult, StudyResult
from headscope.explorer.compute.scheduler import Task
from headscope.explorer.document.example import MARY_GIVES
from headscope.explorer.document.masks import of_heads
from headscope.explorer.document.state import (
    GridChoices,
    Pair,
    Pattern,
    Question,
    Side,
    State,
)
from headscope.explorer.registry import View
from headscope.explorer.views.effects.choices import EffectsChoices, Method
from headscope.explorer.views.evidence.choices import EvidenceChoices, Listing
from headscope.explorer.views.write.choices import WriteChoices
from headscope.models.core.scoring import Stage
from support.fresh import close
from support.texts import DRINK, awkward
from support.tiny import FAMILIES
from support.window import show

PAIRS = Pair("The keys", "The key", "are", "is"), Pair("The dogs", "The dog", "are", "is")
SEARCH = State(view=View.EVIDENCE, start_token=False)


def run_copied_script(ui):
    ui.settle().press("Ctrl+Shift+C")
    names = {}
    exec(QApplication.clipboard().text(), names)
    return names


def test_no_script_is_copied_while_masks_are_not_applied(launch, tiny):
    ui = launch("--model", tiny("neo")).settle()
    QApplication.clipboard().setText("before")
    ui.store.show(replace(ui.store.frame, waiting=frozenset({Task.MEANS})))
    assert "not applied yet" in ui.press("Ctrl+Shift+C").error
    assert QApplication.clipboard().text() == "before"


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:invalid value")  # minus infinity, less itself
def test_the_copied_script_gives_the_numbers_on_screen_for_any_text(
    launch, tiny, capsys, monkeypatch
):
    monkeypatch.setattr(models, "load", cache(models.load))
    ui = launch("--model", tiny("llama"), "--mask", "0.1:mean").settle()
    rng = random.Random(0)
    for _ in range(90):
        text = awkward(rng) + " the"
        state = replace(
            ui.store.state,
            text=text,
            other=rng.choice([None, text[:-3] + "a", " of" + text]),
            side=rng.choice(list(Side)),
            start_token=rng.random() < 0.5,
            rule_heads=rng.choice([0, 5]),
            view=rng.choice([View.EFFECTS, *View]),
            grid=GridChoices(rng.choice([Stage.SOFTMAX, *Stage]), rng.choice(list(Pattern))),
            question=Question(rng.choice(["", "'"])),
            pairs=(Pair(text, text[:-3] + "a", "'"), Pair("a", "b c", "d")),
            over_pairs=rng.random() < 0.3,
        ).choosing(EffectsChoices(rng.choice(list(Method))))
        ui.store.set(state)
        names = run_copied_script(ui)
        result = ui.store.frame.focus.view
        assert names["text"] == text
        printed = capsys.readouterr().out
        assert ui.ribbon.labels[-1] in printed if state.view is View.STEPS else printed
        close(names["weights"], ui.ribbon.weights)
        shown = names.get("a", slice(None))
        if ui.grid.data:  # Matters has none if the question cannot be asked
            close(np.nan_to_num(names["grid"], neginf=0), ui.grid.data.values[shown][:, shown])
        if isinstance(result, StudyResult):
            close(
                names["effects"], (ui.view.study.map.content or ui.view.study.tokens.content).values
            )
        elif getattr(result, "knockouts", None):
            close(names["chances"], result.knockouts.after[..., 0])
        elif state.view is View.ANSWER and not isinstance(result, NoResult):
            close(names["chance"], result.checks.together[len(ui.view.links)])
        elif state.view is View.EFFECTS and not isinstance(result, NoResult):
            close(names["effects"], (ui.view.map.content or ui.view.tokens.content).values)
        elif state.view is View.PROBE and not isinstance(result, NoResult):
            close(names["table"].weights, result.probe.weights)
        elif state.view is View.EVIDENCE:
            name = "effect" if result.listing is Listing.MATTERS else "weight"
            listed = result.passages or result.links
            close(*([getattr(x, name) for x in each] for each in (names["examples"], listed)))
        elif state.view is View.READ and not isinstance(result, NoResult):
            close(names["harm"], result.masked.losses - result.unmasked.losses)
        elif state.view is View.WRITE:
            ids = names["masked"].ids
            assert ids == list(result.texts[-1].tokens.ids[: len(ids)])
        elif state.view is View.SOURCES and not isinstance(result, NoResult):
            assert names["sources"].key == pytest.approx(result.sources.key, abs=2e-3)
        if "faithfulness" in names and "almost no" not in ui.view.finding.headline.text():
            said = re.search(r"(−?\d+)%", ui.view.finding.headline.text())[1].replace("−", "-")
            assert int(said) == pytest.approx(100 * names["faithfulness"], abs=0.6)
        ours = {
            name
            for name, x in names.items()
            if "headscope" in str(getattr(x, "__module__", "")) and callable(x)
        }
        assert ours <= set(models.__all__)


def test_the_copied_script_cuts_a_text_as_the_window_does(launch):
    ui = launch("the cat " * 20, "--model", "toy", "--token", "2")
    names = run_copied_script(ui)
    assert tuple(names["trace"].labels) == ui.ribbon.labels
    assert names["position"] == 2


@pytest.mark.parametrize("name", [*FAMILIES, "llama", "llama3", "toy"])
def test_the_head_in_plain_torch_gives_the_grid(launch, tiny, name):
    source, head = ("toy", "0.0") if name == "toy" else (tiny(name), "2.3")
    masks = [] if name == "toy" else ["--mask", "0.1"]
    ui = launch(DRINK, "--model", source, "--head", head, *masks).settle()
    names = {}
    code = ui.choose("Copy the head as plain torch") and QApplication.clipboard().text()
    exec(code, names)
    close(names["grid"], ui.grid.data.values)
    close(names["context"], ui.store.frame.focus.head.context)
    assert len(code.split("\n\n")[-1].splitlines()) <= 18 and ".attention(" not in code


def test_a_copied_script_prints_any_token_into_a_file_in_windows_own_encoding(launch):
    launch("--model", "toy").settle().choose("Copy as Python")
    command = [sys.executable, "-X", "utf8", "-"]
    code = (
        "import sys; sys.stdout.reconfigure(encoding='cp1252')\n" + QApplication.clipboard().text()
    )
    assert "⟨start⟩" in subprocess.check_output(command, input=code.encode()).decode()


def test_copying_a_script_says_when_it_holds_a_full_path(launch, tiny, set_home):
    set_home(tiny("gpt2"))  # on Windows, the tests' folders lie in the real one
    ui = launch("the cat", "--model", folder := tiny("llama")).settle()
    assert f"full path {folder}" in ui.choose("Copy as Python").error
    set_home(folder.parent)
    assert not ui.type("s").settle().choose("Copy as Python").error
    assert str(folder.parent) not in QApplication.clipboard().text()


@pytest.mark.slow
@pytest.mark.parametrize(
    ("state", "finding"),
    [
        (State(text=DRINK, other=MARY_GIVES, view=View.CIRCUIT), r"\d+%"),
        (State(text=DRINK, other=MARY_GIVES, side=Side.B, view=View.EFFECTS), r"\d+\.\d+"),
        (State(view=View.CIRCUIT).with_pairs(PAIRS), r"\d+%"),
        (State(view=View.CIRCUIT).with_pairs((Pair("a b", "a b", " c"),)), "no difference"),
        (State().with_pairs(PAIRS), r"MLP \d+|\d+\.\d+"),
        (SEARCH.choosing(EvidenceChoices(Listing.STRONGEST, "a", DRINK)), r"(?<=“)\w+"),
        (State(view=View.EVIDENCE, head=(8, 4)), r"\d+%"),
        (
            State(view=View.WRITE, masks=of_heads([(0, 7)])).choosing(WriteChoices(6)),
            r"(?<=“)\w+",
        ),
    ],
)
def test_copy_as_python_prints_the_finding_on_screen(ui, gpt2, capsys, monkeypatch, state, finding):
    headline = show(ui, state).finding.headline.text().replace("almost no", "no")
    headline = re.sub(r"layer (\d+), head (\d+)", r"\1.\2", headline)
    ui.choose("Copy as Python")
    monkeypatch.setattr(models, "load", lambda _, revision: gpt2, raising=False)
    exec(QApplication.clipboard().text(), {})
    printed = capsys.readouterr().out
    found = re.findall(finding, headline)
    assert found and all(each in printed for each in found), headline
