"""The list of masks."""

from __future__ import annotations

from functools import partial
from typing import TYPE_CHECKING

from PySide6.QtWidgets import QPushButton

from headscope.explorer.panels.base import Follower
from headscope.explorer.session.store import Store
from headscope.models.heads import head_name
from headscope.widgets.base.layout import row
from headscope.widgets.controls.buttons import MenuButton, add_action, button, described
from headscope.widgets.controls.labels import Line, Plain

if TYPE_CHECKING:
    from headscope.explorer.document.state import State

CHIPS = 2


class MaskList(Follower):
    """Lists the first masks as chips, and the rest in a menu."""

    def __init__(self, store: Store) -> None:
        super().__init__(store)
        self.none = Line(look="note")
        self.chips = [button("", "", partial(self._remove, n)) for n in range(CHIPS)]
        self.more = MenuButton("More masks", "The other masks. Choose one to remove it.")
        self.clear = button("Clear", "Remove every mask, and reset the slider", store.clear_masks)
        buttons: list[QPushButton] = [*self.chips, self.more, self.clear]
        for each in buttons:
            each.setProperty("tight", True)
        self.setLayout(
            row(Plain("Masked"), *self.chips, self.more, self.none, self.clear, spacing=4)
        )
        self.more.menu().aboutToShow.connect(self._list_rest)

    def show_state(self, state: State) -> None:
        if not self.is_new(repr(state.masks), state.rule_heads):
            return
        masked = list(state.masks.heads.items())
        for n, chip in enumerate(self.chips):
            chip.setVisible(n < len(state.masks))
            if n < len(state.masks):
                head, mode = masked[n]
                chip.setText(f"{head_name(head)} {mode}")
                described(chip, f"Unmask {head_name(head)}", f"Click to remove this {mode} mask")
        self.more.setVisible(len(state.masks) > CHIPS)
        self.more.setText(f"+{len(state.masks) - CHIPS}")
        self.none.setText("" if state.masks else f"{state.rule_heads} by the slider")

    def _remove(self, number: int) -> None:
        self.store.mask(list(self.store.shown.masks.heads)[number], None)

    def _list_rest(self) -> None:
        menu = self.more.menu()
        menu.clear()
        for head, mode in list(self.store.shown.masks.heads.items())[CHIPS:]:
            remove = partial(self.store.mask, head, None)
            add_action(menu, f"{head_name(head)} ({mode})", "Remove this mask", remove)
