"""The shortcuts and the habits of menus that differ between platforms."""

import re
import sys
from typing import NamedTuple

from PySide6.QtGui import QKeySequence

from headscope.language import translated


class Shortcuts(NamedTuple):
    """The key sequences of the actions whose shortcuts depend on the platform."""

    previous_token: str
    next_token: str
    mask: str
    clear_masks: str
    full_screen: str
    hide_window: str  # empty where closing the window ends the application


def is_mac() -> bool:
    return sys.platform == "darwin"


def shortcuts() -> Shortcuts:
    """Returns this platform's shortcuts. On macOS, Ctrl is ⌘ and Meta is the control key.

    There, Alt and an arrow moves by words, ⌘M minimises, and F11 shows the desktop.
    """
    if is_mac():
        return Shortcuts("Ctrl+[", "Ctrl+]", "Ctrl+K", "Ctrl+Shift+K", "Ctrl+Meta+F", "Ctrl+W")
    return Shortcuts("Alt+Left", "Alt+Right", "Ctrl+M", "Ctrl+Shift+M", "F11", "")


def with_detail(caption: str, detail: str) -> str:
    """Returns a menu's caption with a detail at its right. A Mac's menu bar has no such column."""
    separator = " – " if is_mac() else "\t"
    return translated(caption) + separator + translated(detail)


def editing_caption(caption: str) -> str:
    """Returns the caption of Cut, Copy, Paste or Select all, which a Mac knows by its words.

    Only then do their keys work in its file dialogs. Chinese has a mnemonic after the word.
    """
    return re.sub(r"\(&.\)$", "", caption) if is_mac() else caption


def native_text(keys: str) -> str:
    """Returns a key sequence as this platform writes it, such as ⌘F for Ctrl+F on macOS."""
    return QKeySequence(keys).toString(QKeySequence.SequenceFormat.NativeText)
