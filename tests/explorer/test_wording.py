"""The window's words are plain, explained, and tell tokens apart."""

import re
from pathlib import Path

import pytest
from PySide6.QtCore import QEvent, QPoint, QPointF, QUrl
from PySide6.QtGui import QHelpEvent
from PySide6.QtWidgets import (
    QApplication,
    QLabel,
    QToolTip,
)

from headscope.explorer.panels.words import quoted_at
from headscope.explorer.registry import View
from headscope.explorer.shell.examples import EXAMPLES
from headscope.explorer.shell.manual import Manual, TextWindow

DOCS = Path(__file__).parents[2] / "docs"


def hovered(label):
    QApplication.sendEvent(label, QHelpEvent(QEvent.Type.ToolTip, QPoint(2, 2), QPoint(2, 2)))
    return QToolTip.text()


def test_a_later_piece_of_a_word_is_marked_and_a_space_is_not(ui):
    assert ui.replace_text("Mr Dursley (").ribbon.labels[1:] == ("Mr", "D", "…urs", "…ley", "·(")
    assert (
        ui.replace_text("Mr Dursley. Mr Durs").window.predictions.table.columns[0].texts[0]
        == "…ley"
    )


@pytest.mark.slow
@pytest.mark.parametrize("view", View)
@pytest.mark.usefixtures("every_word")
def test_no_view_opens_with_an_idiom_or_with_logits_in_its_sentences(ui, view):
    if states := [each.state for each in EXAMPLES if each.state.view is view]:
        ui.store.reset(states[0])
    ui.store.update(view=view)
    said = " ".join(x.text() for x in ui.settle().children(QLabel) if x.isVisible())
    found = re.findall(r"\b(?:owes|minds|awake|into the lead|logits?|nats|[Pp]erplexity)\b", said)
    taught = {View.LAYERS: {"logit"}, View.READ: {"perplexity"}}  # at the top, and under a memory
    assert set(found) == taught.get(view, set())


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


def test_two_tokens_never_share_a_label_and_repeated_words_are_told_apart(ui):
    ui.replace_text("Monday, Tuesday, Wednesday,")
    words = ui.window.predictions.table.columns[0].texts
    assert {"·Thursday", "Thursday"} <= set(words) and len(set(words)) == len(words)
    tokens = ui.store.frame.tokens
    assert [quoted_at(tokens, n) for n in (1, 2, 4)] == ["“Monday”", "“,” #1", "“,” #2"]


@pytest.mark.mechanics
def test_every_way_through_the_menus_that_the_manual_gives_is_there(ui):
    pages = [DOCS.parent / "README.md", *DOCS.glob("*.md")]
    text = "".join(page.read_text("utf-8") for page in pages if page.name != "zh.md")
    buttons = "Examples", "Pairs", "Task", "Run", "Make a head"
    ways = [way.split(" → ") for way in re.findall(r"\*\*([^*\n]+ → [^*\n]+)\*\*", text)]
    ways = [way for way in ways if way[0] not in buttons]

    def leads_on(menu, way):
        if not (menu and way):
            return not way
        return any(
            action.text().replace("&", "").startswith(way[0]) and leads_on(action.menu(), way[1:])
            for action in menu.actions()
        )

    assert len(ways) > 10
    assert [way for way in ways if not leads_on(ui.window.menuBar(), way)] == []
