"""Tokenizers built from a model's own files: tiktoken for GPT-2's, `tokenizers` for the rest."""

import hashlib
import json
import re
import unicodedata
from functools import cached_property
from pathlib import Path
from typing import Any

import tiktoken
import tokenizers

from headscope.models.errors import HeadscopeError, first_line
from headscope.models.tokenizers.base import END_OF_TEXT, GPT2_SIZE, Span, Tokenizer

GPT2_PATTERN = r"'(?:[sdmt]|ll|ve|re)| ?\p{L}++| ?\p{N}++| ?[^\s\p{L}\p{N}]++|\s++$|\s+(?!\S)|\s"
PLAIN = {"post_processor": None, "truncation": None, "padding": None}
GPT2_DIGEST = "9e52e2d09323136cf31fca11e3a80463"

# Byte-level vocabularies spell each byte as a printable character: its own, or one past 255.
_PRINTABLE = [*range(33, 127), *range(161, 173), *range(174, 256)]
_MOVED = [byte for byte in range(256) if byte not in _PRINTABLE]
_TO_LATIN1 = {256 + n: byte for n, byte in enumerate(_MOVED)}


def _unspell(token: str) -> bytes:
    return token.translate(_TO_LATIN1).encode("latin-1", errors="replace")


class _Described(Tokenizer):
    description = ""  # its tokenizer.json

    def save(self, folder: Path) -> None:
        (folder / "tokenizer.json").write_text(self.description, encoding="utf-8")
        if self.chat:
            options = {"chat_template": self.chat.template, **self.chat.special}
            (folder / "tokenizer_config.json").write_text(json.dumps(options))


class TiktokenTokenizer(_Described):
    """A byte-level BPE tokenizer, run by tiktoken. The special tokens' ids follow the others'."""

    def __init__(self, pieces: list[bytes], special: list[str], pattern: str) -> None:
        self._pieces = [*pieces, *(name.encode() for name in special)]
        self.size = self.learnt = len(self._pieces)
        self._encoding = tiktoken.Encoding(
            type(self).__name__,
            pat_str=pattern,
            mergeable_ranks={piece: rank for rank, piece in enumerate(pieces)},
            special_tokens={name: n for n, name in enumerate(special, len(pieces))},
        )

    def split(self, text: str, limit: int) -> tuple[list[int], list[Span]]:
        try:
            ids = self._encoding.encode(text, allowed_special="all")
        except ValueError as error:  # its regular expression gives up on very long blank runs
            raise HeadscopeError(
                "The text cannot be split: {reason}.", reason=first_line(error)
            ) from error
        spans = []
        begun = 0
        for token in ids[:limit]:
            piece = self._pieces[token]
            start = begun - (piece[0] & 0xC0 == 0x80)  # it may continue the last character
            begun += len(piece) if piece.isascii() else sum(b & 0xC0 != 0x80 for b in piece)
            spans.append((start, begun))
        return ids, spans

    def piece(self, token: int) -> bytes | None:
        return self._pieces[token] if token < self.size else None


class Gpt2Tokenizer(TiktokenTokenizer):
    """GPT-2's tokenizer, from the vocabulary in its tokenizer.json."""

    def __init__(self, vocabulary: dict[str, int]) -> None:
        spelled = sorted(vocabulary, key=vocabulary.__getitem__)[:-1]
        super().__init__([_unspell(token) for token in spelled], [END_OF_TEXT], GPT2_PATTERN)


