"""Tokenizers built from a model's own files: tiktoken for GPT-2's, `tokenizers` for the rest."""

import hashlib
import json
import re
import unicodedata
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import tiktoken
import tokenizers

from headscope.models.errors import HeadscopeError, first_line
from headscope.models.tokenizers.base import END_OF_TEXT, GPT2_SIZE, Span, Tokenizer

GPT2_PATTERN = r"'(?:[sdmt]|ll|ve|re)| ?\p{L}++| ?\p{N}++| ?[^\s\p{L}\p{N}]++|\s++$|\s+(?!\S)|\s"
# Overrides for a tokenizer.json, so that it neither adds nor removes tokens.
NO_POST_PROCESSING = {"post_processor": None, "truncation": None, "padding": None}
GPT2_DIGEST = "9e52e2d09323136cf31fca11e3a80463"

# Byte-level vocabularies write each byte as a printable character: itself, or else one past 255.
_PRINTABLE_BYTES = [*range(33, 127), *range(161, 173), *range(174, 256)]
_UNPRINTABLE_BYTES = [byte for byte in range(256) if byte not in _PRINTABLE_BYTES]
_TO_LATIN1 = {256 + n: byte for n, byte in enumerate(_UNPRINTABLE_BYTES)}


def _decode_byte_level(entry: str) -> bytes:
    """Returns the bytes that an entry of a byte-level vocabulary stands for."""
    return entry.translate(_TO_LATIN1).encode("latin-1", errors="replace")


def _character_spans(pieces: list[bytes]) -> list[Span]:
    """Returns the characters that each piece of a UTF-8 text has any byte of."""
    lengths = np.fromiter(map(len, pieces), np.intp, len(pieces))
    ends = lengths.cumsum()
    starts_character = np.frombuffer(b"".join(pieces), np.uint8) & 0xC0 != 0x80
    n_started = starts_character.cumsum()  # up to each byte
    starts = n_started[ends - lengths] - 1
    return list(zip(starts.tolist(), n_started[ends - 1].tolist(), strict=True))


class _JsonTokenizer(Tokenizer):
    """The base of the tokenizers that are saved as a tokenizer.json."""

    json_text = ""  # the contents of that file

    def save(self, folder: Path) -> None:
        (folder / "tokenizer.json").write_text(self.json_text, encoding="utf-8")
        if self.chat:
            options = {"chat_template": self.chat.source, **self.chat.special_tokens}
            (folder / "tokenizer_config.json").write_text(json.dumps(options))


class TiktokenTokenizer(_JsonTokenizer):
    """A byte-level BPE tokenizer, run by tiktoken. The special tokens' ids follow the others'."""

    def __init__(self, pieces: list[bytes], special_tokens: list[str], pattern: str) -> None:
        self._pieces = [*pieces, *(name.encode() for name in special_tokens)]
        self.size = self.base_vocab_size = len(self._pieces)
        self._encoding = tiktoken.Encoding(
            type(self).__name__,
            pat_str=pattern,
            mergeable_ranks={piece: rank for rank, piece in enumerate(pieces)},
            special_tokens={name: n for n, name in enumerate(special_tokens, len(pieces))},
        )

    def split(self, text: str, limit: int) -> tuple[list[int], list[Span]]:
        try:
            ids = self._encoding.encode(text, allowed_special="all")
        except ValueError as error:  # its regular expression gives up on very long blank runs
            raise HeadscopeError(
                "The text cannot be split: {reason}.", reason=first_line(error)
            ) from error
        return ids, _character_spans([self._pieces[token] for token in ids[:limit]])

    def piece(self, token: int) -> bytes | None:
        return self._pieces[token] if token < self.size else None


class Gpt2Tokenizer(TiktokenTokenizer):
    """GPT-2's tokenizer, from the vocabulary in its tokenizer.json."""

    def __init__(self, vocabulary: dict[str, int]) -> None:
        entries = sorted(vocabulary, key=vocabulary.__getitem__)[:-1]  # the last is END_OF_TEXT
        pieces = [_decode_byte_level(entry) for entry in entries]
        super().__init__(pieces, [END_OF_TEXT], GPT2_PATTERN)


