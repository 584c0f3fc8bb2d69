"""Figures and tables of numbers."""

import csv
import os
import re
import shutil
import subprocess
import threading
from xml.etree import ElementTree

import fontpkg
import numpy as np
import pytest
from PIL import Image
from PySide6.QtGui import QImage
from PySide6.QtWidgets import QApplication

from headscope.explorer import cli
from headscope.explorer.document.masks import of_heads
from headscope.explorer.document.state import Pair, Side, State
from headscope.explorer.exports import export, figures, numbers
from headscope.explorer.registry import View
from headscope.explorer.shell.examples import EXAMPLES
from headscope.explorer.views.answer.choices import AnswerChoices
from headscope.explorer.views.effects.choices import EffectsChoices, Method
from headscope.explorer.views.evidence.choices import EvidenceChoices, Listing
from headscope.explorer.views.read.choices import ReadChoices, Tint
from headscope.models.analysis.passages import ablation
from headscope.widgets.base import theme
from support.checkpoints import at_step
from support.driver import RIGHT
from support.fresh import close
from support.texts import CAT, CORRUPTED, DRINK, MARKUP

SVG = "{http://www.w3.org/2000/svg}"


def rendered(path):
    """By a second program, on a computer that has our typeface."""
    (fonts := path.parent / "fonts").mkdir(exist_ok=True)
    shutil.copy(fontpkg.path("Inter"), fonts)
    picture = path.with_name("rendered.png")
    commands = {
        ".svg": ["rsvg-convert", "--background-color=white", path, "-o", picture],
        ".pdf": ["pdftoppm", "-png", "-singlefile", "-r", "96", path, picture.with_suffix("")],
    }
    subprocess.run(
        commands[path.suffix], check=True, env=os.environ | {"XDG_DATA_HOME": path.parent}
    )
    return Image.open(picture).convert("RGB")


@pytest.mark.linux("rsvg-convert and pdftoppm")
@pytest.mark.slow
@pytest.mark.mechanics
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
    assert "GPT-2 small, layer 3, head 2" in said
    assert all(re.fullmatch("Inter,Arial,.*sans-serif", x.get("font-family")) for x in texts)
    assert "L4 H11 (off)" in said
    cells = [r for r in root.iter(f"{SVG}rect") if r.get("width") == r.get("height") != "10"]
    tops = sorted({float(cell.get("y")) for cell in cells})
    side = float(cells[0].get("height"))
    left = min(float(cell.get("x")) for cell in cells)
    labels = [(float(t.get("y")), t.text) for t in texts if float(t.get("x")) < left]
    rows = ["".join(text for y, text in labels if top < y < top + side) for top in tops]
    assert rows == list(ui.ribbon.labels)


def test_a_csv_holds_the_grid_and_keeps_tokens_as_text(ui, gpt2, tmp_path, answer):
    text = '=SUM(1)\n-\n+\n@\n007,"猫'
    path = answer(tmp_path / "a.csv")
    trace = gpt2.run(text)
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


@pytest.mark.mechanics
def test_the_clipboard_gets_the_figure_that_export_writes(ui, tmp_path, answer):
    path = answer(tmp_path / "a.png")
    ui.choose("Dark").choose("View as a figure").choose("Copy the view as a figure")
    image = QApplication.clipboard().image()
    assert image == QImage(str(path)) and image.pixelColor(1, 1).name() == "#ffffff"
    ui.choose("On a light background").choose("Copy the view as a figure")
    assert QApplication.clipboard().image().pixelColor(1, 1).name() == theme.DARK.card


def points_of(path):
    """Returns an SVG's width and height, and the size of its smallest type, all in points."""
    root = ElementTree.parse(path).getroot()
    width, height = (float(root.get(x).removesuffix("mm")) * 72 / 25.4 for x in ("width", "height"))
    per_unit = width / float(root.get("viewBox").split()[2])
    zooms_and_texts = [
        (np.hypot(*map(float, re.findall(r"[-\d.e]+", group.get("transform"))[:2])), text)
        for group in root.iter(f"{SVG}g")
        for text in group.findall(f"{SVG}text")
    ]
    least = min(zoom * float(text.get("font-size")) for zoom, text in zooms_and_texts)
    return width, height, least * per_unit


