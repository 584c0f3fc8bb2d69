"""The real window on a loaded model, for the benchmarks that drive it."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from PySide6.QtCore import QEventLoop
from PySide6.QtWidgets import QApplication

from headscope.explorer.compute.engine import Engine
from headscope.explorer.document.model_choice import ModelChoice
from headscope.explorer.document.preferences import Preferences
from headscope.explorer.document.state import State
from headscope.explorer.shell.window import Window
from headscope.models.runs.model import Model
from headscope.models.work import finish


@contextmanager
def window_on(name: str, model: Model, is_prepared: bool = True) -> Iterator[Window]:
    """If `is_prepared`, its rules and scores are ready, so that nothing runs unasked."""
    QApplication.instance() or QApplication([])
    if is_prepared:
        finish(model.rules.work())
        finish(model.traits.work())
    state = State(ModelChoice(name))
    with TemporaryDirectory() as folder:
        window = Window(state, Preferences(Path(folder)))
        window.resize(1440, 900)
        window.session.adopt(Engine(model, state.model))
        window.show()
        try:
            (settle if is_prepared else painted)(window)
            yield window
        finally:
            window.close()


def until(condition: Callable[[], object]) -> None:
    """Until it holds, and that is painted."""
    while not condition():
        QApplication.processEvents(QEventLoop.ProcessEventsFlag.WaitForMoreEvents)
    QApplication.processEvents()


def settle(window: Window) -> None:
    until(lambda: window.session.is_settled and window.session.exporter.is_idle)
    assert not window.notices.error.isVisible(), window.notices.error.label.text()


def painted(window: Window) -> None:
    """Until the latest change is on screen. Words and other long work may still be to come."""
    store = window.store
    until(lambda: store.current_frame)


def show(window: Window, state: State) -> None:
    """With every job that it wants, however long."""
    window.store.reset(state)
    window.session.start_all()
    settle(window)
