"""Finds text that is cut short, cut off or printed over other text."""

import re
import sys
from itertools import combinations, product

from PySide6.QtCore import QPoint, QPointF, QRect, QRectF
from PySide6.QtGui import QAction
from PySide6.QtWidgets import QAbstractButton, QAbstractScrollArea, QLabel, QScrollArea, QWidget

from headscope.language import translated
from headscope.widgets.base import paint
from headscope.widgets.base.theme import Face
from headscope.widgets.controls.canvas import Canvas
from headscope.widgets.controls.labels import ElidedLabel


def painted_texts(canvas, monkeypatch):
    """Each text of a painted widget, where its letters are, and whether it was shortened."""
    texts = []
    draw = paint.draw_text

    def spy(painter, rect, text, ink="text", face=Face.BODY, align=paint.LEFT):
        text = translated(text)
        width = paint.text_width(text, face)
        height = 0.75 * face.value[0]
        used = min(width, rect.width())
        box = QRectF(
            rect.x() + (rect.width() - used) * align, rect.center().y() - height / 2, used, height
        )
        if painter.hasClipping():  # a row that has scrolled half out of a zoomed grid
            box &= painter.clipBoundingRect()
        if text.strip():
            texts.append((text, painter.transform().mapRect(box), width > int(rect.width()) + 1))
        draw(painter, rect, text, ink, face, align)

    with monkeypatch.context() as patch:
        for module in [
            x for name, x in sys.modules.items() if name.startswith("headscope.widgets")
        ]:
            if getattr(module, "draw_text", None) is draw:
                patch.setattr(module, "draw_text", spy)
        canvas.viewport().grab()
    return texts


def _inside(widget):
    """Whatever is in a part that scrolls can be brought into sight."""
    outer = widget
    while (outer := outer.parentWidget()) and not isinstance(outer.parentWidget(), QScrollArea):
        if not outer.rect().contains(QRect(widget.mapTo(outer, QPoint()), widget.size())):
            return False
    return True


def _scrolls(area):
    return area.verticalScrollBar().isVisible() and area.verticalScrollBar().maximum() > 0


def faults(window, monkeypatch, is_users):
    """A user's token may be shortened, as `is_users` says, since it can be of any length."""
    found = []
    shown = [each for each in window.findChildren(QWidget) if each.isVisible()]
    leaves = [x for x in shown if isinstance(x, QLabel | QAbstractButton | QAbstractScrollArea)]
    leaves = [x for x in leaves if not isinstance(x, QScrollArea)]

    def name(widget):
        return getattr(widget, "text", str)() or widget.accessibleName()

    for widget in filter(name, leaves):
        if isinstance(widget, QAbstractButton) and widget.width() < widget.sizeHint().width():
            found.append(f"narrow: {name(widget)}")
        if isinstance(widget, ElidedLabel) and widget.elided_text() != widget.text():
            found.append(f"shortened: {name(widget)}")
        if not _inside(widget):
            found.append(f"cut off: {name(widget)}")
        if isinstance(widget, QAbstractScrollArea):
            texts = painted_texts(widget, monkeypatch)
            found += [f"shortened: {text}" for text, _, cut in texts if cut and not is_users(text)]
            seen = [x for x in texts if x[1].intersects(QRectF(widget.viewport().rect()))]
            pairs = combinations(seen, 2)
            found += [
                f"overprinted: {a[0]} / {b[0]}"
                for a, b in pairs
                if a[1].adjusted(1, 0, -1, 0).intersects(b[1])
            ]
            outer = [x for x in shown if isinstance(x, QScrollArea) and x.isAncestorOf(widget)]
            if _scrolls(widget) and any(map(_scrolls, outer)):
                found.append(f"scrolls twice: {name(widget)}")
    for a, b in combinations(filter(name, leaves), 2):
        if a.parentWidget() is b.parentWidget() and a.geometry().intersects(b.geometry()):
            found.append(f"overlaps: {name(a)} / {name(b)}")
    return found


def texts_of(window, monkeypatch):
    """All that the window shows or would on hover: labels, menus, tips and what is painted."""
    texts = [x for each in window.findChildren(QAction) for x in (each.text(), each.toolTip())]
    for widget in (each for each in window.findChildren(QWidget) if each.isVisible()):
        texts += [widget.toolTip(), widget.accessibleName(), widget.accessibleDescription()]
        if isinstance(widget, QLabel | QAbstractButton):
            texts.append(widget.text())
        if isinstance(widget, Canvas):
            texts += [text for text, *_ in painted_texts(widget, monkeypatch)]
            places = product(range(3, widget.width(), 37), range(3, widget.height(), 23))
            texts += [] if widget.is_empty() else [widget.tooltip_at(QPointF(*x)) for x in places]
    return {re.sub("</?p[^>]*>", "", translated(text)) for text in texts if text}
