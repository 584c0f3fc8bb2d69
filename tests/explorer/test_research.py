"""A researcher's whole question in the window: sets, MLPs, a suggested B, and a second model."""

import csv
import json
import shutil
from dataclasses import replace

import pytest
from numpy.testing import assert_allclose

from headscope.explorer import cli
from headscope.explorer.compute import second_model
from headscope.explorer.compute.scheduler import Task
from headscope.explorer.document import saved
from headscope.explorer.document.model_choice import ModelChoice, OtherModel
from headscope.explorer.document.state import Answer, Pair, Side, State
from headscope.explorer.exports.export import Style, export_view
from headscope.explorer.exports.script import script
from headscope.explorer.registry import View
from headscope.explorer.tables import pairs
from headscope.explorer.views.circuit.choices import GREATER_THAN, WAR, CircuitChoices
from headscope.explorer.views.effects.choices import EffectsChoices, Method
from headscope.models import compare_models, load
from headscope.models.loading import assembly
from support.checkpoints import at_step
from support.driver import RIGHT
from support.fresh import close

PAIRS = (
    Pair("a cat of the to", "", " the, a", " of"),
    Pair("a big red dog of the to", "", " a", ""),
    Pair("a of a of the to", "", " of", " the, a"),
)


def copied(ui):
    names = {}
    exec(script(ui.settle().store.frame), names)
    return names


def table(ui):
    text = b"".join(export_view(ui.settle().store.frame, ".csv")).decode("utf-8-sig")
    return list(csv.reader(text.splitlines()))


def test_a_range_is_typed_and_each_side_has_its_chance(ui):
    ui.replace_text(WAR).open_view(View.EFFECTS)
    ui.type("33-99", ui.fields[Answer.TARGET]).type("00-32", ui.fields[Answer.RIVAL]).check()
    assert "“33–99” has a chance of 97.8%, and “00–32” 2.1%." in ui.said
    assert "local linear split" in ui.said
    close(copied(ui)["effects"], ui.view.map.content.values)
    assert float({row[0]: row[1] for row in table(ui)}["chance in A"]) == pytest.approx(0.978, 1e-3)
    ui.open_view(View.LAYERS)
    ui.check().type(", 40", ui.fields[Answer.RIVAL]).settle()
    assert "both have “40”" in ui.store.frame.focus.view.problem


def test_each_row_of_a_file_may_have_its_own_set():
    row = {"text": "The keys", "answers": [" are", " were"], "wrong_answers": [" is"]}
    as_pandas = "text,target,against\nThe keys,\"[' are', ' were']\",\" is\""
    for text in json.dumps([row]), as_pandas:
        assert pairs.read_pairs(text).pairs == (Pair("The keys", "", "[' are', ' were']", " is"),)


@pytest.mark.parametrize("method", list(Method))
def test_every_method_runs_over_a_set_with_its_standard_error(launch, tiny, method):
    ui = launch("--model", tiny("llama")).settle()
    needs_b = method in (Method.PATCH, Method.TOKENS)
    fitted = tuple(replace(x, other=x.text.replace("of the", "to the") * needs_b) for x in PAIRS)
    ui.store.set(ui.store.state.with_pairs(fitted).choosing(EffectsChoices(method, layers=1)))
    study = ui.check().store.frame.focus.view
    names = copied(ui)
    assert study.done == 3 and "standard error" in ui.said
    assert_allclose(study.effect.mean, names["effects"], atol=2e-3)
    assert_allclose(study.effect.error, names["errors"], atol=2e-3)
    close(ui.view.study.ranking.columns[3].values[0], names["errors"][study.ranked[0]])
    rows = table(ui)
    assert rows[-1][0] == "standard error"
    assert f"{study.effect.error[study.ranked[0]]!s}" in rows[-1]
    with_words, bare = (
        export_view(ui.store.frame, ".svg", style=Style(has_caption=x)).decode()
        for x in (True, False)
    )
    for words in "3 texts such as “a cat of the to”", "standard error", ">layer<":
        assert words in bare
    assert "Over the pairs" in with_words and "Over the pairs" not in bare


def test_one_choice_says_what_heads_are_replaced_with(launch, tiny):
    ui = launch("a cat of the", "--model", tiny("gpt2"), "--view", "effects").settle()
    bar = ui.view.bar
    assert not bar.replacements.isVisible()
    ui.click(bar.methods.buttons[Method.ZERO]).click(bar.replacements.buttons[Method.MEAN]).check()
    ui.click(bar.methods.buttons[Method.DIRECT]).click(bar.methods.buttons[Method.ZERO]).check()
    assert ui.store.state.of(EffectsChoices).method is Method.MEAN


