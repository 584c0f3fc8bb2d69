"""The tour. It puts the user's work aside, and gives it back at the end."""

from __future__ import annotations

from dataclasses import replace
from functools import partial
from itertools import zip_longest

from PySide6.QtCore import Signal
from PySide6.QtWidgets import QAbstractScrollArea, QFrame, QMenu, QWidget

from headscope.explorer.compute.frame import Frame
from headscope.explorer.document.model_choice import ModelChoice
from headscope.explorer.session.session import Session
from headscope.explorer.shell.tour.stops import (
    CHAPTERS,
    HAND_WIRED,
    LAST_NEEDED,
    MOST_OPTIONS,
    STOPS,
    Part,
    Stop,
)
from headscope.language import tr, translated, with_commas
from headscope.models.loading.catalog import needs_download
from headscope.widgets.base.layout import boxed, column, row
from headscope.widgets.base.sizes import sized
from headscope.widgets.controls.buttons import MenuButton, add_action, button
from headscope.widgets.controls.halo import Halo
from headscope.widgets.controls.labels import Label, Line


class Tour(QFrame):
    """The banner that narrates the tour and moves between its stops."""

    moved = Signal()

    def __init__(self, session: Session, window: QWidget) -> None:
        super().__init__()
        self._session = session
        self._store = session.store
        self._document = session.store.document
        self.number = 0
        self.halo = Halo(window)
        self.chapters = MenuButton(tr("Chapter"), tr("Go to a chapter of the tour"))
        self.list_chapters(self.chapters.menu())
        self.heading = Line(look="title")
        self.words = Label(lines=2)
        self.action = Label(look="action")
        self.guessed: int | None = None  # which of the stop's options
        self.options = [
            button(
                "",
                tr("Your guess. Nothing depends on it."),
                partial(self._guess, n),
                tr("Guess {number}", number=n + 1),
            )
            for n in range(MOST_OPTIONS)
        ]
        for each in self.options:
            each.setProperty("small", True)
        self.fetch = button(
            tr("Download GPT-2"), tr("Download it from huggingface.co"), self._fetch
        )
        self.back = button(tr("Back"), tr("The step before"), lambda: self.go(self.number - 1))
        self.next = button(
            tr("Finish"), tr("The next step"), lambda: self.go(self.number + 1), tr("Next")
        )
        sized(self.next.setMinimumWidth, 72)  # so that Back stays put when it says Finish
        self.leave = button(
            tr("Leave"), tr("End the tour, and get your own work back"), self._document.take_back
        )
        sized(self.leave.setMinimumWidth, 96)
        place = boxed(column(self.chapters, self.heading, None, spacing=3))
        sized(place.setFixedWidth, 212)
        below = row(self.action, *self.options)
        below.setStretchFactor(self.action, 1)
        text = column(self.words, below, spacing=1)
        buttons = column(row(self.fetch, self.back, self.next, self.leave), None)
        line = row(place, text, buttons, spacing=10)
        line.setStretchFactor(text, 1)
        sized(line.setContentsMargins, 6, 5, 6, 4)
        self.setLayout(line)
        self.hide()
        self._store.framed.connect(self._narrate)
        self._store.lagged.connect(self._narrate)
        self._store.changed.connect(self._end_if_over)
        session.status_changed.connect(lambda _: self._narrate())

    @property
    def shown(self) -> Part:
        """Returns the panels to show. All are, unless the user is where a stop has put them."""
        stop = STOPS[self.number]
        is_there = self._document.is_aside and self._store.state.view is stop.state.view
        return stop.shows if is_there else ~Part(0)

    def begin(self) -> None:
        self.go(0)

    def list_chapters(self, menu: QMenu) -> None:
        for n, (title, stops) in enumerate(CHAPTERS.items(), 1):
            tip = with_commas(stop.title for stop in stops)
            add_action(
                menu, f"{n}. {translated(title)}", tip, partial(self.go, STOPS.index(stops[0]))
            )

    def go(self, number: int) -> None:
        if number == len(STOPS):
            self._document.take_back()
            return
        stop = STOPS[number]
        missing = needs_download(stop.state.model.source)  # only the user starts a download
        self._document.borrow(replace(stop.state, model=HAND_WIRED) if missing else stop.state)
        self.narrate_stop(number)

    def narrate_stop(self, number: int, guess: int | None = None) -> None:
        """Shows the banner for a stop whose document is on screen, however the user changed it."""
        self.number = number
        self.guessed = guess
        stop = STOPS[number]
        for n, (title, stops) in enumerate(CHAPTERS.items(), 1):
            if stop in stops:
                self.chapters.show_caption(f"{n}. {translated(title)}", widest=180)
                self.heading.setText(
                    f"{stops.index(stop) + 1}/{len(stops)}  {translated(stop.title)}"
                )
        self.moved.emit()
        for area in self.window().findChildren(QAbstractScrollArea):
            area.verticalScrollBar().setValue(0)
        self.back.setEnabled(number > 0)
        self.next.setText(tr("Finish") if number == len(STOPS) - 1 else tr("Next"))
        self.leave.setText(tr("Finish here") if stop is LAST_NEEDED else tr("Leave"))
        self.show()
        self.halo.surround(stop.look_at.find(self.window()))
        self._narrate()

    def _end_if_over(self) -> None:
        if not self._document.is_aside and not self.isHidden():
            self.hide()
            self.halo.surround(None)

    def _narrate(self) -> None:
        if not self._document.is_aside:
            return
        stop = STOPS[self.number]
        frame = self._store.frame
        opened = self._store.opened
        state = self._store.state
        wanted = state.model if stop.changes_model else stop.state.model
        ready = opened is not None and opened.choice == wanted
        missing = not ready and wanted == ModelChoice() and self._session.status.awaited != wanted
        self.fetch.setVisible(missing)
        if missing:
            self.fetch.setText(
                tr("Download GPT-2") if needs_download(wanted.source) else tr("Open GPT-2")
            )
            self.words.setText(tr("This step needs GPT-2, which is not open."))
        elif not ready or frame is None:
            self.words.setText(tr("Waiting for the model…"))
        elif self._store.is_late or frame is not self._store.latest:
            self.words.setText(tr("Computing…"))
        else:
            self.words.setText(
                stop.says(frame, frame.focus) if frame.focus else tr("Type some text.")
            )
        self._ask(stop, self._store.current_frame if ready else None, ready)

    def _ask(self, stop: Stop, frame: Frame | None, ready: bool) -> None:
        """Asks for a guess and then for the stop's action, or says how those came out."""
        focus = frame and frame.focus
        guess = stop.guess
        is_done = bool(frame and focus and stop.is_done(frame, focus))
        options = guess.options if guess and ready and self.guessed is None and not is_done else ()
        for each, caption in zip_longest(self.options, options):
            each.setVisible(caption is not None)
            each.setText(translated(caption or ""))
        text = f"✓ {translated(stop.asks)}" if is_done else tr("Try it: {asks}", asks=stop.asks)
        if guess and options:
            text = tr("Guess: {question}", question=guess.question)
        elif guess and is_done and frame and focus and self.guessed is not None:
            right = guess.options[guess.outcome(frame, focus)]
            own = guess.options[self.guessed]
            text = (
                tr("✓ You guessed “{own}”, and so it is.", own=own)
                if own == right
                else tr("You guessed “{own}”, but it is “{right}”.", own=own, right=right)
            )
        self.action.setText(text * ready)

    def _guess(self, number: int) -> None:
        self.guessed = number
        self.next.setFocus()  # or it would pass to Back, as the options go
        self._narrate()

    def _fetch(self) -> None:
        self._session.open(STOPS[self.number].state.model)
