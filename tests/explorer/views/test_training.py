"""By training, and a model's timeline, in the window."""

import gc
import shutil
import weakref
from dataclasses import replace

import numpy as np
import pytest
from PySide6.QtCore import QPointF

from headscope.explorer import cli
from headscope.explorer.compute import engine
from headscope.explorer.compute.scheduler import Task
from headscope.explorer.document import saved
from headscope.explorer.document.model_choice import ModelChoice
from headscope.explorer.document.state import State
from headscope.explorer.exports.script import script
from headscope.explorer.registry import View
from headscope.explorer.session import watcher
from headscope.explorer.views.training import content
from headscope.models import load
from headscope.models.assumptions import LoadOptions
from headscope.models.loading import timelines
from headscope.models.loading.catalog import CATALOG
from headscope.models.loading.steps import FINAL, checkpoints_in
from headscope.models.training.task_heads import TaskHeads
from headscope.models.work import finish
from support.checkpoints import at_step
from support.driver import RIGHT
from support.fresh import close, fresh_run
from support.oracle import oracle, run
from support.texts import CAT


def curve(ui, plot, which=0):
    return ui.view.curves.data.plots[plot].curves[which].values


def drag_to(ui, place):
    curves = ui.view.curves
    return ui.click(curves, QPointF(curves.figure.x(place), 60))


@pytest.mark.slow
def test_training_is_live_takes_typing_and_keeps_the_earlier_curve(launch):
    ui = launch("--model", "toy", "--view", "training").settle()
    frames = []
    view = ui.view
    view.form.numbers["layers"].setValue(1)
    assert "stuck" in ui.click(view.train).check().view.finding.headline.text()
    stuck = curve(ui, 0).copy()

    ui.store.framed.connect(lambda: frames.append(ui.store.frame))
    view.form.numbers["layers"].setValue(2)
    ui.click(view.train).wait(lambda: ui.store.frame and 0 < ui.store.frame.timeline.step < 400)
    ui.type(" piano").check()
    live = [each for each in frames if each and each.running is Task.TRAINING]
    assert any(each.state.text.endswith("piano") for each in live)
    assert len({each.wall.values[..., 5, :5].tobytes() for each in live}) > 10
    expected = fresh_run(ui.store.frame.timeline.recipe)
    assert_same = np.testing.assert_array_equal
    assert_same(curve(ui, 0), np.float32(expected.accuracy))
    assert_same(curve(ui, 0, 1), stuck)
    assert "It learnt to copy" in view.finding.headline.text() and "honey" in view.words.text()

    ui.wait(lambda: ui.store.state.head == expected.training.result.answer_head.head)
    frame = ui.settle().store.frame
    other = replace(frame, timeline=replace(frame.timeline, task_heads=TaskHeads(None, None)))
    assert "another route" in content.statement(other, frame.focus.view).headline
    assert (
        ui.press("Ctrl+Z", ui.editor).press("Ctrl+Z").press("Ctrl+Z").settle().editor.text() == CAT
    )


@pytest.mark.slow
def test_training_can_be_stopped_and_resumed(launch):
    ui = launch("--model", "tiny:article", "--view", "training")
    ui.wait(lambda: ui.store.frame and ui.store.frame.timeline.step > 0)
    assert (
        "Stopped at step" in ui.click(ui.window.status.cancel).settle().view.finding.headline.text()
    )
    assert "finds its article" in ui.check().view.finding.headline.text()


@pytest.mark.slow
def test_dragging_moves_every_room_and_neither_blanks_nor_fits(
    launch, tmp_path, monkeypatch, answer
):
    monkeypatch.setenv("HEADSCOPE_CACHE", str(tmp_path / "cache"))
    ui = launch(
        "these old fish are wet and this deer", "--model", "tiny:article", "--view", "training"
    )
    frames = []
    slider = ui.settle().window.timeline.slider
    assert ui.store.frame.rules
    ui.store.framed.connect(lambda: frames.append(ui.store.frame))
    for place in (0, 3, 7):
        assert drag_to(ui, place).settle().store.frame.timeline.step == 10 * place
    assert all(each and each.focus and not each.rules for each in frames)
    for view in (View.SPACE, View.SOURCES, View.READ, View.PROBE):
        ui.open_view(view)
        ui.press("Left", slider).check()
    assert ui.store.frame.timeline.step == 30
    ui.click(ui.card.modes.buttons["mean"]).settle()
    frames.clear()
    monkeypatch.setattr(engine, "GLIMPSE", 100)
    ui.press("Right", slider).settle().press("Left").settle()
    assert frames and all(x.masks and x.focus.view.probe.is_whole for x in frames)
    ui.press("Ctrl+Shift+M")

    ui.open_view(View.TRAINING)
    names = {}
    exec(script(ui.store.frame), names)
    close(names["link"], curve(ui, 1))
    close(names["loss"], curve(ui, 2))
    close(names["grid"], ui.grid.data.values)
    answer(tmp_path / "model")
    assert not ui.choose("Save this model").error
    close(load(tmp_path / "model").run(ui.editor.text()).logits(), names["logits"])
    assert "there already" in ui.choose("Save this model").error

    ui.window.document.save_as(path := tmp_path / "a.headscope")
    again = launch("--open", path).check()
    assert again.store.frame.timeline.step == 30
    assert np.array_equal(again.grid.data.values, ui.grid.data.values)
    for name in ("a.csv", "a.svg"):
        assert cli.main(["--open", str(path), "--export-view", str(tmp_path / name)]) == 0
    assert len((tmp_path / "a.csv").read_text("utf-8").splitlines()) == 32
    assert "Tiny article model, step 30" in (tmp_path / "a.svg").read_text("utf-8")


