"""Starts Qt, either to open the window or to write files without one."""

from __future__ import annotations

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
from headscope.explorer.exports.render import png
from headscope.explorer.interrupts import Interrupts
from headscope.explorer.options import Options
from headscope.explorer.registry import View
from headscope.explorer.session.status import STAND_IN
from headscope.explorer.shell.speech import speak
from headscope.explorer.shell.window import Window
from headscope.language import Message, in_english, language, sentences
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
    app = _application()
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
    trouble = None
    try:
        remembered = Autosave(preferences.folder).recall()
    except HeadscopeError as error:
        remembered = None
        trouble = error
    state = options.applied_to(remembered or State(), content)
    if is_first_start := not (remembered or options.begins_a_document) and state == State():
        state = FIRST_SCREEN
    missing = options.model_to_ask_about(content)
    first = state if is_first_start else remembered or State()
    window = Window(first, preferences, options.device, options.language or "")

    def check_arguments(engine: Engine) -> None:
        window.session.model_opened.disconnect(check_arguments)
        try:
            if engine.opened.choice == state.model:
                window.store.reset(options.checked_against(engine.model, window.store.state))
            if options.pair_table and options.pairs_wait:
                window.pairs.take(*options.pair_table)
                window.store.update(view=View(options.view or window.store.state.view))
        except HeadscopeError as error:
            window.notices.report(error)

    window.session.model_opened.connect(check_arguments)
    if options.compare_model is not None:
        window.session.allow(state.other_model)
    window.show()
    window.store.show(None)
    document = window.document
    shown = replace(state, model=STAND_IN) if missing else state
    if options.open and content is not None:
        document.begin_from(options.open, content, shown, UndoLabel.COMMAND_LINE, whole=not missing)
        document.saved_with = _to_compare(options, content, state)
        window.files.offer_unsaved_changes()
    elif options.begins_a_document:
        document.begin(shown, UndoLabel.COMMAND_LINE, supplied=first.emptied(State.text))
    else:
        document.set(shown, UndoLabel.COMMAND_LINE)
    document.changed()  # this loads the model, even if the State is the remembered one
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
        window.notices.report(HeadscopeError(sentences(*remarks)))
    if trouble:
        window.notices.report(trouble)
    if missing:
        window.notices.offer_download(missing)
    return window


