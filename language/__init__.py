"""The window's sentences, in English and in their translations. Imports neither Qt nor torch."""

from headscope.language.catalog import LANGUAGES, in_english, language, use_language
from headscope.language.joining import (
    capitalised,
    labelled,
    listed,
    sentences,
    with_commas,
    with_semicolons,
)
from headscope.language.message import MODEL_WRITTEN, Message, tr, translated

__all__ = [
    "LANGUAGES",
    "MODEL_WRITTEN",
    "Message",
    "capitalised",
    "in_english",
    "labelled",
    "language",
    "listed",
    "sentences",
    "tr",
    "translated",
    "use_language",
    "with_commas",
    "with_semicolons",
]
