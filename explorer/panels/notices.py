"""The banners across the top: one about the model, and one for errors."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING

from PySide6.QtCore import QObject

from headscope.explorer.faults import explain
from headscope.explorer.session import Session
from headscope.explorer.state import ModelChoice
from headscope.models.errors import size_text
from headscope.models.sources.catalog import CATALOG, title_of
from headscope.models.work import Progress
from headscope.widgets.banner import Banner, Offer

if TYPE_CHECKING:
    from headscope.explorer.frames.engine import Engine

MEANWHILE = "Meanwhile, try the hand-wired toy model."
STAND_IN = "The hand-wired toy model is open in its place."


class Notices(QObject):
    def __init__(self, session: Session, ask_heads: Callable[[], None]) -> None:
        super().__init__(session)
        self._session, self._ask_heads = session, ask_heads
        self.model, self.error = Banner(), Banner()
        self._cancel = Offer("Cancel", "Stop loading this model", self._cancel_loading)
        self._loading: ModelChoice | None = None
        self._passing = False
        session.loading_changed.connect(self._show_loading)
        session.loader.progressed.connect(self._show_progress)
        session.load_failed.connect(self._load_failed)
        session.model_opened.connect(self._show_assumption)
        session.failed.connect(self.report)
        session.store.complained.connect(self.complain)
        session.store.changed.connect(self._move_on)

    def report(self, error: BaseException) -> None:
        """An error that stays until it is dismissed."""
        self._passing = False
        self.error.show_message(explain(error), [_dismiss(self.error)], error=True)

    def complain(self, message: str) -> None:
        """An error that is over as soon as the user does something else."""
        self._passing = True
        self.error.show_message(message, [_dismiss(self.error)], error=True)

    def offer_download(self, choice: ModelChoice) -> None:
        entry = CATALOG.get(choice.source)
        name = f"{entry.title} ({size_text(entry.download)})" if entry else choice.source

        def fetch() -> None:
            self.error.hide()
            self._session.open(choice)

        self.error.show_message(
            f"This file was made with {name}, which is not on this machine. Download it?",
            [Offer("Download", "Download it from huggingface.co", fetch), _dismiss(self.error)],
        )
        self._passing = False

    def _move_on(self) -> None:
        if self._passing:
            self.error.hide()

    def _show_loading(self) -> None:
        loading, before = self._session.loading, self._loading
        self._loading = loading if loading == self._session.store.state.model else None
        if self._loading and self._loading != before:
            self.model.show_message("", [self._cancel])
            self._show_progress(Progress("Starting"))
        elif before and not self._loading:
            self.model.hide()

    def _show_progress(self, progress: Progress) -> None:
        if self._loading:
            meanwhile = f" {MEANWHILE}" if self._session.standing_in else ""
            title = title_of(self._loading.source)
            self.model.label.setText(f"Opening {title}. {progress.doing}…{meanwhile}")
            self.model.bar.show_fraction(progress.fraction)

    def _cancel_loading(self) -> None:
        choice = self._session.loading
        self._session.cancel_loading()
        if choice and self._session.standing_in:
            self._offer_retry(choice, f"{title_of(choice.source)} was not opened.", error=False)

    def _load_failed(self, choice: ModelChoice, error: Exception) -> None:
        self._offer_retry(choice, explain(error), error=True)

    def _offer_retry(self, choice: ModelChoice, message: str, *, error: bool) -> None:
        retry = Offer("Retry", "Try to open the model again", partial(self._session.retry, choice))
        message += f" {STAND_IN}" if self._session.standing_in else ""
        self.model.show_message(message, [retry, _dismiss(self.model)], error=error)

    def _show_assumption(self, engine: Engine) -> None:
        opened = engine.opened
        if not opened.about.heads_in_file:
            how = "is assumed to have" if opened.choice.n_heads is None else "is read as having"
            change = Offer("Change…", "Set the head count", self._ask_heads)
            self.model.show_message(
                f"{opened.about.title} does not record its head count, and {how} "
                f"{opened.config.heads} heads of width {opened.config.key_width}. A wrong count "
                "loads cleanly and gives wrong numbers.",
                [change, _dismiss(self.model)],
            )


def _dismiss(banner: Banner) -> Offer:
    return Offer("Dismiss", "Hide this message", banner.hide)
