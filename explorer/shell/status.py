"""The status bar: the size of the text, and the long task under way."""

from __future__ import annotations

from typing import TYPE_CHECKING

from PySide6.QtWidgets import QStatusBar

from headscope.explorer.compute.scheduler import Task
from headscope.explorer.panels.words import excerpt
from headscope.explorer.session.session import Session
from headscope.language import Message, join_sentences, tr, translated
from headscope.models.work import Progress
from headscope.widgets.base.layout import row, widget_with
from headscope.widgets.base.sizes import apply_scaled
from headscope.widgets.controls.banner import ProgressBar
from headscope.widgets.controls.buttons import button, plain_caption
from headscope.widgets.controls.labels import ElidedLabel

if TYPE_CHECKING:
    from headscope.explorer.compute.frame import Frame

RUNNING_MESSAGES = {
    Task.TRAINING: Message("Training…"),
    Task.DOWNLOAD: Message("Downloading that step…"),
    Task.OTHER_MODEL: Message("Opening model B…"),
    Task.MEANS: Message("Measuring the means…"),
    Task.CHANGES: Message("Comparing the models over the pairs…"),
    Task.SUGGESTIONS: Message("Looking for a text B…"),
    Task.VIEW: Message("Working on this view…"),
    Task.MATTERS: Message("Estimating what each link does…"),
    Task.LINK_WORDS: Message("Trying words…"),
    Task.PASSAGES: Message("Looking for where this head matters…"),
    Task.WORD_SEARCH: Message("Measuring where each head matters…"),
    Task.PERPLEXITY: Message("Scoring the text…"),
    Task.OFFER: Message("Looking for a head that matters…"),
    Task.RULES: Message("Fitting a rule to every head…"),
    Task.ORDER: Message("Finding the heads that are safest to replace…"),
    Task.TRAITS: Message("Scoring every head…"),
}
# The tasks that Resume restarts. A view and the card have their own Start, beside an estimate of
# the time, and the timeline has its own Download button.
STOPPED_MESSAGES = {
    Task.TRAINING: Message("Stopped training."),
    Task.MEANS: Message("Stopped measuring the means."),
    Task.CHANGES: Message("The models are not compared over all the pairs."),
    Task.SUGGESTIONS: Message("Stopped looking for a text B."),
    Task.MATTERS: Message("The links' effects are not estimated."),
    Task.LINK_WORDS: Message("Stopped trying words."),
    Task.WORD_SEARCH: Message("Not every head's passages are measured."),
    Task.PERPLEXITY: Message("Stopped scoring the text."),
    Task.RULES: Message("The rules are not fitted."),
    Task.ORDER: Message("The safest heads are not found."),
    Task.TRAITS: Message("The heads are not scored."),
}


class StatusBar(QStatusBar):
    """The status bar, with buttons to cancel or resume long work."""

    def __init__(self, session: Session) -> None:
        super().__init__()
        self._session = session
        self._store = session.store
        self.summary = ElidedLabel(look="muted")
        self.doing = ElidedLabel(look="muted", right=True)
        self.progress_bar = ProgressBar(120)
        self.cancel = button(tr("Cancel"), tr("Stop this work. It can be resumed."), session.cancel)
        self.resume = button(tr("Resume"), tr("Go on with this work"), self._resume)
        self.saving = button(
            "", tr("Leave the file as it was"), session.exporter.cancel, tr("Stop saving")
        )
        layout = row(
            self.summary, self.doing, self.progress_bar, self.cancel, self.resume, self.saving
        )
        apply_scaled(layout.setContentsMargins, 10, 0, 8, 0)
        for small_button in (self.cancel, self.resume, self.saving):
            small_button.setProperty("small", True)
        self.addPermanentWidget(widget_with(layout), 1)
        self.setSizeGripEnabled(False)
        apply_scaled(self.setFixedHeight, 25)
        self._store.framed.connect(self._show_frame)
        session.progressed.connect(self._show_progress)
        session.exporter.changed.connect(self._show_saving)
        self._show_frame()
        self._show_saving()

    def _show_saving(self) -> None:
        path = self._session.exporter.saving
        self.saving.setVisible(path is not None)
        self.saving.setText(
            plain_caption(tr("Stop saving {name}", name=excerpt(path.name, 30))) if path else ""
        )

    def _stopped_tasks(self) -> list[Task]:
        frame = self._store.latest
        return [task for task in STOPPED_MESSAGES if frame and task in frame.stopped]

    def _show_frame(self) -> None:
        frame = self._store.latest
        self.summary.setText(_token_count_text(frame) if frame else "")
        self.cancel.setVisible(bool(frame and frame.running))
        self.resume.setVisible(bool(frame and not frame.running and self._stopped_tasks()))
        if frame and frame.running:
            self._show_activity(RUNNING_MESSAGES[frame.running])
        elif frame and not frame.is_complete:
            self._show_progress(
                Progress(tr("Computing"), frame.n_layers_done / frame.model_info.config.n_layers)
            )
        else:
            self._show_progress(None)

    def _show_progress(self, progress: Progress | None) -> None:
        if progress:
            self._show_activity(f"{translated(progress.doing)}…")
            self.progress_bar.show_fraction(progress.fraction)
        else:
            self._show_activity(
                join_sentences(*(STOPPED_MESSAGES[task] for task in self._stopped_tasks()))
            )
            self.progress_bar.hide()

    def _show_activity(self, text: str) -> None:
        frame = self._store.latest
        pending_masks = tr("Some masks are not applied yet.") if frame and frame.waiting else ""
        self.doing.setText(join_sentences(pending_masks, text))
        self.doing.setVisible(bool(self.doing.text()))

    def announce(self, text: str) -> None:
        """Shows a short message, until the next Frame or progress report replaces it."""
        self.doing.setText(text)
        self.doing.setVisible(bool(text))

    def _resume(self) -> None:
        for task in self._stopped_tasks():
            self._session.start(task)


def _token_count_text(frame: Frame) -> str:
    n_tokens = len(frame.tokens)
    max_tokens = frame.model_info.max_tokens
    if frame.tokens.n_truncated:
        return tr(
            "{count:,} of {room:,} tokens, {left_out:,} left out",
            count=n_tokens,
            room=max_tokens,
            left_out=frame.tokens.n_truncated,
        )
    return tr("{count:,} of {room:,} tokens", count=n_tokens, room=max_tokens)
