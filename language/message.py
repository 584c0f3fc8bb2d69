"""A sentence that can be put into the window's language, at once or when it is shown."""

import re
from collections.abc import Callable, Mapping
from enum import Enum
from functools import partial
from typing import Any, Self

from headscope.language.catalog import current_language, translation_of

PLACEHOLDER = re.compile(r"(\{\w+(?::[^{}]*)?\})")
HAN_NEXT_TO_LATIN = re.compile(r"[一-鿿][A-Za-z0-9]|[A-Za-z0-9%][一-鿿]")


class Message(str):
    """English text that remembers its template and values, so that it can be translated later.

    To a program it is the English `str`. Constants, errors and whatever the worker computes are
    Messages, and the widgets translate them as they show them. Slicing one, adding to it or
    putting it in an f-string gives plain English, so use the functions of `joining.py` for that.
    """

    template: str
    values: Mapping[str, object]

    def __new__(cls, template: str, /, **values: object) -> Self:
        # Anything but a number is stored as a string: an exception would hold on to whole models.
        values = {
            name: value if isinstance(value, str) or hasattr(value, "__float__") else str(value)
            for name, value in values.items()
        }
        message = super().__new__(cls, _format(template, values))
        message.template = template
        message.values = values
        return message

    def __str__(self) -> str:
        return self  # so that `str(error)` can still be translated

    def __reduce__(self) -> tuple[Callable[..., str], tuple[Any, ...]]:
        return partial(Message, self.template, **self.values), ()

    def filled(self, **values: object) -> "Message":
        """Returns this message with values for the placeholders that had none."""
        return Message(self.template, **self.values, **values)

    def translate_now(self) -> str:
        template = translation_of(self.template)
        values = {
            name: translated(value) if isinstance(value, str) else value
            for name, value in self.values.items()
        }
        if current_language() == "en":
            return _format(template, values)
        return _format_chinese(template, values)


def _format_chinese(template: str, values: Mapping[str, object]) -> str:
    """Fills a template, with a space wherever a value makes Han meet a Latin letter or a digit."""
    text = ""
    for part in PLACEHOLDER.split(template):
        part = _format(part, values)
        if HAN_NEXT_TO_LATIN.fullmatch(text[-1:] + part[:1]):
            text += " "
        text += part
    return text


class _PartialValues(dict[str, object]):
    """Values for `format_map` that leave a placeholder as it is if they lack its name."""

    def __missing__(self, name: str) -> str:
        return f"{{{name}}}"


def _format(template: str, values: Mapping[str, object]) -> str:
    return template.format_map(_PartialValues(values)) if values else template


MODEL_WRITTEN = Message("The Chinese is model-written, and no person has checked it.")


def tr(template: str, /, **values: object) -> str:
    """Returns a whole sentence in the window's language, with its named placeholders filled."""
    return Message(template, **values).translate_now()


def translated(text: str) -> str:
    """Returns a Message in the window's language. Any other text, such as the user's, is kept."""
    if type(text) is str:
        return text
    message = text.value if isinstance(text, Enum) else text
    return message.translate_now() if isinstance(message, Message) else text
