"""The list of masks, with what they do to the next token."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING

from PySide6.QtCore import QTimer
from PySide6.QtWidgets import QSizePolicy, QWidget

from headscope.explorer.document.masks import with_value
from headscope.explorer.panels import mask_words
from headscope.explorer.panels.base import Follower
from headscope.explorer.panels.mask_form import edit_mask
from headscope.explorer.registry import Pane
from headscope.explorer.session.store import Store
from headscope.language import Message, capitalised, sentences, tr, translated
from headscope.models.masks import Mode
from headscope.widgets.base.layout import Scroller, chain_focus, column, row
from headscope.widgets.base.sizes import sized
from headscope.widgets.controls.buttons import button, restyle, toggle
from headscope.widgets.controls.labels import Label, Line

if TYPE_CHECKING:
    from headscope.explorer.compute.frame import Focus, Frame
    from headscope.explorer.document.state import State

HEADING = Message("Your masks")
IN_SIGHT = 3
ROW_HEIGHT = 22


class MaskRow(QWidget):
    """One mask in words, with its switch and its buttons."""

    def __init__(
        self, switch: Callable[[bool], None], edit: Callable[[], None], remove: Callable[[], None]
    ) -> None:
        super().__init__()
        self.switch = toggle(
            tr("In use"), tr("Use this mask, or pause it and keep it in the list"), switch
        )
        sized(self.switch.setFixedWidth, 58)
        self.words = Line()
        self.edit = button(tr("Edit…"), tr("Change this mask, or limit it to some tokens"), edit)
        self.remove = button("×", tr("Remove this mask"), remove, tr("Remove"))
        for each in (self.switch, self.edit, self.remove):
            each.setProperty("small", True)
        self.setLayout(row(self.switch, self.words, self.edit, self.remove, spacing=4))
        sized(self.setFixedHeight, ROW_HEIGHT)

    def show_mask(self, words: str, *, is_on: bool, is_aside: bool = False) -> None:
        words = tr("Set aside: {words}", words=words) if is_aside else words
        self.words.setText(capitalised(words))
        restyle(self.words, "look", "warning" if is_aside else "plain" if is_on else "muted")
        self.switch.setChecked(is_on)
        self.switch.setText(tr("In use") if is_on else tr("Paused"))
        self.switch.setAccessibleDescription(translated(words))


class MaskBand(Follower):
    """Lists every mask under the centre view. It is hidden while there are none."""

    def __init__(self, store: Store) -> None:
        super().__init__(store)
        self.setProperty("band", True)
        self.setSizePolicy(QSizePolicy.Policy.Preferred, QSizePolicy.Policy.Fixed)
        self.rows: list[MaskRow] = []
        self.effect = Label(HEADING)
        self.offer = button(
            tr("Try that"), tr("Switch that head off, and look at it"), self._take_offer
        )
        self.new = button(
            "+",
            tr("Mask an MLP, some tokens or links"),
            partial(edit_mask, store, self),
            tr("A new mask"),
        )
        self.clear = button(
            tr("Clear"), tr("Remove every mask, and reset the slider"), store.masks.clear
        )
        for each in (self.offer, self.new, self.clear):
            each.setProperty("small", True)
        self.slider = MaskRow(*[lambda *_: store.update(rule_heads=0)] * 3)
        self.slider.edit.hide()
        self._list = column(self.slider, None, spacing=0)
        self._scroller = Scroller(self._list)
        top = row(self.effect, self.offer, self.new, self.clear, spacing=4)
        top.setStretchFactor(self.effect, 1)
        layout = column(top, self._scroller, spacing=2)
        sized(layout.setContentsMargins, 10, 5, 6, 4)
        self.setLayout(layout)
        self.numbers = [self.effect]
        self.offer.hide()
        self.hide()

    def show_state(self, state: State) -> None:
        with_slider = bool(state.rule_heads) and Pane.RULES not in state.view.panes
        self.setVisible(bool(state.masks) or with_slider)
        self.slider.setVisible(with_slider)
        words = tr(
            "{count} heads: replaced by their rules, by the slider in Whole text",
            count=state.rule_heads,
        )
        self.slider.show_mask(words, is_on=True)
        self._show_rows(state)
        self.clear.setText(
            tr("Clear all {count}", count=len(state.masks)) if len(state.masks) > 1 else tr("Clear")
        )
        sized(
            self._scroller.setFixedHeight,
            ROW_HEIGHT * min(len(state.masks) + with_slider, IN_SIGHT),
        )

    def has_part(self, frame: Frame) -> bool:
        return True

    def show_frame(self, frame: Frame | None) -> None:
        self._show_rows(self.store.shown)
        super().show_frame(frame)

    def show_focus(self, frame: Frame, focus: Focus) -> None:
        if not focus.shift:
            self.show_nothing("")
            return
        said = [mask_words.shift_sentence(focus.shift, frame.tokens.labels[-1])]
        said += [mask_words.offer_sentence(frame.offer)] if frame.offer else []
        self.effect.setText(sentences(*said))
        self.offer.setVisible(bool(frame.offer and mask_words.is_worth_offering(frame.offer)))

    def show_nothing(self, hint: str) -> None:
        self.effect.setText(HEADING)
        self.offer.hide()

    def _show_rows(self, state: State) -> None:
        editor = self.store.masks
        frame = self.store.latest
        entries = editor.as_drawn(state.masks) if frame else ()
        while len(self.rows) < len(entries):
            self._add_row()
        masks, misfits = editor.placed()
        for n, made in enumerate(self.rows):
            is_new = n < len(entries) and made.isHidden()
            made.setVisible(n < len(entries))
            if frame and n < len(entries):
                entry = entries[n]
                words = mask_words.entry_words(entry, frame.a)
                share = None if entry in misfits else mask_words.scaled_share(entry, frame, masks)
                if share is not None:
                    words = tr(
                        "{mask}, scaled to {share:.0%} to fit its row", mask=words, share=share
                    )
                made.show_mask(words, is_on=entry.on, is_aside=entry in misfits)
            if is_new:
                QTimer.singleShot(50, made, partial(self._scroller.ensureWidgetVisible, made, 0, 0))

    def _add_row(self) -> None:
        number = len(self.rows)
        editor = self.store.masks
        made = MaskRow(
            partial(editor.switch, number),
            lambda: edit_mask(self.store, self, editor.entries[number], is_listed=True),
            lambda: editor.remove(editor.entries[number]),
        )
        made.hide()
        self._list.insertWidget(number + 1, made)
        chain_focus((self.rows or [self.slider])[-1].remove, made)
        self.rows.append(made)

    def _take_offer(self) -> None:
        if (frame := self.store.frame) and frame.offer:
            head = frame.offer.head
            masks = with_value(self.store.state.masks, *head, Mode.ZERO)
            self.store.update(masks=masks, head=head)
