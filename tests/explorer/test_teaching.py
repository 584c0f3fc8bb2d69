"""Plain words, notes, presenting, and the toy's workings."""

import re
from pathlib import Path

import pytest
from PySide6.QtCore import QEvent, QPoint, QPointF, QUrl
from PySide6.QtGui import QHelpEvent
from PySide6.QtWidgets import QApplication, QToolTip

from headscope.explorer.registry import View
from headscope.explorer.shell.manual import Manual, TextWindow
from headscope.models import HeadscopeError, load
from headscope.widgets.charts import plane_figure

DOCS = Path(__file__).parents[2] / "docs"


def hovered(label):
    QApplication.sendEvent(label, QHelpEvent(QEvent.Type.ToolTip, QPoint(2, 2), QPoint(2, 2)))
    return QToolTip.text()


def test_words_are_explained_on_hover_and_numbers_are_rounded(ui):
    assert "Both count from 0" in hovered(ui.card.heading)
    assert "piece of one" in hovered(ui.window.status.summary)
    table = ui.arithmetic().inputs
    tips = [
        ui.tooltip(table, QPointF(x + 5, table.row_rect(3).center().y())) for x, _ in table.spans()
    ]
    assert "layers before" in tips[0] and "768 numbers" in tips[1]
    assert re.search(r"weight 0\.418[34]$", ui.tooltip(ui.ribbon, ui.token_point(6)))  # 0.41835
    assert "no token for “猫”" in ui.replace_text("a 猫").window.text.note.text()
    assert "no token" not in ui.replace_text("a café").window.text.note.text()
    assert "Perplexity: " in hovered(ui.open_view(View.READ).finding.statistics)


def test_help_opens_the_glossary_and_the_manual_whose_links_all_lead_somewhere(launch):
    ui = launch("--model", "toy").settle()
    assert "Logit: " in ui.choose("Glossary").window.findChild(TextWindow).toPlainText()
    manual = ui.choose("Manual").window.findChild(Manual)
    assert manual.isVisible() and manual.toPlainText().startswith("The window")
    manual.anchorClicked.emit(QUrl("rules.md#scores"))
    assert manual.toPlainText().startswith("Rules") and manual.verticalScrollBar().value() > 0
    for page in DOCS.glob("*.md"):
        for path, part in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
            target = DOCS / (path or page.name)
            assert target.exists(), (page, path)
            headings = re.findall("^#+ (.*)", target.read_text("utf-8"), re.M) if part else []
            names = [re.sub(r"[^\w -]", "", each.lower()).replace(" ", "-") for each in headings]
            assert not part or part in names, (page, part)


def test_notes_are_saved_and_undone(launch, tmp_path):
    ui = launch("--model", "toy").settle()
    notes = ui.window.notes
    assert not notes.isVisible()
    ui.choose("Write notes").type("Look at <b>cat</b>", notes.editor)
    ui.window.document.save_as(tmp_path / "a.headscope")
    assert not ui.click(notes.remove).window.notes.isVisible()
    assert ui.press("Ctrl+Z", ui.editor).window.notes.editor.text() == "Look at <b>cat</b>"
    again = launch("--open", tmp_path / "a.headscope").window.notes
    assert again.isVisible() and again.editor.text() == "Look at <b>cat</b>"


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
        assert panel.size() == window.splitters["rows"].size()
        ui.choose("Fill the window, or").settle()
        assert [each.size() for each in panels] == sizes
    ui.press("Ctrl+F", ui.grid).open_view(View.READ)
    assert window.views.isVisible() and not window.grid.isVisible()
    assert ui.press("F11", ui.editor).window.isFullScreen()
    assert not ui.choose("Full screen").window.isFullScreen()


def test_the_strongest_key_keeps_its_label_in_a_small_plane(ui, monkeypatch):
    drawn = []
    draw = plane_figure.draw_text
    monkeypatch.setattr(plane_figure, "draw_text", lambda *x: drawn.append(x[2]) or draw(*x))
    ui.window.resize(1000, 560)
    plane = ui.open_view(View.SPACE).plane
    for head in [(layer, 2) for layer in range(12)]:
        ui.store.choose_head(head)
        ui.settle()
        drawn.clear()
        plane.grab()
        label = plane.data.labels[plane.data.weights.argmax()]
        assert any(text.startswith(f"{label}  ") for text in drawn), head


def test_a_toy_with_added_words_still_opens(launch):
    ui = launch("this zebra", "--model", "toy:noun=zebra,article=this", "--head", "0.0").check()
    assert ui.grid.data.values[2, 1] > 0.99
    with pytest.raises(HeadscopeError, match="no kind of word"):
        load("toy:verb=go")
