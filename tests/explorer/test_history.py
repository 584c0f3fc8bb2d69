import gc
from types import SimpleNamespace

import pytest

from headscope.explorer.document import history
from support.driver import RIGHT
from support.texts import CAT


@pytest.fixture(autouse=True)
def clock(monkeypatch):
    clock = SimpleNamespace(now=0, monotonic=lambda: clock.now)
    monkeypatch.setattr(history, "time", clock)
    return clock


def work(ui):
    state = ui.store.state
    assert ui.editor.text() == state.text
    return state.text.removeprefix(CAT), len(state.masks), state.rule_heads


def test_text_masks_and_the_slider_share_one_history(launch, tiny):
    ui = launch("--model", tiny("llama"), "--view", "read").settle()
    ui.type(" all day").click_head((1, 1), RIGHT).press("Right", ui.window.views.rules.slider)
    ui.press("Right").press("Backspace", ui.editor).press("Backspace").click_head((0, 0))
    steps = [
        (" all d", 1, 2),
        (" all day", 1, 2),
        (" all day", 1, 0),
        (" all day", 0, 0),
        (" all", 0, 0),
    ]
    for step in steps:
        assert work(ui) == step
        ui.press("Ctrl+Z", ui.editor)
    ui.check()
    assert work(ui) == ("", 0, 0)
    assert ui.wall.head == (0, 0)  # looking around is not undone
    for step in reversed(steps):
        assert work(ui.press("Ctrl+Shift+Z")) == step
    ui.check()


@pytest.mark.mechanics
def test_a_pause_or_a_paste_ends_a_step(ui, clock):
    ui.type("ab")
    clock.now += 2
    ui.type("cd").paste("ef").type("g")
    assert [work(ui.press("Ctrl+Z"))[0] for _ in range(4)] == ["abcdef", "abcd", "ab", ""]


@pytest.mark.mechanics
def test_undo_brings_back_the_work_that_an_example_replaced(ui):
    before = ui.type("!").settle().click_token(3).click_head((1, 1), RIGHT).store.state
    assert ui.choose("An answer takes shape").press("Ctrl+Z").store.state == before


@pytest.mark.mechanics
def test_after_an_undo_typing_goes_on_where_it_happened(ui):
    ui.press("Home", ui.editor).type("x").press("Ctrl+Z").type("y")
    assert ui.editor.text() == "y" + CAT


@pytest.mark.mechanics
def test_keystrokes_that_merge_are_freed(ui):
    def steps():
        gc.collect()
        return sum(type(each) is history.Change for each in gc.get_objects())

    before = steps()
    ui.type("a" * 50)
    assert steps() <= before + 1
