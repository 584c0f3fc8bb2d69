"""Texts of any length, cut into pieces that a model reads one at a time."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from headscope.models.rules.passages import LONG
from headscope.models.runs.loaded import LoadedModel
from headscope.models.tokenizers.base import Tokens

CHARACTERS = 12 * LONG  # how many are tokenized at a time
BREAKS = (r"\n+", r"[.!?]\W*?(?=\s)", r"\S(?=\s)")  # where a piece would rather end, best first


class Corpus(NamedTuple):
    """The texts to search, and whether each piece of them gets the start token."""

    texts: tuple[str, ...]
    start_token: bool


class Piece(NamedTuple):
    """A range of characters in one text of a corpus, short enough for the model to read at once."""

    text: int  # its index in the corpus
    start: int
    stop: int

    def tokens(self, model: LoadedModel, corpus: Corpus) -> Tokens:
        return _tokens(model, corpus.texts[self.text][self.start : self.stop], corpus.start_token)


def pieces(model: LoadedModel, corpus: Corpus) -> Iterator[Piece]:
    for number, text in enumerate(corpus.texts):
        start = 0
        while start < len(text):
            tokens = _tokens(model, text[start : start + CHARACTERS], corpus.start_token)
            length = len(tokens.text)
            if tokens.left_out or start + length < len(text):
                length = _break(tokens.text[: tokens.spans[-1][0] if tokens.left_out else None])
            yield Piece(number, start, start + length)
            start += length


def _tokens(model: LoadedModel, text: str, start_token: bool) -> Tokens:
    start_id = model.config.start_id if start_token else None
    tokens = model.tokenizer.tokenize(text, start_id, min(LONG, model.max_tokens))
    model.check_known(tokens.ids)
    return tokens


def _break(text: str) -> int:
    for pattern in BREAKS:
        if ends := [m.end() for m in re.finditer(pattern, text) if m.end() > len(text) // 2]:
            return ends[-1]
    return max(len(text), 1)