def write_files(options: Options, content: saved.Saved | TextFile | None) -> int:
    """Writes the files that the options ask for. Never reads or changes the remembered State."""
    state = options.applied_to(State(), content)
    if missing := options.model_to_ask_about(content):
        raise HeadscopeError(
            "{file} needs {model}, which is not on this machine. To download it, add "
            "--model {source}.",
            file=options.open,
            model=missing.download,
            source=missing.source,
        )
    if state.other_model and options.compare_model is None and (name := state.other_model.download):
        raise HeadscopeError(
            "{file} needs {name} as B, which is not on this machine. To download it, add "
            "--compare-model {name}.",
            file=options.open,
            name=name,
        )
    if path := options.file_named_as_text:
        _tell(Message("Using the name {path} as the text. --open reads the file.", path=path))
    from headscope.explorer.compute.engine import Engine

    engine = finish(Engine.opening(state.model, options.device, state.design))
    read = options.pair_set
    if options.pairs_wait:
        read = options.read_pairs(engine.model.tokenizer)
        state = state.with_pairs(read.pairs)
        state = replace(state, view=View(options.view or state.view))
    chosen = options.checked_against(engine.model, state)
    if options.save:
        overwriting.check_nothing_is_lost(options.save, chosen)
    state = chosen.fitted(chosen.model, engine.model.config)
    alone = replace(chosen, over_pairs=False).fitted(chosen.model, engine.model.config)
    side = Side.A if alone.other_model else alone.side  # model A is the one to check
    plain = engine.complete(
        replace(alone, masks=(), rule_heads=0, view=View.STEPS, grid=GridChoices(), side=side)
    )
    if plain.other and plain.other.refusal:
        raise HeadscopeError(plain.other.refusal)
    for tokens in filter(None, (plain.a, plain.b)):
        engine.model.check_fits(tokens)
    told = [
        *options.remarks(content, read),
        *_check_model(plain, _to_compare(options, content, state)),
    ]
    told += remarks_on(replace(plain, state=alone))
    if chosen.head not in (state.head, State.head):
        told.append(
            Message(
                "There is no head {head}. Using {used}.",
                head=head_name(chosen.head),
                used=head_name(state.head),
            )
        )
    _tell(*told)
    _application()
    written = options.export, options.export_view, options.screenshot
    _tell(speak(options.language or "", needs_font=any(map(_is_picture, written))))
    style = Style(has_caption=not options.no_caption)
    if (path := options.export) and options.lesson:
        ruled = GridChoices(pattern=Pattern.RULE) if engine.model.about.trained else alone.grid
        lesson.check_lesson(frame := focus_of(engine.complete(replace(alone, grid=ruled)))[0])
        write_whole(path, lesson.lesson(frame, engine.traces(frame)))
        with in_english():
            _tell(lesson.contents(frame))
    elif path := options.export:
        has_own_text = options.text is not None or options.open
        frame = focus_of(engine.complete(alone if has_own_text else state))[0]
        suffix = path.suffix.lower()
        write_whole(
            path, engine.page(frame)() if suffix == ".html" else export(frame, suffix, style=style)
        )
    if path := options.export_view:
        frame = engine.complete(state, view=True)
        write_whole(path, export_view(frame, path.suffix.lower(), style=style))
        _tell(*(each for each in _of_view(frame) if each not in told))
    if options.screenshot:
        is_first_start = chosen == State() and not options.begins_a_document
        shown = FIRST_SCREEN if is_first_start else chosen
        write_whole(options.screenshot, _screenshot(engine, shown))
    if path := options.save:
        chosen, folders = engine.keep_models_beside(chosen, path)
        for folder in folders:
            _tell(Message("The model is kept beside the file, as {name}.", name=folder.name))
        _tell(overwriting.keep_what_goes(path, chosen, Autosave(preferences_folder())))
        saved.save(chosen, path, plain.weights)
        if unseen := saved.unseen_in(chosen, path):
            _tell(Message("Saved {name}. {unseen}", name=path.name, unseen=unseen))
    return 0


def _to_compare(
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
    about = frame.opened.about
    timeline = frame.timeline
    step = frame.state.step
    remark = file.model_remark(about.fingerprint) if file else ""
    if file and file.gone and file.is_other_model(about.fingerprint):
        raise HeadscopeError("{remark} Say which model to use with --model.", remark=remark)
    why = timeline.why_not(step) if timeline else ""
    if step is not None and (why or not timeline):
        no_steps = Message("This model has no steps.")
        raise HeadscopeError(
            "The file was saved at {step}. {reason} To use another, name it with --model.",
            step=step_name(step),
            reason=why or no_steps,
        )
    of_b = file.other_remark(frame.state, frame.weights) if file else ""
    skipped = (
        [Message("{reason} Using {step}.", reason=why, step=step_name(timeline.step))]
        if timeline and why
        else []
    )
    return [*about.assumed, *skipped, *(timeline.remarks if timeline else ()), remark, of_b]


def _of_view(frame: Frame) -> list[str]:
    result = frame.focus.view if frame.focus else None
    skipped = result.skipped.items() if isinstance(result, StudyResult) else ()
    steps = frame.timeline.remarks if frame.timeline else []
    return [
        *remarks_on(frame),
        *steps,
        *(
            Message("Pair {number} is skipped. {reason}", number=n + 1, reason=why)
            for n, why in skipped
        ),
    ]


def _is_picture(path: Path | None) -> bool:
    return path is not None and path.suffix.lower() in (".svg", ".pdf", ".png")


def _tell(*remarks: str) -> None:
    """Prints on the terminal, which is always in English."""
    for sentence in filter(None, remarks):
        print("headscope:", " ".join(sentence.splitlines()), file=sys.stderr)


def _screenshot(engine: Engine, state: State) -> bytes:
    with TemporaryDirectory() as folder:
        window = Window(state, Preferences(Path(folder)), language=language())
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
            window.close_anyway()
            window.deleteLater()  # or every later change of style would still have to reach it
            QApplication.sendPostedEvents(None, QEvent.Type.DeferredDelete)


def _application() -> QApplication:
    app = QApplication.instance() or QApplication(["headscope"])
    assert isinstance(app, QApplication)
    return app
