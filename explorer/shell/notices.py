"""The banners across the top: one about the model, and one for errors."""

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
from headscope.explorer.shell.faults import explain
from headscope.explorer.shell.model_settings import ACTIONS
from headscope.language import Message, sentences, tr
from headscope.models.assumptions import NeedsError, Setting
from headscope.models.designs.design import BY_HAND
from headscope.models.errors import HeadscopeError, size_text
from headscope.models.loading.catalog import CATALOG, title_of
from headscope.models.tokenizers.scripts import script_in_bytes
from headscope.models.work import Progress
from headscope.widgets.controls.banner import Banner, Offer

if TYPE_CHECKING:
    from headscope.explorer.compute.engine import Engine

MEANWHILE = Message("Meanwhile, try the hand-wired toy model.")
STAND_IN = Message("The hand-wired toy model is open in its place.")
NO_START = Message(
    "The makers of {title} say that it takes no start token, so that is switched off."
)
CHANGES = {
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

    def __init__(self, session: Session, ask_for: Callable[[Setting, ModelChoice], None]) -> None:
        super().__init__(session)
        self._session = session
        self._ask_for = ask_for
        self.model = Banner()
        self.error = Banner()
        self._cancel = Offer(tr("Cancel"), tr("Stop loading this model"), session.stop_loading)
        self.faults = 0  # errors so far that were not the user's doing
        self._passing = False
        self._compared: tuple[Saved, Weights] | None = None  # so that each pair is warned of once
        session.status_changed.connect(self._show_status)
        session.loader.progressed.connect(self._show_progress)
        session.model_opened.connect(self._show_assumption)
        session.failed.connect(self.report)
        session.store.complained.connect(self.complain)
        session.store.changed.connect(self._move_on)
        self._scripts_told: set[tuple[str, str]] = set()  # with the model that reads each poorly
        self._on_script: str | None = None  # what the banner last said of one
        session.store.framed.connect(self._tell_of_script)
        for signal in (session.store.changed, session.store.framed):
            signal.connect(self._compare_model)

    def report(self, error: BaseException) -> None:
        """Shows an error that stays until it is dismissed."""
        self._passing = False
        self.error.show_message(self._explain(error), [_dismiss(self.error)], error=True)

    def complain(self, message: str) -> None:
        """Shows an error that goes away as soon as the user does something else."""
        self._passing = True
        self.error.show_message(message, [_dismiss(self.error)], error=True)

    def ask(self, question: str, *offers: Offer, passing: bool = False) -> None:
        """Shows a question with a button for each offer. Taking an offer hides the question."""

        def take(offer: Offer) -> None:
            self.error.hide()
            offer.taken()

        self._passing = passing
        closing = [offer._replace(taken=partial(take, offer)) for offer in offers]
        self.error.show_message(question, [*closing, _dismiss(self.error)])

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

    def _explain(self, error: BaseException) -> str:
        self.faults += not isinstance(error, HeadscopeError)
        return explain(error)

    def _compare_model(self) -> None:
        """Warns if the model on screen is not the one that the opened file was saved with."""
        store = self._session.store
        file = store.document.saved_with
        frame = store.frame
        if not (file and frame and self._session.weights.fingerprint):
            return
        if self._compared == (file, frame.weights):
            return
        is_at_its_step = frame.state.step == file.state.step and frame.running is not Task.TRAINING
        if frame.state.model != file.state.model or not is_at_its_step:
            return
        if Task.OTHER_MODEL in frame.plan.left - frame.stopped:
            return
        self._compared = file, frame.weights
        fingerprint = frame.weights.fingerprint
        remarks = file.model_remark(fingerprint), file.other_remark(frame.state, frame.weights)
        if remark := sentences(*remarks):
            self.report(HeadscopeError(remark))
        if file.gone and file.is_other_model(fingerprint):
            store.document.let_go_of_file()

    def _tell_of_script(self) -> None:
        """Says once for each model that it cuts a script into bytes, while the text has that."""
        frame = self._session.store.frame
        status = self._session.status
        is_said = self.model.isVisible() and self.model.label.text() == self._on_script
        if frame and is_said and not script_in_bytes(frame.tokens):
            self.model.hide()
        if not (frame and self.model.isHidden() and frame.opened.about.trained) or status.loading:
            return
        if (
            script := script_in_bytes(frame.tokens)
        ) and frame.opened.choice.source != script.reader:
            if (told := (frame.opened.choice.source, script.name)) in self._scripts_told:
                return
            self._scripts_told.add(told)
            tip = tr("Open {reader}, and download it if need be", reader=script.reader)
            self.model.show_message(
                tr(
                    "{model} cuts {script} characters into bytes, so it is likely to read them "
                    "poorly. {reader} has tokens for them.",
                    model=frame.opened.about.title,
                    script=script.name,
                    reader=script.reader,
                ),
                [
                    Offer(
                        tr("Open that model"),
                        tip,
                        partial(self._session.open, ModelChoice(script.reader)),
                    ),
                    _dismiss(self.model),
                ],
            )
            self._on_script = self.model.label.text()

    def _move_on(self) -> None:
        if self._passing:
            self.error.hide()

    def _show_status(self, before: ModelStatus) -> None:
        now = self._session.status
        if now.awaited and now.open and now.awaited.source == BY_HAND:
            self.model.hide()  # it opens at once, perhaps in the middle of a drag
        elif now.awaited and now.loading != before.loading:
            self.model.show_message("", [self._cancel])
            self._show_progress(Progress(tr("Starting")))
        elif (
            now.refusal and now.refusal != before.refusal and (now.refusal.error or now.standing_in)
        ):
            self._offer_retry(*now.refusal)
        elif not now.awaited and (before.awaited or (before.refusal and not now.refusal)):
            self.model.hide()

    def _show_progress(self, progress: Progress) -> None:
        status = self._session.status
        if status.awaited:
            title = title_of(status.awaited.source)
            doing = progress.doing
            meanwhile = MEANWHILE if status.standing_in else ""
            self.model.label.setText(
                sentences(tr("Opening {model}. {doing}…", model=title, doing=doing), meanwhile)
            )
            self.model.bar.show_fraction(progress.fraction)

    def _offer_retry(self, choice: ModelChoice, error: Exception | None) -> None:
        message = (
            self._explain(error)
            if error
            else tr("{source} was not opened.", source=title_of(choice.source))
        )
        message = sentences(message, STAND_IN if self._session.status.standing_in else "")
        offers = [
            Offer(
                tr("Retry"), tr("Try to open the model again"), partial(self._session.retry, choice)
            )
        ]
        if isinstance(error, NeedsError):
            offers.insert(
                0, Offer(*ACTIONS[error.setting], partial(self._ask_for, error.setting, choice))
            )
        self.model.show_message(message, [*offers, _dismiss(self.model)], error=bool(error))

    def _show_assumption(self, engine: Engine) -> None:
        about = engine.opened.about
        choice = engine.opened.choice
        told = [each.sentence for each in about.assumptions]
        told += filter(None, [about.remark])
        told += engine.timeline.remarks if engine.timeline else []
        if not about.wants_start and not self._session.store.state.start_token:
            told.append(NO_START.filled(title=about.title))
        offers = [
            Offer(CHANGES[setting], ACTIONS[setting][1], partial(self._ask_for, setting, choice))
            for setting, *_ in about.assumptions
            if setting in CHANGES
        ]
        if told:
            self.model.show_message(sentences(*told), [*offers, _dismiss(self.model)])


def _dismiss(banner: Banner) -> Offer:
    return Offer(tr("Dismiss"), tr("Hide this message"), banner.hide)
