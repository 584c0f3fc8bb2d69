"""The tour's banner. The user's document is set aside for the tour, and restored at its end."""

from __future__ import annotations

from dataclasses import replace
from functools import partial
from itertools import zip_longest

from PySide6.QtCore import Signal
from PySide6.QtWidgets import QAbstractScrollArea, QFrame, QMenu, QWidget

from headscope.explorer.document.example import FIRST_SCREEN
from headscope.explorer.document.model_choice import ModelChoice
from headscope.explorer.document.work import work_parts
from headscope.explorer.session.session import Session
from headscope.explorer.shell.tour.stops import (
    CHAPTERS,
    MAX_GUESS_OPTIONS,
    STOPS,
    TOY_MODEL,
    Part,
    Stop,
)
from headscope.language import join_with_commas, tr, translated
from headscope.models.loading.catalog import needs_download
from headscope.widgets.base.layout import column, row, widget_with
from headscope.widgets.base.sizes import apply_scaled
from headscope.widgets.controls.buttons import MenuButton, add_action, button
from headscope.widgets.controls.halo import Halo
from headscope.widgets.controls.labels import ElidedLabel, Label


class Tour(QFrame):
    """The banner that narrates the tour and moves between its stops."""

    moved = Signal()

    def __init__(self, session: Session, window: QWidget) -> None:
        super().__init__()
        self._session = session
        self._store = session.store
        self._document = session.store.document
        self.number = 0  # the index of the current stop in STOPS
        self.halo = Halo(window)
        self.chapter_menu = MenuButton(tr("Chapter"), tr("Go to a chapter of the tour"))
        self.add_chapter_actions(self.chapter_menu.menu())
        self.heading = ElidedLabel(look="title")
        self.words = Label(lines=2)
        self.action = Label(look="action")
        self.guess_index: int | None = None  # the option that the user chose, if any
        self.options = [
            button(
                "",
                tr("Your guess. Nothing depends on it."),
                partial(self._take_guess, index),
                tr("Guess {number}", number=index + 1),
            )
            for index in range(MAX_GUESS_OPTIONS)
        ]
        for guess_button in self.options:
            guess_button.setProperty("small", True)
        self.fetch = button(
            tr("Download GPT-2"), tr("Download it from huggingface.co"), self._open_stop_model
        )
        self.back = button(tr("Back"), tr("The step before"), lambda: self.go(self.number - 1))
        self.next = button(
            tr("Finish"), tr("The next step"), lambda: self.go(self.number + 1), tr("Next")
        )
        apply_scaled(self.next.setMinimumWidth, 72)  # so that Back stays put when it says Finish
        self.leave = button(
            tr("Leave"), tr("End the tour, and get your own work back"), self._document.take_back
        )
        heading_box = widget_with(column(self.chapter_menu, self.heading, None, spacing=3))
        apply_scaled(heading_box.setFixedWidth, 212)
        prompt_row = row(self.action, *self.options)
        prompt_row.setStretchFactor(self.action, 1)
        text_column = column(self.words, prompt_row, spacing=1)
        buttons = column(row(self.fetch, self.back, self.next, self.leave), None)
        layout = row(heading_box, text_column, buttons, spacing=10)
        layout.setStretchFactor(text_column, 1)
        apply_scaled(layout.setContentsMargins, 6, 5, 6, 4)
        self.setLayout(layout)
        self.hide()
        self._store.framed.connect(self._narrate)
        self._store.lagged.connect(self._narrate)
        self._store.changed.connect(self._hide_if_ended)
        session.status_changed.connect(lambda _: self._narrate())

    @property
    def visible_parts(self) -> Part:
        """Returns the stop's panels while the user is in the stop's view, and otherwise all."""
        stop = STOPS[self.number]
        is_at_stop = self._document.is_aside and self._store.state.view is stop.state.view
        return stop.shows if is_at_stop else ~Part(0)

    def begin(self) -> None:
        self.go(0)

    def add_chapter_actions(self, menu: QMenu) -> None:
        for chapter_number, (title, stops) in enumerate(CHAPTERS.items(), 1):
            caption = f"{chapter_number}. {translated(title)}"
            tip = join_with_commas(stop.title for stop in stops)
            add_action(menu, caption, tip, partial(self.go, STOPS.index(stops[0])))

    def go(self, index: int) -> None:
        """Goes to a stop. Going past the last one ends the tour."""
        if index == len(STOPS):
            self._finish()
            return
        state = STOPS[index].state
        if needs_download(state.model.source):  # only the user starts a download
            state = replace(state, model=TOY_MODEL)
        self._document.borrow(state)
        self.narrate_stop(index)

    def narrate_stop(self, index: int, guess_index: int | None = None) -> None:
        """Shows the banner for a stop whose document is on screen, however the user changed it."""
        self.number = index
        self.guess_index = guess_index
        stop = STOPS[index]
        for chapter_number, (title, stops) in enumerate(CHAPTERS.items(), 1):
            if stop in stops:
                self.chapter_menu.show_caption(f"{chapter_number}. {translated(title)}", widest=180)
                self.heading.setText(
                    f"{stops.index(stop) + 1}/{len(stops)}  {translated(stop.title)}"
                )
        self.moved.emit()
        for area in self.window().findChildren(QAbstractScrollArea):
            area.verticalScrollBar().setValue(0)
        self.back.setEnabled(index > 0)
        self.next.setText(tr("Finish") if index == len(STOPS) - 1 else tr("Next"))
        self.show()
        self.halo.surround(stop.landmark.find(self.window()))
        self._narrate()

    def _finish(self) -> None:
        """Gives the user's work back. If they had none, the sentence that they typed last stays."""
        text = self._store.state.text
        self._document.take_back()
        if work_parts(self._store.state) == work_parts(FIRST_SCREEN):
            self._store.set(self._store.state.with_text(text))

    def _hide_if_ended(self) -> None:
        if not self._document.is_aside and not self.isHidden():
            self.hide()
            self.halo.surround(None)

    def _narrate(self) -> None:
        if not self._document.is_aside:
            return
        stop = STOPS[self.number]
        frame = self._store.frame
        model_info = self._store.model_info
        needed_model = stop.state.model
        is_model_open = model_info is not None and model_info.choice == needed_model
        is_gpt2_missing = (
            not is_model_open
            and needed_model == ModelChoice()
            and self._session.status.awaited != needed_model
        )
        self.fetch.setVisible(is_gpt2_missing)
        if is_gpt2_missing:
            self.fetch.setText(
                tr("Download GPT-2") if needs_download(needed_model.source) else tr("Open GPT-2")
            )
            narration = tr("This step needs GPT-2, which is not open.")
        elif not is_model_open or frame is None:
            narration = tr("Waiting for the model…")
        elif self._store.is_late or frame is not self._store.latest:
            narration = tr("Computing…")
        elif frame.focus:
            narration = stop.narrate(frame, frame.focus)
        else:
            narration = tr("Type some text.")
        self.words.setText(narration)
        self._show_prompt(stop, is_model_open)

    def _show_prompt(self, stop: Stop, is_model_open: bool) -> None:
        """Asks for a guess and then for the stop's action, or says how those came out."""
        frame = self._store.current_frame if is_model_open else None
        focus = frame.focus if frame else None
        guess = stop.guess
        is_done = bool(frame and focus and stop.is_done(frame, focus))
        can_guess = is_model_open and self.guess_index is None and not is_done
        options = guess.options if guess and can_guess else ()
        for guess_button, caption in zip_longest(self.options, options):
            guess_button.setVisible(caption is not None)
            guess_button.setText(translated(caption or ""))
        if not is_model_open:
            prompt = ""
        elif guess and options:
            prompt = tr("Guess: {question}", question=guess.question)
        elif not is_done:
            prompt = tr("Try it: {asks}", asks=stop.asks)
        elif guess and frame and focus and self.guess_index is not None:
            right_option = guess.options[guess.outcome(frame, focus)]
            guessed_option = guess.options[self.guess_index]
            if guessed_option == right_option:
                prompt = tr("✓ You guessed “{own}”, and so it is.", own=guessed_option)
            else:
                prompt = tr(
                    "You guessed “{own}”, but it is “{right}”.",
                    own=guessed_option,
                    right=right_option,
                )
        else:
            prompt = f"✓ {translated(stop.asks)}"
        self.action.setText(prompt)

    def _take_guess(self, index: int) -> None:
        self.guess_index = index
        self.next.setFocus()  # or the focus would pass to Back when the guess buttons are hidden
        self._narrate()

    def _open_stop_model(self) -> None:
        self._session.open(STOPS[self.number].state.model)
