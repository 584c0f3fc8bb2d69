"""The widget for tables of numbers that the user drags, types over, renames and pastes into."""

from typing import NamedTuple

from PySide6.QtCore import QEvent, QObject, QPoint, QPointF, QRectF, QSize, QSizeF, Qt, Signal
from PySide6.QtGui import QKeyEvent, QKeySequence, QMouseEvent, QPainter, QResizeEvent
from PySide6.QtWidgets import QLineEdit

from headscope.language import Message, tr
from headscope.widgets.base.sizes import px, scale, unscaled
from headscope.widgets.charts.sheet_figure import LABEL, Cell, NumberTable, SheetData, SheetFigure
from headscope.widgets.controls.buttons import restyle, with_help
from headscope.widgets.controls.canvas import Canvas
from headscope.widgets.controls.link_drag import SLACK

Key = Qt.Key
StandardKey = QKeySequence.StandardKey
PIXELS_PER_STEP = 3  # of dragging
STEP = 0.1  # how much a number changes for one step of a drag, or one press of a key
SCROLL_BAR_ROOM = QSizeF(10, 10)  # left free, so that no cell moves when a scroll bar appears
DIRECTIONS = {
    Key.Key_Left: (-1, 0),
    Key.Key_Right: (1, 0),
    Key.Key_Up: (0, -1),
    Key.Key_Down: (0, 1),
}
COMMIT_KEYS = (Key.Key_Return, Key.Key_Enter, Key.Key_Tab)
TOOLTIP = Message(
    "Drag a framed number up or down, or click it and type. Type over a name to change it. Arrows "
    "choose a cell, Shift with ↑ ↓ changes it, and Paste takes a whole table. Right-click for "
    "more."
)


class _Press(NamedTuple):
    """Where the mouse button went down."""

    cell: Cell
    point: QPointF
    value: float | None  # the cell's number, if it can be dragged


