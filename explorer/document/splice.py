"""What one edit did to a text, and where that leaves the marks on its tokens."""

import re
from dataclasses import dataclass
from difflib import SequenceMatcher
from functools import cached_property
from itertools import islice
from typing import Self

from headscope.models.tokenizers.base import Anchor, KeptToken

# A word, or one character of punctuation or of a script that has no spaces.
WORD = re.compile(r"[^\W\u2e80-\U0003ffff]+|\S")
MAX_ALIGNED_WORDS = 4096  # more than any model's context shows


@dataclass(frozen=True)
class Splice:
    """An edit: the characters of `old` from `start` to `old_end` became those up to `new_end`."""

    old: str
    new: str
    start: int
    old_end: int
    new_end: int

    @classmethod
    def between(cls, old: str, new: str, cursor: int | None = None) -> Self:
        """Returns the edit that turns `old` into `new`.

        In a text that repeats itself, only the cursor can say which copy is the new one.
        """
        tail = 0 if cursor is None else _common_suffix_length(old, new[cursor:])
        start = _common_prefix_length(old[: len(old) - tail], new[: len(new) - tail])
        tail = _common_suffix_length(old[start:], new[start:])
        return cls(old, new, start, len(old) - tail, len(new) - tail)

    @property
    def removed(self) -> int:
        return self.old_end - self.start

    @property
    def inserted(self) -> int:
        return self.new_end - self.start

    def carry(self, anchor: Anchor | None) -> Anchor | None:
        """Returns the anchor of the same character after the edit, or None if it was removed."""
        if anchor is None or anchor.character < self.start:
            return anchor
        if anchor.character >= self.old_end:
            return anchor._replace(character=anchor.character + self.new_end - self.old_end)
        character = self._surviving_characters.get(anchor.character)
        return None if character is None else anchor._replace(character=character)

    def move_kept_tokens(self, tokens: tuple[KeptToken, ...]) -> tuple[KeptToken, ...]:
        """Returns the kept tokens that the edit did not touch, at their new offsets."""
        shift = self.new_end - self.old_end
        before = [token for token in tokens if token.stop <= self.start]
        after = [
            KeptToken(token.start + shift, token.stop + shift, token.ids)
            for token in tokens
            if token.start >= self.old_end
        ]
        return (*before, *after)

    @cached_property
    def _surviving_characters(self) -> dict[int, int]:
        """Maps characters of the replaced span to their new offsets, if it is still the same text.

        It is if at least half of its words are still there, as after pasting an edited copy.
        """
        old = list(islice(WORD.finditer(self.old, self.start, self.old_end), MAX_ALIGNED_WORDS))
        new = list(islice(WORD.finditer(self.new, self.start, self.new_end), MAX_ALIGNED_WORDS))
        matcher = SequenceMatcher(
            None, [word.group() for word in old], [word.group() for word in new]
        )
        pairs = [
            (old[block.a + offset], new[block.b + offset])
            for block in matcher.get_matching_blocks()
            for offset in range(block.size)
        ]
        if 2 * len(pairs) < min(len(old), len(new)):
            return {}
        return {
            character: character + new_word.start() - old_word.start()
            for old_word, new_word in pairs
            for character in range(old_word.start(), old_word.end())
        }


def _common_prefix_length(a: str, b: str) -> int:
    """Returns the length of the shared prefix. It bisects, since a text may be very long."""
    low = 0
    high = min(len(a), len(b))
    while low < high:
        middle = (low + high + 1) // 2
        if a[low:middle] == b[low:middle]:
            low = middle
        else:
            high = middle - 1
    return low


def _common_suffix_length(a: str, b: str) -> int:
    return _common_prefix_length(a[::-1], b[::-1])
