"""Tells when a tokenizer cuts a script into bytes, and names a model whose tokenizer does not."""

import unicodedata
from collections import Counter
from itertools import pairwise
from typing import NamedTuple

from headscope.language import Message
from headscope.models.tokenizers.base import Tokens

FEWEST = 3  # characters in pieces; a stray one says little about a script


class Script(NamedTuple):
    """A writing system, and a model on the hub that reads it."""

    name: str
    reader: str


SCRIPTS = {  # by the first word of a character's name in Unicode
    "CJK": Script(Message("Chinese"), "uer/gpt2-chinese-cluecorpussmall"),
    "HIRAGANA": Script(Message("Japanese"), "Qwen/Qwen3-0.6B-Base"),
    "KATAKANA": Script(Message("Japanese"), "Qwen/Qwen3-0.6B-Base"),
    "HANGUL": Script(Message("Korean"), "Qwen/Qwen3-0.6B-Base"),
} | {
    name.upper(): Script(name, "google/gemma-3-270m")
    for name in (
        Message("Arabic"),
        Message("Bengali"),
        Message("Cyrillic"),
        Message("Devanagari"),
        Message("Greek"),
        Message("Hebrew"),
        Message("Tamil"),
        Message("Telugu"),
        Message("Thai"),
    )
}


def script_in_bytes(tokens: Tokens) -> Script | None:
    """Returns the text's main script other than Latin, if most of its letters are in pieces."""
    text = tokens.text[: tokens.spans[-1][1]] if tokens else ""
    if text.isascii():
        return None
    letters = {
        n: unicodedata.name(x, "LATIN").split()[0] for n, x in enumerate(text) if x.isalpha()
    }
    counts = Counter(name for name in letters.values() if name != "LATIN")
    name, count = max(counts.items(), key=lambda each: each[1], default=("", 0))
    cut = {b[0] for a, b in pairwise(tokens.spans) if b[0] < a[1] and letters.get(b[0]) == name}
    if len(cut) < max(FEWEST, count / 2):
        return None
    name = "HIRAGANA" if name == "CJK" and "HIRAGANA" in counts else name
    return SCRIPTS.get(name)
