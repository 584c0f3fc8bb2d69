"""The window's layout, controls and theme."""

import pytest
from PySide6.QtCore import QPoint, Qt
from PySide6.QtWidgets import (
    QAbstractButton,
    QAbstractSlider,
    QApplication,
    QLineEdit,
    QScrollBar,
    QWidget,
)

from headscope.explorer.document.example import JORDAN
from headscope.explorer.document.state import State
from headscope.explorer.registry import View
from headscope.explorer.shell.examples import EXAMPLES
from headscope.widgets.base import theme
from headscope.widgets.base.sizes import scale
from headscope.widgets.controls.buttons import MenuButton
from headscope.widgets.controls.canvas import Canvas
from headscope.widgets.controls.labels import ElidedLabel
from support.driver import RIGHT
from support.texts import DRINK
from support.window import is_whole


@pytest.mark.slow
@pytest.mark.mechanics
@pytest.mark.parametrize("view", View)
def test_every_control_has_a_name_and_a_tooltip_and_tab_reaches_it(ui, view):
    ui.click_head((0, 0), RIGHT).open_view(view)
    reached = []
    for _ in range(70):
        reached.append(ui.press("Tab").window.focusWidget())
    for widget in ui.window.body.findChildren(QWidget):
        is_button = isinstance(widget, QAbstractButton)
        if (
            widget.isVisible()
            and widget.isEnabled()
            and (is_button or widget.focusPolicy() & Qt.FocusPolicy.TabFocus)
        ):
            assert widget.accessibleName() and widget.toolTip(), widget
            widget = widget.focusProxy() or widget  # a spin box holds a field
            group = widget.group().buttons() if is_button and widget.group() else [widget]
            assert set(group) & set(reached), widget.accessibleName()  # arrows move within a group


@pytest.mark.slow
@pytest.mark.parametrize("view", View)
def test_nothing_is_squeezed_at_1280_by_720(ui, view):
    ui.window.resize(1280, 720)
    ui.replace_text(DRINK * 5).click_head((9, 9)).click_head((9, 9), RIGHT).open_view(view)
    for _ in range(3):
        QApplication.processEvents()
    assert ui.window.minimumSizeHint().boundedTo(ui.window.size()) == ui.window.minimumSizeHint()
    for widget in ui.window.findChildren(QWidget):
        if widget.isVisible() and isinstance(widget, QAbstractButton):
            assert widget.width() >= widget.sizeHint().width(), widget.text()
        if widget.isVisible() and isinstance(widget, ElidedLabel):
            assert widget.elided_text() == widget.text()


@pytest.mark.mechanics
def test_the_theme_follows_the_system_unless_one_is_chosen(ui, monkeypatch):
    def background():
        return ui.grid.viewport().grab().toImage().pixelColor(1, 1).name()

    hints = QApplication.styleHints()
    for scheme, expected in [
        (Qt.ColorScheme.Dark, theme.DARK),
        (Qt.ColorScheme.Light, theme.LIGHT),
    ]:
        monkeypatch.setattr(type(hints), "colorScheme", lambda _, scheme=scheme: scheme)
        hints.colorSchemeChanged.emit(scheme)
        assert background() == expected.card
    ui.choose("Dark")
    assert background() == theme.DARK.card


@pytest.mark.slow
@pytest.mark.usefixtures("every_word")
def test_a_first_start_opens_on_cat_with_few_controls_and_invites_to_the_tour(launch):
    ui = launch().settle()
    assert ui.window.text.heading.text() == "“cat” looks at “The”"
    assert ui.view.words.headline.text().startswith("It looks for words like")
    assert ui.view.scroller.verticalScrollBar().maximum() == 0
    kinds = QAbstractButton, QAbstractSlider, QLineEdit
    controls = [x for kind in kinds for x in ui.children(kind) if x.isVisible()]
    assert len([x for x in controls if not isinstance(x, QScrollBar | MenuButton)]) <= 17
    assert ui.window.tour_button.text() == "Take the tour" and not ui.window.document.history.undoes
    ui.click(ui.window.tour_button).click(ui.window.tour.leave).press("Esc", ui.editor).close()
    ui = launch("--model", "toy").settle()
    assert ui.window.tour_button.text() == "Tour" and ui.store.selection.chosen == 7


