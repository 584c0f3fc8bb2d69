"""What one edit did to a text."""

from typing import NamedTuple

from headscope.models.tokenizers.base import Anchor, KeptToken


class Splice(NamedTuple):
    """An edit: the characters from `start` to `old_end` became those up to `new_end`."""

    start: int
    old_end: int
    new_end: int

    @classmethod
    def between(cls, old: str, new: str, cursor: int | None = None) -> "Splice":
        """Returns the edit that turns `old` into `new`.

        In a text that repeats itself, only the cursor can say which copy is the new one.
        """
        tail = 0 if cursor is None else _common(old[::-1], new[cursor:][::-1])
        start = _common(old[: len(old) - tail], new[: len(new) - tail])
        tail = _common(old[start:][::-1], new[start:][::-1])
        return cls(start, len(old) - tail, len(new) - tail)

    def carry(self, anchor: Anchor | None) -> Anchor | None:
        """Returns the anchor of the same character after the edit, or None if it was removed."""
        if anchor is None or anchor.character < self.start:
            return anchor
        if anchor.character < self.old_end:
            return None
        return anchor._replace(character=anchor.character + self.new_end - self.old_end)

    def spare(self, kept: tuple[KeptToken, ...]) -> tuple[KeptToken, ...]:
        """Returns the kept tokens that the edit did not touch, in their new places."""
        shift = self.new_end - self.old_end
        after = (each for each in kept if each.start >= self.old_end)
        moved = (KeptToken(each.start + shift, each.stop + shift, each.ids) for each in after)
        return (*(each for each in kept if each.stop <= self.start), *moved)


def _common(a: str, b: str) -> int:
    """Returns the length of the shared prefix. It bisects, since a text may be very long."""
    low, high = 0, min(len(a), len(b))
    while low < high:
        middle = (low + high + 1) // 2
        low, high = (middle, high) if a[low:middle] == b[low:middle] else (low, middle - 1)
    return low
