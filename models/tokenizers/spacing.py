"""How answers are typed: with a word's space or without, and one or a set. Imports no torch."""

import re
import warnings
from ast import literal_eval
from collections.abc import Iterable
from contextlib import suppress

from headscope.models.errors import HeadscopeError, brief
from headscope.models.limits import MAX_ANSWERS

EXACTLY = "|"  # typed in front of an answer that is to get no space
BETWEEN = re.compile(r"[;，、]|,\s")
THOUSANDS = re.compile(r"[1-9][0-9]{0,2}(,[0-9]{3})+")  # whose commas make no list
RANGE = re.compile(r"([0-9]{1,9}) ?(?:-|–|\.\.| to ) ?([0-9]{1,9})")


def spellings(typed: str) -> tuple[str, ...]:
    """Returns the spellings that a typed answer may mean. A space or a bar in front picks one."""
    if typed[1:] and typed[0] == EXACTLY:
        return (typed[1:],)
    return (typed,) if not typed or typed[0].isspace() else (f" {typed}", typed)


def as_typed(token: str) -> str:
    """What to type for exactly this spelling."""
    return token if spellings(token) == (token,) else EXACTLY + token


def members(typed: str) -> tuple[str, ...]:
    """Returns the answers that a list or a range names, each as if it were typed alone.

    A space or a bar in front holds for all. In ["a", " b"], each is kept as it is written.
    """
    mark = typed[:1] * (typed[:1] in (EXACTLY, " "))
    body = typed.removeprefix(mark)
    if (quoted := quoted_list(body)) and all(quoted):
        found = quoted
    else:
        inner = body[1:-1] if body.startswith("[") and body.endswith("]") else body
        pieces = map(str.strip, BETWEEN.split(inner))
        split = ([x] if THOUSANDS.fullmatch(x) else x.split(",") for x in pieces)
        parts = [part.strip() for each in split for part in each if part.strip()]
        if len(parts) < 2 and not RANGE.fullmatch("".join(parts)):
            return (typed,)
        found = [mark + each for part in parts[: MAX_ANSWERS + 1] for each in _counted(part)]
    if len(found) > MAX_ANSWERS:
        raise HeadscopeError(
            "A set takes up to {max_answers:,} answers. Give fewer.", max_answers=MAX_ANSWERS
        )
    return tuple(dict.fromkeys(found))


def as_list(answers: Iterable[str]) -> str:
    """What to type for a set of answers, each of which keeps its own spaces."""
    return repr(list(answers))


def quoted_list(text: str) -> list[str]:
    """Returns the texts in a list as Python or JSON writes one, or none for any other text."""
    if re.match(r"""\[\s*['"]""", text):
        faults = SyntaxError, ValueError, TypeError, MemoryError, RecursionError
        with suppress(*faults), warnings.catch_warnings(action="ignore"):
            items = literal_eval(text)
            if isinstance(items, list) and all(isinstance(x, str) for x in items):
                return items
    return []


def _counted(part: str) -> list[str]:
    """Returns a range's numbers, with as many digits as its first: 00-02 gives 00, 01 and 02."""
    if not (ends := RANGE.fullmatch(part)):
        return [part]
    if not (numbers := range(int(ends[1]), int(ends[2]) + 1)):
        raise HeadscopeError(
            "The range {part} runs backwards. Put the lower number first.", part=brief(part)
        )
    return [str(n).zfill(len(ends[1])) for n in numbers[: MAX_ANSWERS + 1]]
