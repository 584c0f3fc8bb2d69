"""Tables of numbers on screen, which the user drags, types over, renames and pastes into."""

from PySide6.QtCore import QEvent, QObject, QPoint, QPointF, QRectF, QSize, QSizeF, Qt, Signal
from PySide6.QtGui import QKeyEvent, QKeySequence, QMouseEvent, QPainter, QResizeEvent
from PySide6.QtWidgets import QLineEdit

from headscope.language import Message, tr
from headscope.widgets.base.sizes import px, scale, unscaled
from headscope.widgets.charts.sheet_figure import LABEL, Cell, NumberTable, SheetData, SheetFigure
from headscope.widgets.controls.buttons import described, restyle
from headscope.widgets.controls.canvas import Canvas
from headscope.widgets.controls.link_drag import SLACK

Key = Qt.Key
Keys = QKeySequence.StandardKey
PIXELS = 3  # a drag of so many pixels is one step, as a key is
STEP = 0.1
BAR = QSizeF(10, 10)  # room for scroll bars, so that their coming and going moves no cell
DIRECTIONS = {
    Key.Key_Left: (-1, 0),
    Key.Key_Right: (1, 0),
    Key.Key_Up: (0, -1),
    Key.Key_Down: (0, 1),
}
TIP = Message(
    "Drag a framed number up or down, or click it and type. Type over a name to change it. Arrows "
    "choose a cell, Shift with ↑ ↓ changes it, and Paste takes a whole table. Right-click for "
    "more."
)


