"""The syntax of a typed answer: with a leading space or without, and one token or a set.

It imports no torch.
"""

import re
import warnings
from ast import literal_eval
from collections.abc import Iterable
from contextlib import suppress

from headscope.models.errors import HeadscopeError, brief
from headscope.models.limits import MAX_ANSWERS

NO_SPACE_PREFIX = "|"  # typed in front of an answer that is to get no space
SEPARATOR = re.compile(r"[;，、]|,\s")
THOUSANDS = re.compile(r"[1-9][0-9]{0,2}(,[0-9]{3})+")  # one number, despite its commas
RANGE = re.compile(r"([0-9]{1,9}) ?(?:-|–|\.\.| to ) ?([0-9]{1,9})")


def spellings(typed: str) -> tuple[str, ...]:
    """Returns the spellings that a typed answer may mean. A space or a bar in front picks one."""
    if len(typed) > 1 and typed[0] == NO_SPACE_PREFIX:
        return (typed[1:],)
    if not typed or typed[0].isspace():
        return (typed,)
    return (f" {typed}", typed)


def as_typed(token: str) -> str:
    """Returns what to type to mean exactly this spelling, with no space added."""
    return token if spellings(token) == (token,) else NO_SPACE_PREFIX + token


def as_one_answer(text: str) -> str:
    """Returns what to type to mean exactly this text, even if it looks like a list or a range."""
    is_like_a_set = RANGE.fullmatch(text.strip()) or len(_split_list(text)) > 1
    return as_list([as_typed(text)]) if is_like_a_set else as_typed(text)


def parse_answer_set(typed: str) -> tuple[str, ...]:
    """Returns the answers that a list or a range names, each as if it were typed alone.

    A space or a bar in front applies to all. In ["a", " b"], each stays as it is written.
    """
    prefix = typed[0] if typed.startswith((NO_SPACE_PREFIX, " ")) else ""
    body = typed.removeprefix(prefix)
    answers = quoted_list(body)
    if not answers or not all(answers):
        parts = _split_list(body)
        if len(parts) < 2 and not RANGE.fullmatch("".join(parts)):
            return (typed,)
        parts = parts[: MAX_ANSWERS + 1]
        answers = [prefix + answer for part in parts for answer in _expand_range(part)]
    if len(answers) > MAX_ANSWERS:
        raise HeadscopeError(
            "A set takes up to {max_answers:,} answers. Give fewer.", max_answers=MAX_ANSWERS
        )
    return tuple(dict.fromkeys(answers))


def as_list(answers: Iterable[str]) -> str:
    """Returns what to type for a set of answers, each of which keeps its own spaces."""
    return repr(list(answers))


def quoted_list(text: str) -> list[str]:
    """Parses a Python or JSON list of strings. Any other text gives an empty list."""
    if re.match(r"""\[\s*['"]""", text):
        parse_errors = SyntaxError, ValueError, TypeError, MemoryError, RecursionError
        with suppress(*parse_errors), warnings.catch_warnings(action="ignore"):
            items = literal_eval(text)
            if isinstance(items, list) and all(isinstance(item, str) for item in items):
                return items
    return []


def _split_list(text: str) -> list[str]:
    """Splits an unquoted list, with or without brackets, into its non-empty items."""
    if text.startswith("[") and text.endswith("]"):
        text = text[1:-1]
    items = []
    for chunk in map(str.strip, SEPARATOR.split(text)):
        items += [chunk] if THOUSANDS.fullmatch(chunk) else chunk.split(",")
    return [item.strip() for item in items if item.strip()]


def _expand_range(part: str) -> list[str]:
    """Returns a range's numbers, with as many digits as its first: 00-02 gives 00, 01 and 02."""
    match = RANGE.fullmatch(part)
    if not match:
        return [part]
    first, last = match.groups()
    numbers = range(int(first), int(last) + 1)
    if not numbers:
        raise HeadscopeError(
            "The range {part} runs backwards. Put the lower number first.", part=brief(part)
        )
    return [str(number).zfill(len(first)) for number in numbers[: MAX_ANSWERS + 1]]
