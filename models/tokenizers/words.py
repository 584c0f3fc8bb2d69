"""One token for each word of a short list, for the hand-wired model."""

import re
from collections.abc import Sequence

from headscope.models.tokenizers.base import Span, Tokenizer
from headscope.models.tokenizers.labels import START_LABEL, visible

START, UNKNOWN = 0, 1
LONGEST = 100  # characters of a label


class WordTokenizer(Tokenizer):
    def __init__(self, words: Sequence[str]) -> None:
        self._words = [START_LABEL, "⟨unknown⟩", *words]
        self._ids = {word: token for token, word in enumerate(self._words)}
        self.size = self.learnt = len(self._words)

    def split(self, text: str, limit: int) -> tuple[list[int], list[Span]]:
        words = list(re.finditer(r"\w+(?:['’]\w+)*|\S", text))
        ids = [self._ids.get(word[0].lower(), UNKNOWN) for word in words]
        return ids, [word.span() for word in words[:limit]]

    def piece(self, token: int) -> bytes | None:
        return self._words[token].encode() if token < self.size else None

    def written(self, token: int) -> bytes:
        return b" " + super().written(token)

    def labels(self, text: str, ids: list[int], spans: list[Span]) -> list[str]:
        words = (visible(text[start:stop].strip()[:LONGEST]) for start, stop in spans)
        return [f"{w} ⟨?⟩" if token == UNKNOWN else w for token, w in zip(ids, words, strict=True)]

    def text_of(self, token: int) -> str | None:
        return None if token in (START, UNKNOWN) else " " + self._words[token]