def test_any_panel_fills_the_window_and_returns(launch):
    ui = launch("--model", "toy").settle()
    window = ui.window
    panels = [window.text, window.heads, window.views, window.grid, window.predictions]
    sizes = [each.size() for each in panels]
    for panel, focus in zip(
        panels, [ui.ribbon, ui.wall, ui.editor, ui.grid, panels[4].table], strict=True
    ):
        ui.press("Ctrl+F", focus).settle()
        assert [each for each in panels if each.isVisible()] == [panel]
        ui.let_layout_rest()
        assert panel.size() == window.splitters["rows"].size() and scale() > 1
        ui.choose("Fill the window, or").settle().let_layout_rest()
        assert [each.size() for each in panels] == sizes and scale() == 1
    ui.press("Ctrl+F", ui.grid).open_view(View.READ)
    assert window.views.isVisible() and not window.grid.isVisible()
    assert ui.press("F11", ui.editor).window.isFullScreen()
    assert not ui.choose("Full screen").window.isFullScreen()


def places(ui):
    """Where the things that people click begin. The list of masks is what a mask adds."""
    ui.let_layout_rest()
    kinds = QAbstractButton, QAbstractSlider, QLineEdit, Canvas
    return {
        widget: widget.mapTo(ui.window, QPoint()).toTuple()
        for kind in kinds
        for widget in ui.window.body.findChildren(kind)
        if widget.isVisible()
        and not (isinstance(widget, QScrollBar) or ui.masks.isAncestorOf(widget))
    }


@pytest.mark.slow
@pytest.mark.parametrize("view", View)
def test_nothing_that_is_clicked_moves_when_a_mask_a_banner_or_a_result_arrives(ui, view):
    def moved():
        now = places(ui)
        return [x.accessibleName() for x in now.keys() & before.keys() if now[x] != before[x]]

    ui.window.resize(1280, 720)
    states = (each.state for each in EXAMPLES if each.state.view is view and not each.state.masks)
    ui.store.reset(next(states, State(view=view)))
    ui.settle().window.session.start_all()
    before = places(ui.settle())
    ui.press("Ctrl+M", ui.editor)
    assert len(ui.store.state.masks) == 1 and moved() == []  # while the result is on its way
    ui.settle().window.session.start_all()
    assert ui.settle() and moved() == []
    ui.notices.ask("A banner, with a sentence in it.", transient=True)
    assert ui.error and moved() == []


@pytest.mark.parametrize("factor", [1, 1.5])
def test_a_remark_moves_nothing_and_covers_no_panel(small, factor):
    ui = small()
    ui.window.resize(1280, 720)
    ui.window.presenter.set_scale(factor)
    banner = ui.window.remarks
    before = places(ui.settle())
    ui.store.update(start_token=False)
    assert "start token is off" in ui.settle().window.remarks.label.text() and banner.isVisible()
    assert places(ui).items() >= {(x, at) for x, at in before.items() if x.isVisible()}
    assert banner.mapTo(ui.window, QPoint()).y() >= ui.window.status.y()
    assert not ui.click(banner.buttons["Dismiss"]).type(" on").settle().window.remarks.isVisible()


@pytest.mark.parametrize("factor", [1.25, 1.5, 2])
def test_in_large_type_a_head_is_still_chosen_and_switched_off_and_the_next_token_seen(ui, factor):
    ui.window.resize(1280, 690)
    ui.replace_text(JORDAN).window.presenter.set_scale(factor)
    ui.let_layout_rest()
    strip = ui.window.strip
    for box, number in ((strip.layer, "0"), (strip.head, "7")):
        ui.press("Ctrl+A", box).type(number, box).press("Return", box)
    ui.click(strip.switch).check()
    assert ui.store.frame.masks.written() == {(0, 7): "zero"}
    assert strip.next.elided_text() == "Next token: “basketball” 16.2%, from 50.0%"
    assert all(map(is_whole, (strip.layer, strip.head, strip.switch, strip.next)))


@pytest.mark.slow
@pytest.mark.mechanics
@pytest.mark.parametrize("factor", [1.25, 1.5, 2])
def test_in_large_type_no_view_reaches_past_the_side_and_each_has_the_next_token(ui, factor):
    ui.window.resize(1280, 720)
    ui.window.presenter.set_scale(factor)
    for view in (view for view in View if view is not View.HAND):
        ui.store.update(view=view)
        ui.settle().let_layout_rest()
        assert not ui.window.scroll_area.horizontalScrollBar().maximum(), view
        assert is_whole(ui.window.strip.switch) and "Next token" in ui.window.strip.next.text()


def test_the_table_and_the_grids_menu_stay_put_as_the_head_and_the_text_change(ui):
    ui.window.resize(1280, 720)
    words = ui.settle().view.words
    before = places(ui)
    ui.type(" and then it went to sleep").settle()
    words.headline.setText("It looks for words like these, and hardly any other word. " * 2)
    words.spread(0)
    now = places(ui)
    assert words.headline.height() > 30
    assert all(now[x] == before[x] for x in (words.table, ui.window.grid.pattern))