def test_an_mlp_is_a_node_with_links_and_a_real_patch(ui):
    ui.store.try_example(GREATER_THAN)
    view = ui.check().view
    assert ui.said.startswith("These 14 heads and MLPs make 75% of the difference between A and B.")
    box = view.nodes.index((9, 12, 12))
    ui.click(view.canvas, view.canvas.box_rect(box).center()).settle()
    assert view.canvas.marked == box and view.feeds.links[0].sender == (9, 1, 12)
    assert "alone from B, it is +1.88" in view.feeds.note.text()
    measured = {row[1]: float(row[-1]) for row in table(ui) if row[0] == "real run"}
    assert measured["share of the difference"] == pytest.approx(copied(ui)["faithfulness"], 1e-3)
    assert measured["MLP 9"] == pytest.approx(1.88, abs=0.01)
    ui.click(view.canvas, view.canvas.box_rect(box).center(), RIGHT).settle()
    assert ui.store.frame.masks.written() == {"mlp 9": "zero"}
    ui.click(view.mlps).check()
    assert not ui.store.state.of(CircuitChoices).mlps and all(x[1] < 12 for x in view.nodes)


def test_a_suggested_b_is_taken_with_one_click(ui):
    ui.replace_text("Monday, Tuesday, Wednesday,").open_view(View.CIRCUIT)
    ui.settle()
    offer = (offers := ui.view.suggestions).offered[0]
    ui.click_row(offers.table, 0).check()
    assert ui.store.state.other == offer.text and ui.view.nodes and not offers.isVisible()
    assert ui.store.frame.focus.question.other_lead < 0 < ui.store.frame.focus.question.lead
    assert ui.press("Ctrl+Z", ui.editor).settle().store.state.other is None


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
    assert ui.store.frame.opened.about.title == "tuned"
    close(copied(ui)["grid"], ui.grid.data.values)
    assert ui.window.session.weights.fingerprint == both[0].about.fingerprint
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
    assert "cannot be had at step 7" in ui.check().window.text.remarks.text()


def test_the_same_model_as_b_leaves_the_question_as_it_is(launch):
    ui = launch("the cat sat", "--model", "toy", "--view", "effects", "--target", " dog").check()
    alone = ui.store.frame.focus.question
    ui.window.models.compare_with("toy")
    asked = ui.check().store.frame.focus.question
    assert asked == alone._replace(other_lead=alone.lead) and not asked.rival


def test_a_model_that_cannot_be_b_is_refused_and_a_goes_on(
    launch, tiny, tmp_path, monkeypatch, capsys
):
    ui = launch("a cat", "--model", tiny("gpt2"), "--compare-model", "toy").check()
    assert "cannot be compared: the first has" in ui.window.text.remarks.text()
    arguments = "--model", tiny("gpt2"), "--compare-model", "toy", "--export", tmp_path / "a.csv"
    assert cli.main([*map(str, arguments)]) == 2 and "cannot be compared" in capsys.readouterr().err
    for module in (assembly, second_model):
        monkeypatch.setattr(module, "free_memory", lambda device: 10)
    for source in ("untrained", str(at_step(tiny("gpt2"), tmp_path / "tuned", 9))):
        ui.window.models.compare_with(source)
        remarks = ui.settle().window.text.remarks.text()
        assert "beside" in remarks and "memory is free" in remarks and ui.grid.data


def test_a_files_model_b_is_not_downloaded_unasked(launch, tiny, hub, tmp_path, capsys):
    state = State(ModelChoice(str(tiny("gpt2"))), other_model=OtherModel(ModelChoice("some/one")))
    saved.save(state, path := tmp_path / "a.headscope")
    ui = launch(path).settle()
    assert Task.OTHER_MODEL in ui.store.frame.stopped and ui.editors.fetch.text() == "Download"
    assert cli.main([str(path), "--export", str(tmp_path / "a.csv")]) == 2
    assert "--compare-model some/one" in capsys.readouterr().err and not hub.requests


def test_a_file_and_a_script_name_the_revision_and_the_plane_exports(ui, answer, tmp_path):
    ui.open_view(View.SPACE)
    revision = ui.settle().store.opened.about.revision
    assert len(revision) == 40 and f"revision={revision!r}" in script(ui.store.frame)
    assert_allclose(copied(ui)["points"], ui.view.plane.data.points, atol=2e-3)
    drawn = export_view(ui.store.frame, ".svg").decode()
    assert "x: along the query" in drawn and drawn.count("<circle") == len(
        ui.view.plane.data.points
    )
    answer(path := tmp_path / "a.headscope")
    ui.choose("Save as")
    file = saved.read_file(path)
    assert file.weights.revision == revision and revision in file.model_remark("other weights")


def test_a_pair_whose_sides_share_a_token_is_skipped(launch, tiny):
    ui = launch("--model", tiny("gpt2")).settle()
    ui.store.take_pairs((*PAIRS, Pair("a", "", " the, a", " a"), Pair("a", "", " a", " a")))
    assert ui.check().store.frame.focus.view.skipped.keys() == {3, 4} and "both have" in ui.said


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
    assert "A less B" in (tmp_path / "a.svg").read_text()
