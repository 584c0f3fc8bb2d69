"""The Edit, View, Heads and Help menus. Every shortcut of the window is one of their actions."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from importlib.metadata import version

from PySide6.QtGui import QAction, QActionGroup, QKeySequence
from PySide6.QtWidgets import QApplication, QLineEdit, QMenu, QMessageBox, QPlainTextEdit, QWidget

from headscope.explorer.document.state import Fold
from headscope.explorer.panels.head_card import MODES
from headscope.explorer.panels.mask_menus import add_finer_masks
from headscope.explorer.panels.words import COMPARE
from headscope.explorer.registry import View
from headscope.explorer.session.store import Store
from headscope.explorer.shell.keys import editing_caption, shortcuts
from headscope.explorer.shell.manual import Manual, glossary_window
from headscope.explorer.shell.tour.guide import Tour
from headscope.explorer.views.steps.choices import StepsChoices, with_fold
from headscope.language import LANGUAGES, MODEL_WRITTEN, Message, tr, translated
from headscope.models.masks import Mode
from headscope.widgets.controls.buttons import add_action

Keys = QKeySequence.StandardKey

KEYBOARD_HELP = Message(
    "Tab moves between the controls, and each menu shows its shortcuts.\n\nTokens: arrows choose "
    "a token.\nThe grid: ↑ and ↓ choose a row, and ← and → a cell. Shift with ↑ or ↓ changes its "
    "weight, and Enter opens its menu. Paste takes a table of weights. + and − zoom, and 0 shows "
    "it all.\nAll heads: arrows choose a head. M switches it off, L its layer, and O the rest of "
    "its layer.\nBy hand: arrows choose a cell. Type over it, or use Shift with ↑ or ↓. Paste "
    "takes a table.\nLists: arrows move, and Enter acts on a row."
)

ABOUT_TEXT = Message(
    "headscope {version}\n\nOne attention head is dumb. Many of them, in layers, are clever.\n\n"
    "The idea comes from Giles Thomas's “Writing an LLM from scratch”, part 13."
)


def fill_edit_menu(menu: QMenu, store: Store, editor: QPlainTextEdit) -> None:
    document = store.document
    undo = add_action(
        menu, tr("&Undo"), tr("Undo typing, masking or the slider"), document.undo, Keys.Undo
    )
    redo = add_action(
        menu, tr("&Redo"), tr("Redo it"), document.redo, Keys.Redo, "Ctrl+Y", "Ctrl+Shift+Z"
    )

    def refresh() -> None:
        undo_label = document.history.undoes
        redo_label = document.history.redoes
        undo.setText(tr("&Undo {change}", change=undo_label) if undo_label else tr("&Undo"))
        redo.setText(tr("&Redo {change}", change=redo_label) if redo_label else tr("&Redo"))
        undo.setEnabled(bool(undo_label))
        redo.setEnabled(bool(redo_label))

    def call_on_field(method_name: str) -> None:
        """Calls a method of the text field that has the focus, or else of the main editor."""
        focus = QApplication.focusWidget()
        if not isinstance(focus, QLineEdit | QPlainTextEdit):  # it may be in a magnified window
            focus = editor.window().focusWidget()
        field = focus if isinstance(focus, QLineEdit | QPlainTextEdit) else editor
        field.setFocus()
        getattr(field, method_name)()

    refresh()
    store.changed.connect(refresh)
    menu.addSeparator()
    for caption, tip, method_name, keys in (
        (tr("Cu&t"), tr("Cut the selected text"), "cut", Keys.Cut),
        (tr("&Copy"), tr("Copy the selected text"), "copy", Keys.Copy),
        (tr("&Paste"), tr("Paste text"), "paste", Keys.Paste),
        (tr("Select &all"), tr("Select all the text"), "selectAll", "Ctrl+A"),
    ):
        add_action(menu, editing_caption(caption), tip, partial(call_on_field, method_name), keys)
    menu.addSeparator()
    add_action(menu, tr("C&ompare with a second text"), COMPARE, store.compare, "Ctrl+B")
    _add_start_token_action(menu, store)
    add_action(
        menu, tr("&Go to the text"), tr("Move the focus to the editor"), editor.setFocus, "F2"
    )


def _add_start_token_action(menu: QMenu, store: Store) -> None:
    def is_on_by_default() -> bool:
        return store.model_info is None or store.model_info.metadata.needs_start_token

    def toggle() -> None:
        is_on = action.isChecked()
        store.update(start_token=None if is_on == is_on_by_default() else is_on)

    def refresh() -> None:
        has_start_token = store.model_info is None or store.model_info.config.start_id is not None
        override = store.state.start_token
        is_on = is_on_by_default() if override is None else override
        action.setEnabled(has_start_token)
        action.setChecked(has_start_token and is_on)

    tip = tr(
        "Put the start token in front. Heads put spare attention on the first position, so "
        "without it they all seem to look at your first word."
    )
    action = _checkable(add_action(menu, tr("&Start token"), tip, toggle))
    refresh()
    store.changed.connect(refresh)


def fill_view_menu(menu: QMenu, store: Store) -> None:
    for number, view in enumerate(View, 1):
        if view.is_fold:
            continue
        if view is view.room.views[0]:
            menu.addSeparator()
            menu.addAction(translated(view.room.tip)).setEnabled(False)
        keys = f"Ctrl+{number}" if number < 10 else f"Ctrl+Shift+{view.name[0]}"
        add_action(menu, view.caption, view.tip, partial(store.update, view=view), keys)
    menu.addSeparator()
    menu = menu.addMenu(tr("T&okens and keys"))
    add_action(
        menu,
        tr("&Previous token"),
        tr("Choose the token before"),
        partial(_move_chosen_token, store, -1),
        shortcuts().previous_token,
    )
    add_action(
        menu,
        tr("&Next token"),
        tr("Choose the token after"),
        partial(_move_chosen_token, store, 1),
        shortcuts().next_token,
    )
    tip = tr("Make the chosen token the key of interest, then choose another")
    add_action(
        menu, tr("Mark as the &second token"), tip, partial(_mark_second_token, store), "Ctrl+D"
    )
    add_action(
        menu,
        tr("&Release the token"),
        tr("Follow the end of the text"),
        partial(_release_token, store),
        "Esc",
    )
    menu.addSeparator()
    centre_action = _checkable(
        add_action(
            menu,
            tr("Subtract the mean &key"),
            tr("Keys share a large offset that makes them look alike. The weights do not change."),
            partial(_toggle_centre_keys, store),
        )
    )
    hide_start_action = _checkable(
        add_action(
            menu,
            tr("&Hide the start token"),
            tr("Fit the colours to the other tokens. No weight changes."),
            lambda: store.update(hide_start=not store.state.hide_start),
        )
    )

    def refresh() -> None:
        centre_action.setChecked(store.state.of(StepsChoices).centre_keys)
        hide_start_action.setChecked(store.state.hide_start)

    store.changed.connect(refresh)


def fill_theme_menu(menu: QMenu, chosen: str, choose: Callable[[str], None]) -> None:
    themes = {"light": tr("Light"), "dark": tr("Dark")}
    _add_radio_actions(menu.addMenu(tr("&Theme")), themes, chosen, choose)


def fill_language_menu(menu: QMenu, chosen: str, choose: Callable[[str], None]) -> None:
    languages = menu.addMenu(tr("Lan&guage"))
    _add_radio_actions(languages, LANGUAGES, chosen, choose)
    languages.addSeparator()
    languages.addAction(translated(MODEL_WRITTEN)).setEnabled(False)


def _add_radio_actions(
    menu: QMenu, captions: dict[str, str], chosen: str, choose: Callable[[str], None]
) -> None:
    """Adds an exclusive group of actions: one that follows the system, and one for each caption."""
    group = QActionGroup(menu)
    options = {"": tr("As the system"), **captions}
    for name, caption in options.items():
        action = add_action(menu, caption, caption, partial(choose, name))
        group.addAction(_checkable(action)).setChecked(name == chosen)


def fill_heads_menu(menu: QMenu, store: Store, window: QWidget) -> None:
    def mask(mode: Mode | None) -> None:
        store.masks.set(*store.shown.head, mode)

    tip = tr("The chosen head adds nothing while it is off")
    add_action(
        menu,
        tr("&Switch off or on"),
        tip,
        lambda: store.masks.toggle(store.shown.head),
        shortcuts().mask,
    )
    modes = menu.addMenu(tr("Replace &by"))
    for mode, caption, tip in MODES[1:]:  # the first is “On”, which is no mask
        add_action(modes, caption, tip, partial(mask, mode))
    tip = tr("Switch every head of this layer off, or on again")
    add_action(
        menu,
        tr("Switch the &layer off"),
        tip,
        lambda: store.masks.toggle_layer(store.shown.head[0]),
        "Ctrl+L",
    )
    tip = tr("Switch the other heads of this layer off, or on again")
    add_action(
        menu,
        tr("&Only this head"),
        tip,
        lambda: store.masks.isolate(store.shown.head),
        "Ctrl+Shift+L",
    )
    menu.addSeparator()
    add_finer_masks(menu, store, window)
    menu.addSeparator()
    add_action(
        menu,
        tr("&Clear the masks"),
        tr("And reset the slider"),
        store.masks.clear,
        shortcuts().clear_masks,
    )


def fill_help_menu(
    menu: QMenu, window: QWidget, tour: Tour, copy_report: Callable[[], None]
) -> None:
    about = ABOUT_TEXT.filled(version=version("headscope"))
    add_action(menu, tr("&Tour"), tr("A few steps through the idea"), tour.begin, "F1")
    tour.add_chapter_actions(menu.addMenu(tr("Tour &chapters")))
    add_action(menu, tr("&Manual"), tr("What each part does"), lambda: Manual(window).show())
    add_action(
        menu, tr("&Glossary"), tr("What the words mean"), lambda: glossary_window(window).show()
    )
    add_action(
        menu,
        tr("&Keyboard"),
        tr("The keys"),
        lambda: QMessageBox.about(window, tr("Keyboard"), translated(KEYBOARD_HELP)),
    )
    tip = tr("The versions, and where the last error was. It has none of your text.")
    add_action(menu, tr("Copy details for a &bug report"), tip, copy_report)
    add_action(
        menu,
        tr("&About"),
        tr("The version"),
        lambda: QMessageBox.about(window, tr("About"), translated(about)),
    ).setMenuRole(QAction.MenuRole.AboutRole)


def _checkable(action: QAction) -> QAction:
    action.setCheckable(True)
    return action


def _toggle_centre_keys(store: Store) -> None:
    """Toggles subtracting the mean key, and unfolds the table that shows the effect."""
    choices = store.state.of(StepsChoices)
    state = store.state.choosing(replace(choices, centre_keys=not choices.centre_keys))
    store.set(with_fold(state, Fold.ARITHMETIC) if state.view.tab is View.STEPS else state)


def _move_chosen_token(store: Store, offset: int) -> None:
    if store.latest and store.selection.chosen is not None:
        position = store.selection.chosen + offset
        last_position = len(store.latest.tokens) - 1
        store.pin(min(max(position, 0), last_position))


def _mark_second_token(store: Store) -> None:
    if store.selection.chosen is not None:
        store.toggle_second(store.selection.chosen)


def _release_token(store: Store) -> None:
    """Releases the pinned token or, if there is none, the second token."""
    if store.state.pinned:
        store.update(pinned=None)
    else:
        store.update(second=None)
