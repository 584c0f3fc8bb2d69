"""Starts Qt, either to open the window or to write files without one."""

from __future__ import annotations

import ctypes
import sys
from dataclasses import replace
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING

from PySide6.QtCore import QEvent, QEventLoop, Qt, QTimer
from PySide6.QtWidgets import QApplication

from headscope.explorer.compute.frame import Frame
from headscope.explorer.compute.remarks import remarks_on
from headscope.explorer.compute.results import StudyResult
from headscope.explorer.document import overwriting, saved
from headscope.explorer.document.autosave import Autosave
from headscope.explorer.document.disk import TextFile, write_whole
from headscope.explorer.document.example import FIRST_SCREEN
from headscope.explorer.document.history import UndoLabel
from headscope.explorer.document.preferences import Preferences, preferences_folder
from headscope.explorer.document.state import GridChoices, Pattern, Side, State
from headscope.explorer.exports import lesson
from headscope.explorer.exports.export import Style, export, export_view, focus_of
from headscope.explorer.exports.render import encoded
from headscope.explorer.interrupts import Interrupts
from headscope.explorer.options import Options
from headscope.explorer.registry import View
from headscope.explorer.session.status import STAND_IN
from headscope.explorer.shell.languages import switch_language
from headscope.explorer.shell.window import Window
from headscope.explorer.system import APP_ID
from headscope.language import Message, current_language, in_english, join_sentences
from headscope.models.errors import HeadscopeError
from headscope.models.heads import head_name
from headscope.models.loading.catalog import local_path
from headscope.models.loading.steps import step_name
from headscope.models.work import finish
from headscope.widgets.controls.banner import Offer

if TYPE_CHECKING:
    from headscope.explorer.compute.engine import Engine


def run_window(
    options: Options, content: saved.Saved | TextFile | None, interrupts: Interrupts
) -> int:
    app = application()
    window = open_window(options, content, Preferences(preferences_folder()))
    sys.excepthook = lambda kind, error, traceback: window.notices.report(error)
    # Python sees a signal only when it runs, which the window's own clock ensures each second.
    interrupts.connect(lambda: QTimer.singleShot(0, window.interrupt))
    try:
        return app.exec()
    finally:
        window.session.close()


def open_window(
    options: Options, content: saved.Saved | TextFile | None, preferences: Preferences
) -> Window:
    autosave_error = None
    try:
        last_state = Autosave(preferences.folder).recall()
    except HeadscopeError as error:
        last_state = None
        autosave_error = error
    state = options.applied_to(last_state or State(), content)
    is_first_start = not (last_state or options.begins_a_document) and state == State()
    if is_first_start:
        state = FIRST_SCREEN
    model_to_download = options.model_to_download(content)
    initial_state = state if is_first_start else (last_state or State())
    window = Window(initial_state, preferences, options.device, options.language or "")

    def check_arguments(engine: Engine) -> None:
        window.session.model_opened.disconnect(check_arguments)
        try:
            if engine.model_info.choice == state.model:
                window.store.reset(options.checked_against(engine.model, window.store.state))
            if options.pair_file and options.are_pairs_pending:
                window.pairs.take(options.pair_file.tables, options.pair_file.columns)
                window.store.update(view=View(options.view or window.store.state.view))
        except HeadscopeError as error:
            window.notices.report(error)

    window.session.model_opened.connect(check_arguments)
    if options.compare_model is not None:
        window.session.allow_download(state.other_model)
    window.show()
    window.store.show(None)
    document = window.document
    shown_state = replace(state, model=STAND_IN) if model_to_download else state
    if options.open and content is not None:
        document.begin_from(
            options.open,
            content,
            shown_state,
            UndoLabel.COMMAND_LINE,
            keeps_file=not model_to_download,
        )
        document.saved_with = _file_to_check_weights(options, content, state)
        window.files.offer_unsaved_changes()
    elif options.begins_a_document:
        document.begin(
            shown_state, UndoLabel.COMMAND_LINE, supplied=initial_state.as_new_document(State.text)
        )
    else:
        document.set(shown_state, UndoLabel.COMMAND_LINE)
    document.changed()  # this loads the model, even if the State is the autosaved one
    if path := options.file_named_as_text:
        window.notices.ask(
            Message("{name} is also the name of a file. Open that file?", name=path.name),
            Offer(
                Message("Open"),
                Message("Read it in place of this text"),
                partial(window.open, path),
            ),
        )
    if remarks := options.remarks(content, options.pair_set):
        window.notices.report(HeadscopeError(join_sentences(*remarks)))
    if autosave_error:
        window.notices.report(autosave_error)
    if model_to_download:
        window.notices.offer_download(model_to_download)
    return window


