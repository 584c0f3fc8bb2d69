"""Keeps right-to-left words from reordering the left-to-right sentence that they are in."""

import re

_RTL_LETTER = "[\u0590-\u08ff\ufb1d-\ufdff\ufe70-\ufefc\U00010800-\U00010fff\U0001e800-\U0001efff]"
_RTL_PHRASE = re.compile(f"{_RTL_LETTER}+(?:[,.]? {_RTL_LETTER}+)*")


def isolated(text: str) -> str:
    """Wraps each right-to-left phrase in Unicode isolates, so it acts as one neutral character."""
    return text if text.isascii() else _RTL_PHRASE.sub("\u2067\\g<0>\u2069", text)
