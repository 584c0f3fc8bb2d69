"""Pairs the tokens of one text with those of another. Imports no torch."""

from dataclasses import dataclass
from functools import cached_property

from headscope.models.core.scoring import Visibility
from headscope.models.tokenizers.base import common_prefix_length

# One more visibility code, for a cell that has no number because the other text lacks its token.
UNPAIRED = len(Visibility)


@dataclass(frozen=True)
class Pairing:
    """Matches two texts' tokens: in order if their lengths agree, else by common start and end."""

    a: tuple[int, ...]  # ids
    b: tuple[int, ...]

    @cached_property
    def partners(self) -> dict[int, int]:
        """A map from A's positions to B's. The unpaired ones are left out."""
        count = len(self.a)
        shift = len(self.b) - count
        if not shift:
            return {n: n for n in range(count)}
        n_prefix = common_prefix_length(self.a, self.b)
        n_suffix = common_prefix_length(self.a[n_prefix:][::-1], self.b[n_prefix:][::-1])
        prefix = {n: n for n in range(n_prefix)}
        suffix = {n: n + shift for n in range(count - n_suffix, count)}
        return prefix | suffix

    @cached_property
    def swapped(self) -> "Pairing":
        """The same pairing, from B to A."""
        return Pairing(self.b, self.a)

    @cached_property
    def differing(self) -> list[int]:
        """A's positions that are unpaired, or paired with another token."""
        partners = self.partners
        return [
            position
            for position, token in enumerate(self.a)
            if position not in partners or self.b[partners[position]] != token
        ]

    def counterpart(self, position: int) -> int | None:
        """Returns B's position that matches one of A's, or None. A's end always matches B's end."""
        is_last = position == len(self.a) - 1 and bool(self.b)
        return len(self.b) - 1 if is_last else self.partners.get(position)

    def indices(self, span: range | None = None) -> tuple[list[int], list[int]]:
        """Returns the paired positions of A, or of a span of it, and their partners in B."""
        positions = [n for n in self.partners if span is None or n in span]
        return positions, [self.partners[n] for n in positions]