def write_files(options: Options, content: saved.Saved | TextFile | None) -> int:
    """Writes the files that the options ask for. Never reads or changes the autosaved State."""
    state = options.applied_to(State(), content)
    if model_to_download := options.model_to_download(content):
        raise HeadscopeError(
            "{file} needs {model}, which is not on this machine. To download it, add "
            "--model {source}.",
            file=options.open,
            model=model_to_download.download,
            source=model_to_download.source,
        )
    is_b_from_file = options.compare_model is None
    if state.other_model and is_b_from_file and (name := state.other_model.download):
        raise HeadscopeError(
            "{file} needs {name} as B, which is not on this machine. To download it, add "
            "--compare-model {name}.",
            file=options.open,
            name=name,
        )
    if path := options.file_named_as_text:
        _print_remarks(
            Message("Using the name {path} as the text. --open reads the file.", path=path)
        )
    from headscope.explorer.compute.engine import Engine

    engine = finish(Engine.opening(state.model, options.device, state.design))
    pair_set = options.pair_set
    if options.are_pairs_pending:
        pair_set = options.read_pairs(engine.model.tokenizer)
        state = state.with_pairs(pair_set.pairs)
        state = replace(state, view=View(options.view or state.view))
    requested = options.checked_against(engine.model, state)
    if options.save:
        overwriting.check_nothing_is_lost(options.save, requested)
    state = requested.fitted_to(requested.model, engine.model.config)
    without_pairs = replace(requested, over_pairs=False).fitted_to(
        requested.model, engine.model.config
    )
    side = (
        Side.A if without_pairs.other_model else without_pairs.side
    )  # model A is the one to check
    unmasked = engine.complete(
        replace(without_pairs.unmasked(), view=View.STEPS, grid=GridChoices(), side=side)
    )
    if unmasked.other and unmasked.other.refusal:
        raise HeadscopeError(unmasked.other.refusal)
    for tokens in filter(None, (unmasked.a, unmasked.b)):
        engine.model.check_fits(tokens)
    printed = [
        *options.remarks(content, pair_set),
        *_check_model(unmasked, _file_to_check_weights(options, content, state)),
    ]
    printed += remarks_on(replace(unmasked, state=without_pairs))
    if requested.head not in (state.head, State.head):
        printed.append(
            Message(
                "There is no head {head}. Using {used}.",
                head=head_name(requested.head),
                used=head_name(state.head),
            )
        )
    _print_remarks(*printed)
    application()
    outputs = [options.export, options.export_view, options.screenshot]
    needs_font = any(_is_picture(output) for output in outputs)
    _print_remarks(switch_language(options.language or "", needs_font=needs_font))
    style = Style(has_caption=not options.no_caption, size=options.figure_size)
    path = options.export
    if path and options.lesson:
        grid = (
            GridChoices(pattern=Pattern.RULE)
            if engine.model.metadata.trained
            else without_pairs.grid
        )
        if engine.model.metadata.trained and engine.model.config.causal:
            finish(engine.model.traits.work())  # the cards' sentences use them
        frame, _ = focus_of(engine.complete(replace(without_pairs, grid=grid)))
        lesson.check_lesson(frame)
        write_whole(path, lesson.lesson(frame, engine.traces(frame)))
        with in_english():
            _print_remarks(lesson.contents(frame))
    elif path:
        has_own_text = options.text is not None or options.open
        frame, _ = focus_of(engine.complete(without_pairs if has_own_text else state))
        suffix = path.suffix.lower()
        if suffix == ".html":
            make_page = engine.page(frame)
            write_whole(path, make_page())
        else:
            write_whole(path, export(frame, suffix, style=style))
    if path := options.export_view:
        frame = engine.complete(state, view=True)
        write_whole(path, export_view(frame, path.suffix.lower(), style=style))
        _print_remarks(*(remark for remark in _view_remarks(frame) if remark not in printed))
    if options.screenshot:
        is_first_start = requested == State() and not options.begins_a_document
        shown_state = FIRST_SCREEN if is_first_start else requested
        write_whole(options.screenshot, _screenshot(engine, shown_state))
    if path := options.save:
        requested, folders = engine.keep_models_beside(requested, path)
        for folder in folders:
            _print_remarks(
                Message("The model is kept beside the file, as {name}.", name=folder.name)
            )
        _print_remarks(
            overwriting.back_up_replaced_work(path, requested, Autosave(preferences_folder()))
        )
        saved.save(requested, path, unmasked.weights)
        if unseen := saved.unseen_in(requested, path):
            _print_remarks(Message("Saved {name}. {unseen}", name=path.name, unseen=unseen))
    return 0


