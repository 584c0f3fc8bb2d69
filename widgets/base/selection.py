"""The selected tokens, which every view of the tokens shows in its own way."""

from typing import NamedTuple

from PySide6.QtCore import Qt


class Selection(NamedTuple):
    """The positions of the chosen, second and hovered tokens, and whether the chosen is pinned."""

    chosen: int | None = None
    pinned: bool = False
    second: int | None = None
    hovered: int | None = None
    outlined: int | None = None  # a token to draw attention to, which is neither a query nor a key


def stepped(key: int, position: int, count: int) -> int | None:
    """Returns the position among `count` that a navigation key leads to. Other keys give None."""
    moves: dict[int, int] = {
        Qt.Key.Key_Left: -1,
        Qt.Key.Key_Up: -1,
        Qt.Key.Key_Right: 1,
        Qt.Key.Key_Down: 1,
        Qt.Key.Key_PageUp: -10,
        Qt.Key.Key_PageDown: 10,
        Qt.Key.Key_Home: -count,
        Qt.Key.Key_End: count,
    }
    if key not in moves or not count:
        return None
    return min(max(position + moves[key], 0), count - 1)
