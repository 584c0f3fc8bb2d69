"""The banners: one about the model, and one for errors."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING

from PySide6.QtCore import QObject

from headscope.explorer.compute.scheduler import Task
from headscope.explorer.document.model_choice import ModelChoice, Weights
from headscope.explorer.document.saved import Saved
from headscope.explorer.session.session import Session
from headscope.explorer.session.status import ModelStatus
from headscope.explorer.shell.error_log import describe_error
from headscope.explorer.shell.model_settings import SETTING_ACTIONS
from headscope.language import Message, join_sentences, tr
from headscope.models.assumptions import NeedsError, Setting
from headscope.models.designs.design import BY_HAND
from headscope.models.errors import HeadscopeError, size_text
from headscope.models.loading.catalog import CATALOG, title_of
from headscope.models.tokenizers.scripts import script_in_bytes
from headscope.models.work import Progress
from headscope.widgets.controls.banner import Banner, Offer

if TYPE_CHECKING:
    from headscope.explorer.compute.engine import Engine

TRY_TOY_MEANWHILE = Message("Meanwhile, try the hand-wired toy model.")
TOY_IS_STANDING_IN = Message("The hand-wired toy model is open in its place.")
NO_START_TOKEN = Message(
    "The makers of {title} say that it takes no start token, so that is switched off."
)
SETTING_BUTTON_CAPTIONS = {
    Setting.HEADS: Message("Change…"),
    Setting.TOKENIZER: Message("Tokenizer…"),
    Setting.ACTIVATION: Message("Activation…"),
    Setting.START: Message("Start token…"),
    Setting.WINDOW: Message("Window…"),
    Setting.ROTARY: Message("Rotary base…"),
    Setting.DIVISOR: Message("Divisor…"),
}


class Notices(QObject):
    """Shows the model's status, errors and questions in the two banners."""

    def __init__(
        self, session: Session, ask_for_setting: Callable[[Setting, ModelChoice], None]
    ) -> None:
        super().__init__(session)
        self._session = session
        self._ask_for_setting = ask_for_setting
        self.model = Banner()
        self.error = Banner()
        self._cancel_action = Offer(
            tr("Cancel"), tr("Stop loading this model"), session.stop_loading
        )
        self.faults = 0  # how many errors so far were bugs, rather than HeadscopeErrors
        self._is_error_transient = False
        self._run_error: str | None = None  # the text of the last one
        # The saved file and the weights that were compared last, so that no warning is repeated.
        self._last_compared: tuple[Saved, Weights] | None = None
        session.status_changed.connect(self._show_status)
        session.loader.progressed.connect(self._show_progress)
        session.model_opened.connect(self._show_assumptions)
        session.failed.connect(self.report)
        session.store.complained.connect(self.show_error)
        session.store.changed.connect(self._hide_transient_error)
        self._warned_scripts: set[tuple[str, str]] = set()  # (model source, script name)
        self._script_warning: str | None = None  # the text of the last such warning
        session.store.framed.connect(self._warn_of_script)
        session.store.framed.connect(self._hide_run_error)
        for signal in (session.store.changed, session.store.framed):
            signal.connect(self._warn_of_other_model)

    def report(self, error: BaseException) -> None:
        """Shows an error until it is dismissed or, if it is a run's, until another run succeeds."""
        self._is_error_transient = False
        self.error.show_message(self._describe(error), [self.error.dismissal], error=True)
        if self._session.store.has_failed and isinstance(error, HeadscopeError):
            self._run_error = self.error.label.text()

    def show_error(self, message: str) -> None:
        """Shows an error that goes away as soon as the user does something else."""
        self._is_error_transient = True
        self.error.show_message(message, [self.error.dismissal], error=True)

    def ask(self, message: str, *actions: Offer, transient: bool = False) -> None:
        """Shows a message with a button for each action. Clicking any of them hides the message.

        A transient message also goes away as soon as the user does something else.
        """

        def hide_and_run(action: Offer) -> None:
            self.error.hide()
            action.taken()

        self._is_error_transient = transient
        closing_actions = [
            action._replace(taken=partial(hide_and_run, action)) for action in actions
        ]
        self.error.show_message(message, [*closing_actions, self.error.dismissal])

    def offer_download(self, choice: ModelChoice) -> None:
        entry = CATALOG.get(choice.download or choice.source)
        name = f"{entry.title} ({size_text(entry.download)})" if entry else choice.download
        self.ask(
            tr(
                "This file was made with {name}, which is not on this machine. Download it?",
                name=name,
            ),
            Offer(
                tr("Download"),
                tr("Download it from huggingface.co"),
                partial(self._session.open, choice),
            ),
        )

    def _describe(self, error: BaseException) -> str:
        if not isinstance(error, HeadscopeError):
            self.faults += 1
        return describe_error(error)

    def _warn_of_other_model(self) -> None:
        """Warns if the model on screen is not the one that the opened file was saved with."""
        store = self._session.store
        file = store.document.saved_with
        frame = store.frame
        if not (file and frame and self._session.weights.fingerprint):
            return
        if self._last_compared == (file, frame.weights):
            return
        is_at_saved_step = (
            frame.state.step == file.state.step and frame.running is not Task.TRAINING
        )
        if frame.state.model != file.state.model or not is_at_saved_step:
            return
        if Task.OTHER_MODEL in frame.plan.left - frame.stopped:  # model B is still to be opened
            return
        self._last_compared = (file, frame.weights)
        fingerprint = frame.weights.fingerprint
        warning = join_sentences(
            file.model_remark(fingerprint), file.other_remark(frame.state, frame.weights)
        )
        if warning:
            self.report(HeadscopeError(warning))
        if file.gone and file.is_other_model(fingerprint):
            store.document.let_go_of_file()

    def _warn_of_script(self) -> None:
        """Warns if the tokenizer splits the text's script, such as Chinese, into bytes.

        The warning comes once for each model and script, and goes when the text no longer has any.
        """
        frame = self._session.store.frame
        if not frame:
            return
        is_warning_shown = (
            self.model.isVisible() and self.model.label.text() == self._script_warning
        )
        if is_warning_shown and not script_in_bytes(frame.tokens):
            self.model.hide()
        can_warn = self.model.isHidden() and frame.model_info.metadata.trained
        if not can_warn or self._session.status.loading:
            return
        script = script_in_bytes(frame.tokens)
        source = frame.model_info.choice.source
        if not script or source == script.reader or (source, script.name) in self._warned_scripts:
            return
        self._warned_scripts.add((source, script.name))
        warning = tr(
            "{model} cuts {script} characters into bytes, so it is likely to read them "
            "poorly. {reader} has tokens for them.",
            model=frame.model_info.metadata.title,
            script=script.name,
            reader=script.reader,
        )
        open_action = Offer(
            tr("Open that model"),
            tr("Open {reader}, and download it if need be", reader=script.reader),
            partial(self._session.open, ModelChoice(script.reader)),
        )
        self.model.show_message(warning, [open_action, self.model.dismissal])
        self._script_warning = self.model.label.text()

    def _hide_transient_error(self) -> None:
        if self._is_error_transient:
            self.error.hide()

    def _hide_run_error(self) -> None:
        if self._session.store.latest and self.error.label.text() == self._run_error:
            self.error.hide()
            self._run_error = None

    def _show_status(self, previous: ModelStatus) -> None:
        """Updates the model's banner, when a load starts, ends or fails."""
        status = self._session.status
        refusal = status.failure
        if status.awaited and status.open and status.awaited.source == BY_HAND:
            self.model.hide()  # a hand-made head opens at once, perhaps in the middle of a drag
        elif status.awaited and status.loading != previous.loading:
            self.model.show_message("", [self._cancel_action])
            self._show_progress(Progress(tr("Starting")))
        elif refusal and refusal != previous.failure and (refusal.error or status.is_toy_fallback):
            self._offer_retry(refusal.choice, refusal.error)
        elif not status.awaited and (previous.awaited or (previous.failure and not refusal)):
            self.model.hide()

    def _show_progress(self, progress: Progress) -> None:
        status = self._session.status
        if status.awaited:
            title = title_of(status.awaited.source)
            opening = tr("Opening {model}. {doing}…", model=title, doing=progress.doing)
            meanwhile = TRY_TOY_MEANWHILE if status.is_toy_fallback else ""
            self.model.label.setText(join_sentences(opening, meanwhile))
            self.model.bar.show_fraction(progress.fraction)

    def _offer_retry(self, choice: ModelChoice, error: Exception | None) -> None:
        """Says why a model did not open. `error` is None if the user cancelled."""
        if error:
            reason = self._describe(error)
        else:
            reason = tr("{source} was not opened.", source=title_of(choice.source))
        message = join_sentences(
            reason, TOY_IS_STANDING_IN if self._session.status.is_toy_fallback else ""
        )
        actions = []
        if isinstance(error, NeedsError):
            caption, tip = SETTING_ACTIONS[error.setting]
            actions.append(
                Offer(caption, tip, partial(self._ask_for_setting, error.setting, choice))
            )
        retry = partial(self._session.retry, choice)
        actions.append(Offer(tr("Retry"), tr("Try to open the model again"), retry))
        self.model.show_message(message, [*actions, self.model.dismissal], error=bool(error))

    def _show_assumptions(self, engine: Engine) -> None:
        """Lists what was assumed to open a model, with a button to change each such setting."""
        metadata = engine.model_info.metadata
        choice = engine.model_info.choice
        remarks = [assumption.sentence for assumption in metadata.assumptions]
        if metadata.remark:
            remarks.append(metadata.remark)
        remarks += engine.model_info.config.remarks
        if engine.timeline:
            remarks.extend(engine.timeline.remarks)
        if not metadata.needs_start_token and not self._session.store.state.start_token:
            remarks.append(NO_START_TOKEN.filled(title=metadata.title))
        assumed_settings = [assumption.setting for assumption in metadata.assumptions]
        actions = [
            Offer(
                SETTING_BUTTON_CAPTIONS[setting],
                SETTING_ACTIONS[setting].tip,
                partial(self._ask_for_setting, setting, choice),
            )
            for setting in assumed_settings
            if setting in SETTING_BUTTON_CAPTIONS
        ]
        if remarks:
            self.model.show_message(join_sentences(*remarks), [*actions, self.model.dismissal])
