"""Rows, columns and scrolling."""

from collections.abc import Iterable, Iterator
from typing import TypeAlias

from PySide6.QtCore import QEvent, QObject, QSize, Qt, QTimer
from PySide6.QtWidgets import (
    QBoxLayout,
    QFrame,
    QHBoxLayout,
    QLayout,
    QScrollArea,
    QVBoxLayout,
    QWidget,
)

from headscope.widgets.base.sizes import apply_scaled, px

Item: TypeAlias = QWidget | QLayout | None
"""Something in a row or a column. None is stretch."""


def row(*items: Item, spacing: int = 6) -> QHBoxLayout:
    layout = QHBoxLayout()
    _fill(layout, items, spacing)
    return layout


def column(*items: Item, spacing: int = 6) -> QVBoxLayout:
    layout = QVBoxLayout()
    _fill(layout, items, spacing)
    return layout


def stack_if(layout: QBoxLayout, is_stacked: bool) -> None:
    """Turns a row into a column, or back."""
    directions = QBoxLayout.Direction
    layout.setDirection(directions.TopToBottom if is_stacked else directions.LeftToRight)


def widget_with(layout: QLayout) -> QWidget:
    """Returns a new widget that holds the layout."""
    widget = QWidget()
    widget.setLayout(layout)
    return widget


def _fill(layout: QBoxLayout, items: Iterable[Item], spacing: int) -> None:
    layout.setContentsMargins(0, 0, 0, 0)
    apply_scaled(layout.setSpacing, spacing)
    for item in items:
        if item is None:
            layout.addStretch()
        elif isinstance(item, QLayout):
            layout.addLayout(item)
        else:
            layout.addWidget(item)


def chain_focus(after: QWidget, new_widget: QWidget) -> None:
    """Puts a widget that was added late into the tab order after `after`, not at the end."""
    for child in _widgets_in_layout_order(new_widget):
        if child is not after and child.focusPolicy() != Qt.FocusPolicy.NoFocus:
            QWidget.setTabOrder(after, child)
            after = child


def _widgets_in_layout_order(parent: QWidget | QLayout | None) -> Iterator[QWidget]:
    if isinstance(parent, QWidget):
        yield parent
        inner = parent.widget() if isinstance(parent, QScrollArea) else parent.layout()
        yield from _widgets_in_layout_order(inner)
    elif parent:
        for index in range(parent.count()):
            if item := parent.itemAt(index):
                yield from _widgets_in_layout_order(item.widget() or item.layout())


def separator_line() -> QFrame:
    line = QFrame()
    line.setObjectName("rule")
    return line


class ScrollArea(QScrollArea):
    """An area that `content` fills, and that scrolls either way if it cannot fit."""

    def __init__(self, content: QWidget) -> None:
        self._is_fitting = False
        super().__init__(widgetResizable=True)
        self._content = content
        self.setWidget(content)
        self.setFrameShape(QFrame.Shape.NoFrame)
        self.setFocusPolicy(Qt.FocusPolicy.NoFocus)

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        """Keeps Qt from fitting the content again while it is fitting it.

        Wrapped text can need a scroll bar at one width and not at the other. Qt would then go
        from one to the other until the stack overflows.
        """
        if event.type() != QEvent.Type.Resize:
            return super().eventFilter(watched, event)
        if self._is_fitting:
            return False
        self._is_fitting = True
        try:
            return super().eventFilter(watched, event)
        finally:
            self._is_fitting = False


class Scroller(ScrollArea):
    """Scrolls a column that is too tall. Its bar always takes up space, so text never rewraps."""

    def __init__(self, layout: QLayout) -> None:
        self._reported_size = QSize()
        super().__init__(widget_with(layout))
        self.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.setVerticalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOn)
        bar = self.verticalScrollBar()
        bar.setEnabled(False)  # which hides its handle
        bar.rangeChanged.connect(self._enable_bar)
        self._top_widget: QWidget | None = None
        bar.rangeChanged.connect(self._scroll_to_top_widget)
        bar.actionTriggered.connect(self._forget_top_widget)

    def keep_at_top(self, widget: QWidget) -> None:
        """Scrolls to a widget, and stays there as the column changes, until the user scrolls."""
        self._top_widget = widget
        self._scroll_to_top_widget()

    def ensureWidgetVisible(self, widget: QWidget, x_margin: int = 50, y_margin: int = 50) -> None:
        self._forget_top_widget()
        super().ensureWidgetVisible(widget, x_margin, y_margin)

    def minimumSizeHint(self) -> QSize:
        return QSize(self._content.minimumSizeHint().width() + px(10), px(80))

    def event(self, event: QEvent) -> bool:
        """Passes on a change in the column's least width. Qt's own areas do not depend on it."""
        if event.type() == QEvent.Type.LayoutRequest and self.widget():
            least = self.minimumSizeHint()
            if least != self._reported_size:
                self._reported_size = least
                self.updateGeometry()
        return super().event(event)

    def _enable_bar(self, _minimum: int, maximum: int) -> None:
        self.verticalScrollBar().setEnabled(maximum > 0)

    def _scroll_to_top_widget(self) -> None:
        if self._top_widget:  # the layout may not have moved it yet
            QTimer.singleShot(0, self, self._scroll_now)

    def _scroll_now(self) -> None:
        if self._top_widget:
            self.verticalScrollBar().setValue(self._top_widget.y())

    def _forget_top_widget(self) -> None:
        self._top_widget = None
