"""Tokens as the words of running prose."""

from headscope.models.tokenizers.base import Tokens
from headscope.models.tokenizers.labels import visible

LONGEST = 200  # characters of one token, with any that the tokenizer passed over before it


def words_of(tokens: Tokens) -> list[str]:
    """Returns each token's piece of the text. A split character goes to its first token."""
    words = []
    done = 0
    for label, (start, stop) in zip(tokens.labels, tokens.spans, strict=True):
        own = tokens.text[done:stop][:LONGEST]
        words.append(f"{label} " if start < 0 else "".join(map(_shown, own)))
        done = max(done, stop)
    return words


def _shown(character: str) -> str:
    if character.isprintable() or character in "\u200c\u200d":  # those two shape their neighbours
        return character
    return visible(character) + "\n" * (character == "\n")
