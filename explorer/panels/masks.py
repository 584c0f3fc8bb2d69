"""The list of masks, with what they do to the next token."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING

from PySide6.QtCore import QTimer
from PySide6.QtWidgets import QSizePolicy, QWidget

from headscope.explorer.document.masks import with_value
from headscope.explorer.document.state import Fold
from headscope.explorer.panels.base import StoreObserver
from headscope.explorer.panels.mask_form import edit_mask
from headscope.explorer.panels.mask_words import (
    describe_mask,
    is_worth_suggesting,
    rescaled_weight,
    shift_sentence,
    suggestion_sentence,
)
from headscope.explorer.registry import Pane, View
from headscope.explorer.session.store import Store
from headscope.language import Message, capitalised, join_sentences, tr, translated
from headscope.models.masks import Mode, memory_name
from headscope.widgets.base.layout import Scroller, chain_focus, column, row
from headscope.widgets.base.sizes import apply_scaled
from headscope.widgets.controls.buttons import button, restyle, toggle
from headscope.widgets.controls.labels import ElidedLabel, Label

if TYPE_CHECKING:
    from headscope.explorer.compute.frame import Focus, Frame
    from headscope.explorer.document.state import State

HEADING = Message("Your masks")
EXPLANATION = Message("A mask is any change that you make to the model.")
NONE_YET = Message("None yet. Right-click a head or a link, to make one.")
MAX_VISIBLE_ROWS = 6
ROW_HEIGHT = 22


class MaskRow(QWidget):
    """One mask's description, with its switch and its buttons."""

    def __init__(
        self,
        on_switch: Callable[[bool], None],
        on_edit: Callable[[], None],
        on_remove: Callable[[], None],
    ) -> None:
        super().__init__()
        self.switch = toggle(
            tr("In use"), tr("Use this mask, or pause it and keep it in the list"), on_switch
        )
        apply_scaled(self.switch.setFixedWidth, 58)
        self.words = ElidedLabel()
        self.edit = button(tr("Edit…"), tr("Change this mask, or limit it to some tokens"), on_edit)
        self.remove = button("×", tr("Remove this mask"), on_remove, tr("Remove"))
        for widget in (self.switch, self.edit, self.remove):
            widget.setProperty("small", True)
        self.setLayout(row(self.switch, self.words, self.edit, self.remove, spacing=4))
        apply_scaled(self.setFixedHeight, ROW_HEIGHT)

    def show_mask(self, description: str, *, is_on: bool, is_unusable: bool = False) -> None:
        if is_unusable:
            description = tr("Set aside: {words}", words=description)
            look = "warning"
        else:
            look = "plain" if is_on else "muted"
        self.words.setText(capitalised(description))
        restyle(self.words, "look", look)
        self.switch.setChecked(is_on)
        self.switch.setText(tr("In use") if is_on else tr("Paused"))
        self.switch.setAccessibleDescription(translated(description))


def _row_of_a_slider(reset: Callable[[], None]) -> MaskRow:
    """Returns the row of a mask that is set in another view, and here can only be removed."""
    mask_row = MaskRow(lambda _: reset(), reset, reset)
    mask_row.edit.hide()
    return mask_row


