"""Texts of any length, cut into chunks that a model reads one at a time."""

import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from headscope.language import Message
from headscope.models.errors import HeadscopeError, warn
from headscope.models.limits import MAX_BYTES, check_text, too_long
from headscope.models.rules.passages import LONG_LENGTH
from headscope.models.runs.loaded import LoadedModel
from headscope.models.tokenizers.base import Tokens, dropped_sentence

MAX_CHARACTERS = 12  # how many are tokenized at a time, for each token that a chunk may have
# Where a chunk should end, the best first: at the end of a line, of a sentence, or of a word.
BREAK_PATTERNS = (r"\n+", r"[.!?]\W*?(?=\s)", r"\S(?=\s)")


class Corpus(NamedTuple):
    """The texts to search, and whether each chunk of them gets the start token."""

    texts: tuple[str, ...]
    start_token: bool


class Chunk(NamedTuple):
    """A range of characters in one text of a corpus, short enough for the model to read at once."""

    text_index: int
    start: int
    stop: int

    def tokens(self, model: LoadedModel, corpus: Corpus) -> Tokens:
        text = corpus.texts[self.text_index][self.start : self.stop]
        return _tokenize(model, text, corpus.start_token, LONG_LENGTH)


def checked_texts(model: LoadedModel, texts: Iterable[str]) -> tuple[str, ...]:
    """Checks a caller's texts, and warns of characters that the model cannot read."""
    if not isinstance(texts, Iterable):
        raise HeadscopeError("texts must be a list of str, not {kind}.", kind=type(texts).__name__)
    checked = []
    size = 0
    for text in [texts] if isinstance(texts, str) else texts:
        check_text(text)
        size += max(len(text.encode()), 1)
        if size > MAX_BYTES:
            raise too_long(size)
        checked.append(text)
    warn(dropped_remark(model, "".join(checked)))
    return tuple(checked)


def dropped_remark(model: LoadedModel, text: str) -> str:
    """Returns a sentence on a searched text's characters that the vocabulary lacks, or ""."""
    characters = model.tokenizer.dropped_characters(text)
    return dropped_sentence(characters, Message("the searched text"))


def split_corpus(
    model: LoadedModel, corpus: Corpus, max_tokens: int = LONG_LENGTH
) -> Iterator[Chunk]:
    for text_index, text in enumerate(corpus.texts):
        start = 0
        while start < len(text):
            ahead = text[start : start + MAX_CHARACTERS * max_tokens]
            tokens = _tokenize(model, ahead, corpus.start_token, max_tokens)
            length = len(tokens.text)
            if tokens.n_truncated:
                last_token_start, _ = tokens.spans[-1]
                length = _break_point(tokens.text[:last_token_start])
            elif start + length < len(text):
                length = _break_point(tokens.text)
            yield Chunk(text_index, start, start + length)
            start += length


def _tokenize(model: LoadedModel, text: str, start_token: bool, max_tokens: int) -> Tokens:
    start_id = model.config.start_id if start_token else None
    tokens = model.tokenizer.tokenize(text, start_id, min(max_tokens, model.max_tokens))
    model.check_known(tokens.ids)
    return tokens


def _break_point(text: str) -> int:
    """Returns where to cut a text: at the last break of the best kind in its second half."""
    for pattern in BREAK_PATTERNS:
        ends = [match.end() for match in re.finditer(pattern, text)]
        if ends and ends[-1] > len(text) // 2:
            return ends[-1]
    return max(len(text), 1)
