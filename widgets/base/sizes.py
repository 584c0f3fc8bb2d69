"""The scale of the window. Every size in the code is written for 100%, and goes through here.

A standard widget is given its sizes by `sized`, and its fonts and padding by the style sheet.
A Canvas paints as at 100%, with a painter that is scaled.
"""

import math
from collections.abc import Callable
from typing import Any
from weakref import WeakKeyDictionary

from PySide6.QtCore import QObject, QPointF
from shiboken6 import isValid

_scale = 1.0
_calls: WeakKeyDictionary[QObject, dict[str, tuple[int, ...]]] = WeakKeyDictionary()


def scale() -> float:
    return _scale


def px(size: float) -> int:
    """Returns the pixels that a size takes now. It rounds up, so that nothing is cut."""
    return math.ceil(size * _scale - 1e-6)


def unscaled(point: QPointF) -> QPointF:
    """Returns where a point on the screen would be at 100%."""
    return point / _scale


def sized(method: Callable[..., object], *sizes: int) -> None:
    """Calls a widget's or a layout's method with sizes in pixels, now and at each new scale."""
    bound: Any = method
    _calls.setdefault(bound.__self__, {})[bound.__name__] = sizes
    method(*map(px, sizes))


def set_scale(new: float) -> None:
    """Repeats the calls made through `sized`. `theme.rescale` also sees to the fonts."""
    global _scale
    _scale = new
    for owner, calls in list(_calls.items()):
        for name, sizes in list(calls.items()) if isValid(owner) else ():
            getattr(owner, name)(*map(px, sizes))
