from dataclasses import replace

import pytest
from PySide6.QtCore import QEvent
from PySide6.QtWidgets import QApplication, QFileDialog, QToolTip
from shiboken6 import isValid

from headscope.explorer import app, cli
from headscope.explorer.compute import engine, link_table
from headscope.explorer.document import saved
from headscope.explorer.document.model_choice import ModelChoice
from headscope.explorer.document.preferences import Preferences
from headscope.explorer.document.state import State
from headscope.explorer.options import parse
from headscope.explorer.shell import keys
from headscope.explorer.shell.window import Window
from headscope.language import use_language
from headscope.models import load
from headscope.models.analysis.one_head import vocabulary, word_search
from headscope.models.analysis.passages import candidates
from headscope.models.rules.speed import SpeedEstimate
from headscope.models.work import finish
from support.driver import Driver
from support.tiny import save_small_gpt2
from support.window import IN_FILE


@pytest.fixture(autouse=True)
def back_to_english():
    """The language is the process's, so a test that changes it must not pass it on."""
    yield
    use_language("en")


@pytest.fixture
def every_word():
    """The window tries all of its words, as it does for a user."""


@pytest.fixture(scope="session")
def vocabularies():
    return {}


@pytest.fixture
def few_words(request, monkeypatch, vocabularies):
    """Every change waits for a link's table, so it tries a dozen words, unless `every_word`."""

    def of_these_weights(model):
        name = model.metadata.fingerprint
        if model.config.vocab_size < 10_000 or not name:
            return (yield from vocabulary.vocabulary_of(model))
        if name not in vocabularies:  # a real model's takes a second, at each load
            vocabularies[name] = yield from vocabulary.vocabulary_of(model)
        return vocabularies[name]

    def thinned(model):
        found = yield from of_these_weights(model)
        if found.is_exhaustive:
            return found
        return replace(found, typical=found.typical[::24], random=())

    if "every_word" in request.fixturenames:
        monkeypatch.setattr(word_search, "vocabulary_of", of_these_weights)
        return
    monkeypatch.setattr(word_search, "vocabulary_of", thinned)
    monkeypatch.setattr(link_table, "MAX_SPARE_SECONDS", 0)
    for name, count in {"N_NEAREST": 2, "N_LIKELIEST": 2, "N_ROUNDS": 0, "N_SEEDS": 1}.items():
        monkeypatch.setattr(word_search, name, count)


@pytest.fixture
def drive(qtbot, monkeypatch, few_words):
    """Takes charge of a window, and closes it at the end.

    The pace is fixed, or a busy machine would make work wait for a Start that no test presses.
    """
    monkeypatch.setattr(engine, "LULL", 0.0)
    monkeypatch.setattr(keys, "is_mac", lambda: False)  # tests press the same keys everywhere
    monkeypatch.setattr(candidates, "USUAL_EFFORT", candidates.Effort(1, 3, 1))
    pace = property(lambda self: 2e-10 * self._network.config.d_model**2)
    monkeypatch.setattr(SpeedEstimate, "_per_token", pace)
    windows = []

    def take(window):
        windows[:] = [*filter(isValid, windows), window]
        window.resize(1440, 900)
        window.show()
        return Driver(window, qtbot).activate()

    yield take
    QToolTip.hideText()
    QApplication.clipboard().clear()
    for window in filter(isValid, windows):
        window.close()
        window.deleteLater()
    QApplication.sendPostedEvents(None, QEvent.Type.DeferredDelete)


@pytest.fixture
def launch(drive, tmp_path):
    """Open the window as the command does, with these arguments."""

    def start(*arguments):
        options = parse([str(argument) for argument in arguments])
        return drive(app.open_window(options, options.read(), Preferences(tmp_path / "home")))

    return start


@pytest.fixture(scope="session")
def small_gpt2(tmp_path_factory):
    choice = ModelChoice(str(save_small_gpt2(tmp_path_factory.mktemp("small-gpt2"))))
    return load(choice.source), choice


@pytest.fixture
def ui(request, drive, tmp_path):
    """The window as it first opens: on the tests' one GPT-2, or for `mechanics` on a small one."""
    if request.node.get_closest_marker("mechanics"):
        model, choice = request.getfixturevalue("small_gpt2")
    else:
        model = request.getfixturevalue("gpt2")
        choice = ModelChoice()
    finish(model.rules.work())
    finish(model.traits.work())
    window = Window(State(choice), Preferences(tmp_path / "home"))
    window.session.adopt(engine.Engine(model, choice))
    return drive(window).settle()


@pytest.fixture
def answer(monkeypatch):
    """Makes every file dialog give this path."""

    def give(path):
        for dialog in ("getSaveFileName", "getOpenFileName"):
            monkeypatch.setattr(QFileDialog, dialog, lambda *_: (str(path), ""))
        monkeypatch.setattr(QFileDialog, "getExistingDirectory", lambda *_: str(path))
        return path

    return give


@pytest.fixture
def small(launch, tiny):
    """A tiny model, for what does not depend on real weights."""

    def start(*arguments, text=" the cat of the dog"):
        return launch(text, "--model", tiny("llama"), "--head", "1.2", *arguments).settle()

    return start


@pytest.fixture
def file(tmp_path):
    saved.save(IN_FILE, path := tmp_path / "work.headscope")
    return path


@pytest.fixture
def run(qapp, capsys, tmp_path, monkeypatch):
    """The command, in a folder of its own. It gives the exit code and what was said."""
    monkeypatch.chdir(tmp_path)

    def command(*arguments):
        capsys.readouterr()
        return cli.main(list(map(str, arguments))), capsys.readouterr().err

    return command
