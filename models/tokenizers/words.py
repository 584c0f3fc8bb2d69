"""One token for each word of a short list, for the hand-wired and the tiny trained models."""

import json
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Self

from headscope.language import Message
from headscope.models.tokenizers.base import Span, Tokenizer
from headscope.models.tokenizers.labels import START_LABEL, visible

FILE = "words.json"
START = 0
UNKNOWN = 1
UNKNOWN_LABEL = "⟨unknown⟩"
LETTER = r"[\w\u0300-\u036f\u0900-\u0963\u0966-\u0eff]"  # \w lacks accents and Indic vowel signs
WORD = rf"{LETTER}+(?:['’]{LETTER}+)*|\S"
MAX_LABEL_LENGTH = 100  # characters


class WordTokenizer(Tokenizer):
    """A tokenizer with one token for each listed word, and one for all unknown words."""

    def __init__(self, words: Sequence[str], texts: Sequence[str] = ()) -> None:
        self.texts = tuple(texts)
        self._words = [START_LABEL, UNKNOWN_LABEL, *words]
        self._ids = {word: token for token, word in enumerate(self._words)}
        self._lowercase_ids = {word.lower(): token for word, token in reversed(self._ids.items())}
        self.size = self.base_vocab_size = len(self._words)

    @classmethod
    def from_json(cls, values: dict[str, Any]) -> Self:
        """Builds the tokenizer from the contents of a words.json."""
        texts = values.get("texts", [])
        if not (_is_string_list(values.get("words")) and _is_string_list(texts)):
            raise ValueError(Message("its words and texts must be lists of text"))
        return cls(values["words"], texts)

    def save(self, folder: Path) -> None:
        (folder / FILE).write_text(json.dumps({"words": self._words[2:], "texts": self.texts}))

    def id_of(self, word: str) -> int:
        return self._ids.get(word) or self._lowercase_ids.get(word.lower(), UNKNOWN)

    def split(self, text: str, limit: int) -> tuple[list[int], list[Span]]:
        words = list(re.finditer(WORD, text))
        ids = [self.id_of(word[0]) for word in words]
        return ids, [word.span() for word in words[:limit]]

    def piece(self, token: int) -> bytes | None:
        return self._words[token].encode() if token < self.size else None

    def written(self, token: int) -> bytes:
        return b" " + super().written(token)

    def labels(self, text: str, ids: list[int], spans: list[Span]) -> list[str]:
        words = (visible(text[start:stop].strip()[:MAX_LABEL_LENGTH]) for start, stop in spans)
        return [
            f"{word} ⟨?⟩" if token == UNKNOWN else word
            for token, word in zip(ids, words, strict=True)
        ]

    def text_of(self, token: int) -> str | None:
        return None if token in (START, UNKNOWN) else " " + self._words[token]


def _is_string_list(value: object) -> bool:
    return isinstance(value, list) and all(isinstance(item, str) for item in value)
