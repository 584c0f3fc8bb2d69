"""Opening, downloading and reloading models in the window."""

import shutil
import weakref

import numpy as np
import psutil
import pytest
import torch
from PySide6.QtWidgets import QInputDialog

from headscope.explorer.compute import inputs, reference_jobs
from headscope.explorer.views.effects.choices import Method
from headscope.models import HeadscopeError, load
from headscope.models.analysis.attribution import sweeps
from headscope.models.loading.catalog import CATALOG
from support.checkpoints import Book
from support.driver import RIGHT
from support.panel_checks import check_numbers
from support.texts import CAT


def title(ui):
    return ui.settle().window.models.text().removesuffix("  ▾")


@pytest.mark.slow
def test_the_window_is_up_before_the_model(launch, gpt2):
    ui = launch()
    assert ui.store.model_info is None
    assert "Opening GPT-2" in ui.notices.model.label.text()
    ui.type("!").check()
    assert ui.ribbon.labels[-1] == "!"
    assert not ui.notices.model.isVisible()


@pytest.mark.slow
def test_the_wall_the_choice_and_the_masks_follow_the_model(launch, monkeypatch):
    monkeypatch.setattr(reference_jobs, "FIT", 0)
    ui = launch("--model", "smollm2-135m", "--head", "29.8")
    models = []
    for caption, last in [("SmolLM2", (29, 8)), ("DistilGPT-2", (5, 11)), ("GPT-2", (11, 11))]:
        ui.settle().choose(caption, ui.window.models.menu()).settle()
        assert ui.wall.shape == (last[0] + 1, last[1] + 1)
        ui.store.choose_head(last)
        check_numbers(ui.click_head(last, RIGHT).settle())
        assert last in ui.wall.badges
        models.append(weakref.ref(ui.window.session._engine.model))
    assert [model() is None for model in models] == [True, True, False]


@pytest.mark.slow
def test_the_last_of_32_heads_can_be_reached(launch, tiny):
    ui = launch("--model", tiny("llama-32-heads"), "--head", "2.30").settle()
    ui.press("Right", ui.wall).check()
    assert ui.wall.item_at(ui.wall.tile((2, 31)).center()) == (2, 31)
    assert ui.wall.viewport_rect.contains(ui.wall.tile((2, 31)))


def test_the_menu_says_what_is_downloaded_and_lists_recent_models(ui, tiny, answer, request):
    answer(tiny("qwen3"))
    ui.choose("Open folder").check()
    menu = ui.window.models.menu()
    menu.aboutToShow.emit()
    assert ui.action(tiny("qwen3").name, menu).isChecked()
    assert menu.actions()[0].text() == "GPT-2 small\t548 MB, downloaded"
    request.getfixturevalue("hub")
    menu.aboutToShow.emit()
    assert menu.actions()[0].text() == "GPT-2 small\t548 MB, to download"


@pytest.mark.slow
def test_a_dropped_checkpoint_asks_for_its_head_count(ui, tmp_path, monkeypatch):
    torch.save(Book().state_dict(), path := tmp_path / "a&b &lt;.pth")
    assert "how many heads" in ui.drop(path).check().notices.model.label.text()
    monkeypatch.setattr(QInputDialog, "getInt", lambda *_: (4, True))
    ui.click(ui.notices.model.buttons["Set the head count…"]).check()
    assert (title(ui), ui.editor.text()) == ("a&&b &&lt;.pth", CAT)
    assert ui.wall.shape == (2, 4)


def test_reload_reads_new_weights_and_survives_a_half_written_file(launch, tiny, tmp_path):
    folder = shutil.copytree(tiny("gpt2"), tmp_path / "training")
    ui = launch("--model", folder).settle()
    before = ui.grid.data.values
    weights = folder / "model.safetensors"
    weights.write_bytes(weights.read_bytes()[:5000])
    ui.press("Ctrl+R").settle()
    assert "cut short" in ui.notices.model.label.text()
    assert np.array_equal(ui.grid.data.values, before)
    shutil.copytree(tiny("neox"), folder, dirs_exist_ok=True)
    ui.click(ui.notices.model.buttons["Retry"]).settle()
    assert not np.array_equal(ui.grid.data.values, before)
    assert not ui.notices.model.isVisible()


