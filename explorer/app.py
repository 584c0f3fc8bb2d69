"""Starting Qt: to open the window, or to write files without one."""

from __future__ import annotations

import sys
from dataclasses import replace
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING

from PySide6.QtCore import QEventLoop, Qt, QTimer
from PySide6.QtWidgets import QApplication

from headscope.explorer.document import saved
from headscope.explorer.document.autosave import Autosave
from headscope.explorer.document.disk import write_whole
from headscope.explorer.document.memory import Memory, memory_folder
from headscope.explorer.document.state import State
from headscope.explorer.exports.export import export, export_view, focus_of
from headscope.explorer.exports.render import png
from headscope.explorer.interrupts import Interrupts
from headscope.explorer.options import Options
from headscope.explorer.session.status import STAND_IN
from headscope.explorer.shell.window import Window
from headscope.models.errors import HeadscopeError
from headscope.models.work import finish
from headscope.widgets.banner import Offer

if TYPE_CHECKING:
    from headscope.explorer.compute.engine import Engine


def run_window(options: Options, content: State | str | None, interrupts: Interrupts) -> int:
    app = _application()
    window = open_window(options, content, Memory(memory_folder()))
    sys.excepthook = lambda kind, error, traceback: window.notices.report(error)
    # Python sees a signal only when it runs, which the window's own clock ensures each second.
    # An export that fails keeps the window open, once.
    interrupts.connect(lambda: QTimer.singleShot(0, lambda: window.close() or window.close()))
    try:
        return app.exec()
    finally:
        window.session.close()


def open_window(options: Options, content: State | str | None, memory: Memory) -> Window:
    try:
        remembered, trouble = Autosave(memory.folder).recall(), None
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
    window.models.picked = state.model if options.model and not isinstance(content, State) else None
    window.show()
    safe = None if content is None else saved.opened(content, state)
    window.start(replace(state, model=STAND_IN) if missing else state, safe=safe)
    if options.open:
        whole = content if isinstance(content, State) and not missing else None
        window.document.note_opened(options.open, whole)
    if path := options.file_named_as_text:
        window.notices.ask(
            f"{path.name} is also the name of a file. Open that file?",
            Offer("Open", "Read it in place of this text", partial(window.open, path)),
        )
    if options.pair_set.skipped:
        window.notices.report(HeadscopeError(options.pair_set.warning))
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
            f"{options.open} needs {missing.download}, which is not on this machine. "
            f"To download it, add --model {missing.source}."
        )
    if path := options.file_named_as_text:
        print(
            f"headscope: using the name {path} as the text. --open reads the file.", file=sys.stderr
        )
    from headscope.explorer.compute.engine import Engine

    engine = finish(Engine.opening(state.model, options.device))
    model = engine.model
    state = options.checked_against(model, state).fitted(state.model, model.config)
    notes = [*model.about.assumed, *options.pair_set.skipped]
    for text, kept in ((state.text, state.kept), (state.other or "", state.other_kept)):
        model.check_fits(tokens := model.tokenize(text, state.start_token, kept))
        notes += [tokens.dropped_sentence] if tokens.dropped else []
    for note in notes:
        print(f"headscope: {note}", file=sys.stderr)
    _application()
    if path := options.export:
        frame, suffix = focus_of(engine.complete(state))[0], path.suffix.lower()
        write_whole(path, engine.page(frame)() if suffix == ".html" else export(frame, suffix))
    if path := options.export_view:
        write_whole(path, export_view(engine.complete(state, view=True), path.suffix.lower()))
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
            window.session.start_all()
            while not window.session.is_settled:
                QApplication.processEvents(QEventLoop.ProcessEventsFlag.WaitForMoreEvents)
            if errors:
                raise errors[0]
            QApplication.processEvents()
            return png(window.grab().toImage())
        finally:
            window.close()


def _application() -> QApplication:
    app = QApplication.instance() or QApplication(["headscope"])
    assert isinstance(app, QApplication)
    return app
