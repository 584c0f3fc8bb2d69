"""Tells when a tokenizer cuts a script into bytes, and names a model whose tokenizer does not."""

import unicodedata
from collections import Counter
from itertools import pairwise
from typing import NamedTuple

from headscope.language import Message
from headscope.models.tokenizers.base import Tokens

MIN_SPLIT_CHARACTERS = 3  # a stray one that is split into bytes says little about a script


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
    """Returns the text's main non-Latin script, if most of its letters are split into bytes."""
    text = tokens.text[: tokens.spans[-1][1]] if tokens else ""
    if text.isascii():
        return None
    script_at = {
        offset: unicodedata.name(character, "LATIN").split()[0]
        for offset, character in enumerate(text)
        if character.isalpha()
    }
    counts = Counter(name for name in script_at.values() if name != "LATIN")
    name, count = max(counts.items(), key=lambda item: item[1], default=("", 0))
    # Tokens that are pieces of one character have overlapping spans.
    split_offsets = {
        start
        for (_, previous_stop), (start, _) in pairwise(tokens.spans)
        if start < previous_stop and script_at.get(start) == name
    }
    if len(split_offsets) < max(MIN_SPLIT_CHARACTERS, count / 2):
        return None
    if name == "CJK" and "HIRAGANA" in counts:  # Japanese uses Chinese characters too
        name = "HIRAGANA"
    return SCRIPTS.get(name)
