"""Llama 3's tokenizer, from the file of ranks that tiktoken reads."""

import base64
import re
from pathlib import Path

from headscope.models.tokenizers.bpe import TiktokenTokenizer

FILE = "tokenizer.model"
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