@pytest.mark.slow
@pytest.mark.parametrize("what", [*View, "Grid", "Tokens", "All heads"])
def test_every_figure_fits_a_slide_and_has_7_points_in_a_column(ui, tmp_path, answer, what):
    if isinstance(what, View):
        states = (each.state for each in EXAMPLES if each.state.view is what)
        ui.store.reset(next(states, State(view=what)))
        ui.settle().window.session.start_all()
    caption = f"{'View' if isinstance(what, View) else what} as a figure"
    path = answer(tmp_path / "a.svg")
    assert not ui.settle().choose("For a slide").choose(caption).error
    assert points_of(path)[:2] == pytest.approx((960, 540), abs=1) and points_of(path)[2] >= 7
    assert not ui.choose("For a paper's column").choose(caption).error
    width, height, least = points_of(path)
    assert width == pytest.approx(5.5 * 72, abs=1) and least >= 7
    assert height < 11 * 72


def test_a_size_needs_a_figure_and_a_long_grid_still_has_7_points(run, tiny, tmp_path):
    assert "needs --export" in run("--model", "toy", "--figure-size", "slide")[1]
    flags = "--model", tiny("gpt2"), "--export", "a.svg", "--figure-size", "column"
    assert run(" the cat" * 50, *flags)[0] == 0
    assert points_of(tmp_path / "a.svg")[2] >= 7


@pytest.mark.mechanics
def test_nothing_stale_is_exported(ui, tmp_path, answer):
    answer(tmp_path / "a.csv")
    assert "still being computed" in ui.type("!").choose("Grid as CSV").error
    assert not (tmp_path / "a.csv").exists()


def test_an_export_leaves_the_window_free_and_can_be_stopped(launch, tmp_path, answer, monkeypatch):
    def held(*arguments):
        for line in numbers.grid_csv(*arguments):
            assert go_on.wait(60)
            yield line

    go_on = threading.Event()
    ui = launch("the cat", "--model", "toy").settle()
    monkeypatch.setitem(export.NUMBERS, ".csv", held)
    (folder := tmp_path / "out").mkdir()
    (path := answer(folder / "a.csv")).write_text("old")
    for stops in (True, False):
        go_on.clear()
        labels = ui.ribbon.labels
        ui.action("Grid as CSV").trigger()
        assert len(ui.type(" the").check().ribbon.labels) == len(labels) + 1
        assert ui.window.status.saving.text() == "Stop saving a.csv"
        if stops:
            ui.click(ui.window.status.saving)
        go_on.set()
        ui.wait(lambda: ui.window.session.exporter.is_idle)
        assert [*folder.iterdir()] == [path] and not ui.error
        assert len(path.read_text("utf-8").splitlines()) == (1 if stops else 1 + len(labels))
    assert ui.window.status.saving.isHidden() and "Saved a.csv" in ui.window.status.doing.text()


def test_closing_the_window_finishes_its_exports(launch, tmp_path, answer):
    ui = launch("the cat", "--model", "toy").settle()
    for name in "abc":
        answer(tmp_path / f"{name}.png")
        ui.action("Grid as a figure").trigger()
    ui.window.close()
    assert len({Image.open(tmp_path / f"{name}.png").tobytes() for name in "abc"}) == 1


def test_an_export_that_fails_as_the_window_closes_brings_it_back(launch, tmp_path, answer):
    ui = launch("the cat", "--model", "toy").settle()
    (tmp_path / "file").touch()
    answer(tmp_path / "file" / "a.png")
    ui.action("Grid as a figure").trigger()
    assert not ui.window.close() and ui.window.isVisible()
    ui.wait(lambda: "a.png" in ui.error)
    assert ui.type("s").check().window.close()


def test_a_page_names_its_step(launch, tiny, tmp_path, answer):
    for step in (10, 20):
        at_step(tiny("gpt2"), tmp_path / "run" / f"checkpoint-{step}", step)
    ui = launch("--model", tmp_path / "run").settle()
    path = answer(tmp_path / "a.html")
    ui.press("Home", ui.window.timeline.slider).settle().choose("A web page to share")
    assert "step 10." in path.read_text("utf-8")


