"""Another model as B."""

import json
import shutil
from dataclasses import replace

import pytest

from headscope.explorer import cli
from headscope.explorer.compute import second_model
from headscope.explorer.compute.scheduler import Task
from headscope.explorer.document import saved
from headscope.explorer.document.model_choice import ModelChoice, OtherModel
from headscope.explorer.document.state import GridChoices, Pair, Pattern, Side, State
from headscope.explorer.registry import View
from headscope.explorer.views.effects.choices import EffectsChoices, Method
from headscope.models import compare_models, load
from headscope.models.loading import assembly
from support.checkpoints import at_step
from support.fresh import close
from support.window import copied

PAIRS = (
    Pair("a cat of the to", "", " the, a", " of"),
    Pair("a big red dog of the to", "", " a", ""),
    Pair("a of a of the to", "", " of", " the, a"),
)


def test_a_fine_tune_is_b_everywhere(launch, tiny, tmp_path):
    base = tiny("llama")
    tuned = at_step(tiny("llama"), tmp_path / "tuned", 2000)
    (tuned / "tokenizer.json").unlink()  # as a trainer leaves it
    ui = launch("a cat of the", "--model", base, "--compare-model", tuned, "--mask", "0.1:mean")
    ui.check()
    both = load(base), load(tuned, tokenizer=base)
    changes = compare_models(*both, ["a cat of the"], masks={(0, 1): "mean"})
    close(ui.wall.content.values, changes)
    assert ui.wall.content.caption(ui.wall.content.values.max()) == "1"
    close(copied(ui)["changes"], changes)
    close(copied(ui)["grid"], ui.grid.data.values)
    ui.store.take_pairs(PAIRS)
    close(copied(ui.check())["changes"], ui.wall.content.values)
    ui.click(ui.editors.sides.buttons[Side.B]).check()
    assert ui.store.frame.model_info.metadata.title == "tuned"
    close(copied(ui)["grid"], ui.grid.data.values)
    assert ui.window.session.weights.fingerprint == both[0].metadata.fingerprint
    ui.click(ui.editors.sides.buttons[Side.A]).open_view(View.EFFECTS)
    for over_pairs in (False, True):
        state = replace(ui.store.state, over_pairs=over_pairs)
        ui.store.set(state.choosing(EffectsChoices(Method.PATCH)))
        view = ui.check().view
        shown = (view.study if over_pairs else view).map.content.values
        assert abs(shown).max() > 0.01
        close(copied(ui)["effects"], shown)
    ui.open_view(View.CIRCUIT)
    assert "in one model" in ui.settle().said
    saved.save(ui.window.document.state, path := tmp_path / "a.headscope")
    assert json.loads(path.read_bytes())["other_model"]["model"]["source"] == "./tuned"
    assert saved.read_file(path).state == ui.window.document.state
    ui.click(ui.editors.swap).check()
    assert ui.store.state.other_model.model.source == str(base)
    assert not ui.click(ui.editors.close_b).check().store.state.has_b


@pytest.mark.slow
def test_b_is_another_step_or_the_model_untrained(launch, tiny, tmp_path):
    for step in (100, 2000):
        at_step(tiny("gpt2"), tmp_path / "run" / f"checkpoint-{step}", step)
    ui = launch("a cat of the", "--model", tmp_path / "run").settle()
    menu = ui.window.models.comparisons
    assert not ui.choose("This step", menu).check().wall.content.values.any()
    ui.store.update(step=100)
    assert ui.check().wall.content.values.min() > 0 and "2,000" in ui.editors.model_b.text()
    close(copied(ui)["changes"], ui.wall.content.values)
    ui.choose("This model, untrained", menu).check()
    close(copied(ui)["changes"], ui.wall.content.values)
    ui.window.models.compare_with("step:7")
    assert "cannot be had at step 7" in ui.check().window.remarks.label.text()


def test_the_same_model_as_b_leaves_the_question_as_it_is(launch):
    ui = launch("the cat sat", "--model", "toy", "--view", "effects", "--target", " dog").check()
    alone = ui.store.frame.focus.question
    ui.window.models.compare_with("toy")
    asked = ui.check().store.frame.focus.question
    assert asked == alone._replace(other_logit_diff=alone.logit_diff) and not asked.rival


def test_a_model_that_cannot_be_b_is_refused_and_a_goes_on(
    launch, tiny, tmp_path, monkeypatch, capsys
):
    ui = launch("a cat", "--model", tiny("gpt2"), "--compare-model", "toy").check()
    assert "cannot be compared: the first has" in ui.window.remarks.label.text()
    arguments = "--model", tiny("gpt2"), "--compare-model", "toy", "--export", tmp_path / "a.csv"
    assert cli.main([*map(str, arguments)]) == 2 and "cannot be compared" in capsys.readouterr().err
    for module in (assembly, second_model):
        monkeypatch.setattr(module, "free_memory", lambda device: 10)
    for source in ("untrained", str(at_step(tiny("gpt2"), tmp_path / "tuned", 9))):
        ui.window.models.compare_with(source)
        remarks = ui.settle().window.remarks.label.text()
        assert "beside" in remarks and "memory is free" in remarks and ui.grid.data


def test_a_files_model_b_is_not_downloaded_unasked(launch, tiny, hub, tmp_path, capsys):
    state = State(ModelChoice(str(tiny("gpt2"))), other_model=OtherModel(ModelChoice("some/one")))
    saved.save(state, path := tmp_path / "a.headscope")
    ui = launch(path).settle()
    assert Task.OTHER_MODEL in ui.store.frame.stopped and ui.editors.fetch.text() == "Download"
    assert cli.main([str(path), "--export", str(tmp_path / "a.csv")]) == 2
    assert "--compare-model some/one" in capsys.readouterr().err and not hub.requests


def test_a_file_notices_that_model_b_has_changed(launch, tiny, tmp_path, capsys):
    tuned = at_step(tiny("gpt2"), tmp_path / "tuned", 9)
    path = tmp_path / "a.headscope"
    assert cli.main([f"--model={tiny('gpt2')}", f"--compare-model={tuned}", f"--save={path}"]) == 0
    assert not launch(path).settle().error
    shutil.rmtree(tuned)
    at_step(tiny("gpt2"), tuned, 900)
    assert "Model B's weights are not those" in launch(path).settle().error
    assert cli.main([str(path), f"--export={tmp_path / 'a.svg'}", "--no-caption"]) == 0
    assert "Model B's weights" in capsys.readouterr().err
    assert "A less B" in (tmp_path / "a.svg").read_text("utf-8")


@pytest.mark.slow
def test_a_rule_does_not_read_word_classes_from_model_b(ui):
    text = "The cat and the cats saw a dog, and the dogs saw them"
    rule = GridChoices(pattern=Pattern.RULE)
    ui.store.update(text=text, head=(4, 3), grid=rule)
    assert ui.settle().grid.data.values.any()
    ui.window.session.compare_with(OtherModel(untrained=True))
    ui.store.update(side=Side.DIFFERENCE)
    assert ui.settle().store.frame.subtracts and not ui.grid.data.values.any()
