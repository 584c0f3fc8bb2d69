"""Splits a text into its tokens' pieces, to be shown as running prose."""

from headscope.models.tokenizers.base import Tokens
from headscope.models.tokenizers.labels import visible

MAX_PIECE_LENGTH = 200  # characters of one token, with any that the tokenizer skipped before it
JOINERS = "\u200c\u200d"  # they are not printable, but they shape their neighbours


def words_of(tokens: Tokens) -> list[str]:
    """Returns each token's piece of the text. A split character goes to its first token."""
    pieces = []
    offset = 0
    for label, (start, stop) in zip(tokens.labels, tokens.spans, strict=True):
        if start < 0:  # the token is not in the text, like the start token
            pieces.append(f"{label} ")
        else:
            piece = tokens.text[offset:stop][:MAX_PIECE_LENGTH]
            pieces.append("".join(map(_make_printable, piece)))
        offset = max(offset, stop)
    return pieces


def _make_printable(character: str) -> str:
    if character.isprintable() or character in JOINERS:
        return character
    if character == "\n":
        return visible(character) + "\n"
    return visible(character)