@pytest.mark.linux("rsvg-convert and pdftoppm")
@pytest.mark.slow
@pytest.mark.parametrize(
    ("view", "change"),
    [
        (View.STEPS, {}),
        (View.PROBE, {}),
        *((View.READ, {"choices": (ReadChoices(tint),)}) for tint in Tint),
        (View.WRITE, {"masks": of_heads([(0, 1)])}),
        *(
            (View.EVIDENCE, {"choices": (EvidenceChoices(each, "=a", f"=1 {DRINK}"),)})
            for each in Listing
        ),
        (View.ANSWER, {}),
        (View.ANSWER, {"choices": (AnswerChoices(3, against=True),)}),
        (View.EFFECTS, {"choices": (EffectsChoices(Method.KNOCKOUT),)}),
        (View.EFFECTS, {}),
        (View.EFFECTS, {"choices": (EffectsChoices(Method.TOKENS),)}),
        (View.EFFECTS, {"over_pairs": True}),
        (View.CIRCUIT, {}),
        (View.CIRCUIT, {"over_pairs": True}),
        (View.SOURCES, {}),
        (View.LAYERS, {"side": Side.A}),
        (View.LAYERS, {}),
    ],
)
def test_a_view_exports_as_a_captioned_vector_figure_and_as_csv(
    launch, tiny, tmp_path, answer, monkeypatch, view, change
):
    monkeypatch.setattr(ablation, "MIN_EFFECT", 1e-6)  # or a random model has no passages
    text = "=1 <b>&amp;\x01 the"
    ui = launch(
        f"{text} of the", "--compare", f"{text} in the", "--model", tiny("llama"), "--mask=0.1"
    )
    pairs = (Pair("=a the", "=b the", " of"), Pair("@ of", "- of", " a", " the"))
    ui.store.update(view=view, pairs=pairs, **change)
    ui.check()
    for suffix, caption in [
        *((each, "a figure") for each in ("svg", "pdf", "png")),
        ("csv", "CSV"),
    ]:
        answer(tmp_path / f"a.{suffix}")
        assert not ui.choose(f"View as {caption}").error
    for path in (tmp_path / "a.svg", tmp_path / "a.pdf"):
        picture = rendered(path)
        size = picture.width // 4, picture.height // 4
        pictures = picture, Image.open(tmp_path / "a.png").convert("RGB")
        theirs, ours = (np.array(each.resize(size), int) for each in pictures)
        assert abs(ours - theirs).mean() < abs(ours - 255).mean() / 3
        assert b"<image" not in path.read_bytes() and b"/Subtype /Image" not in path.read_bytes()
    texts = ElementTree.parse(tmp_path / "a.svg").getroot().iter(f"{SVG}text")
    said = " ".join(" ".join(each.text or "" for each in texts).split())
    assert ("with no masks" if view is View.EVIDENCE else "L0 H1 (off)") in said
    assert ("<b>&amp;" in said.replace(" ", "")) != ui.store.state.shows_pairs or "no masks" in said
    headline = ui.view.finding.headline.text() if view is not View.STEPS else ""
    assert headline.replace(" ", "") in said.replace(" ", "")  # a change of font splits a text
    header, *rows = csv.reader((tmp_path / "a.csv").read_text("utf-8-sig").splitlines())
    assert rows and {len(row) for row in rows} == {len(header)}
    assert not any(re.match(r"[=@+]|-\D", cell) for row in [header, *rows] for cell in row)


@pytest.mark.slow
def test_the_view_flags_write_the_known_numbers(qapp, gpt2, tmp_path, capsys):
    path = tmp_path / "a.csv"

    def table(*flags):
        assert cli.main([DRINK, *flags, f"--export-view={path}"]) == 0
        return list(csv.reader(path.read_text("utf-8-sig").splitlines()))

    link = ["link", "head 8.6", "[14] ·to", "head 9.9", "[14] ·to", "query"]
    rows = table("--compare", CORRUPTED, "--view=circuit")
    assert [float(row[6]) for row in rows if row[:6] == link] == [pytest.approx(0.49, abs=0.01)]
    header, *rows = table("--view=effects", "--target= Mary", "--against= John")
    assert float(rows[9][header.index("head 9")]) == pytest.approx(2.125, abs=0.01)
    *parts, lead = np.array([row[1:] for row in table("--view=sources", "--head=9.9")[1:]], float)
    close(np.sum(parts, 0), lead)
    assert cli.main(["--view=circuit", f"--export-view={path}"]) == 2
    assert "two texts" in capsys.readouterr().err


@pytest.mark.slow
def test_a_caption_names_each_setting_that_changes_its_numbers(launch, tiny):
    ui = launch("the cat", "--model", tiny("llama")).settle()
    assert "start token" not in figures.caption(ui.store.frame, "")
    ui = launch("the cat", "--model", tiny("llama"), "--start-id=5", "--no-start-token").settle()
    caption = figures.caption(ui.store.frame, "")
    assert "token 5 as the start token" in caption
    assert all("start token is off" in x for x in (caption, ui.window.remarks.label.text()))
