"""Starting Qt: to open the window, or to write files without one."""

from __future__ import annotations

import signal
import sys
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING

from PySide6.QtCore import QEventLoop, Qt, QTimer
from PySide6.QtWidgets import QApplication

from headscope.explorer.files import figures, saved
from headscope.explorer.files.disk import write_whole
from headscope.explorer.files.export import export
from headscope.explorer.files.memory import Memory, memory_folder
from headscope.explorer.frames.frame import Task
from headscope.explorer.loader import STAND_IN
from headscope.explorer.state import State
from headscope.explorer.window import Window
from headscope.models.errors import HeadscopeError

if TYPE_CHECKING:
    from headscope.explorer.cli import Options
    from headscope.explorer.frames.engine import Engine


def run_window(options: Options, content: State | str | None) -> int:
    app = _application()
    window = open_window(options, content, Memory(memory_folder()))
    sys.excepthook = lambda kind, error, traceback: window.notices.report(error)
    # Python sees a signal only when it runs, which the window's own clock ensures each second.
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: QTimer.singleShot(0, window.close))
    try:
        return app.exec()
    finally:
        window.session.close()


def open_window(options: Options, content: State | str | None, memory: Memory) -> Window:
    try:
        remembered, trouble = memory.recall(), None
    except HeadscopeError as error:
        remembered, trouble = None, error
    state = options.applied_to(remembered or State(), content)
    missing = options.model_to_ask_about(content)
    window = Window(remembered or State(), memory, options.device)

    def check_arguments(engine: Engine) -> None:
        window.session.model_opened.disconnect(check_arguments)
        try:
            if engine.opened.choice == state.model:
                window.store.reset(options.checked_against(engine.model, window.store.state))
        except HeadscopeError as error:
            window.notices.report(error)

    window.session.model_opened.connect(check_arguments)
    window.show()
    window.start(replace(state, model=STAND_IN) if missing else state)
    if options.open:
        window.files.note_opened(options.open, whole=isinstance(content, State) and not missing)
    if trouble:
        window.notices.report(trouble)
    if missing:
        window.notices.offer_download(missing)
    return window


def write_files(options: Options, content: State | str | None) -> int:
    """Neither reads nor changes what the app remembers."""
    state = options.applied_to(State(), content)
    if missing := options.model_to_ask_about(content):
        raise HeadscopeError(
            f"{options.open} needs the model {missing.source}, which is not on this machine. "
            f"To download it, add --model {missing.source}."
        )
    from headscope.explorer.frames.engine import Engine
    from headscope.models.sources.loading import load

    model = load(state.model.source, n_heads=state.model.n_heads, device=options.device)
    state = options.checked_against(model, state).fitted(state.model, model.config)
    model.check_fits(model.tokenize(state.text, state.start_token))
    engine = Engine(model, state.model)
    _application()
    if options.export:
        export(engine.complete(state), options.export)
    if options.screenshot:
        write_whole(options.screenshot, _screenshot(engine, state))
    if options.save:
        saved.save(state, options.save)
    return 0


def _screenshot(engine: Engine, state: State) -> bytes:
    with TemporaryDirectory() as folder:
        window = Window(state, Memory(Path(folder)))
        try:
            window.setAttribute(Qt.WidgetAttribute.WA_DontShowOnScreen)
            window.resize(1440, 900)
            window.show()
            errors: list[Exception] = []
            window.session.failed.connect(errors.append)
            window.session.adopt(engine)
            window.session.resume(Task.SWEEP)
            while not window.session.is_settled:
                QApplication.processEvents(QEventLoop.ProcessEventsFlag.WaitForMoreEvents)
            if errors:
                raise errors[0]
            QApplication.processEvents()
            return figures.png(window.grab().toImage())
        finally:
            window.close()


def _application() -> QApplication:
    app = QApplication.instance() or QApplication(["headscope"])
    assert isinstance(app, QApplication)
    return app
