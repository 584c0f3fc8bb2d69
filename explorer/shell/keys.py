"""The shortcuts that differ between platforms."""

import sys
from typing import NamedTuple

from PySide6.QtGui import QKeySequence


class Shortcuts(NamedTuple):
    """The key sequences of the actions whose shortcuts depend on the platform."""

    previous_token: str
    next_token: str
    mask: str
    clear_masks: str


def shortcuts(platform: str = sys.platform) -> Shortcuts:
    """Returns a platform's shortcuts.

    On macOS, Alt and an arrow moves by words, and Ctrl+M is ⌘M, which minimises.
    """
    if platform == "darwin":
        return Shortcuts("Ctrl+[", "Ctrl+]", "Ctrl+K", "Ctrl+Shift+K")
    return Shortcuts("Alt+Left", "Alt+Right", "Ctrl+M", "Ctrl+Shift+M")


def native_text(keys: str) -> str:
    """Returns a key sequence as this platform writes it, such as ⌘F for Ctrl+F on macOS."""
    return QKeySequence(keys).toString(QKeySequence.SequenceFormat.NativeText)
