"""The scale of the window. Every size in the code is written for 100%, and goes through here.

A standard widget is given its sizes by `apply_scaled`, and its fonts and padding by the style
sheet. A Canvas paints as at 100%, with a painter that is scaled.
"""

import math
from collections.abc import Callable
from typing import Any
from weakref import WeakKeyDictionary

from PySide6.QtCore import QObject, QPointF
from PySide6.QtWidgets import QWidget
from shiboken6 import isValid

_scale = 1.0
# For each object, the methods to call again when the scale changes, with their sizes at 100%.
_scaled_calls: WeakKeyDictionary[QObject, dict[str, tuple[int, ...]]] = WeakKeyDictionary()


def scale() -> float:
    return _scale


def px(size: float) -> int:
    """Returns a size in pixels at the current scale. It rounds up, so that nothing is clipped."""
    return math.ceil(size * _scale - 1e-6)


def room_for(widget: QWidget) -> float:
    """Returns the width of a widget's window, as at 100%. Its own may reach beyond that."""
    return widget.window().width() / _scale


def unscaled(point: QPointF) -> QPointF:
    """Returns where a point on the screen would be at 100%."""
    return point / _scale


def apply_scaled(method: Callable[..., object], *sizes: int) -> None:
    """Calls a widget's or a layout's method with sizes in pixels, now and at each new scale."""
    bound_method: Any = method
    _scaled_calls.setdefault(bound_method.__self__, {})[bound_method.__name__] = sizes
    method(*map(px, sizes))


def set_scale(new_scale: float) -> None:
    """Repeats the calls made through `apply_scaled`. `theme.rescale` also updates the fonts."""
    global _scale
    _scale = new_scale
    for owner, calls in list(_scaled_calls.items()):
        if not isValid(owner):  # Qt has deleted it
            continue
        for method_name, sizes in list(calls.items()):
            getattr(owner, method_name)(*map(px, sizes))
