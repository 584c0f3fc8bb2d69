"""Write, its kept tokens and its chats, in the window."""

import math
import shutil

import pytest

from headscope.explorer.compute import scheduler
from headscope.explorer.compute.scheduler import Task
from headscope.explorer.exports.script import script
from headscope.explorer.registry import View
from headscope.explorer.views.read.choices import ReadChoices, Tint
from headscope.explorer.views.write.choices import STUTTER, WriteChoices
from headscope.models import load
from headscope.widgets.base.selection import Selection
from support.texts import CAT


def new_text(pane):
    data = pane.prose.data
    return "".join(word for word, ink in zip(data.words, data.inks, strict=True) if ink != "muted")


def click_prediction(ui, label):
    table = ui.window.predictions.table
    table.reveal_row(row := table.columns[0].texts.index(label))
    return ui.click_row(table, row).check()


@pytest.fixture
def chatty(tiny, tmp_path):
    folder = shutil.copytree(tiny("llama"), tmp_path / "model")
    (folder / "chat_template.jinja").write_text(
        "<|endoftext|>user: {{ messages[0].content }}\nbot:"
    )
    return folder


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


@pytest.mark.slow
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


@pytest.mark.slow
def test_sampling_shares_its_seed_and_follows_the_slider(launch, tiny):
    ui = launch("--model", tiny("llama"), "--view", "write").settle()
    ui.view.way.options[True].trigger()
    first = new_text(ui.check().view.panes[0])
    assert new_text(ui.click(ui.view.again).check().view.panes[0]) != first
    assert ui.press("End", ui.window.views.rules.slider).check().view.panes[1].prose.data


@pytest.mark.slow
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


@pytest.mark.slow
def test_a_part_of_a_character_becomes_the_whole_in_one_undo_step(ui):
    text = "猫坐在垫子上，猫坐在垫子上，"
    first = ui.replace_text(text).window.predictions.table.columns[0].texts[0]
    assert first.startswith("⟨E")
    assert click_prediction(ui, first).editor.text() == f"{text}猫" and not ui.error
    assert ui.press("Ctrl+Z", ui.editor).check().editor.text() == text
    assert ui.press("Ctrl+Shift+Z").check().editor.text() == f"{text}猫"


@pytest.mark.slow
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


@pytest.mark.slow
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


@pytest.mark.slow
def test_links_that_are_muted_in_a_chat_are_used_when_it_writes_again(launch):
    ui = launch("--model", "smollm2-135m-instruct", "--view", "write").settle()
    ui.store.choose(WriteChoices, count=16, question="What is the largest city in Brazil?")
    pane = ui.settle().view.panes[0]
    pane.prose.clicked.emit(ui.store.frame.focus.view.texts[0].tokens.labels.index("·Rio"))
    ui.click(pane.why).settle().click(ui.view.mute_all).settle()
    written = ui.open_view(View.WRITE) and ui.store.frame.focus.view
    untouched, masked = (each.tokens.labels[written.prompt] for each in written.texts)
    assert untouched == "·Rio" != masked and "change nothing" not in ui.said


def test_why_asks_about_exactly_the_tokens_of_a_span_or_says_that_it_cannot(ui, gpt2):
    ui.replace_text("He closed the door and went to bed").store.choose(WriteChoices, count=8)
    pane = ui.open_view(View.WRITE).panes[0]
    written = ui.store.frame.focus.view
    first = written.prompt
    ids = written.texts[0].tokens.ids
    assert ids[first + 1 : first + 3] == (198, 198)  # typed, two line ends are one token
    pane.prose.spanned.emit(first + 1, first + 2)
    assert pane.why.text() == "Why “↵↵”?" and "other tokens" in ui.click(pane.why).error
    pane.prose.spanned.emit(first + 2, first + 4)
    question = ui.click(pane.why).settle().store.frame.focus.question
    assert question.target == (ids[first + 2 : first + 5],)
    losses = gpt2.run(list(ids[: first + 5]), start_token=False).losses()
    assert question.target_prob == pytest.approx(math.exp(-losses[-3:].sum()), rel=1e-3)


def test_masks_that_a_chat_cannot_use_are_not_said_to_change_nothing(launch, chatty):
    ui = launch("--model", chatty, "--view", "write", "--mask", "0.0@2/1").settle()
    assert "change nothing" not in ui.type("Why?", ui.view.question).settle().said
    assert "not used for the question" in ui.window.remarks.label.text()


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


def test_writing_that_is_stopped_does_not_stop_the_perplexity(launch, tiny, monkeypatch):
    ui = launch("--model", tiny("llama")).settle()
    hold = scheduler.JobOrders.hold
    monkeypatch.setattr(
        scheduler.JobOrders, "hold", lambda self, job: job.task is Task.VIEW or hold(self, job)
    )
    view = ui.open_view(View.WRITE)
    rules = ui.window.views.rules
    said = []
    ui.store.framed.connect(lambda: said.append(rules.headline.text()))
    ui.press("PgUp", rules.slider).settle()
    assert view.finding.start.isVisible()
    assert "4 of 12 heads replaced" in said[-1]
    assert not any("Stopped" in text for text in said)
