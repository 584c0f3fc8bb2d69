"""The kinds of head. Imports no torch."""

from enum import StrEnum


class Kind(StrEnum):
    """The kind of head that a term makes, when it is the one that matters most."""

    START = "start"
    NEARBY = "distance"
    PREVIOUS = "previous"
    SELF = "self"
    SAME = "same token"
    INDUCTION = "induction"
    WORDS = "word class"
    SENTENCE = "sentence"
