"""A link's table of words, as a Frame holds it. Imports no torch."""

from __future__ import annotations

from enum import Enum, auto
from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    from headscope.models.analysis.one_head.link_writes import Reader
    from headscope.models.analysis.one_head.tried_words import TriedWords, Writes


class ChosenLink(NamedTuple):
    """The chosen token, and the token whose link from it is shown."""

    query: int
    key: int


class Origin(Enum):
    """Why a word has a row."""

    OWN = auto()  # the text has it
    FOUND = auto()
    TYPICAL = auto()
    TYPED = auto()


class LinkRow(NamedTuple):
    """The link with one word swapped in."""

    ids: tuple[int, ...]  # several only for a typed word
    origin: Origin
    weight: float
    score: float
    writes: Writes | None  # None until it is measured, and in a model that predicts nothing


class LinkTable(NamedTuple):
    """What a link looks for and writes, as far as that has been measured."""

    link: ChosenLink
    place: int  # where the words are put: at the link's key, or at its query
    tried: TriedWords | None = None
    rows: tuple[LinkRow, ...] = ()
    readers: list[Reader] | None = None  # measured only if no row clearly writes a token
    refusal: str = ""  # why a typed word has no row
