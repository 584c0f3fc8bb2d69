"""Tokenizers from tiktoken's ranks: Llama 3's file, and any `Encoding` that a user gives."""

import base64
import json
import re
from pathlib import Path
from typing import Any

import tiktoken

from headscope.models.errors import HeadscopeError
from headscope.models.tokenizers.bpe import TiktokenTokenizer

FILE = "tokenizer.model"
ENCODING_FILE = "tiktoken.json"
FIRST_LINE = re.compile(rb"[A-Za-z0-9+/]+=* 0\r?\n")  # a token in base64, and its rank
PATTERN = (
    r"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}{1,3}| ?[^\s\p{L}\p{N}]+[\r\n]*"
    r"|\s*[\r\n]+|\s+(?!\S)|\s+"
)
SPECIAL_TOKENS = {  # by their index among the 256 ids that follow the ranks
    0: "<|begin_of_text|>",
    1: "<|end_of_text|>",
    6: "<|start_header_id|>",
    7: "<|end_header_id|>",
    9: "<|eot_id|>",
}


def is_tiktoken_file(data: bytes) -> bool:
    """Whether a tokenizer.model is tiktoken's. SentencePiece gives its file the same name."""
    return bool(FIRST_LINE.match(data))


class Llama3Tokenizer(TiktokenTokenizer):
    """The tokens of a tiktoken file, with Llama 3's split pattern and special tokens."""

    def __init__(self, data: bytes) -> None:
        lines = (line.split() for line in data.splitlines() if line.strip())
        ranks = {int(rank): base64.b64decode(token, validate=True) for token, rank in lines}
        special_tokens = [SPECIAL_TOKENS.get(n, f"<|reserved_{n}|>") for n in range(256)]
        super().__init__([ranks[n] for n in range(len(ranks))], special_tokens, PATTERN)
        self.base_vocab_size = len(ranks)
        self.start_id = len(ranks)
        self.end_id = len(ranks) + 1
        self._data = data

    def save(self, folder: Path) -> None:
        (folder / FILE).write_bytes(self._data)


class EncodingTokenizer(TiktokenTokenizer):
    """The tokens of a tiktoken `Encoding`, as `describe` gives them."""

    def __init__(self, description: dict[str, Any]) -> None:
        pieces = [base64.b64decode(piece) for piece in description["pieces"]]
        super().__init__(pieces, description["special"], description["pattern"])
        self.base_vocab_size = len(pieces)
        self._description = description

    def save(self, folder: Path) -> None:
        (folder / ENCODING_FILE).write_text(json.dumps(self._description))


def describe(encoding: tiktoken.Encoding) -> dict[str, Any]:
    """Returns an encoding as JSON values. Its special tokens must follow the others."""
    ranks = encoding._mergeable_ranks
    if sorted(ranks.values()) != list(range(len(ranks))):
        raise HeadscopeError("The ids of this tiktoken encoding have gaps. Give a tokenizer.json.")
    names = {token: name for name, token in encoding._special_tokens.items()}
    return {
        "pieces": [base64.b64encode(x).decode() for x in sorted(ranks, key=ranks.__getitem__)],
        "special": [names.get(n, f"<|reserved_{n}|>") for n in range(len(ranks), encoding.n_vocab)],
        "pattern": encoding._pat_str,
    }
