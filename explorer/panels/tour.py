"""The tour. It puts the user's work aside, and gives it back at the end."""

from __future__ import annotations

from dataclasses import replace

from PySide6.QtGui import QUndoStack
from PySide6.QtWidgets import QFrame, QPushButton, QWidget

from headscope.explorer.session import Session
from headscope.explorer.state import State
from headscope.explorer.tour_script import HAND_WIRED, STEPS
from headscope.models.sources.catalog import needs_download
from headscope.widgets.controls import button
from headscope.widgets.halo import Halo
from headscope.widgets.labels import Label, Line, Plain
from headscope.widgets.layout import column, row


class Tour(QFrame):
    def __init__(self, session: Session, window: QWidget) -> None:
        super().__init__()
        self._session, self._store = session, session.store
        self._history = QUndoStack(self._store.histories)
        self.work: State | None = None  # the user's, while the tour is on
        self.number = 0
        self.halo = Halo(window)
        self.heading, self.words, self.action = Line(look="title"), Label(), Label(look="action")
        self.heading.setFixedWidth(228)
        self.fetch = button("Download GPT-2", "Download it from huggingface.co", self._fetch)
        self.back = button("Back", "The step before", lambda: self.go(self.number - 1))
        self.next = button("Next", "The next step", lambda: self.go(self.number + 1))
        self.leave = button("Leave", "End the tour, and get your own work back", self.end)
        text = column(self.words, self.action, spacing=1)
        line = row(self.heading, text, self.fetch, self.back, self.next, self.leave)
        line.setStretchFactor(text, 1)
        line.setContentsMargins(11, 5, 6, 5)
        self.setLayout(line)
        self.hide()
        self._store.framed.connect(self._narrate)
        session.loading_changed.connect(self._narrate)

    def begin(self) -> None:
        self.work = self.work or self._store.state
        self._history.setActive()
        self.show()
        self.go(0)

    def end(self) -> None:
        if work := self.work:
            self.work = None
            self.hide()
            self.halo.surround(None)
            self._history.clear()
            self._store.history.setActive()
            self._store.reset(work)

    def go(self, number: int) -> None:
        if number == len(STEPS):
            self.end()
            return
        self.number, step = number, STEPS[number]
        missing = needs_download(step.state.model.source)  # only the user starts a download
        self._history.clear()
        self._store.reset(replace(step.state, model=HAND_WIRED) if missing else step.state)
        self.heading.setText(f"{number + 1}/{len(STEPS)}  {step.title}")
        self.back.setEnabled(number > 0)
        self.next.setText("Finish" if number == len(STEPS) - 1 else "Next")
        window = self.window()
        parts = (w for w in window.findChildren(QWidget) if w.accessibleName() == step.part)
        self.halo.surround(
            next(part for part in parts if not isinstance(part, Plain | QPushButton))
        )
        self._narrate()

    def _narrate(self) -> None:
        if self.work is None:
            return
        step, frame = STEPS[self.number], self._store.frame
        opened, wanted = self._store.opened, step.state.model
        ready = opened is not None and opened.choice == wanted
        missing = not ready and wanted != HAND_WIRED and self._session.loading != wanted
        self.fetch.setVisible(missing)
        if missing:
            self.fetch.setText("Download GPT-2" if needs_download(wanted.source) else "Open GPT-2")
            self.words.setText("This step needs GPT-2, which is not open.")
        elif not ready or frame is None:
            self.words.setText("Waiting for the model…")
        else:
            self.words.setText(step.says(frame, frame.focus) if frame.focus else "Type some text.")
        tick = "✓ " if step.done(step.state, self._store.state) else "Try it: "
        self.action.setText(tick + step.asks if ready else "")

    def _fetch(self) -> None:
        self._session.open(STEPS[self.number].state.model)