class FileTokenizer(_Described):
    """A tokenizer that does exactly what a tokenizer.json describes, but adds no special tokens."""

    def __init__(self, description: dict[str, Any]) -> None:
        self._tokenizer = tokenizers.Tokenizer.from_str(json.dumps(description | PLAIN))
        self._parts = {name: description.get(name) for name in ("normalizer", "pre_tokenizer")}
        self._keeps_blanks = not re.search("Whitespace|Bert", json.dumps(self._parts))
        self._lacking: dict[str, bool] = {}
        self._added = set(self._tokenizer.get_added_tokens_decoder())
        self._byte_level = "ByteLevel" in json.dumps(description.get("decoder"))
        self._spells_spaces = "\\u2581" in json.dumps(description.get("decoder"))  # as ▁
        model = description["model"]
        is_word_piece = model.get("type") == "WordPiece"
        self._goes_on = model.get("continuing_subword_prefix", "##") if is_word_piece else None
        self.end_id = self._tokenizer.token_to_id("[SEP]") if is_word_piece else None
        self.size = max(self._tokenizer.get_vocab().values()) + 1
        self.learnt = max(self._tokenizer.get_vocab(with_added_tokens=False).values()) + 1

    def split(self, text: str, limit: int) -> tuple[list[int], list[Span]]:
        # Unlike `encode`, this lets other threads run meanwhile.
        (encoding,) = self._tokenizer.encode_batch([text], add_special_tokens=False)
        return encoding.ids, encoding.offsets[:limit]

    def split_following(self, text: str, limit: int) -> tuple[list[int], list[Span]]:
        (encoding,) = self._unprefixed.encode_batch([text], add_special_tokens=False)
        return encoding.ids, encoding.offsets[:limit]

    def lacks(self, character: str) -> bool:
        if character not in self._lacking:
            counts = self._keeps_blanks or not character.isspace()
            self._lacking[character] = counts and not self.following(character)
        return self._lacking[character]

    @cached_property
    def _unprefixed(self) -> tokenizers.Tokenizer:
        """This tokenizer, without the space that some tokenizers put in front of a text."""
        parts = _without_prefix(self._parts)
        if parts == self._parts:
            return self._tokenizer
        return tokenizers.Tokenizer.from_str(
            json.dumps(json.loads(self.description) | PLAIN | parts)
        )

    def piece(self, token: int) -> bytes | None:
        spelled: str | None = self._tokenizer.id_to_token(token)
        if spelled is None:
            return None
        if token in self._added:
            return (spelled.replace("▁", " ") if self._spells_spaces else spelled).encode()
        if self._goes_on:
            return _word_piece(spelled, self._goes_on).encode()
        if self._byte_level:
            return _unspell(spelled)
        if byte := re.fullmatch("<0x([0-9A-F]{2})>", spelled):
            return bytes.fromhex(byte[1])
        return spelled.replace("▁", " ").encode()


def _word_piece(spelled: str, goes_on: str) -> str:
    """Returns what a piece of a BERT-style vocabulary adds to a text.

    Such a vocabulary has no spaces. A word gets one, but no sign or Chinese character does.
    """
    if spelled.startswith(goes_on) and spelled != goes_on:
        return spelled.removeprefix(goes_on)
    is_spaced = spelled[:1].isalnum() and unicodedata.east_asian_width(spelled[0]) not in "WF"
    return " " * is_spaced + spelled


def from_description(text: str, start: str | None) -> Tokenizer:
    """Builds a tokenizer from a tokenizer.json. `start` is a token its other files put in front."""
    description = json.loads(text)
    is_gpt2 = _is_gpt2(description)
    tokenizer = (
        Gpt2Tokenizer(description["model"]["vocab"]) if is_gpt2 else FileTokenizer(description)
    )
    tokenizer.description = text
    if start and len(ids := tokenizer.following(start)) == 1:
        tokenizer.start_id = ids[0]
    elif "Processing" in json.dumps(description.get("post_processor")):
        unpadded = json.dumps(description | {"padding": None, "truncation": None})
        added = tokenizers.Tokenizer.from_str(unpadded).encode("a")
        tokenizer.start_id = added.ids[0] if added.special_tokens_mask[:1] == [1] else None
    return tokenizer


def _without_prefix(part: Any) -> Any:
    if isinstance(part, list):
        return [_without_prefix(each) for each in part]
    if not isinstance(part, dict):
        return part
    if part.get("type") == "Prepend":
        return {"type": "Sequence", "normalizers": []}
    changes: dict[str, dict[str, object]] = {
        "Metaspace": {"prepend_scheme": "never", "add_prefix_space": False},
        "ByteLevel": {"add_prefix_space": False},
    }
    return {name: _without_prefix(each) for name, each in part.items()} | changes.get(
        str(part.get("type")), {}
    )


def _is_gpt2(description: dict[str, Any]) -> bool:
    """Whether this is exactly GPT-2's tokenizer. tiktoken is silently wrong for look-alikes."""
    model = description["model"]
    splitter = description.get("pre_tokenizer") or {}
    return (
        len(model["vocab"]) == GPT2_SIZE
        and not description.get("normalizer")
        and splitter.get("type") == "ByteLevel"
        and splitter.get("use_regex", True)
        and not splitter.get("add_prefix_space")
        and [token["content"] for token in description["added_tokens"]] == [END_OF_TEXT]
        and _digest(model) == GPT2_DIGEST
    )


def _digest(model: dict[str, Any]) -> str:
    tokens = sorted(model["vocab"], key=model["vocab"].get)
    merges = [merge if isinstance(merge, str) else " ".join(merge) for merge in model["merges"]]
    return hashlib.sha256("\n".join(tokens + merges).encode()).hexdigest()[:32]
