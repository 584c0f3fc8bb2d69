import math
import shutil

import numpy as np
import pytest
from PySide6.QtCore import QPointF
from PySide6.QtTest import QTest

from headscope.explorer.compute.scheduler import Task
from headscope.explorer.exports.script import script
from headscope.explorer.registry import View
from headscope.explorer.views.read.choices import FORGETTING, KEEPER, ReadChoices, Tint
from headscope.explorer.views.write.choices import STUTTER, WriteChoices
from headscope.models import load
from headscope.widgets.base.selection import Selection
from support.driver import LEFT, PLAIN, RIGHT
from support.texts import CAT


def point(prose, token):
    return prose.figure.boxes(token)[0].center() - prose.offset


def new_text(pane):
    data = pane.prose.data
    return "".join(word for word, ink in zip(data.words, data.inks, strict=True) if ink != "muted")


def test_the_example_is_harmed_at_the_name_and_five_other_heads_leave_it(ui, gpt2):
    ui.choose(FORGETTING.title).check()
    values = ui.view.prose.data.values
    labels = ui.store.frame.tokens.labels
    name = len(labels) - 1 - labels[::-1].index("·Point")
    assert np.nanargmax(values) == name and "“Point”" in ui.view.finding.headline.text()
    others = dict.fromkeys([(5, 2), (5, 6), (6, 8), (7, 3), (7, 9)], "mean")
    control = gpt2.run(KEEPER, masks=others).losses() - gpt2.run(KEEPER).losses()
    assert values[name] > 4 and control[name - 1] < 1
    assert not (ui.window.grid.isVisible() or ui.ribbon.isVisible()) and ui.wall.isVisible()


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


@pytest.mark.parametrize("view", ["read", "write"])
def test_masks_that_are_pending_are_not_taken_for_none(launch, tiny, view, tmp_path, monkeypatch):
    monkeypatch.setenv("HEADSCOPE_CACHE", str(tmp_path / "cache"))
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


def test_the_example_stutters_and_keep_is_one_undo_step(ui):
    ui.choose(STUTTER.title).check()
    plain, masked = ui.view.panes
    assert new_text(plain) == " Friday, Saturday, Sunday, Monday,"
    assert new_text(masked) == " Thursday," * 4
    assert plain.prose.marks == masked.prose.marks == Selection(chosen=9, outlined=9)
    before = ui.store.state
    assert ui.click(masked.keep).check().editor.text() == before.text + " Thursday," * 4
    assert ui.press("Ctrl+Z", ui.editor).store.state == before
    assert "Friday" in new_text(ui.press("Ctrl+Shift+M").check().view.panes[0])
    assert masked.prose.data is None


def test_it_streams_stops_at_once_and_goes_on(ui):
    view = ui.open_view(View.WRITE)
    counts = []
    ui.store.framed.connect(lambda: counts.append(len(view.panes[0].prose.data.words) - 8))
    ui.choose("64 tokens").wait(lambda: counts and counts[-1] >= 3)
    stopped_at = counts[-1]
    ui.click(view.finding.cancel).settle()
    assert Task.VIEW in ui.store.frame.stopped and counts[-1] <= stopped_at + 2 < 20
    assert view.panes[0].keep.isEnabled()
    ui.click(view.finding.start).check()
    assert sorted(set(counts))[-30:] == list(range(35, 65))


def test_sampling_shares_its_seed_and_follows_the_slider(launch, tiny):
    ui = launch("--model", tiny("llama"), "--view", "write").settle()
    ui.view.way.options[True].trigger()
    first = new_text(ui.check().view.panes[0])
    assert new_text(ui.click(ui.view.again).check().view.panes[0]) != first
    assert ui.press("End", ui.window.views.rules.slider).check().view.panes[1].prose.data


def click_prediction(ui, label):
    table = ui.window.predictions.table
    table.reveal_row(row := table.columns[0].texts.index(label))
    return ui.click_row(table, row).check()


def test_kept_tokens_stay_until_they_are_edited_in_files_and_scripts_too(ui, launch, tmp_path):
    def labels(ui=ui):
        return ui.check().store.frame.tokens.labels

    click_prediction(ui.replace_text("The end.\n"), "↵")
    assert labels()[-2:] == ("↵", "↵")
    ui.press("Ctrl+Home", ui.editor).type("So ")
    assert labels()[-2:] == ("↵", "↵")
    names = {}
    exec(script(ui.store.frame), names)
    assert names["trace"].labels == list(labels())
    ui.window.document.save_as(tmp_path / "a.headscope")
    assert ui.press("Ctrl+B").press("Ctrl+B").check().store.frame.b == ui.store.frame.a
    ui.press("Ctrl+End", ui.editor).press("Backspace").type("\n")
    assert labels()[-1] == "↵↵"
    assert ui.click(ui.editors.swap).check().store.frame.a.labels[-2:] == ("↵", "↵")
    assert labels(launch("--open", tmp_path / "a.headscope"))[-2:] == ("↵", "↵")


