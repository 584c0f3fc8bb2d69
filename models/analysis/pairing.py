"""Which token of one text stands for which of another. Imports no torch."""

from dataclasses import dataclass
from functools import cached_property

from headscope.models.core.scoring import Sight
from headscope.models.tokenizers.base import shared_length

UNPAIRED = len(Sight)  # one more reason why a cell has no number: the other text lacks its token


@dataclass(frozen=True)
class Pairing:
    """Matches two texts' tokens: in order if their lengths agree, else by common start and end."""

    a: tuple[int, ...]  # ids
    b: tuple[int, ...]

    @cached_property
    def partners(self) -> dict[int, int]:
        """A map from A's positions to B's. The unpaired ones are left out."""
        count = len(self.a)
        shift = len(self.b) - len(self.a)
        if not shift:
            return {n: n for n in range(count)}
        start = shared_length(self.a, self.b)
        end = shared_length(self.a[start:][::-1], self.b[start:][::-1])
        return {n: n for n in range(start)} | {n: n + shift for n in range(count - end, count)}

    @cached_property
    def turned(self) -> "Pairing":
        return Pairing(self.b, self.a)

    @cached_property
    def differing(self) -> list[int]:
        """A's positions that are unpaired, or paired with another token."""
        pairs = self.partners
        return [n for n, token in enumerate(self.a) if n not in pairs or self.b[pairs[n]] != token]

    def counterpart(self, position: int) -> int | None:
        """Returns B's position that matches one of A's, or None. A's end always matches B's end."""
        is_end = position == len(self.a) - 1 and bool(self.b)
        return len(self.b) - 1 if is_end else self.partners.get(position)

    def indices(self, span: range | None = None) -> tuple[list[int], list[int]]:
        """Returns the paired positions of A, or of a span of it, and their partners in B."""
        own = [n for n in self.partners if span is None or n in span]
        return own, [self.partners[n] for n in own]
