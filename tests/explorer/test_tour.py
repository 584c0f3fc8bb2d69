import pytest
from PySide6.QtCore import QPoint
from PySide6.QtWidgets import QApplication, QScrollArea

from headscope.explorer.compute.scheduler import Task
from headscope.explorer.registry import Room
from headscope.explorer.shell.tour.stops import CHAPTERS, STOPS, Part
from headscope.widgets.charts.sheet_figure import Cell
from support.driver import RIGHT
from support.texts import CAT
from support.window import is_whole


@pytest.mark.slow
def test_the_whole_tour(ui):
    ui.type(" today").click_head((1, 1), RIGHT).settle()
    tour = ui.window.tour
    work = ui.store.state

    def try_another_place():
        ui.click_row(ui.view.words.table, 1)

    def follow():
        ui.click(ui.view.player.play).wait(lambda: tour.action.text().startswith("✓"))
        ui.click(ui.view.player.play)

    def shorten_memory():
        while not (ui.store.state.memory and ui.store.state.memory.last <= 16):
            ui.press("Left", ui.view.memory.slider).settle()

    def wire():
        sheet = ui.view.sheet
        ui.click(sheet, sheet.cell_rect(Cell("query", 1, 0)).center()).settle()
        ui.type("4", sheet).press("Return", sheet.editor)

    def mute():
        ui.click_row(ui.view.table, 0).settle().click(ui.view.offers[2])

    actions = [
        ("“mat” gives 42%", lambda: ui.click_token(3), "“cat” gives 75% to “The”"),
        ("33% to “Madrid”", try_another_place, "“fluent” gives"),
        ("“basketball” 50.0%.", lambda: ui.click(ui.card.switch), "with your change 16.2%"),
        ("do not ask", wire, "That is all there is"),
        ("At step 300 it gets 100%", lambda: ui.press("Home", ui.view.curves), "At step 0"),
        ("one line", lambda: ui.press("End", ui.window.views.rules.slider), "rules for 144 heads"),
        ("goes up", follow, "goes up"),
        ("“basketball” has 50.0%", mute, "“basketball” has 4."),
        ("among 82 words", shorten_memory, "and not 82"),
        ("4. They can", lambda: ui.type(" again"), "4. They can"),
    ]
    ui.window.resize(1280, 690)
    ui.click(ui.window.tour_button)
    places = set()
    outcomes = []
    panels = ui.window.heads, ui.window.views, ui.window.grid, ui.window.predictions
    for stop, (before, act, after) in zip(STOPS, actions, strict=True):
        if Task.VIEW in ui.settle().store.frame.stopped:  # on a slow machine
            ui.click(ui.view.finding.start)
        assert ui.check() and before in tour.words.text()
        assert [x.isVisible() for x in panels] == [part in stop.shows for part in Part], stop.title
        if stop.guess:
            assert tour.action.text() == f"Guess: {stop.guess.question}"
            ui.click(tour.options[0]).let_layout_rest()
            assert tour.next.hasFocus()
        assert tour.action.text() == f"Try it: {stop.asks}"
        assert tour.heading.elided_text() == tour.heading.text()
        for _ in range(2):
            ui.wait(lambda: tour.halo.isVisible() and is_whole(tour.halo.target))
            assert ui.window.height() == 690
            places.add(
                tuple(x.mapTo(ui.window, QPoint()).toTuple() for x in (tour.back, tour.next))
            )
            if tour.action.text().startswith("Try"):
                act()
                assert ui.check() and after in tour.words.text()
        assert tour.action.text().startswith(("✓", "You guessed")), stop.title
        outcomes += [tour.action.text().split(", ")[1]] if stop.guess else []
        ui.click(tour.next)
    assert outcomes == [f"but it is “{x}”." for x in ("No", "Under half", "In between")]
    assert all(x.isVisible() for x in panels)
    assert len(places) == 1
    assert not ui.check().window.tour.isVisible()
    assert ui.store.state == work
    assert ui.press("Ctrl+Z", ui.editor).store.state.masks == ()


def test_a_chapter_is_entered_on_its_own_and_no_scrolling_leaks_into_it(launch):
    ui = launch(f"{CAT} " * 4, "--model", "toy").settle()
    ui.window.resize(1000, 560)
    QApplication.processEvents()
    bar = ui.view.findChild(QScrollArea).verticalScrollBar()
    bar.setValue(bar.maximum())
    assert bar.value()
    ui.press("F1", ui.editor)
    assert not bar.value()
    ui.choose("2. One head is dumb").settle()
    assert STOPS[ui.window.tour.number] is CHAPTERS["One head is dumb"][0]
    assert ui.click(ui.window.tour.leave).settle().store.model_info.choice.source == "toy"


def test_the_tour_says_when_gpt2_is_missing_and_downloads_nothing(launch, hub):
    ui = launch("my own work", "--model", "toy").settle()
    tour = ui.press("F1").window.tour
    ui.settle()
    assert "needs GPT-2" in tour.words.text()
    assert tour.fetch.isVisible()
    assert not hub.requests
    ui.window.close()
    assert launch().editor.text() == "my own work"


def test_a_student_who_strays_is_told_the_truth_and_loses_nothing(ui):
    tour = ui.press("F1", ui.editor).settle().window.tour
    assert "“sat” gives 53% to “The”" in ui.click_token(4).settle().window.tour.words.text()
    ui.click(ui.window.rail.buttons[Room.TEXT]).settle()
    assert ui.window.views.isVisible() and ui.window.heads.isVisible()
    ui.press("Ctrl+F", ui.editor).click(tour.next).settle()
    assert ui.editor.isVisible()
    ui.choose("Write notes").type("mine", ui.window.notes.editor)
    assert ui.window.document.own.notes == "mine" and not tour.isVisible()


def test_only_what_a_stop_asks_for_ticks_it(ui):
    tour = ui.press("F1", ui.editor).settle().window.tour
    assert ui.click_token(2).settle() and tour.action.text().startswith("Try it")
    tour.go(next(n for n, stop in enumerate(STOPS) if stop.title == "One head of 144"))
    ui.settle().click(tour.options[0]).click_head((5, 5), RIGHT).settle()
    assert tour.action.text().startswith("Try it") and "this one does" not in tour.words.text()
    ui.press("Ctrl+Shift+M", ui.editor).settle().click_token(2).settle()
    ui.click_head((0, 7), RIGHT).settle()
    assert tour.action.text().startswith("Try it")  # the prediction on screen is another one
    assert ui.press("Esc", ui.editor).settle() and "You guessed" in tour.action.text()


def test_a_newcomers_own_sentence_outlasts_the_tour(ui):
    tour = ui.press("F1", ui.editor).settle().window.tour
    tour.go(len(STOPS) - 1)
    ui.settle().replace_text("My own words").click(tour.next).settle()
    assert not tour.isVisible() and ui.store.state.text == "My own words"