class FileTokenizer(_JsonTokenizer):
    """A tokenizer that does exactly what a tokenizer.json describes, but adds no special tokens."""

    def __init__(self, spec: dict[str, Any]) -> None:
        self._tokenizer = tokenizers.Tokenizer.from_str(json.dumps(spec | NO_POST_PROCESSING))
        self._preprocessors = {name: spec.get(name) for name in ("normalizer", "pre_tokenizer")}
        self._keeps_whitespace = not re.search("Whitespace|Bert", json.dumps(self._preprocessors))
        self._lacks_cache: dict[str, bool] = {}
        self._added_ids = set(self._tokenizer.get_added_tokens_decoder())
        decoder_json = json.dumps(spec.get("decoder"))
        self._is_byte_level = "ByteLevel" in decoder_json
        self._uses_metaspace = "\\u2581" in decoder_json  # a space is written as ▁
        self._subword_prefix: str | None = None
        if spec["model"].get("type") == "WordPiece":
            self._subword_prefix = spec["model"].get("continuing_subword_prefix", "##")
            self.end_id = self._tokenizer.token_to_id("[SEP]")
        self.size = max(self._tokenizer.get_vocab().values()) + 1
        self.base_vocab_size = max(self._tokenizer.get_vocab(with_added_tokens=False).values()) + 1

    def split(self, text: str, limit: int) -> tuple[list[int], list[Span]]:
        # Unlike `encode`, this lets other threads run meanwhile.
        (encoding,) = self._tokenizer.encode_batch([text], add_special_tokens=False)
        return encoding.ids, encoding.offsets[:limit]

    def split_continuation(self, text: str, limit: int) -> tuple[list[int], list[Span]]:
        (encoding,) = self._continuation_tokenizer.encode_batch([text], add_special_tokens=False)
        return encoding.ids, encoding.offsets[:limit]

    def is_out_of_vocabulary(self, character: str) -> bool:
        if character not in self._lacks_cache:
            needs_token = self._keeps_whitespace or not character.isspace()
            self._lacks_cache[character] = needs_token and not self.encode_continuation(character)
        return self._lacks_cache[character]

    @cached_property
    def _continuation_tokenizer(self) -> tokenizers.Tokenizer:
        """This tokenizer, without the space that some tokenizers put in front of a text."""
        preprocessors = _without_prefix_space(self._preprocessors)
        if preprocessors == self._preprocessors:
            return self._tokenizer
        spec = json.loads(self.json_text) | NO_POST_PROCESSING | preprocessors
        return tokenizers.Tokenizer.from_str(json.dumps(spec))

    def piece(self, token: int) -> bytes | None:
        entry: str | None = self._tokenizer.id_to_token(token)
        if entry is None:
            return None
        if token in self._added_ids:
            return (entry.replace("▁", " ") if self._uses_metaspace else entry).encode()
        if self._subword_prefix:
            return _decode_word_piece(entry, self._subword_prefix).encode()
        if self._is_byte_level:
            return _decode_byte_level(entry)
        if byte := re.fullmatch("<0x([0-9A-F]{2})>", entry):
            return bytes.fromhex(byte[1])
        return entry.replace("▁", " ").encode()


def _decode_word_piece(entry: str, subword_prefix: str) -> str:
    """Returns the text that an entry of a BERT-style vocabulary stands for.

    Such a vocabulary has no spaces. A word gets one, but punctuation and Chinese characters do not.
    """
    if entry.startswith(subword_prefix) and entry != subword_prefix:
        return entry.removeprefix(subword_prefix)
    needs_space = entry[:1].isalnum() and unicodedata.east_asian_width(entry[0]) not in "WF"
    return " " + entry if needs_space else entry


def tokenizer_from_json(json_text: str, bos_token: str | None) -> Tokenizer:
    """Builds a tokenizer from a tokenizer.json, and any BOS token that its other files prepend."""
    spec = json.loads(json_text)
    tokenizer = Gpt2Tokenizer(spec["model"]["vocab"]) if _is_gpt2(spec) else FileTokenizer(spec)
    tokenizer.json_text = json_text
    bos_ids = tokenizer.encode_continuation(bos_token) if bos_token else []
    if len(bos_ids) == 1:
        tokenizer.start_id = bos_ids[0]
    elif "Processing" in json.dumps(spec.get("post_processor")):
        unpadded = json.dumps(spec | {"padding": None, "truncation": None})
        sample = tokenizers.Tokenizer.from_str(unpadded).encode("a")
        tokenizer.start_id = sample.ids[0] if sample.special_tokens_mask[:1] == [1] else None
    return tokenizer


def _without_prefix_space(node: Any) -> Any:
    """Returns a part of a tokenizer.json, with each step that prepends a space switched off."""
    if isinstance(node, list):
        return [_without_prefix_space(child) for child in node]
    if not isinstance(node, dict):
        return node
    if node.get("type") == "Prepend":
        return {"type": "Sequence", "normalizers": []}
    overrides: dict[str, dict[str, object]] = {
        "Metaspace": {"prepend_scheme": "never", "add_prefix_space": False},
        "ByteLevel": {"add_prefix_space": False},
    }
    children = {name: _without_prefix_space(child) for name, child in node.items()}
    return children | overrides.get(str(node.get("type")), {})


def _is_gpt2(spec: dict[str, Any]) -> bool:
    """Whether this is exactly GPT-2's tokenizer. tiktoken is silently wrong for look-alikes."""
    model = spec["model"]
    pre_tokenizer = spec.get("pre_tokenizer") or {}
    return (
        len(model["vocab"]) == GPT2_SIZE
        and not spec.get("normalizer")
        and pre_tokenizer.get("type") == "ByteLevel"
        and pre_tokenizer.get("use_regex", True)
        and not pre_tokenizer.get("add_prefix_space")
        and [token["content"] for token in spec["added_tokens"]] == [END_OF_TEXT]
        and _digest(model) == GPT2_DIGEST
    )


def _digest(model: dict[str, Any]) -> str:
    tokens = sorted(model["vocab"], key=model["vocab"].get)
    merges = [merge if isinstance(merge, str) else " ".join(merge) for merge in model["merges"]]
    return hashlib.sha256("\n".join(tokens + merges).encode()).hexdigest()[:32]
