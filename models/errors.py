"""The errors and warnings that users see."""

import inspect
import warnings
from numbers import Integral
from typing import TypeGuard

from headscope.language import Message


class HeadscopeError(Exception):
    """The base of every error a user can cause. Its message says what to do.

    It takes a template and its values, as a Message does, or a sentence that is already made.
    """

    def __init__(self, template: str = "", /, **values: object) -> None:
        super().__init__(Message(template, **values) if type(template) is str else template)


class UnsupportedError(HeadscopeError):
    """Raised for a model whose maths our own pass does not have, though its own code may run."""


class HeadscopeWarning(UserWarning):
    """Something had to be assumed or left out. The message says what."""


def warn(*sentences: str) -> None:
    """Issues each non-empty sentence as a warning, attributed to a line of the user's program."""
    level = 1
    frame = inspect.currentframe()
    while frame and frame.f_globals.get("__name__", "").startswith(("headscope.", "contextlib")):
        level += 1
        frame = frame.f_back
    for sentence in filter(None, sentences):
        warnings.warn(sentence, HeadscopeWarning, stacklevel=level)


def brief(value: object, limit: int = 60) -> str:
    """Returns the repr of a value from a user or a file, cut short to fit a one-line message."""
    text = repr(value)
    return text if len(text) <= limit else text[: limit - 1] + "…"


def is_integer(value: object) -> TypeGuard[int]:
    """Whether a caller's value is a whole number, of Python or of numpy."""
    return isinstance(value, Integral)


def check_type(name: str, value: object, kind: type, source: str) -> None:
    if not isinstance(value, kind):
        raise HeadscopeError(
            "{name} must be a {kind} from {source}, not {value}.",
            name=name,
            kind=kind.__name__.lower(),
            source=source,
            value=brief(value),
        )


def first_line(error: BaseException) -> str:
    """Returns the first line of a library's error, without the pages that often follow."""
    if isinstance(error, OSError) and error.strerror:
        return error.strerror.rstrip(".")
    lines = str(error).strip().splitlines()
    return lines[0][:200].rstrip(".") if lines else type(error).__name__


def size_text(size: float) -> str:
    """Formats a number of bytes for people, such as "548 MB"."""
    for unit, factor in (("TB", 1e12), ("GB", 1e9)):
        if size >= factor:
            return f"{size / factor:,.1f} {unit}"
    return f"{size / 1e6:,.0f} MB" if size >= 1e6 else f"{size / 1e3:,.0f} kB"
