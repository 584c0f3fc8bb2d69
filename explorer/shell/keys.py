"""The shortcuts that differ between platforms."""

import sys
from typing import NamedTuple

from PySide6.QtGui import QKeySequence


class Shortcuts(NamedTuple):
    previous_token: str
    next_token: str
    mask: str
    clear_masks: str


def shortcuts(platform: str = sys.platform) -> Shortcuts:
    """On macOS, Alt and an arrow moves by words, and Ctrl+M is ⌘M, which minimises."""
    if platform == "darwin":
        return Shortcuts("Ctrl+[", "Ctrl+]", "Ctrl+K", "Ctrl+Shift+K")
    return Shortcuts("Alt+Left", "Alt+Right", "Ctrl+M", "Ctrl+Shift+M")


def named(keys: str) -> str:
    """As the platform writes them."""
    return QKeySequence(keys).toString(QKeySequence.SequenceFormat.NativeText)