@pytest.mark.slow
def test_a_users_run_in_step_order_with_damaged_and_new_checkpoints(
    launch, tiny, tmp_path, answer, monkeypatch
):
    monkeypatch.setattr(watcher, "WATCH", 30)
    opened = []
    load_work = timelines.load_work

    def watched(*arguments):
        model = yield from load_work(*arguments)
        opened.append(weakref.ref(model.transformer))
        return model

    monkeypatch.setattr(timelines, "load_work", watched)
    steps = [50, 200, 1000, 1500, 2000, 2500]
    root = answer(tmp_path / "run")
    folders = {n: at_step(tiny("gpt2"), root / f"checkpoint-{n}", n) for n in steps}
    at_step(tiny("llama"), root / "checkpoint-60", 0)
    shutil.move(folders[50] / "tokenizer.json", root)
    good = (weights := folders[1000] / "model.safetensors").read_bytes()
    weights.write_bytes(good[:999])

    ui = launch("--model", "toy", "--view", "training", "--head", "0.1").settle()
    ui.choose("Open a folder of checkpoints").check()
    ui.click(ui.grid, ui.grid.figure.cell_rect(5, 2).center(), RIGHT).check()
    data = ui.view.curves.data
    followed = ui.store.frame.focus.view
    assert data.steps == ["50", "60", "200", "1,000", "1,500", "2,000", "2,500"]
    assert data.crossed == {1, 3} and "not the same kind" in data.describe(1)
    ids = list(ui.store.frame.tokens.ids)
    for place, step in (0, 50), (4, 1500):
        theirs = run(oracle(folders[step]), ids)
        close(curve(ui, 0)[place], theirs.attentions[0][0, 1, followed.query, followed.key])
        close(
            curve(ui, 1)[place],
            -theirs.logits[0].log_softmax(1)[range(len(ids) - 1), ids[1:]].mean(),
        )
    gc.collect()
    assert len(opened) >= 5 and sum(each() is not None for each in opened) <= 3

    assert drag_to(ui, 0).settle().press("Right").settle().press("Right").check()
    assert ui.store.frame.timeline.step == 200
    assert drag_to(ui, 3).check().store.frame.timeline.step == 200
    assert "Step 1,000 is skipped" in ui.window.timeline.note.text()
    weights.write_bytes(good)
    ui.wait(lambda: ui.store.frame.timeline.step == 1000)
    drag_to(ui, 6).settle()
    at_step(tiny("gpt2"), tmp_path / "new", 3000).rename(root / "checkpoint-3000")
    ui.wait(lambda: ui.store.frame.timeline.step == 3000)
    assert np.isnan(curve(ui.check(), 0)).sum() == 1
    file = answer(tmp_path / "a.headscope")
    assert ui.choose("Save as").settle() and saved.read_file(file).state.step == 3000
    shutil.rmtree(root)
    ui.wait(lambda: not ui.store.frame.timeline.steps)
    assert ui.type(" too").settle().store.frame.focus and not ui.notices.faults


def test_which_names_count_as_steps(tmp_path, launch, answer):
    files = ["ckpt_100.pt", "model_step=20_loss=1.5.pth", "iter3.safetensors", "model-7.bin"]
    for name in [*files, "optimizer_100.pt", "notes_5.txt", "gpt2.pt", "model-00001-of-00002.bin"]:
        (tmp_path / name).write_bytes(b"")
    for name in ("checkpoint-500", "epoch9", "tmp-checkpoint-600", "gpt2"):
        (tmp_path / name).mkdir()
    assert list(checkpoints_in(tmp_path).locations) == [3, 7, 9, 20, 100, 500]
    for name in ("ckpt_2k.pt", "checkpoint_1_1500.pt", "ckpt.pt", "epoch9/ckpt.pt"):
        (tmp_path / name).write_bytes(b"")
    found = checkpoints_in(tmp_path).locations
    assert list(found)[-3:] == [1500, 2000, FINAL]
    assert found[9].source.endswith("ckpt.pt")
    for name in ("model.safetensors", "config.json"):
        (tmp_path / name).write_bytes(b"")
    assert list(checkpoints_in(tmp_path).locations) == [500, FINAL]
    answer(tmp_path / "gpt2")
    ui = launch("--model", "toy", "--view", "training").settle()
    assert "no checkpoints" in ui.choose("Open a folder of checkpoints").error


