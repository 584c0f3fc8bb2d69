"""The panel that draws “By hand”."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any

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
from headscope.explorer.views.hand.choices import ARTICLE_HEAD, STARTS, TASKS, HandChoices, Start
from headscope.explorer.views.hand.editing import Editing
from headscope.language import Message, sentences, tr
from headscope.models.designs import starts
from headscope.models.designs.design import Design
from headscope.models.designs.edits import Axis, with_dimension
from headscope.models.errors import HeadscopeError
from headscope.widgets.base.layout import boxed, column, row
from headscope.widgets.base.sizes import sized
from headscope.widgets.charts.sheet import Sheet
from headscope.widgets.charts.sheet_figure import LABEL, Cell
from headscope.widgets.controls.buttons import MenuButton, add_action, described, restyle, toggle
from headscope.widgets.controls.labels import Label

if TYPE_CHECKING:
    from headscope.explorer.compute.frame import Focus, Frame
    from headscope.explorer.views.hand.compute import HandResult

HOW = Message(
    "Drag a framed number, or click it and type. Point at any other to see how it is made."
)
REPLACED = Message("Your own head was replaced. Edit → Undo brings it back.")
SQUARE = Message("It is taken as printed. If it is from an nn.Linear, paste its .weight.T instead.")
DIMENSIONS = (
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


class HandView(FindingView["HandResult"]):
    """Shows a hand-made head's tables, and passes every change of them to the Store."""

    view = View.HAND

    def __init__(self, context: ViewContext) -> None:
        super().__init__(store := context.store)
        self._shown: tuple[Frame, HandResult] | None = None
        self.hint = toggle(tr("Hint"), tr("A hint for this task"), lambda _: self._move_on())
        self._notice = ""  # on the last change, until the user turns to another cell
        self.sheet = Sheet(tr("The head's numbers"))
        self.line = Label(look="note", lines=2)
        self.aside = self.checks = ChecksPanel(store)
        self.menu = QMenu(self)
        self.starts = self._menu_of(
            STARTS, tr("Start from"), tr("Another head. Undo brings yours back.")
        )
        self.tasks = self._menu_of(TASKS, tr("Task"), tr("Three jobs to wire a head for"))
        add_action(
            self.tasks.menu(),
            tr("No task"),
            tr("Keep the head"),
            partial(store.choose, HandChoices, task=None),
        )
        self.finding = Finding(context, self.view, ARTICLE_HEAD, self.hint, self.starts, self.tasks)
        Landmark.SHEET.mark(self.sheet)
        self._build_editing()
        layout = column(self.finding, self.sheet, self.line, self.editing, spacing=4)
        layout.setStretchFactor(self.sheet, 1)
        self.setLayout(layout)
        self.sheet.hovered.connect(self._move_on)
        self.sheet.chosen.connect(self._move_on)
        self.sheet.clicked.connect(self._choose_token)
        self.sheet.dragged.connect(
            lambda cell, x, drag: self._change(lambda it: it.with_number(cell, x), drag)
        )
        self.sheet.typed.connect(lambda cell, text: self._change(lambda it: it.typed(cell, text)))
        self.sheet.deleted.connect(self._delete)
        self.sheet.pasted.connect(self._paste)
        self.sheet.copied.connect(self._copy)
        self.sheet.menu_wanted.connect(self._open_menu)

    def _menu_of(self, heads: tuple[Start, ...], caption: str, tip: str) -> MenuButton:
        made = MenuButton(caption, tip)
        for start in heads:
            add_action(made.menu(), start.caption, start.tip, partial(self._start, start))
        return made

    def _build_editing(self) -> None:
        self.word = described(
            QLineEdit(), tr("New word"), tr("Type a word and press Enter, to add it")
        )
        self.word.setPlaceholderText(tr("Add a word"))
        self.word.returnPressed.connect(self._add_word)
        sized(self.word.setMaximumWidth, 96)
        self.dimension = MenuButton(
            tr("Add a dimension"), tr("A column of zeros, to fill and to name")
        )
        for axis, caption, tip in DIMENSIONS:
            add_action(self.dimension.menu(), caption, tip, partial(self._add_dimension, axis))
        all_tip = tr("Show every word and position, in place of the text")
        self.all_words = toggle(
            tr("All words"), all_tip, lambda on: self.store.choose(HandChoices, all_words=on)
        )
        self.causal = toggle(tr("Hide the future"), CAUSAL_TIP, lambda on: self._switch(causal=on))
        self.scaled = toggle(tr("Divide by √d"), SCALED_TIP, lambda on: self._switch(scaled=on))
        for each in (
            self.starts,
            self.tasks,
            self.dimension,
            self.all_words,
            self.causal,
            self.scaled,
        ):
            each.setProperty("tight", True)
        self.editing = boxed(
            row(self.word, self.dimension, self.all_words, None, self.causal, self.scaled)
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

    def explain(self, frame: Frame, why: NoResult) -> None:
        """Says why there is no result, without a warning: most models are not made by hand."""
        self.finding.say(frame, Statement(why.headline, why.problem), example=True)

    def show_result(self, frame: Frame, focus: Focus, result: HandResult) -> None:
        if (
            self._shown
            and self._shown[1].tried
            and result.tried
            and self._shown[1].tried.task is not result.tried.task
        ):
            self.hint.setChecked(False)
        self._shown = (frame, result)
        design = result.design
        self.finding.say(frame, content.said(frame, focus, result))
        self.checks.show_result(result)
        self.hint.setVisible(bool(result.tried and result.tried.misses))
        self.editing.setEnabled(True)
        for switch, is_on, caption in (
            (self.causal, design.causal, tr("Hide the future")),
            (self.scaled, design.scaled, tr("Divide by √{width}", width=len(design.key_names))),
        ):
            switch.setChecked(is_on)
            switch.setText(sentences("☑" if is_on else "☐", caption))
        if self.is_new(result, frame.state.of(HandChoices).all_words):
            self.sheet.show_sheet(tables.sheet(frame, focus, result))
            self._explain_cell()

    def _move_on(self) -> None:
        self._notice = ""
        self._explain_cell()

    def _explain_cell(self) -> None:
        """Fills the line under the sheet: with a sum, a hint, or how to begin."""
        sheet = self.sheet
        tried = self._shown[1].tried if self._shown else None
        if sheet.figure is None or (sheet.editor.isVisible() and sheet.editor.property("refused")):
            return
        cell = sheet.marked
        has_sum = cell and cell == sheet.pointed and sheet.figure.data.made_from(cell)
        if self._notice:
            self._say(self._notice, "action")
        elif tried and tried.misses and self.hint.isChecked() and not has_sum:
            self._say(content.HINTS[tried.task], "action")
        else:
            self._say(sheet.figure.data.describe(cell) if cell else HOW, "note")

    def _say(self, text: str, look: str) -> None:
        self.line.setText(text)
        restyle(self.line, "look", look)

    def _change(self, change: Callable[[Editing], State], drag: object = None) -> bool:
        """Makes a change, or else says in place why not. Returns whether it was made."""
        if not self._shown:
            return False
        (frame, result) = self._shown
        state = self.store.state
        design = state.design_in_use or result.design
        lists_words = frame.state.of(HandChoices).all_words
        has_moved = _shape(design, lists_words) != _shape(result.design, lists_words)
        try:
            if has_moved or not self.store.shows_text_of(frame):
                raise HeadscopeError(NOT_YET)  # the cells on screen are not those of the head
            self.store.set(
                change(Editing(state, design, frame.tokens)), UndoLabel.DESIGN, drag=drag
            )
        except HeadscopeError as error:
            self._say(str(error), "warning")
            self.sheet.refuse()
            return False
        return True

    def _start(self, start: Start) -> None:
        """Opens another head. The next task goes on with the user's own, if that is of its kind."""
        state = self.store.state
        own = self.store.state.design_in_use
        is_next = start in TASKS and state.of(HandChoices).task not in (start.task, None)
        is_own = own is not None and own not in starts.STARTS
        if own and is_own and is_next and own.dimensions == start.design.dimensions:
            start = start._replace(design=own)
        self._notice = REPLACED if is_own and start.design != own else ""
        self.store.example = None  # its hint was for another head
        self.store.set(start.applied_to(state), UndoLabel.START, supplied=True)

    def _switch(self, **changes: Any) -> None:
        self._change(lambda it: it.state.with_design(replace(it.design, **changes)))

    def _add_word(self) -> None:
        if self._change(lambda it: it.with_word(self.word.text())):
            self.word.clear()

    def _add_dimension(self, axis: Axis) -> None:
        self._change(lambda it: it.state.with_design(with_dimension(it.design, axis)))

    def _delete(self, cell: Cell) -> None:
        self._change(lambda it: it.deleted(cell))

    def _paste(self, cell: Cell) -> None:
        text = QApplication.clipboard().text()
        if self._change(lambda it: it.pasted(cell, text)) and "requires_grad" in text:
            rows = read_table(text).rows
            self._notice = SQUARE if len(rows) == len(rows[0]) > 1 else ""

    def _copy(self, cell: Cell) -> None:
        if self.sheet.figure and (table := self.sheet.figure.data.table(cell.table)):
            rows = ("\t".join(f"{x:z.8g}" for x in each) for each in table.values.tolist())
            QApplication.clipboard().setText("\n".join(rows))

    def _choose_token(self, cell: Cell) -> None:
        is_token = cell.table in tuple(tables.Made) and cell.table != tables.Made.LOOKS
        if is_token and cell.row != LABEL:
            self.store.pin(cell.row)

    def _open_menu(self, cell: Cell, where: QPoint) -> None:
        table = self.sheet.figure.data.table(cell.table) if self.sheet.figure else None
        self.menu.clear()
        if table and table.is_editable:
            edit, delete = (
                (tr("Rename"), tr("Remove"))
                if LABEL in cell[1:]
                else (tr("Type a number"), tr("Set to 0"))
            )
            add_action(self.menu, edit, tr("Or just begin to type"), partial(self.sheet.edit, cell))
            add_action(self.menu, delete, tr("Undo brings it back"), partial(self._delete, cell))
            tip = tr("From a spreadsheet, or as torch prints it")
            add_action(self.menu, tr("Paste over this table"), tip, partial(self._paste, cell))
        add_action(
            self.menu, tr("Copy this table"), tr("For a spreadsheet"), partial(self._copy, cell)
        )
        self.menu.popup(where)


def _shape(design: Design, with_words: bool) -> tuple[object, ...]:
    """Returns what decides which number of a design a cell stands for."""
    names = design.dimensions, design.key_names, design.value_names, with_words and design.words
    return names, len(design.positions or ())


PANEL = HandView
