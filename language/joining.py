"""Ways to put texts together that each language does in its own way. They can be translated."""

from collections.abc import Callable, Iterable
from typing import Any, Self

from headscope.language.message import Message, translated

WIDE_STOPS = ("。", "！", "？", "：", "；", "）")  # these bring their own space


class _Made(Message):
    """A Message that a function makes of other texts, in whichever language those are."""

    _make: Callable[..., str]
    _parts: tuple[str, ...]

    def __new__(cls, make: Callable[..., str], *parts: str) -> Self:
        made = str.__new__(cls, make(*parts))
        made._make = make
        made._parts = parts
        return made

    def __reduce__(self) -> tuple[Callable[..., str], tuple[Any, ...]]:
        return _Made, (self._make, *self._parts)

    def translate_now(self) -> str:
        return self._make(*map(translated, self._parts))


def sentences(*parts: str) -> str:
    """Puts whole sentences one after another, leaving out the empty ones."""
    return _Made(_spaced, *filter(None, parts))


def with_commas(parts: Iterable[str]) -> str:
    return _Made(_between, Message(", "), *parts)


def with_semicolons(parts: Iterable[str]) -> str:
    return _Made(_between, Message("; "), *parts)


def listed(parts: Iterable[str]) -> str:
    """Returns a list such as “a, b and c”."""
    *others, last = [*parts] or [""]
    return Message("{others} and {last}", others=with_commas(others), last=last) if others else last


def labelled(name: str, value: object) -> str:
    return Message("{name}: {value}", name=name, value=value)


def capitalised(text: str) -> str:
    """Makes the first letter a capital, and leaves the others as they are."""
    return _Made(_with_capital, text)


def _spaced(*parts: str) -> str:
    return "".join(x if x.endswith(WIDE_STOPS) else f"{x} " for x in parts[:-1]) + "".join(
        parts[-1:]
    )


def _between(separator: str, *parts: str) -> str:
    return separator.join(parts)


def _with_capital(text: str) -> str:
    return text[:1].upper() + text[1:]
