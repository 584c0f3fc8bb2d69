import csv
import random
import subprocess
from dataclasses import replace
from xml.etree import ElementTree

import numpy as np
import pytest
from PIL import Image
from PySide6.QtWidgets import QApplication

from headscope import models
from headscope.explorer.document.state import GridChoices, Pattern
from headscope.explorer.registry import View
from headscope.explorer.views.effects.choices import EffectsChoices, Method
from headscope.models.core.scoring import Stage
from support.driver import RIGHT, close
from support.texts import CAT, DRINK, MARKUP, awkward

SVG = "{http://www.w3.org/2000/svg}"


def rendered(path):
    """By a second program."""
    picture = path.with_name("rendered.png")
    commands = {
        ".svg": ["rsvg-convert", path, "-o", picture],
        ".pdf": ["pdftoppm", "-png", "-singlefile", "-r", "96", path, picture.with_suffix("")],
    }
    subprocess.run(commands[path.suffix], check=True)
    return Image.open(picture).convert("RGB")


@pytest.mark.parametrize("suffix", [".svg", ".pdf"])
@pytest.mark.parametrize("what", ["Grid", "Tokens"])
@pytest.mark.parametrize("text", [CAT, DRINK * 12], ids=["short", "long"])
def test_a_vector_figure_looks_like_our_own_picture_of_it(ui, tmp_path, answer, suffix, what, text):
    ui.replace_text(text).choose("Dark")
    for name in ("a.png", "a" + suffix):
        path = answer(tmp_path / name)
        ui.choose(f"{what} as a figure")
    # Two programs smooth their letters differently, so both pictures are shrunk first.
    picture = rendered(path)
    size = picture.width // 4, picture.height // 4
    pictures = picture, Image.open(tmp_path / "a.png").convert("RGB")
    theirs, ours = (np.array(each.resize(size), int) for each in pictures)
    assert theirs[0, 0].tolist() == [255, 255, 255]  # light, though the window is dark
    assert abs(ours - theirs).mean() < abs(ours - 255).mean() / 3
    assert b"<image" not in path.read_bytes() and b"/Subtype /Image" not in path.read_bytes()


def test_an_svg_has_its_labels_as_text_in_their_rows_and_a_caption(ui, tmp_path, answer):
    answer(tmp_path / "a.svg")
    ui.replace_text(MARKUP).click_head((4, 11), RIGHT).settle().choose("Grid as a figure")
    root = ElementTree.parse(tmp_path / "a.svg").getroot()
    texts = list(root.iter(f"{SVG}text"))
    said = " ".join(text.text for text in texts)
    assert "GPT-2 small, head 3.2" in said
    assert "4.11 (zero)" in said
    cells = [r for r in root.iter(f"{SVG}rect") if r.get("width") == r.get("height") != "10"]
    tops, side = sorted({float(cell.get("y")) for cell in cells}), float(cells[0].get("height"))
    left = min(float(cell.get("x")) for cell in cells)
    labels = [(float(t.get("y")), t.text) for t in texts if float(t.get("x")) < left]
    rows = ["".join(text for y, text in labels if top < y < top + side) for top in tops]
    assert rows == list(ui.ribbon.labels)


def test_a_csv_holds_the_grid_and_keeps_tokens_as_text(ui, gpt2, tmp_path, answer):
    text = '=SUM(1)\n-\n+\n@\n007,"猫'
    path, trace = answer(tmp_path / "a.csv"), gpt2.run(text)
    ui.replace_text(text).choose("Grid as CSV")
    assert path.read_bytes().startswith(b"\xef\xbb\xbf")
    header, *rows = csv.reader(path.read_text("utf-8-sig").splitlines())
    labels = [f"[{n}] {label}" for n, label in enumerate(trace.labels)]
    assert header[1:] == [row[0] for row in rows] == labels
    numbers = np.array([row[1:] for row in rows], np.float32)
    assert np.array_equal(numbers, ui.grid.data.values)
    close(numbers, trace.attention((3, 2)))


def test_an_npz_holds_the_traces_numbers(ui, gpt2, tmp_path, answer):
    answer(tmp_path / "a.npz")
    ui.choose("Head as .npz")
    trace = gpt2.run(CAT)
    with np.load(tmp_path / "a.npz", allow_pickle=False) as arrays:
        assert arrays["ids"].tolist() == trace.ids
        for name in ("query", "key", "value", "scores", "attention", "context"):
            assert np.array_equal(arrays[name], getattr(trace, name)((3, 2)))


def test_a_panel_goes_to_the_clipboard_or_a_png_at_high_resolution(ui, tmp_path, answer):
    ui.choose("Dark").choose("All heads", ui.action("Copy a picture").menu())
    image = QApplication.clipboard().image()
    assert image.size() == ui.window.heads.size() * 3
    assert image.pixelColor(15, 60).name() == "#ffffff"
    answer(tmp_path / "a.png")
    ui.choose("On a light background").choose("All heads", ui.action("Save a picture").menu())
    assert max(Image.open(tmp_path / "a.png").convert("RGB").getpixel((15, 60))) < 60


def test_nothing_stale_is_exported(ui, tmp_path, answer):
    answer(tmp_path / "a.csv")
    assert "still being computed" in ui.type("!").choose("Grid as CSV").error
    assert not (tmp_path / "a.csv").exists()


def run_copied_script(ui):
    ui.settle().press("Ctrl+Shift+C")
    names = {}
    exec(QApplication.clipboard().text(), names)
    return names


def test_the_copied_script_gives_the_numbers_on_screen_for_any_text(launch, tiny, capsys):
    ui, rng = launch("--model", tiny("llama"), "--mask", "0.1:mean").settle(), random.Random(0)
    for _ in range(40):
        text = awkward(rng) + " the"
        state = replace(
            ui.store.state,
            text=text,
            start_token=rng.random() < 0.5,
            rule_heads=rng.choice([0, 5]),
            view=rng.choice([View.EFFECTS, *View]),
            grid=GridChoices(rng.choice([Stage.SOFTMAX, *Stage]), rng.choice(list(Pattern))),
        ).choosing(
            EffectsChoices(rng.choice(list(Method)), rng.choice(["", "'"]), "", text[:-3] + "a"),
        )
        ui.store.set(state)
        names = run_copied_script(ui)
        assert names["text"] == text
        assert ui.ribbon.labels[-1] in capsys.readouterr().out
        close(names["weights"], ui.ribbon.weights)
        close(np.nan_to_num(names["grid"], neginf=0), ui.grid.data.values)
        if state.view is View.EFFECTS:
            close(names["effects"], ui.view.map.content.values)
        assert {name for name in names if callable(names[name])} <= set(models.__all__)


def test_the_copied_script_cuts_a_text_as_the_window_does(launch):
    ui = launch("the cat " * 20, "--model", "toy", "--token", "2")
    names = run_copied_script(ui)
    assert tuple(names["trace"].labels) == ui.ribbon.labels
    assert names["position"] == 2