class Sheet(Canvas):
    """Shows the tables, and reports what the user wants changed. It changes nothing itself."""

    chosen = Signal(object)  # each of these carries the Cell
    clicked = Signal(object)
    dragged = Signal(object, float, object)  # with its new number, and the drag's id
    typed = Signal(object, str)  # a slot may answer with `refuse`
    deleted = Signal(object)
    pasted = Signal(object)
    copied = Signal(object)
    menu_wanted = Signal(object, QPoint)

    def __init__(self, name: str) -> None:
        self.figure: SheetFigure | None = None
        super().__init__(name, TOOLTIP)
        self.current: Cell | None = None  # the cell that the keys act on
        self.pointed: Cell | None = None  # the cell under the mouse
        self._press: _Press | None = None
        self._drag_id: object = None
        self._edited_cell: Cell | None = None
        self.editor = with_help(
            QLineEdit(self.viewport()), tr("Cell"), tr("Enter keeps it, and Esc does not")
        )
        self.editor.setProperty("small", True)
        self.editor.setAlignment(Qt.AlignmentFlag.AlignCenter)
        self.editor.hide()
        self.editor.installEventFilter(self)
        self.hovered.connect(self._set_hovered_cell)

    @property
    def marked(self) -> Cell | None:
        """The cell under the mouse, or else the one that the keys act on."""
        for cell in (self.pointed, self.current):
            if cell and self._table_of(cell):
                return cell
        return None

    def show_sheet(self, data: SheetData | None) -> None:
        self.figure = (
            SheetFigure.filling(data, QSizeF(self.extent) - SCROLL_BAR_ROOM) if data else None
        )
        if self._edited_cell and not self._table_of(self._edited_cell):
            self._close_editor()
        self.refresh()
        self._place_editor()

    def edit(self, cell: Cell, text: str | None = None) -> None:
        """Opens the editor on a number or a name. It starts with `text`, if that is given."""
        table = self._table_of(cell)
        if not (table and table.is_editable):
            return
        if cell.column == LABEL:
            cell_text = table.rows[cell.row]
        elif cell.row == LABEL:
            cell_text = table.columns[cell.column]
        else:
            cell_text = f"{table.values[cell.row, cell.column]:z.7g}"
        self._edited_cell = cell
        self.editor.setText(cell_text if text is None else text)
        self.editor.setModified(text is not None)
        if text is None:
            self.editor.selectAll()
        restyle(self.editor, "refused", False)
        self._place_editor()
        self.editor.show()
        self.editor.setFocus()

    def refuse(self) -> None:
        """Keeps what was just typed in its field, marked as wrong."""
        restyle(self.editor, "refused", True)

    def least_size(self) -> QSize:
        return QSize(260, 120)

    def is_empty(self) -> bool:
        return self.figure is None

    def overflow(self) -> QSizeF:
        assert self.figure
        return self.figure.size - self.viewport_rect.size()

    def paint(self, painter: QPainter) -> None:
        assert self.figure
        painter.translate(-self.scroll_offset)
        self.figure.paint(painter, self.viewport_rect.translated(self.scroll_offset), self.marked)

    def item_at(self, point: QPointF) -> Cell | None:
        return self.figure.cell_at(point + self.scroll_offset) if self.figure else None

    def tooltip_at(self, point: QPointF) -> str:
        cell = self.item_at(point)
        return self.figure.data.describe(cell) if self.figure and cell else ""

    def cell_rect(self, cell: Cell) -> QRectF:
        assert self.figure
        return self.figure.rect(cell).translated(-self.scroll_offset)

    def resizeEvent(self, event: QResizeEvent) -> None:
        self.show_sheet(self.figure.data if self.figure else None)

    def mousePressEvent(self, event: QMouseEvent) -> None:
        point = unscaled(event.position())
        if cell := self.item_at(point):
            self._choose(cell)
            if event.button() == Qt.MouseButton.RightButton:
                self.menu_wanted.emit(cell, event.globalPosition().toPoint())
            elif event.button() == Qt.MouseButton.LeftButton:
                self._press = _Press(cell, point, self._editable_value(cell))

    def mouseDoubleClickEvent(self, event: QMouseEvent) -> None:
        if cell := self.item_at(unscaled(event.position())):
            self.edit(cell)

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        point = unscaled(event.position())
        if self._press and event.buttons() & Qt.MouseButton.LeftButton:
            cell, start, value = self._press
            delta = point - start
            if value is not None and (self._drag_id or delta.manhattanLength() > SLACK):
                self._drag_id = self._drag_id or object()
                steps = round((delta.x() - delta.y()) / PIXELS_PER_STEP)
                self.dragged.emit(cell, round(value + steps * STEP, 7), self._drag_id)
        else:
            hovered = self.item_at(point)
            self.offer_drag(hovered is not None and self._editable_value(hovered) is not None)
            super().mouseMoveEvent(event)

    def mouseReleaseEvent(self, event: QMouseEvent) -> None:
        press = self._press
        was_dragged = self._drag_id is not None
        self._press = None
        self._drag_id = None
        if press and not was_dragged:
            self.clicked.emit(press.cell)

    def event(self, event: QEvent) -> bool:
        if (
            isinstance(event, QKeyEvent)
            and event.type() == QEvent.Type.ShortcutOverride
            and (event.matches(StandardKey.Paste) or event.matches(StandardKey.Copy))
        ):
            event.accept()  # or the Edit menu would act on the text
            return True
        return super().event(event)

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if self.figure is None:
            return
        self.pointed = None
        key = Key(event.key())
        cell = self.current
        if not (cell and self._table_of(cell)):
            self._choose(Cell(self.figure.data.tables[0].name, 0, 0))
        elif key in DIRECTIONS:
            across, down = DIRECTIONS[key]
            if event.modifiers() & Qt.KeyboardModifier.ShiftModifier:
                self._step_value(cell, across - down)
            else:
                self._move_from(cell, across, down)
        elif event.matches(StandardKey.Paste):
            self.pasted.emit(cell)
        elif event.matches(StandardKey.Copy):
            self.copied.emit(cell)
        elif key in (Key.Key_Delete, Key.Key_Backspace):
            self.deleted.emit(cell)
        elif key == Key.Key_Menu:
            corner = (self.cell_rect(cell).bottomLeft() * scale()).toPoint()
            self.menu_wanted.emit(cell, self.viewport().mapToGlobal(corner))
        elif key in (Key.Key_Return, Key.Key_Enter, Key.Key_F2):
            self.clicked.emit(cell)
            self.edit(cell)
        elif event.text().strip() and event.text().isprintable():
            self.edit(cell, event.text())
        else:
            super().keyPressEvent(event)

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        """Ends the editing of a cell: Enter, Tab or a click elsewhere commits, and Esc cancels."""
        if watched is not getattr(self, "editor", None) or not self._edited_cell:
            return super().eventFilter(watched, event)
        key = event.key() if isinstance(event, QKeyEvent) else None
        if event.type() == QEvent.Type.ShortcutOverride and key == Key.Key_Escape:
            event.accept()
        elif event.type() == QEvent.Type.KeyPress and key == Key.Key_Escape:
            self._close_editor()
        elif event.type() == QEvent.Type.KeyPress and key in COMMIT_KEYS:
            cell = self._edited_cell
            if self._commit_edit(cell):
                self._close_editor()
                if key == Key.Key_Tab:
                    self._move_from(cell, across=1, down=0)
        else:
            if event.type() == QEvent.Type.FocusOut:
                self._commit_edit(self._edited_cell)
                self._close_editor()
            return False
        return True

    def scrollContentsBy(self, dx: int, dy: int) -> None:  # noqa: N802
        self.viewport().update()
        self._place_editor()

    def _commit_edit(self, cell: Cell) -> bool:
        """Emits the editor's text if it was changed. Returns False if a slot refused it."""
        restyle(self.editor, "refused", False)
        if self.editor.isModified():
            self.typed.emit(cell, self.editor.text())
        return not self.editor.property("refused")

    def _close_editor(self) -> None:
        self._edited_cell = None
        if self.editor.hasFocus():
            self.setFocus()
        self.editor.hide()

    def _place_editor(self) -> None:
        if self._edited_cell:
            rect = self.cell_rect(self._edited_cell)
            size = QSize(px(max(rect.width(), 64)), self.editor.sizeHint().height())
            corner = (rect.center() * scale()).toPoint() - QPoint(*(size / 2).toTuple())
            self.editor.setGeometry(
                max(corner.x(), 0), max(corner.y(), 0), size.width(), size.height()
            )

    def _move_from(self, cell: Cell, across: int, down: int) -> None:
        assert self.figure
        self._choose(self.figure.next_cell(cell, across, down))

    def _step_value(self, cell: Cell, steps: int) -> None:
        if (value := self._editable_value(cell)) is not None:
            self.dragged.emit(cell, round(value + steps * STEP, 7), None)

    def _choose(self, cell: Cell) -> None:
        self.current = cell
        self.reveal(self.cell_rect(cell))
        self.viewport().update()
        self.chosen.emit(cell)

    def _set_hovered_cell(self, cell: Cell | None) -> None:
        self.pointed = cell
        self.viewport().update()

    def _table_of(self, cell: Cell) -> NumberTable | None:
        """Returns a cell's table, if the sheet still has that cell."""
        data = self.figure.data if self.figure else None
        return data.table(cell.table) if data and data.has(cell) else None

    def _editable_value(self, cell: Cell) -> float | None:
        """Returns a cell's number, if it is one that the user can change."""
        table = self._table_of(cell)
        if table and table.is_editable and LABEL not in (cell.row, cell.column):
            return float(table.values[cell.row, cell.column])
        return None