@pytest.mark.slow
def test_the_open_model_stays_usable_during_a_download_and_after_cancel(ui, hub, tiny, monkeypatch):
    hub.repos["test/tiny"] = tiny("llama")
    hub.fault = "stall"
    monkeypatch.setattr(QInputDialog, "getText", lambda *_: (" test/tiny ", True))
    ui.choose("Open from the hub").wait(lambda: "safetensors" in ui.notices.model.label.text())
    ui.type(" today").wait(lambda: ui.ribbon.labels[-1] == "today")
    ui.click(ui.notices.model.buttons["Cancel"])
    assert (title(ui), ui.store.state.model.source) == ("GPT-2 small", "gpt2")
    ui.wait(lambda: not psutil.Process().children())


@pytest.mark.slow
def test_the_toy_stands_in_while_gpt2_downloads_or_fails(launch, hub, tiny):
    ui = launch().settle()
    banner = ui.notices.model
    assert title(ui).startswith("Toy")
    assert "toy model is open in its place" in banner.label.text()
    hub.repos[CATALOG["gpt2"].repo] = tiny("gpt2")
    hub.fault = "stall"
    ui.click(banner.buttons["Retry"]).wait(lambda: "safetensors" in banner.label.text())
    assert banner.bar.isVisible()
    assert "Meanwhile, try the hand-wired toy" in banner.label.text()
    assert ui.wall.head == (0, 0)
    hub.released.set()
    assert title(ui) == "GPT-2 small"
    assert ui.wall.head == (2, 2)


@pytest.mark.slow
def test_closing_does_not_wait_for_a_stalled_download(launch, hub, tiny):
    hub.repos[CATALOG["gpt2"].repo] = tiny("gpt2")
    hub.fault = "stall"
    ui = launch()
    ui.wait(lambda: "safetensors" in ui.notices.model.label.text())
    ui.window.close()
    assert not hub.released.is_set()
    assert not psutil.Process().children()


@pytest.mark.parametrize("flags", [["--head", "5.0"], ["--mask", "0.2"], ["--token", "8"]])
def test_an_argument_that_the_model_lacks_gets_a_banner(launch, flags):
    ui = launch("--model", "toy", *flags)
    ui.check()
    assert "Choose one from" in ui.error


def test_an_unexpected_error_is_shown_and_logged_and_keeps_the_text(ui, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(inputs, "read_logits", lambda *_: 1 / 0)
        ui.type("!").settle()
    ui.expected_faults = 1
    assert "ZeroDivisionError" in ui.error
    assert "Traceback" in ui.window.preferences.log.read_text("utf-8")
    assert ui.editor.text() == CAT + "!"
    assert ui.grid.data is None  # and not the numbers of the text before
    ui.click(ui.notices.error.buttons["Dismiss"]).type("!").check()


@pytest.mark.slow
def test_a_checkpoint_refused_for_its_head_count_can_be_given_one(
    launch, gpt2, tmp_path, monkeypatch
):
    torch.save(Book(width=24, heads=3).state_dict(), path := tmp_path / "odd.pt")
    ui = launch("--model", path).settle()
    assert "Set the head count" in ui.notices.model.label.text()
    monkeypatch.setattr(QInputDialog, "getInt", lambda *_: (3, True))
    assert ui.choose("Set the head count").settle().wall.shape == (2, 3)


def test_a_sweep_that_failed_can_be_started_again(launch, monkeypatch):
    ui = launch("--model", "toy", "--view", "effects").settle()
    with monkeypatch.context() as patch:
        patch.setattr(sweeps, "_OneAtATime", lambda *_: 1 / 0)
        ui.click(ui.view.bar.methods.buttons[Method.ZERO]).settle()
    ui.expected_faults = 1
    ui.click(ui.notices.error.buttons["Dismiss"]).click(ui.view.finding.start).check()
    assert len(ui.view.ranked) == 2


def test_a_toy_with_added_words_still_opens(launch):
    ui = launch("this zebra", "--model", "toy:noun=zebra,article=this", "--head", "0.0").check()
    assert ui.grid.data.values[2, 1] > 0.99
    with pytest.raises(HeadscopeError, match="no kind of word"):
        load("toy:verb=go")