class MaskBand(StoreObserver):
    """Lists every mask under the centre view, at one height, so that the view stays in place."""

    def __init__(self, store: Store) -> None:
        super().__init__(store)
        self.setProperty("band", True)
        self.setSizePolicy(QSizePolicy.Policy.Preferred, QSizePolicy.Policy.Fixed)
        self.rows: list[MaskRow] = []
        self.effect = Label(HEADING)
        self.offer = button(
            tr("Try that"), tr("Switch that head off, and look at it"), self._accept_suggestion
        )
        self.new = button(
            "+",
            tr("Change an MLP, some tokens or links"),
            partial(edit_mask, store, self),
            tr("A new mask"),
        )
        self.clear = button(
            tr("Clear"), tr("Remove every mask, and reset the sliders"), store.masks.clear
        )
        self.show_all = toggle(
            tr("Show all"), tr("Give the list more room"), lambda _: self.show_state(store.shown)
        )
        self.none_yet = ElidedLabel(NONE_YET, "muted")
        keeps_its_room = self.new.sizePolicy()
        keeps_its_room.setRetainSizeWhenHidden(True)
        self.new.setSizePolicy(keeps_its_room)
        for widget in (self.offer, self.show_all, self.new, self.clear):
            widget.setProperty("small", True)

        self.slider = _row_of_a_slider(partial(store.update, rule_heads=0))
        self.memory = _row_of_a_slider(partial(store.update, memory=None))
        self._list = column(self.slider, self.memory, self.none_yet, None, spacing=0)
        self._scroller = Scroller(self._list)
        top = row(self.effect, self.offer, self.show_all, self.new, self.clear, spacing=4)
        top.setStretchFactor(self.effect, 1)
        layout = column(top, self._scroller, spacing=0)
        apply_scaled(layout.setContentsMargins, 10, 3, 6, 2)
        self.setLayout(layout)
        self.numbers = [self.effect]
        self.offer.hide()
        self.hide()

    def show_state(self, state: State) -> None:
        has_slider_row = bool(state.rule_heads)
        has_memory_row = bool(state.memory)
        n_rows = len(state.masks) + [has_slider_row, has_memory_row].count(True)
        # A view that is scrolled to its top needs no room kept free.
        is_at_top = state.view is View.HAND or (
            state.view is View.STEPS and Fold.QUERY not in state.unfolded
        )
        self.setVisible(n_rows > 0 or not is_at_top)
        self.effect.reserve(2 if Pane.NEXT in state.view.panes else 1)
        self.none_yet.setVisible(not n_rows)
        self.show_all.setVisible(n_rows > 1)
        for widget in (self.new, self.clear):
            widget.setVisible(n_rows > 0)
        self.memory.setVisible(has_memory_row)
        if state.memory:
            description = tr("{memory}, by the slider in Read", memory=memory_name(state.memory))
            self.memory.show_mask(description, is_on=True)
        self.slider.setVisible(has_slider_row)
        description = tr(
            "{count} heads: replaced by their rules, by the slider in Whole text",
            count=state.rule_heads,
        )
        self.slider.show_mask(description, is_on=True)
        self._show_rows(state)
        n_masks = len(state.masks)
        self.clear.setText(tr("Clear all {count}", count=n_masks) if n_masks > 1 else tr("Clear"))
        n_visible = min(n_rows, MAX_VISIBLE_ROWS) if self.show_all.isChecked() else 1
        apply_scaled(self._scroller.setFixedHeight, ROW_HEIGHT * max(n_visible, 1))

    def has_part(self, frame: Frame) -> bool:
        return True

    def show_frame(self, frame: Frame | None) -> None:
        self._show_rows(self.store.shown)
        super().show_frame(frame)

    def show_focus(self, frame: Frame, focus: Focus) -> None:
        # An example's hint stands beside the tokens, where those are shown.
        has_room = not (focus.shift or Pane.TOKENS in frame.state.view.panes)
        hint = self.store.example_hint(frame) if has_room else ""
        restyle(self.effect, "look", "action" if hint else "plain")
        if not focus.shift:
            self.effect.setText(hint or (HEADING if frame.masks else EXPLANATION))
            self.offer.hide()
            return
        effect = shift_sentence(focus.shift, frame.tokens.labels[-1])
        suggestion = suggestion_sentence(frame.suggested_head) if frame.suggested_head else ""
        self.effect.setText(join_sentences(effect, suggestion))
        self.offer.setVisible(
            bool(frame.suggested_head and is_worth_suggesting(frame.suggested_head))
        )

    def show_nothing(self, hint: str) -> None:
        self.effect.setText(HEADING)
        self.offer.hide()

    def _show_rows(self, state: State) -> None:
        editor = self.store.masks
        frame = self.store.latest
        entries = editor.as_drawn(state.masks) if frame else ()
        while len(self.rows) < len(entries):
            self._add_row()
        masks, unusable_entries = editor.placed()
        for index, mask_row in enumerate(self.rows):
            has_entry = index < len(entries)
            is_newly_shown = has_entry and mask_row.isHidden()
            mask_row.setVisible(has_entry)
            if frame and has_entry:
                entry = entries[index]
                is_unusable = entry in unusable_entries
                description = describe_mask(entry, frame.a)
                weight = None if is_unusable else rescaled_weight(entry, frame, masks)
                if weight is not None:
                    description = tr(
                        "{mask}, scaled to {share:.0%} to fit its row",
                        mask=description,
                        share=weight,
                    )
                mask_row.show_mask(description, is_on=entry.on, is_unusable=is_unusable)
            if is_newly_shown:
                scroll_to_row = partial(self._scroller.ensureWidgetVisible, mask_row, 0, 0)
                QTimer.singleShot(50, mask_row, scroll_to_row)

    def _add_row(self) -> None:
        index = len(self.rows)
        editor = self.store.masks
        mask_row = MaskRow(
            partial(editor.switch, index),
            lambda: edit_mask(self.store, self, editor.entries[index], is_listed=True),
            lambda: editor.remove(editor.entries[index]),
        )
        mask_row.hide()
        self._list.insertWidget(index + 2, mask_row)
        previous_row = self.rows[-1] if self.rows else self.memory
        chain_focus(previous_row.remove, mask_row)
        self.rows.append(mask_row)

    def _accept_suggestion(self) -> None:
        frame = self.store.frame
        if frame and frame.suggested_head:
            head = frame.suggested_head.head
            masks = with_value(self.store.state.masks, *head, Mode.ZERO)
            self.store.update(masks=masks, head=head)