class Sheet(Canvas):
    """Shows the tables, and reports what the user wants changed. It changes nothing itself."""

    chosen = Signal(object)  # each of these carries the Cell
    clicked = Signal(object)
    dragged = Signal(object, float, object)  # with its number, and a token that names this drag
    typed = Signal(object, str)  # a slot may answer with `refuse`
    deleted = Signal(object)
    pasted = Signal(object)
    copied = Signal(object)
    menu_wanted = Signal(object, QPoint)

    def __init__(self, name: str) -> None:
        self.figure: SheetFigure | None = None
        super().__init__(name, TIP)
        self.current: Cell | None = None
        self.pointed: Cell | None = None
        self._pressed: tuple[Cell, QPointF, float | None] | None = None  # with any number to drag
        self._drag: object = None
        self._edited: Cell | None = None
        self.editor = described(
            QLineEdit(self.viewport()), tr("Cell"), tr("Enter keeps it, and Esc does not")
        )
        self.editor.setProperty("small", True)
        self.editor.setAlignment(Qt.AlignmentFlag.AlignCenter)
        self.editor.hide()
        self.editor.installEventFilter(self)
        self.hovered.connect(self._point)

    @property
    def marked(self) -> Cell | None:
        """The cell under the mouse, or else the one that the keys act on."""
        shown = (x for x in (self.pointed, self.current) if x and self._table(x))
        return next(shown, None)

    def show_sheet(self, data: SheetData | None) -> None:
        self.figure = SheetFigure.filling(data, QSizeF(self.extent) - BAR) if data else None
        if self._edited and not self._table(self._edited):
            self._close_editor()
        self.refresh()
        self._place_editor()

    def edit(self, cell: Cell, text: str | None = None) -> None:
        """Opens a field on a number or a name, holding that or else the start of a new one."""
        if not ((table := self._table(cell)) and table.is_editable):
            return
        if LABEL in cell[1:]:
            own = table.rows[cell.row] if cell.column == LABEL else table.columns[cell.column]
        else:
            own = f"{table.values[cell[1:]]:z.7g}"
        self._edited = cell
        self.editor.setText(own if text is None else text)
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
        return self.figure.size - self.area.size()

    def paint(self, painter: QPainter) -> None:
        assert self.figure
        painter.translate(-self.offset)
        self.figure.paint(painter, self.area.translated(self.offset), self.marked)

    def item_at(self, point: QPointF) -> Cell | None:
        return self.figure.cell_at(point + self.offset) if self.figure else None

    def describe(self, point: QPointF) -> str:
        cell = self.item_at(point)
        return self.figure.data.describe(cell) if self.figure and cell else ""

    def cell_rect(self, cell: Cell) -> QRectF:
        assert self.figure
        return self.figure.rect(cell).translated(-self.offset)

    def resizeEvent(self, event: QResizeEvent) -> None:
        self.show_sheet(self.figure.data if self.figure else None)

    def mousePressEvent(self, event: QMouseEvent) -> None:
        if cell := self.item_at(point := unscaled(event.position())):
            self._choose(cell)
            if event.button() == Qt.MouseButton.RightButton:
                self.menu_wanted.emit(cell, event.globalPosition().toPoint())
            elif event.button() == Qt.MouseButton.LeftButton:
                self._pressed = cell, point, self._number(cell)

    def mouseDoubleClickEvent(self, event: QMouseEvent) -> None:
        if cell := self.item_at(unscaled(event.position())):
            self.edit(cell)

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        point = unscaled(event.position())
        if self._pressed and event.buttons() & Qt.MouseButton.LeftButton:
            cell, start, number = self._pressed
            way = point - start
            if number is not None and (self._drag or way.manhattanLength() > SLACK):
                self._drag = self._drag or object()
                steps = round((way.x() - way.y()) / PIXELS)
                self.dragged.emit(cell, round(number + steps * STEP, 7), self._drag)
        else:
            pointed = self.item_at(point)
            self.offer_drag(pointed is not None and self._number(pointed) is not None)
            super().mouseMoveEvent(event)

    def mouseReleaseEvent(self, event: QMouseEvent) -> None:
        pressed = self._pressed
        was_dragged = self._drag
        self._pressed = None
        self._drag = None
        if pressed and not was_dragged:
            self.clicked.emit(pressed[0])

    def event(self, event: QEvent) -> bool:
        is_shortcut = isinstance(event, QKeyEvent) and event.type() == QEvent.Type.ShortcutOverride
        if (
            is_shortcut
            and isinstance(event, QKeyEvent)
            and any(map(event.matches, (Keys.Paste, Keys.Copy)))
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
        if not (cell and self._table(cell)):
            self._choose(Cell(self.figure.data.tables[0].name, 0, 0))
        elif key in DIRECTIONS:
            self._arrow(
                cell, *DIRECTIONS[key], bool(event.modifiers() & Qt.KeyboardModifier.ShiftModifier)
            )
        elif event.matches(Keys.Paste) or event.matches(Keys.Copy):
            (self.pasted if event.matches(Keys.Paste) else self.copied).emit(cell)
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
        """Ends the typing in the field: Enter, Tab or a click elsewhere keeps it, and Esc not."""
        if watched is not getattr(self, "editor", None) or not self._edited:
            return super().eventFilter(watched, event)
        key = event.key() if isinstance(event, QKeyEvent) else None
        if event.type() == QEvent.Type.ShortcutOverride and key == Key.Key_Escape:
            event.accept()
        elif event.type() == QEvent.Type.KeyPress and key == Key.Key_Escape:
            self._close_editor()
        elif event.type() == QEvent.Type.KeyPress and key in (
            Key.Key_Return,
            Key.Key_Enter,
            Key.Key_Tab,
        ):
            if self._keep(cell := self._edited):
                self._close_editor()
                if key == Key.Key_Tab:
                    self._arrow(cell, 1, 0, changes=False)
        else:
            if event.type() == QEvent.Type.FocusOut:
                self._keep(self._edited)
                self._close_editor()
            return False
        return True

    def scrollContentsBy(self, dx: int, dy: int) -> None:  # noqa: N802
        self.viewport().update()
        self._place_editor()

    def _keep(self, cell: Cell) -> bool:
        restyle(self.editor, "refused", False)
        if self.editor.isModified():
            self.typed.emit(cell, self.editor.text())
        return not self.editor.property("refused")

    def _close_editor(self) -> None:
        self._edited = None
        if self.editor.hasFocus():
            self.setFocus()
        self.editor.hide()

    def _place_editor(self) -> None:
        if self._edited:
            rect = self.cell_rect(self._edited)
            size = QSize(px(max(rect.width(), 64)), self.editor.sizeHint().height())
            corner = (rect.center() * scale()).toPoint() - QPoint(*(size / 2).toTuple())
            self.editor.setGeometry(
                max(corner.x(), 0), max(corner.y(), 0), size.width(), size.height()
            )

    def _arrow(self, cell: Cell, across: int, down: int, changes: bool) -> None:
        assert self.figure
        if not changes:
            self._choose(self.figure.next_cell(cell, across, down))
        elif (number := self._number(cell)) is not None:
            self.dragged.emit(cell, round(number + (across - down) * STEP, 7), None)

    def _choose(self, cell: Cell) -> None:
        self.current = cell
        self.reveal(self.cell_rect(cell))
        self.viewport().update()
        self.chosen.emit(cell)

    def _point(self, cell: Cell | None) -> None:
        self.pointed = cell
        self.viewport().update()

    def _table(self, cell: Cell) -> NumberTable | None:
        """Returns a cell's table, if the sheet still has that cell."""
        data = self.figure.data if self.figure else None
        return data.table(cell.table) if data and data.has(cell) else None

    def _number(self, cell: Cell) -> float | None:
        """Returns a cell's number, if it is one that the user can change."""
        table = self._table(cell)
        is_number = table and table.is_editable and LABEL not in cell[1:]
        return float(table.values[cell[1:]]) if table and is_number else None
