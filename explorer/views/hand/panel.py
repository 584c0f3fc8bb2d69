"""The panel that draws “By hand”."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple

from PySide6.QtCore import QPoint
from PySide6.QtWidgets import QApplication, QLineEdit, QMenu

from headscope.explorer.compute.frame import NOT_YET
from headscope.explorer.compute.results import NoResult
from headscope.explorer.document.history import UndoLabel
from headscope.explorer.document.state import State
from headscope.explorer.panels.base import Landmark
from headscope.explorer.panels.finding import Finding, FindingView, Statement
from headscope.explorer.panels.view import ViewContext
from headscope.explorer.registry import View
from headscope.explorer.tables.typed_numbers import read_table
from headscope.explorer.views.hand import content, tables
from headscope.explorer.views.hand.checks import ChecksPanel
from headscope.explorer.views.hand.choices import ARTICLE_HEAD, STARTS, TASKS, HandChoices, Preset
from headscope.explorer.views.hand.editing import DesignEditor
from headscope.language import Message, join_sentences, tr
from headscope.models.designs import starts
from headscope.models.designs.design import Design
from headscope.models.designs.edits import Axis, with_dimension
from headscope.models.errors import HeadscopeError
from headscope.widgets.base.layout import column, row, widget_with
from headscope.widgets.base.sizes import apply_scaled
from headscope.widgets.charts.sheet import Sheet
from headscope.widgets.charts.sheet_figure import LABEL, Cell
from headscope.widgets.controls.buttons import MenuButton, add_action, restyle, toggle, with_help
from headscope.widgets.controls.labels import Label

if TYPE_CHECKING:
    from headscope.explorer.compute.frame import Focus, Frame
    from headscope.explorer.views.hand.compute import HandResult

INSTRUCTIONS = Message(
    "Drag a framed number, or click it and type. Point at any other to see how it is made."
)
REPLACED_NOTICE = Message("Your own head was replaced. Edit → Undo brings it back.")
SQUARE_MATRIX_NOTICE = Message(
    "It is taken as printed. If it is from an nn.Linear, paste its .weight.T instead."
)
DIMENSION_ACTIONS = (
    (
        Axis.DIMENSIONS,
        Message("To the embeddings"),
        Message("One more number for each word, and a row in each matrix"),
    ),
    (
        Axis.KEYS,
        Message("To queries and keys"),
        Message("One more column in W query and W key, which must match"),
    ),
    (
        Axis.VALUES,
        Message("To values"),
        Message("One more column in W value, which may be of any width"),
    ),
)
CAUSAL_TIP = Message(
    "The causal mask: a word sees only itself and earlier words, as it must to write a text"
)
SCALED_TIP = Message(
    "Scores grow with the keys' width. Dividing keeps softmax from giving all to one word."
)


class _Displayed(NamedTuple):
    """What the sheet was drawn from."""

    frame: Frame
    result: HandResult


class _CellLayout(NamedTuple):
    """All that decides which number of a design a cell of the sheet stands for."""

    dimensions: Sequence[str]
    key_names: Sequence[str]
    value_names: Sequence[str]
    words: Sequence[str]  # empty unless the sheet lists all words
    n_positions: int


class HandView(FindingView["HandResult"]):
    """Shows a hand-made head's tables, and passes every change of them to the Store."""

    view = View.HAND

    def __init__(self, context: ViewContext) -> None:
        store = context.store
        super().__init__(store)
        self._displayed: _Displayed | None = None
        self.hint = toggle(tr("Hint"), tr("A hint for this task"), lambda _: self._dismiss_notice())
        self._notice = ""  # about the last change; shown until the user turns to another cell
        self.sheet = Sheet(tr("The head's numbers"))
        self.line = Label(look="note", lines=2)
        self.checks = ChecksPanel(store)
        self.aside = self.checks
        self.menu = QMenu(self)
        self.presets_button = self._preset_menu(
            STARTS, tr("Start from"), tr("Another head. Undo brings yours back.")
        )
        self.tasks_button = self._preset_menu(
            TASKS, tr("Task"), tr("Three jobs to wire a head for")
        )
        add_action(
            self.tasks_button.menu(),
            tr("No task"),
            tr("Keep the head"),
            partial(store.choose, HandChoices, task=None),
        )
        self.finding = Finding(
            context, self.view, ARTICLE_HEAD, self.hint, self.presets_button, self.tasks_button
        )
        Landmark.SHEET.mark(self.sheet)
        self._build_edit_bar()
        layout = column(self.finding, self.editing, self.sheet, self.line, spacing=4)
        layout.setStretchFactor(self.sheet, 1)
        self.setLayout(layout)
        self.sheet.hovered.connect(self._dismiss_notice)
        self.sheet.chosen.connect(self._dismiss_notice)
        self.sheet.clicked.connect(self._choose_token)
        self.sheet.dragged.connect(self._drag_number)
        self.sheet.typed.connect(self._type_text)
        self.sheet.deleted.connect(self._delete)
        self.sheet.pasted.connect(self._paste)
        self.sheet.copied.connect(self._copy)
        self.sheet.menu_wanted.connect(self._open_menu)

    def _preset_menu(self, presets: tuple[Preset, ...], caption: str, tip: str) -> MenuButton:
        menu_button = MenuButton(caption, tip)
        for preset in presets:
            add_action(
                menu_button.menu(), preset.caption, preset.tip, partial(self._open_preset, preset)
            )
        return menu_button

    def _build_edit_bar(self) -> None:
        self.word = with_help(
            QLineEdit(), tr("New word"), tr("Type a word and press Enter, to add it")
        )
        self.word.setPlaceholderText(tr("Add a word"))
        self.word.returnPressed.connect(self._add_word)
        apply_scaled(self.word.setMaximumWidth, 96)
        self.add_dimension_button = MenuButton(
            tr("Add a dimension"), tr("A column of zeros, to fill and to name")
        )
        for axis, caption, tip in DIMENSION_ACTIONS:
            add_action(
                self.add_dimension_button.menu(), caption, tip, partial(self._add_dimension, axis)
            )
        all_words_tip = tr("Show every word and position, in place of the text")
        self.all_words = toggle(
            tr("All words"),
            all_words_tip,
            lambda is_on: self.store.choose(HandChoices, all_words=is_on),
        )
        self.causal = toggle(
            tr("Hide the future"), CAUSAL_TIP, lambda is_on: self._set_switches(causal=is_on)
        )
        self.scaled = toggle(
            tr("Divide by √d"), SCALED_TIP, lambda is_on: self._set_switches(scaled=is_on)
        )
        for control in (
            self.presets_button,
            self.tasks_button,
            self.add_dimension_button,
            self.all_words,
            self.causal,
            self.scaled,
        ):
            control.setProperty("tight", True)
        self.editing = widget_with(
            row(
                self.word, self.add_dimension_button, self.all_words, None, self.causal, self.scaled
            )
        )

    def show_state(self, state: State) -> None:
        self.all_words.setChecked(state.of(HandChoices).all_words)

    def show_nothing(self, hint: str) -> None:
        self.sheet.hint = hint
        self.sheet.show_sheet(None)
        self.checks.show_result(None)
        self.line.setText("")
        self.hint.hide()
        self.editing.setEnabled(False)

    def explain(self, frame: Frame, no_result: NoResult) -> None:
        """Says why there is no result, without a warning: most models are not made by hand."""
        self.finding.show_statement(
            frame, Statement(no_result.headline, no_result.problem), example=True
        )

    def show_result(self, frame: Frame, focus: Focus, result: HandResult) -> None:
        previous = self._displayed.result.task_result if self._displayed else None
        if previous and result.task_result and previous.task is not result.task_result.task:
            self.hint.setChecked(False)
        self._displayed = _Displayed(frame, result)
        design = result.design
        self.finding.show_statement(frame, content.statement(frame, focus, result))
        self.checks.show_result(result)
        self.hint.setVisible(bool(result.task_result and result.task_result.misses))
        self.editing.setEnabled(True)
        for switch, is_on, caption in (
            (self.causal, design.causal, tr("Hide the future")),
            (self.scaled, design.scaled, tr("Divide by √{width}", width=len(design.key_names))),
        ):
            switch.setChecked(is_on)
            switch.setText(join_sentences("●" if is_on else "○", caption))
        if self.is_new(result, frame.state.of(HandChoices).all_words):
            self.sheet.show_sheet(tables.sheet_data(frame, focus, result))
            self._update_status()

    def _dismiss_notice(self) -> None:
        self._notice = ""
        self._update_status()

    def _update_status(self) -> None:
        """Fills the line under the sheet: with a notice, a hint, a cell's sum, or how to begin."""
        sheet = self.sheet
        task_result = self._displayed.result.task_result if self._displayed else None
        shows_error = sheet.editor.isVisible() and sheet.editor.property("refused")
        if sheet.figure is None or shows_error:
            return
        cell = sheet.marked
        is_hovering_a_sum = cell and cell == sheet.pointed and sheet.figure.data.made_from(cell)
        if self._notice:
            self._show_status(self._notice, "action")
        elif task_result and task_result.misses and self.hint.isChecked() and not is_hovering_a_sum:
            self._show_status(content.HINTS[task_result.task], "action")
        else:
            self._show_status(sheet.figure.data.describe(cell) if cell else INSTRUCTIONS, "note")

    def _show_status(self, text: str, look: str) -> None:
        self.line.setText(text)
        restyle(self.line, "look", look)

    def _apply_edit(self, edit: Callable[[DesignEditor], State], drag: object = None) -> bool:
        """Applies an edit, or else says under the sheet why not. Returns whether it was applied."""
        if not self._displayed:
            return False
        frame, result = self._displayed
        state = self.store.state
        design = state.design_in_use or result.design
        lists_words = frame.state.of(HandChoices).all_words
        is_sheet_stale = _cell_layout(design, lists_words) != _cell_layout(
            result.design, lists_words
        )
        try:
            if is_sheet_stale or not self.store.shows_text_of(frame):
                raise HeadscopeError(NOT_YET)  # the cells on screen are those of an earlier design
            self.store.set(
                edit(DesignEditor(state, design, frame.tokens)), UndoLabel.DESIGN, drag=drag
            )
        except HeadscopeError as error:
            self._show_status(str(error), "warning")
            self.sheet.refuse()
            return False
        return True

    def _open_preset(self, preset: Preset) -> None:
        """Opens a ready-made head or a task.

        Going from one task to another keeps the user's head, if it has that task's dimensions.
        """
        state = self.store.state
        design = state.design_in_use
        is_next_task = preset in TASKS and state.of(HandChoices).task not in (preset.task, None)
        is_edited = design is not None and design not in starts.STARTS
        if design and is_edited and is_next_task and design.dimensions == preset.design.dimensions:
            preset = preset._replace(design=design)
        self._notice = REPLACED_NOTICE if is_edited and preset.design != design else ""
        self.store.example = None  # its hint was for another head
        self.store.set(preset.applied_to(state), UndoLabel.START, supplied=True)

    def _set_switches(self, **changes: Any) -> None:
        self._apply_edit(lambda editor: editor.state.with_design(replace(editor.design, **changes)))

    def _add_word(self) -> None:
        if self._apply_edit(lambda editor: editor.with_word(self.word.text())):
            self.word.clear()

    def _add_dimension(self, axis: Axis) -> None:
        self._apply_edit(
            lambda editor: editor.state.with_design(with_dimension(editor.design, axis))
        )

    def _drag_number(self, cell: Cell, number: float, drag: object) -> None:
        self._apply_edit(lambda editor: editor.with_number(cell, number), drag)

    def _type_text(self, cell: Cell, text: str) -> None:
        self._apply_edit(lambda editor: editor.type_text(cell, text))

    def _delete(self, cell: Cell) -> None:
        self._apply_edit(lambda editor: editor.delete(cell))

    def _paste(self, cell: Cell) -> None:
        text = QApplication.clipboard().text()
        if self._apply_edit(lambda editor: editor.paste(cell, text)) and "requires_grad" in text:
            rows = read_table(text).rows
            is_square = len(rows) == len(rows[0]) > 1  # then its shape cannot show a transposition
            self._notice = SQUARE_MATRIX_NOTICE if is_square else ""

    def _copy(self, cell: Cell) -> None:
        if self.sheet.figure and (table := self.sheet.figure.data.table(cell.table)):
            rows = (
                "\t".join(f"{value:z.8g}" for value in values) for values in table.values.tolist()
            )
            QApplication.clipboard().setText("\n".join(rows))

    def _choose_token(self, cell: Cell) -> None:
        has_token_rows = (
            cell.table in tuple(tables.Computed) and cell.table != tables.Computed.ATTENTION
        )
        if has_token_rows and cell.row != LABEL:
            self.store.pin(cell.row)

    def _open_menu(self, cell: Cell, point: QPoint) -> None:
        table = self.sheet.figure.data.table(cell.table) if self.sheet.figure else None
        self.menu.clear()
        if table and table.is_editable:
            if tables.is_label(cell):
                edit_text = tr("Rename")
                delete_text = tr("Remove")
            else:
                edit_text = tr("Type a number")
                delete_text = tr("Set to 0")
            add_action(
                self.menu, edit_text, tr("Or just begin to type"), partial(self.sheet.edit, cell)
            )
            add_action(
                self.menu, delete_text, tr("Undo brings it back"), partial(self._delete, cell)
            )
            tip = tr("From a spreadsheet, or as torch prints it")
            add_action(self.menu, tr("Paste over this table"), tip, partial(self._paste, cell))
        add_action(
            self.menu, tr("Copy this table"), tr("For a spreadsheet"), partial(self._copy, cell)
        )
        self.menu.popup(point)


def _cell_layout(design: Design, lists_words: bool) -> _CellLayout:
    return _CellLayout(
        design.dimensions,
        design.key_names,
        design.value_names,
        words=design.words if lists_words else (),
        n_positions=len(design.positions or ()),
    )


PANEL = HandView
