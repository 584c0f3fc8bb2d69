"""Limits on the size of inputs, and the checks that enforce them."""

import re

from headscope.models.errors import HeadscopeError, brief, is_integer

MAX_TOKENS = 2048
MAX_WATCHED_TOKENS = 512  # of a model that is run by its own code, whose traces keep every weight
MAX_BYTES = 1_000_000
MAX_SAVED_BYTES = 50_000_000  # of a .headscope file, where one table of weights can take 0.3 MB
MAX_CIRCUIT_TOKENS = 256
MAX_EXPLAINED_TOKENS = 256  # up to the one whose prediction is explained
MAX_PAIRS = 500
MAX_ANSWERS = 1000  # in a set that is typed, or read from a file
MAX_ANSWER_TOKENS = 8
MAX_ANSWER_STEMS = 20  # different beginnings among a question's answers of several tokens
MAX_EXAMPLES = 200
MAX_PAGE_TOKENS = 128
MAX_TABLE_ROWS = 128  # of a pasted table of weights
MAX_LINKS = 20_000  # that one entry in the list of masks names
MAX_STRENGTH = 1e6  # far larger ones overflow float32
BATCH_TOKENS = 256  # bounds a batch's memory, and how long a keystroke waits behind its block


def check_text(text: str) -> None:
    if not isinstance(text, str):
        raise HeadscopeError("The text must be a str, not {kind}.", kind=type(text).__name__)
    try:
        size = len(text.encode())
    except UnicodeEncodeError as error:
        raise HeadscopeError(
            "Character {number} of the text is not valid Unicode. Remove it.",
            number=error.start + 1,
        ) from None
    if size > MAX_BYTES:
        raise too_long(size)


def plain_newlines(text: str) -> str:
    """Returns the text with \\n for everything that the editor takes for the end of a line."""
    return re.sub("\r\n|[\r\u2029\ufdd0\ufdd1]", "\n", text)


def too_long(size: int) -> HeadscopeError:
    return HeadscopeError(
        "That makes {size:,} bytes of text, and the limit is 1 MB. Use a part.", size=size
    )


def check_example_count(count: int) -> None:
    if not is_integer(count) or not 0 <= count <= MAX_EXAMPLES:
        raise HeadscopeError(
            "count is {count}. Ask for 0 to {max_examples} examples.",
            count=brief(count),
            max_examples=MAX_EXAMPLES,
        )


def check_page(count: int) -> None:
    if count > MAX_PAGE_TOKENS:
        raise HeadscopeError(
            "A page takes up to {max_page_tokens} tokens, and this text has {count:,}. Shorten it.",
            max_page_tokens=MAX_PAGE_TOKENS,
            count=count,
        )
