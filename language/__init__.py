"""The window's sentences, in English and in their translations. Imports neither Qt nor torch."""

from headscope.language.catalog import LANGUAGES, current_language, in_english, use_language
from headscope.language.joining import (
    capitalised,
    join_sentences,
    join_with_and,
    join_with_commas,
    join_with_semicolons,
    labelled,
)
from headscope.language.message import MODEL_WRITTEN, Message, tr, translated
from headscope.language.numerals import with_minus_sign

__all__ = [
    "LANGUAGES",
    "MODEL_WRITTEN",
    "Message",
    "capitalised",
    "current_language",
    "in_english",
    "join_sentences",
    "join_with_and",
    "join_with_commas",
    "join_with_semicolons",
    "labelled",
    "tr",
    "translated",
    "use_language",
    "with_minus_sign",
]
