"""Rows, columns and scrolling."""

from collections.abc import Iterable, Iterator
from typing import TypeAlias

from PySide6.QtCore import QSize, Qt
from PySide6.QtWidgets import (
    QBoxLayout,
    QFrame,
    QHBoxLayout,
    QLayout,
    QScrollArea,
    QVBoxLayout,
    QWidget,
)

from headscope.widgets.base.sizes import px, sized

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


def boxed(layout: QLayout) -> QWidget:
    widget = QWidget()
    widget.setLayout(layout)
    return widget


def _fill(layout: QBoxLayout, items: Iterable[Item], spacing: int) -> None:
    layout.setContentsMargins(0, 0, 0, 0)
    sized(layout.setSpacing, spacing)
    for item in items:
        if item is None:
            layout.addStretch()
        elif isinstance(item, QLayout):
            layout.addLayout(item)
        else:
            layout.addWidget(item)


def chain_focus(after: QWidget, newcomer: QWidget) -> None:
    """Puts a widget that was added late into the tab order after `after`, not at the end."""
    for child in _in_layout_order(newcomer):
        if child is not after and child.focusPolicy() != Qt.FocusPolicy.NoFocus:
            QWidget.setTabOrder(after, child)
            after = child


def _in_layout_order(parent: QWidget | QLayout | None) -> Iterator[QWidget]:
    if isinstance(parent, QWidget):
        yield parent
        inner = parent.widget() if isinstance(parent, QScrollArea) else parent.layout()
        yield from _in_layout_order(inner)
    elif parent:
        for item in filter(None, map(parent.itemAt, range(parent.count()))):
            yield from _in_layout_order(item.widget() or item.layout())


def rule() -> QFrame:
    line = QFrame()
    line.setObjectName("rule")
    return line


class Scroller(QScrollArea):
    """Lets a column that is too tall scroll."""

    def __init__(self, layout: QLayout) -> None:
        super().__init__()
        self._content = boxed(layout)
        self.setWidget(self._content)
        self.setWidgetResizable(True)
        self.setFrameShape(QFrame.Shape.NoFrame)
        self.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)

    def minimumSizeHint(self) -> QSize:
        return QSize(self._content.minimumSizeHint().width() + px(10), px(80))


def scrolling(content: QWidget) -> QScrollArea:
    """Returns an area that `content` fills, and that scrolls either way if it cannot fit."""
    area = QScrollArea(widgetResizable=True)
    area.setWidget(content)
    area.setFrameShape(QFrame.Shape.NoFrame)
    area.setFocusPolicy(Qt.FocusPolicy.NoFocus)
    return area