def test_a_part_of_a_character_becomes_the_whole_in_one_undo_step(ui):
    text = "猫坐在垫子上，猫坐在垫子上，"
    first = ui.replace_text(text).window.predictions.table.columns[0].texts[0]
    assert first.startswith("⟨E")
    assert click_prediction(ui, first).editor.text() == f"{text}猫" and not ui.error
    assert ui.press("Ctrl+Z", ui.editor).check().editor.text() == text
    assert ui.press("Ctrl+Shift+Z").check().editor.text() == f"{text}猫"


@pytest.fixture
def chatty(tiny, tmp_path):
    folder = shutil.copytree(tiny("llama"), tmp_path / "model")
    (folder / "chat_template.jinja").write_text(
        "<|endoftext|>user: {{ messages[0].content }}\nbot:"
    )
    return folder


def test_a_question_is_answered_and_the_kept_answer_is_a_span(launch, chatty):
    ui = launch("--model", chatty, "--view", "write").settle()
    model = load(chatty)
    pane = ui.type("Why?", ui.view.question).check().view.panes[0]
    assert "".join(pane.prose.data.words).startswith("<|endoftext|>user: Why?↵\nbot:")
    prompt = model.run("<|endoftext|>user: Why?\nbot:").ids
    ids = model.generate(prompt, len(pane.prose.data.words) - len(prompt)).ids
    ui.click(pane.keep).check()
    assert list(ui.store.frame.tokens.ids) == ids and ids[1] != ids[0]
    assert ui.view.prose.data.underlined == range(len(prompt), len(ids))
    assert ui.store.state.of(ReadChoices).tint is Tint.ATTENTION
    assert ui.press("Ctrl+Z", ui.editor).check().editor.text() == CAT
    assert ui.view.question.text() == "Why?"


@pytest.mark.parametrize("button", ["why", "keep"])
def test_a_chat_has_no_start_token_and_leaves_that_setting_alone(launch, chatty, button):
    (chatty / "chat_template.jinja").write_text("user: {{ messages[0].content }}\nbot:")
    ui = launch("--model", chatty, "--view", "write").settle()
    pane = ui.type("Why?", ui.view.question).check().view.panes[0]
    prompt = load(chatty).run("user: Why?\nbot:", start_token=False).ids
    frame = ui.click(getattr(pane, button)).check().store.frame
    assert list(frame.tokens.ids[: len(prompt)]) == prompt
    exec(script(frame), names := {})
    assert names["trace"].ids == list(frame.tokens.ids)
    assert ui.choose("New", ui.window.files).type("a").check().store.frame.tokens.has_start


def test_links_that_are_muted_in_a_chat_are_used_when_it_writes_again(launch):
    ui = launch("--model", "smollm2-135m-instruct", "--view", "write").settle()
    ui.store.choose(WriteChoices, count=16, question="What is the largest city in Brazil?")
    pane = ui.settle().view.panes[0]
    pane.prose.clicked.emit(ui.store.frame.focus.view.texts[0].tokens.labels.index("·Rio"))
    ui.click(pane.why).settle().click(ui.view.mute_all).settle()
    written = ui.open_view(View.WRITE) and ui.store.frame.focus.view
    untouched, masked = (each.tokens.labels[written.prompt] for each in written.texts)
    assert untouched == "·Rio" != masked and "change nothing" not in ui.said


def test_masks_that_a_chat_cannot_use_are_not_said_to_change_nothing(launch, chatty):
    ui = launch("--model", chatty, "--view", "write", "--mask", "0.0@2/1").settle()
    assert "change nothing" not in ui.type("Why?", ui.view.question).settle().said
    assert "not used for the question" in ui.window.text.remarks.text()


def test_a_question_needs_no_text_and_a_cut_answer_says_so(launch, chatty):
    ui = launch("", "--model", chatty, "--view", "write", "--no-start-token").settle()
    pane = ui.type("Why?", ui.view.question).check().view.panes[0]
    assert "Why?" in "".join(pane.prose.data.words) and "cut off" in pane.note.text()


def test_a_failing_template_is_explained_and_other_models_have_no_question(launch, chatty):
    (chatty / "chat_template.jinja").write_text("{{ raise_exception('<b>No</b>') }}")
    ui = launch("--model", chatty, "--view", "write").settle()
    assert "<b>No</b>" in ui.type("a", ui.view.question).check().view.finding.summary.text()
    ui.window.models.open("toy")
    assert ui.check().view.panes[0].prose.data and not ui.view.question.isVisible()
