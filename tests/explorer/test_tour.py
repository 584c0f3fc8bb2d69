from PySide6.QtCore import QPoint, QPointF, QRect
from PySide6.QtWidgets import QApplication, QScrollArea

from headscope.explorer.compute.scheduler import Task
from headscope.explorer.shell.tour_script import CHAPTERS, STOPS
from headscope.models.masks import Mode
from support.driver import RIGHT
from support.texts import CAT


def is_whole(widget):
    outer = widget
    while outer := outer.parentWidget():
        if not outer.rect().contains(QRect(widget.mapTo(outer, QPoint()), widget.size())):
            return False
    return widget.isVisible()


def test_the_whole_tour(ui):
    ui.type(" today").click_head((1, 1), RIGHT).settle()
    tour, work = ui.window.tour, ui.store.state

    def change(old, new):
        return lambda: ui.press("Ctrl+A", ui.editor).paste(ui.editor.text().replace(old, new, 1))

    def type_at_the_front():
        ui.click(ui.editor, QPointF(8, 12)).press("Home").type("Then ")

    def press(mode):
        return lambda: ui.click(ui.card.modes.buttons[mode])

    def train_one_layer():
        ui.view.form.numbers["layers"].setValue(1)
        ui.click(ui.view.train)

    actions = [
        ("“mat” gives 88%", lambda: ui.click_token(3), "“cat” gives 100%"),
        ("36 numbers", type_at_the_front, "“cat” is, and some that it is at position 4"),
        ("only 3 numbers", change("the", "a"), "have 11"),
        ("100% to the token before", lambda: ui.type(" again"), "100% to the token before"),
        ("75% to “The”. Is this", change("The", "Big"), "77% to “Big”. This head"),
        ("one sentence", press(Mode.RULE), "That moves 0."),
        ("to “tiger”", change("tiger", "horse"), "to “horse”"),
        ("Who told", lambda: ui.click_row(ui.view.lists[1], 0), "Who told"),
        ("one name", lambda: ui.press("Left", ui.view.canvas), "one name"),
        ("“basketball” 50.0%.", press(Mode.ZERO), "with your masks 16.2%"),
        ("“Friday”", lambda: ui.type(" Friday,"), "11 × 768"),
        ("At step 400 it gets 9", lambda: ui.press("Home", ui.view.curves), "At step 0"),
        ("At step 400 it gets 9", train_one_layer, "At step 400 it gets 2"),
    ]
    ui.window.resize(1280, 690)
    ui.click(ui.window.tour_button)
    places = set()
    for stop, (before, act, after) in zip(STOPS, actions, strict=True):
        if Task.VIEW in ui.settle().store.frame.stopped:  # on a slow machine
            ui.click(ui.view.finding.start)
        assert ui.check() and before in tour.words.text()
        assert tour.action.shown() == f"Try it: {stop.asks}"
        assert tour.heading.shown() == tour.heading.text()
        for _ in range(2):
            ui.wait(lambda: tour.halo.isVisible() and is_whole(tour.halo.target))
            assert ui.window.height() == 690
            places.add(
                tuple(x.mapTo(ui.window, QPoint()).toTuple() for x in (tour.back, tour.next))
            )
            if tour.action.text().startswith("Try"):
                act()
                assert ui.check() and after in tour.words.text()
        assert tour.action.text().startswith("✓"), stop.title
        ui.click(tour.next)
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
    ui.choose("4. Nobody designs").settle()
    assert STOPS[ui.window.tour.number] is CHAPTERS["Nobody designs a head"][0]
    assert ui.click(ui.window.tour.leave).settle().store.opened.choice.source == "toy"


def test_the_tour_says_when_gpt2_is_missing_and_downloads_nothing(launch, hub):
    ui = launch("my own work", "--model", "toy").settle()
    tour = ui.press("F1").window.tour
    for _ in range(3):
        ui.click(tour.next).settle()
    assert "needs GPT-2" in tour.words.text()
    assert tour.fetch.isVisible()
    assert not hub.requests
    ui.window.close()
    assert launch().editor.text() == "my own work"


def test_a_student_who_strays_is_told_the_truth_and_loses_nothing(launch):
    ui = launch("--model", "toy").settle()
    tour = ui.press("F1", ui.editor).settle().window.tour
    assert "rest on the start token" in ui.click_token(4).settle().window.tour.words.text()
    ui.press("Ctrl+F", ui.editor).click(tour.next).settle()
    assert ui.editor.isVisible()
    assert "36 numbers" in tour.words.text()
    ui.choose("Write notes").type("mine", ui.window.notes.editor)
    assert ui.window.document.own.notes == "mine" and not tour.isVisible()


def test_only_what_a_stop_asks_for_ticks_it(ui):
    tour = ui.press("F1", ui.editor).settle().window.tour
    assert ui.click_token(2).settle() and tour.action.text().startswith("Try it")
    tour.go(next(n for n, stop in enumerate(STOPS) if stop.title == "A rule in its place"))
    ui.settle().click(ui.card.modes.buttons[Mode.ZERO]).settle()
    assert tour.action.text().startswith("Try it") and "not all rules" in tour.words.text()
