"""The window in Chinese: how it is chosen, that it is whole, and what stays in English."""

import gc
import html
import os
import re
import subprocess
import sys

import pytest
from PySide6.QtCore import QEvent, QObject
from PySide6.QtGui import QInputMethodEvent
from PySide6.QtWidgets import QApplication, QDialogButtonBox

from headscope.explorer import cli
from headscope.explorer.document import saved
from headscope.explorer.document.state import Fold, State
from headscope.explorer.exports.export import export, export_view
from headscope.explorer.registry import View
from headscope.explorer.shell import languages
from headscope.explorer.shell.examples import EXAMPLES
from headscope.language import current_language
from headscope.models import HeadscopeError, head_rules, load
from headscope.widgets.base.glossary import definitions_in
from support.browser import chromium
from support.driver import RIGHT
from support.english import english_in
from support.legible import texts_of
from support.texts import CAT

pytestmark = pytest.mark.slow


def test_the_menu_changes_the_language_and_keeps_the_work_and_its_history(launch):
    ui = launch("--model", "toy").settle()
    ui.type(" today").click_head((0, 1), RIGHT).settle()
    work = ui.store.state
    engine = ui.window.session.open_engine
    ui.speak("zh").check()
    assert [x.text() for x in ui.window.menuBar().actions()][:2] == ["文件(&F)", "编辑(&E)"]
    assert ui.store.state == work and ui.window.session.open_engine is engine
    of_qt = QDialogButtonBox(QDialogButtonBox.StandardButton.Cancel)
    assert of_qt.buttons()[0].text() == "取消"
    assert ui.action("中文由语言模型翻译")
    assert not ui.press("Ctrl+Z", ui.editor).check().store.state.masks
    ui.close()
    launch("--language", "en").close()
    assert current_language() == "en"
    ui = launch().settle()
    assert current_language() == "zh", "the flag holds for one run, and the menu's choice stays"
    assert ui.speak("").window.tour_button.text() == "Take the tour"


class CollectsInARestyle(QObject):
    """Runs the garbage collector at the worst moment, while Qt walks its list of widgets."""

    freed = None

    def eventFilter(self, watched, event):
        if event.type() == QEvent.Type.StyleChange and self.freed is None:
            before = len(QApplication.allWidgets())
            gc.collect()
            self.freed = before - len(QApplication.allWidgets())
        return False


def test_the_old_panels_leave_no_widget_to_be_freed_in_a_change_of_theme(launch, qapp):
    ui = launch("--model", "toy").settle()
    collector = CollectsInARestyle()
    for view in View:
        ui.open_view(view)
    gc.collect()
    gc.disable()
    try:
        ui.speak("zh").settle()
        qapp.installEventFilter(collector)
        ui.choose("Dark")
    finally:
        qapp.removeEventFilter(collector)
        gc.enable()
    assert collector.freed == 0


def test_the_language_can_change_in_the_tour_and_while_a_model_opens(launch, tiny):
    ui = launch("--model", tiny("gpt2"), "my own words").speak("zh").check()
    assert ui.store.model_info.choice.source == str(tiny("gpt2"))
    ui.window.tour.go(2)
    ui.speak("en").check()
    assert ui.window.tour.number == 2 and "basketball" in ui.window.tour.words.text()
    assert ui.click(ui.window.tour.leave).check().editor.text() == "my own words"


@pytest.mark.parametrize(
    ("system", "code"),
    [
        ("zh_CN", "zh"),
        ("zh_SG", "zh"),
        ("zh_TW", "en"),
        ("de_DE:zh_CN", "zh"),
        ("en_GB:zh_CN", "en"),
    ],
)
def test_it_follows_the_system(system, code):
    ask = "from headscope.explorer.shell.languages import *; print(system_language())"
    own = {"LANGUAGE": system, "LC_ALL": f"{system[:5]}.UTF-8"}
    said = subprocess.check_output([sys.executable, "-c", ask], env=os.environ | own, text=True)
    assert said.strip() == code


def test_with_no_chinese_font_it_says_so_in_english(launch, monkeypatch, tmp_path, capsys):
    monkeypatch.setattr(languages, "chinese_fonts", list)
    ui = launch("--model", "toy", "--language", "zh").settle()
    assert "no Chinese font" in ui.error and ui.window.tour_button.text() == "Take the tour"
    toy = ["--model", "toy", "--language", "zh", "--export"]
    assert cli.main([*toy, str(figure := tmp_path / "a.svg")]) == 0
    assert "no Chinese font" in capsys.readouterr().err and "attended to" in figure.read_text(
        "utf-8"
    )
    assert cli.main([*toy, str(page := tmp_path / "a.html")]) == 0  # its readers have the font
    assert not capsys.readouterr().err and '"language": "zh"' in page.read_text("utf-8")


