"""Joins texts as the language in use does. Unlike `str.join`, the result stays translatable."""

from collections.abc import Callable, Iterable
from typing import Any, Self

from headscope.language.message import Message, translated

FULL_WIDTH_PUNCTUATION = ("。", "！", "？", "：", "；", "）")  # no space is put after these


class _CompositeMessage(Message):
    """A Message that a function combines from parts. It is translated by translating the parts."""

    _combine: Callable[..., str]
    _parts: tuple[str, ...]

    def __new__(cls, combine: Callable[..., str], *parts: str) -> Self:
        message = str.__new__(cls, combine(*parts))
        message._combine = combine
        message._parts = parts
        return message

    def __reduce__(self) -> tuple[Callable[..., str], tuple[Any, ...]]:
        return _CompositeMessage, (self._combine, *self._parts)

    def translate_now(self) -> str:
        return self._combine(*map(translated, self._parts))


def join_sentences(*parts: str) -> str:
    """Puts whole sentences one after another, leaving out the empty ones."""
    return _CompositeMessage(_join_with_spaces, *filter(None, parts))


def join_with_commas(parts: Iterable[str]) -> str:
    return _CompositeMessage(_join, Message(", "), *parts)


def join_with_semicolons(parts: Iterable[str]) -> str:
    return _CompositeMessage(_join, Message("; "), *parts)


def join_with_and(parts: Iterable[str]) -> str:
    """Returns a list such as “a, b and c”."""
    *others, last = list(parts) or [""]
    if not others:
        return last
    return Message("{others} and {last}", others=join_with_commas(others), last=last)


def labelled(name: str, value: object) -> str:
    """Returns “name: value”, with the colon of the language in use."""
    return Message("{name}: {value}", name=name, value=value)


def capitalised(text: str) -> str:
    """Makes the first letter a capital, and leaves the others as they are."""
    return _CompositeMessage(_capitalise, text)


def _join_with_spaces(*parts: str) -> str:
    if not parts:
        return ""
    *earlier, last = parts
    spaced = [part if part.endswith(FULL_WIDTH_PUNCTUATION) else f"{part} " for part in earlier]
    return "".join([*spaced, last])


def _join(separator: str, *parts: str) -> str:
    return separator.join(parts)


def _capitalise(text: str) -> str:
    return text[:1].upper() + text[1:]