@pytest.mark.slow
def test_pythias_steps_download_only_when_asked(launch, tiny, hub, tmp_path):
    repo = CATALOG["pythia-70m"].repo
    early = at_step(tiny("neox"), tmp_path / "early", 2000)
    hub.repos |= {repo: tiny("neox"), f"{repo}@step1000": early}
    ui = launch("--model", "pythia-70m").settle()
    bar = ui.window.timeline
    assert not bar.isVisible() and ui.store.frame.rules
    assert "needs two steps" in ui.open_view(View.TRAINING).finding.headline.text()

    hub.requests.clear()
    drag_to(ui, 6).settle().window.session.start_all()
    assert ui.settle().store.frame.timeline.step == 143000 and not hub.requests
    assert "Step 1,000 is not here" in bar.note.text()
    ui.click(bar.download).settle()
    assert np.isfinite(curve(ui, 0)).sum() == 2
    theirs = run(oracle(early), list(ui.store.frame.tokens.ids))
    close(ui.grid.data.values, theirs.attentions[2][0, 2])

    drag_to(ui, 7).settle().click(bar.download).settle()
    assert ui.view.curves.data.crossed == {7} and ui.store.frame.timeline.step == 1000


@pytest.mark.parametrize(
    "turns", [1, pytest.param(3, marks=pytest.mark.linux("deleting of a file that is open"))]
)
def test_a_checkpoint_that_goes_while_it_is_read_and_a_stray_from_another_run(
    tiny, tmp_path, turns
):
    for step in (10, 20, 30):
        at_step(tiny("gpt2"), tmp_path / f"step{step}", step)
    at_step(tiny("llama"), tmp_path / "step40", 0)
    _, timeline = finish(timelines.open_work(str(tmp_path), LoadOptions(), "cpu"))
    reading = timeline.open(10)
    for _ in range(turns):
        next(reading)
    shutil.rmtree(tmp_path / "step10")
    timeline.scan()
    timeline.refresh()
    assert finish(reading) is None is finish(timeline.open(40))
    timeline.scan()
    timeline.refresh()
    assert timeline.usable == [20, 30]


def test_a_step_that_is_gone_damaged_or_a_copy_is_named(run, tiny, tmp_path):
    for step, weights in ((100, 100), (200, 100), (300, 300)):
        at_step(tiny("llama"), tmp_path / "run" / f"checkpoint-{step}", weights)
    (tmp_path / "run/checkpoint-300/model.safetensors").write_bytes(b"cut")
    code, said = run("--model", "run", "--view", "training", "--export-view", "a.csv")
    assert code == 0 and "Step 300 is skipped" in said
    assert "very same weights, so nothing changes between them: step 100, step 200" in said
    for step in (150, 300):
        saved.save(State(ModelChoice(str(tmp_path / "run")), step=step), tmp_path / "f.headscope")
        code, said = run("--open", "f.headscope", "--export", "b.csv")
        assert code == 2 and f"saved at step {step}" in said and not (tmp_path / "b.csv").exists()


@pytest.mark.parametrize(
    ("names", "steps"),
    [
        ("model_pg_1000 model_pg_2000 model_pg_2417_interrupted", [1000, 2000, 2417]),
        ("epoch_1_step_50 epoch_1_step_100 epoch_2_step_50 epoch_10_step_0", [50, 100, 150, 151]),
        ("epoch=0-step=50 epoch=1-step=100", [50, 100]),
        ("epoch_1_batch_500 epoch_2_batch_100", [500, 600]),
        ("model_1000_loss_3 model_2000_loss_2", [1000, 2000]),
        ("model_2025-01-30 model_2025-02-02", [20250130, 20250202]),
        ("step_2_000 step_2.5k", [2000, 2500]),
    ],
)
def test_every_checkpoint_of_a_run_is_on_its_timeline_in_order(tmp_path, names, steps):
    for name in [*names.split(), "best"]:
        (tmp_path / f"{name}.pth").touch()
    places, remarks = checkpoints_in(tmp_path)
    assert list(places) == steps and "Not on the timeline: best.pth." in remarks[0]
    assert [x.source for x in places.values()] == [f"{tmp_path / x}.pth" for x in names.split()]