@pytest.mark.parametrize("view", View)
def test_a_view_and_its_figure_have_no_english_and_its_files_no_chinese(ui, view, monkeypatch):
    state = next((each.state for each in EXAMPLES if each.state.view is view), State(view=view))
    ui.store.reset(state)
    ui.unfold(*Fold).window.session.start_all()

    def files():
        frame = ui.settle().store.frame
        ui.choose("Copy as Python")
        tables = (b"".join(x(frame, ".csv")) for x in (export, export_view))
        return *tables, saved.encode(ui.store.state), QApplication.clipboard().text()

    in_english = files()
    assert len(english_in(texts_of(ui.window, monkeypatch), ui.store.frame)) > 50
    ui.speak("zh").window.session.start_all()
    assert files() == in_english
    assert english_in(texts_of(ui.window, monkeypatch), ui.store.frame) == []
    figure = export_view(ui.store.frame, ".svg").decode()
    written = map(html.unescape, re.findall(r">([^<]+)</text>", figure))
    assert english_in(written, ui.store.frame) == [] and re.search("[一-鿿]", figure)


def test_rules_and_errors_are_chinese_in_the_window_and_english_in_python(ui, gpt2, tmp_path):
    ui.speak("zh").settle().click_head((4, 11)).settle()
    assert ui.card.rule.text().endswith("它看前一个 token。")
    assert str(head_rules(gpt2)[4, 11]) == "Looks at the previous token."
    (empty := tmp_path / "a.pt").touch()
    ui.window.models.open(str(empty))
    assert ui.settle().notices.model.label.text() == f"{empty} 是空的。请重新保存或下载。"
    with pytest.raises(HeadscopeError, match="is empty"):
        load(empty)


def test_an_error_of_the_download_process_is_translated(launch, hub):
    ui = launch("--model", "toy", "--language", "zh").settle()
    ui.window.models.open("nobody/nothing")
    assert "没有名为 nobody/nothing 的文件" in ui.settle().notices.model.label.text()


def test_the_glossary_explains_chinese_sentences(launch):
    ui = launch("--model", "toy", "--language", "zh").settle()
    assert definitions_in("它在这里闲置").startswith("闲置：") and definitions_in("你好") == ""
    assert ui.window.status.summary.help().startswith("Token（词元）：")


@pytest.mark.linux("chromium")
def test_the_lesson_is_in_chinese_and_says_who_wrote_that(qapp, tiny, tmp_path):
    path = tmp_path / "a.html"
    arguments = ["--model", str(tiny("gpt2")), "--language", "zh", "--export", str(path)]
    assert cli.main([*arguments, "--lesson", "the cat"]) == 0
    path.write_text(path.read_text("utf-8") + '<script>$("switch").click()</script>', "utf-8")
    page = re.sub(r"(?s)<(script|style).*?</\1>", "", chromium(path, "--dump-dom"))
    texts = re.findall(">([^<]+)<", page)
    assert 'lang="zh"' in page and "转给了别的词" in page and "语言模型翻译" in page
    assert english_in(texts) == []


def compose(widget, unfinished="", finished=""):
    event = QInputMethodEvent(unfinished, [])
    event.setCommitString(finished)
    QApplication.sendEvent(widget, event)


@pytest.mark.mechanics
def test_text_that_an_input_method_is_still_composing_is_not_run(ui):
    frame = ui.store.frame
    compose(ui.editor, "mao")
    assert ui.settle().store.frame is frame and ui.store.state.text == CAT
    ui.store.update(head=(4, 11))  # a new Frame must not break the composition off
    assert ui.settle().editor.textCursor().block().layout().preeditAreaText() == "mao"
    compose(ui.editor, finished="猫")
    assert ui.check().store.frame.a.text == f"{CAT}猫"
    ui.open_view(View.ANSWER)
    field = next(iter(ui.fields.values()))
    frame = ui.store.frame
    compose(field, "de")
    assert ui.settle().store.frame is frame
    compose(field, finished="的")
    assert ui.settle().store.state.question.target == "的"