def _file_to_check_weights(
    options: Options, content: saved.Saved | TextFile | None, state: State
) -> saved.Saved | None:
    """Returns the opened file if its fingerprint should be compared with the model in use.

    It should unless the options ask for another revision, or for a model that is not a local path.
    """
    if not isinstance(content, saved.Saved):
        return None
    if options.tokenizer:
        content = content._replace(gone_tokenizer="")
    if options.model is None:
        return content._replace(state=state) if options.revision is None else None
    return content._replace(state=state, gone="") if local_path(options.model) else None


def _check_model(frame: Frame, file: saved.Saved | None) -> list[str]:
    """Returns remarks on the model that opened, or raises if it is not the one asked for.

    Nobody watches a run without a window, so another step or model must not go unnoticed.
    """
    metadata = frame.model_info.metadata
    timeline = frame.timeline
    step = frame.state.step
    remark = file.model_remark(metadata.fingerprint) if file else ""
    if file and file.gone and file.is_other_model(metadata.fingerprint):
        raise HeadscopeError("{remark} Say which model to use with --model.", remark=remark)
    reason = timeline.why_not(step) if timeline else ""
    if step is not None and (reason or not timeline):
        no_steps = Message("This model has no steps.")
        raise HeadscopeError(
            "The file was saved at {step}. {reason} To use another, name it with --model.",
            step=step_name(step),
            reason=reason or no_steps,
        )
    model_b_remark = file.other_remark(frame.state, frame.weights) if file else ""
    remarks = list(metadata.assumed)
    if timeline:
        if reason:
            remarks.append(
                Message("{reason} Using {step}.", reason=reason, step=step_name(timeline.step))
            )
        remarks += timeline.remarks
    return [*remarks, remark, model_b_remark]


def _view_remarks(frame: Frame) -> list[str]:
    remarks = remarks_on(frame)
    if frame.timeline:
        remarks += frame.timeline.remarks
    result = frame.focus.view if frame.focus else None
    if isinstance(result, StudyResult):
        remarks += [
            Message("Pair {number} is skipped. {reason}", number=index + 1, reason=reason)
            for index, reason in result.skipped.items()
        ]
    return remarks


def _is_picture(path: Path | None) -> bool:
    return path is not None and path.suffix.lower() in (".svg", ".pdf", ".png")


def _print_remarks(*remarks: str) -> None:
    """Prints on the terminal, which is always in English."""
    for sentence in filter(None, remarks):
        print("headscope:", " ".join(sentence.splitlines()), file=sys.stderr)


def _screenshot(engine: Engine, state: State) -> bytes:
    with TemporaryDirectory() as folder:
        window = Window(state, Preferences(Path(folder)), language=current_language())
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
            return encoded(window.grab().toImage(), "png")
        finally:
            window.close_anyway()
            window.deleteLater()  # or every later change of style would still have to reach it
            QApplication.sendPostedEvents(None, QEvent.Type.DeferredDelete)


def application() -> QApplication:
    app = QApplication.instance() or QApplication(["headscope"])
    assert isinstance(app, QApplication)
    app.setDesktopFileName(APP_ID)  # so that a task bar shows our icon, and not Python's
    if sys.platform == "win32":
        ctypes.windll.shell32.SetCurrentProcessExplicitAppUserModelID(APP_ID)
    return app
