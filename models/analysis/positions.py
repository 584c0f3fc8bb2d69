"""Where a text begins, given that a start token may come before it."""

from headscope.models.tokenizers.base import Tokens


def first_text_position(tokens: Tokens) -> int:
    """Returns the position of the first token that is not the start token."""
    return 1 if tokens.has_start else 0
