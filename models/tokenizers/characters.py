"""One token for each character, as in nanoGPT's character-level models."""

import pickle
import string
from pathlib import Path
from typing import Self

from headscope.language import Message
from headscope.models.tokenizers.base import Span, Tokenizer

FILE = "meta.pkl"
SHAKESPEARE = f"\n !$&',-.3:;?{string.ascii_letters}"  # the 65 of Tiny Shakespeare


class CharacterTokenizer(Tokenizer):
    """A tokenizer with one token for each character, read from nanoGPT's meta.pkl."""

    def __init__(self, meta: object) -> None:
        ids = meta.get("stoi") if isinstance(meta, dict) else None
        if not (isinstance(ids, dict) and ids and all(map(_is_stoi_entry, ids.items()))):
            raise ValueError(Message("it has no stoi, from characters to ids"))
        self._ids: dict[str, int] = ids
        self._characters = {token: character for character, token in ids.items()}
        self.size = self.base_vocab_size = max(self._characters) + 1

    @classmethod
    def from_text(cls, text: str) -> Self:
        """Numbers a text's characters in order, as the “Let's build GPT” lecture does."""
        tokenizer = cls({"stoi": {character: n for n, character in enumerate(sorted(set(text)))}})
        tokenizer.is_from_text = True
        return tokenizer

    def split(self, text: str, limit: int) -> tuple[list[int], list[Span]]:
        known = [n for n, character in enumerate(text) if character in self._ids]
        return [self._ids[text[n]] for n in known], [(n, n + 1) for n in known[:limit]]

    def piece(self, token: int) -> bytes | None:
        return self._characters[token].encode() if token in self._characters else None

    def is_out_of_vocabulary(self, character: str) -> bool:
        return character not in self._ids

    def save(self, folder: Path) -> None:
        (folder / FILE).write_bytes(pickle.dumps({"stoi": self._ids, "itos": self._characters}))


def _is_stoi_entry(entry: tuple[object, object]) -> bool:
    character, token = entry
    if not isinstance(character, str) or len(character) != 1:
        return False
    is_surrogate = "\ud800" <= character <= "\udfff"
    return not is_surrogate and type(token) is int and token >= 0
