"""The menu of one link, and the actions that make finer masks."""

from functools import partial

from PySide6.QtCore import QPoint, Qt
from PySide6.QtWidgets import QApplication, QLineEdit, QMenu, QWidget, QWidgetAction

from headscope.explorer.document.masks import CUT, MLP, MUTE
from headscope.explorer.panels.mask_form import HOLD_TIP, LINK_OPTIONS, edit_mask, new_knockout
from headscope.explorer.panels.words import cannot_see, quoted_at
from headscope.explorer.session.store import Store
from headscope.explorer.tables.typed_numbers import read_number
from headscope.language import join_sentences, tr
from headscope.widgets.base.layout import row, widget_with
from headscope.widgets.base.sizes import apply_scaled
from headscope.widgets.controls.buttons import add_action, plain_caption, with_help
from headscope.widgets.controls.labels import PlainLabel
from headscope.widgets.controls.link_drag import LinkDrag


def connect_links(links: LinkDrag, store: Store, parent: QWidget) -> None:
    """Lets a drag on the grid or on an arc hold a link, and a right-click open its menu."""
    links.grabbed.connect(store.masks.grab)
    links.dragged.connect(store.masks.set_link)
    links.released.connect(store.masks.release)
    links.stepped.connect(partial(store.masks.set_link, by_steps=True))
    links.menu_wanted.connect(partial(_open_link_menu, store, parent))


def paste_table(store: Store) -> None:
    store.masks.paste_table(QApplication.clipboard().text())


def add_finer_masks(menu: QMenu, store: Store, parent: QWidget) -> None:
    def toggle_mlp() -> None:
        layer, _ = store.shown.head
        store.masks.toggle((layer, MLP))

    tip = tr("Switch the MLP of the chosen layer off, or on again")
    add_action(menu, tr("Switch the layer's ML&P off"), tip, toggle_mlp)
    tip = tr("Change a head or an MLP, at every token or only at some")
    add_action(menu, tr("A &new mask…"), tip, partial(edit_mask, store, parent))
    tip = tr("Choose some tokens, those that they may not see, and a range of layers")
    add_action(menu, tr("&Hide words from others…"), tip, partial(new_knockout, store, parent))
    tip = tr(
        "Give the chosen head a grid of numbers, copied from a spreadsheet or as torch prints it"
    )
    add_action(menu, tr("Paste a &table of weights"), tip, partial(paste_table, store))


class LinkMenu(QMenu):
    """Holds a link of the chosen head at a typed weight, cuts it, mutes it or unmasks it."""

    def __init__(
        self, store: Store, parent: QWidget, link: tuple[int, int], title: str, weight: float
    ) -> None:
        super().__init__(parent)
        self._store = store
        self._link = link
        self.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        self.addAction(plain_caption(title)).setEnabled(False)
        tips = {value: tip for value, _, tip in LINK_OPTIONS}
        self.weight = with_help(QLineEdit(f"{weight:.2f}"), tr("Weight"), HOLD_TIP)
        self.weight.selectAll()
        self.weight.returnPressed.connect(self._hold_typed_weight)
        weight_row = row(PlainLabel(tr("Hold its weight at")), self.weight)
        apply_scaled(weight_row.setContentsMargins, 10, 3, 10, 3)
        apply_scaled(self.weight.setFixedWidth, 60)
        self.typed = QWidgetAction(self)
        container = widget_with(weight_row)
        self.typed.setDefaultWidget(container)
        container.setFocusProxy(self.weight)
        container.setFocusPolicy(Qt.FocusPolicy.StrongFocus)
        self.addAction(self.typed)
        for caption, value in ((tr("Give it no weight"), CUT), (tr("Mute the link"), MUTE)):
            add_action(self, caption, tips[value], partial(store.masks.set_link, *link, value))
        link_entries = store.masks.link_entries(*link)
        unmask = partial(store.masks.remove, *link_entries)
        unmask_action = add_action(self, tr("Let it go"), tr("Remove this link's own mask"), unmask)
        unmask_action.setEnabled(bool(link_entries))
        self.addSeparator()
        add_finer_masks(self, store, parent)

    def _hold_typed_weight(self) -> None:
        with self._store.reporting_errors():
            self._store.masks.set_link(*self._link, read_number(self.weight.text()))
        self.close()


def _open_link_menu(store: Store, parent: QWidget, query: int, key: int, point: QPoint) -> None:
    frame = store.latest
    if not (frame and frame.focus):
        return
    query_name = quoted_at(frame.tokens, query)
    key_name = quoted_at(frame.tokens, key)
    if not frame.scoring.causal:
        store.complained.emit(tr("Links can be masked only while the future is hidden."))
        return
    if key not in frame.scoring.visible_keys(query):
        reason = cannot_see(query_name, key_name, is_later=key > query)
        store.complained.emit(join_sentences(reason, tr("There is no link to mask.")))
        return
    weight = float(frame.focus.head.attention[query, key])
    title = tr("{query} looks at {key}", query=query_name, key=key_name)
    menu = LinkMenu(store, parent, (query, key), title, weight)
    menu.popup(point)
    menu.setActiveAction(menu.typed)
    menu.weight.setFocus()
