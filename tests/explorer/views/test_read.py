"""Read, in the window."""

import math
import re

import numpy as np
import pytest
from PySide6.QtCore import QPoint, QPointF
from PySide6.QtTest import QTest

from headscope.explorer.compute import passage_jobs
from headscope.explorer.registry import View
from headscope.explorer.views.read.choices import FORGETTING, KEEPER, ReadChoices, Tint
from headscope.models import load
from headscope.models.core.scoring import Memory
from support.driver import LEFT, PLAIN, RIGHT


def point(prose, token):
    return prose.figure.token_rects(token)[0].center() - prose.scroll_offset


def band_text(band):
    return f"{band.headline.text()} {band.detail.text()}"


def test_the_example_is_harmed_most_at_the_name(ui):
    ui.choose(FORGETTING.title).check()
    labels = ui.store.frame.tokens.labels
    name = len(labels) - 1 - labels[::-1].index("·Point")
    assert name - 4 <= np.nanargmax(ui.view.prose.data.values) <= name
    assert not (ui.window.grid.isVisible() or ui.ribbon.isVisible()) and ui.wall.isVisible()


def test_the_slider_shortens_the_memory_and_the_first_token_mends_it(ui, gpt2):
    band = ui.replace_text(KEEPER).open_view(View.READ).memory
    before = band.slider.mapTo(ui.window, QPoint()), point(ui.view.prose, 20)
    ui.press("Left", band.slider).settle().press("Left").check()
    assert ui.store.state.memory == (0, 16) and ui.store.state.of(ReadChoices).tint is Tint.HARM
    without, with_it = (
        math.exp(gpt2.run(KEEPER, masks={"memory": (n, 16)}).losses().mean()) for n in (0, 1)
    )
    said = re.search(
        r"to (\S+)\. .* is (\S+) without it, and (\S+) with it\. Heads", band_text(band)
    )
    assert list(map(float, said.groups())) == pytest.approx([without, without, with_it], rel=3e-3)
    assert f"({16 * 2 * 768 * 12:,} numbers)" in band.detail.text()
    assert before == (band.slider.mapTo(ui.window, QPoint()), point(ui.view.prose, 20))
    assert ui.click(band.keep_first).check().store.state.memory == (1, 16)
    ui.open_view(View.STEPS)
    assert "last 16 tokens, and the first" in ui.check().masks.memory.words.text()
    assert ui.grid.data.visibility[30, [0, 5, 20, 31]].tolist() == [0, 2, 0, 1]
    assert ui.click(ui.masks.memory.remove).check().store.state.memory is None
    assert ui.press("Ctrl+Z", ui.editor).check().store.state.memory == (1, 16)


def test_several_first_tokens_are_not_called_the_first_token(ui):
    ui.replace_text(KEEPER).store.update(memory=Memory(4, 8), view=View.READ)
    assert "The first 4 tokens matter" in ui.settle().view.memory.detail.text()
    assert ui.masks.memory.isVisible() and not ui.masks.none_yet.isVisible()


@pytest.mark.parametrize("last", [2, 4])
def test_each_point_of_the_curve_is_what_its_memory_gives_with_held_links(small, last):
    held = "0-2.all@4-7/3:0.9"
    ui = small("--view", "read", "--mask", f"memory=1+{last}", "--mask", held).settle()
    curve = ui.store.frame.focus.view.memory.perplexities
    assert len(curve) > 4
    for memory, perplexity in curve.items():
        ui.store.update(memory=memory)
        assert ui.settle().store.frame.focus.view.masked.perplexity == pytest.approx(
            perplexity, 1e-4
        )


def test_nothing_is_said_of_a_first_token_that_does_not_matter(small):
    ui = small("--view", "read", "--mask", "memory=2").check()
    assert ui.store.state.memory == (0, 2) and "It keeps" in ui.view.memory.detail.text()
    runs = (
        load(ui.store.state.model.source).run(ui.editor.text(), masks={"memory": (n, 2)})
        for n in (0, 1)
    )
    without, with_it = (math.exp(each.losses().mean()) for each in runs)
    assert without < 1.25 * with_it and "first token" not in ui.view.memory.detail.text()


def test_the_attention_received_names_where_heads_rest(ui, gpt2):
    ui.replace_text(KEEPER).open_view(View.READ).tint.options[Tint.RECEIVED].trigger()
    trace = gpt2.run(KEEPER)
    share = np.mean([trace.attention(head)[:, 0].mean() for head in gpt2.config.all_heads])
    assert f"attention rests on ⟨start⟩ ({share:.1%})" in ui.check().said


def test_read_follows_typing_and_gives_its_numbers_on_hover(ui, gpt2):
    view = ui.open_view(View.READ)
    ui.type(".\nIt slept").click_head((0, 10), RIGHT).check()
    masked, plain = (gpt2.run(ui.editor.text(), masks=m) for m in ({(0, 10): "zero"}, None))
    perplexities = (math.exp(each.losses().mean()) for each in (masked, plain))
    assert all(f"{x:.0f}"[:2] in ui.said for x in perplexities)
    assert view.prose.figure.line(10).y() > view.prose.figure.line(9).y() == 0
    tip = ui.tooltip(view.prose, point(view.prose, 6)).splitlines()
    assert tip[0] == "Token 6: ·the"
    assert f"expected {gpt2.tokenizer.label(int(plain.logits(5).argmax()))}" in tip[2]
    assert float(tip[1].split("surprise ")[1].split(";")[0]) == pytest.approx(
        masked.losses()[5], abs=1e-3
    )
    for tint in Tint:
        view.tint.options[tint].trigger()
        ui.check()


def test_a_click_chooses_a_token_and_a_drag_or_shift_a_span(ui):
    prose = ui.open_view(View.READ).prose
    assert ui.click(prose, point(prose, 3)).check().store.selection.chosen == 3
    QTest.mousePress(prose.viewport(), LEFT, PLAIN, point(prose, 5).toPoint())
    ui.hover(prose, point(prose, 7) + QPointF(300, 0))
    QTest.mouseRelease(prose.viewport(), LEFT, PLAIN, point(prose, 7).toPoint())
    assert ui.check().view.prose.data.underlined == range(5, 8)
    assert ui.press("Shift+Left", prose).check().view.prose.data.underlined == range(5, 7)
    assert not ui.press("Esc").check().view.prose.data.underlined
    assert ui.press("Shift+Left").check().view.prose.data.underlined == range(6, 8)
    assert not ui.press("Left").check().view.prose.data.underlined


@pytest.mark.slow
@pytest.mark.parametrize("view", ["read", "write"])
def test_masks_that_are_pending_are_not_taken_for_none(launch, tiny, view, tmp_path, monkeypatch):
    monkeypatch.setenv("HEADSCOPE_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr(passage_jobs, "FIT", 0.0)  # or the card's search would measure the means
    ui = launch("--model", tiny("llama"), "--view", view).settle()
    said = []
    ui.store.choose(ReadChoices, tint=Tint.HARM)
    ui.settle().store.framed.connect(lambda: said.append(ui.view.finding.headline.text()))
    ui.click(ui.card.modes.buttons["mean"]).check()
    assert said[0] == "The masks are not applied yet." != said[-1]


def test_every_token_can_be_found_in_a_text_that_runs_both_ways(ui):
    prose = ui.replace_text("He said שלום עולם, 😀 and left").open_view(View.READ).prose
    for token in range(len(prose.data.words)):
        if prose.data.words[prose.figure.owners(token)[0]].strip():
            assert token in prose.figure.owners(prose.item_at(point(prose, token))), token
