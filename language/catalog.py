"""Which language is in use, and its gettext catalog of translations."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache
from importlib.resources import files

# Each is named so that its own readers can find it, even where its letters have no font.
LANGUAGES = {"en": "English", "zh": "简体中文 (Simplified Chinese)"}

_app_language = "en"
_thread_override: ContextVar[str | None] = ContextVar("language", default=None)


def current_language() -> str:
    """Returns the code of the language in use. It is English until the app chooses another."""
    return _thread_override.get() or _app_language


def use_language(code: str) -> None:
    global _app_language
    _app_language = code


@contextmanager
def in_english() -> Iterator[None]:
    """Makes this thread write English for a while, as it must for a CSV file or a script."""
    token = _thread_override.set("en")
    try:
        yield
    finally:
        _thread_override.reset(token)


def translation_of(template: str) -> str:
    """Returns a template in the language in use, or in English if it has no translation."""
    code = current_language()
    if code == "en":
        return template
    return _translations(code).get(template) or template


@cache
def _translations(code: str) -> dict[str, str]:
    from babel.messages.pofile import read_po  # slow to import, and English does not need it

    with files(__package__).joinpath(f"{code}.po").open("rb") as file:
        return {str(entry.id): str(entry.string) for entry in read_po(file) if entry.id}
