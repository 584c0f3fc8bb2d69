"""The columns of a thumbnail. Imports no torch."""

from itertools import pairwise
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

GROUPS = 12


class ThumbnailKeys(NamedTuple):
    """A thumbnail's columns: one for each key of the span, and a few shared by all earlier keys."""

    span: range
    earlier: tuple[range, ...]

    @classmethod
    def up_to(cls, span: range, hidden: int) -> Self:
        """Returns the columns for a span, with the keys before it in groups.

        The first token stands alone, since heads rest on it. It is left out if `hidden`.
        """
        rest = np.linspace(1, span.start, GROUPS + 1).astype(int).tolist() if span.start else []
        return cls(span, tuple(range(*ends) for ends in pairwise(sorted({hidden, *rest}))))

    @property
    def columns(self) -> list[range]:
        return [*self.earlier, *(range(n, n + 1) for n in self.span)]

    def pooled(self, weights: NDArray[np.float32]) -> NDArray[np.float32]:
        """Returns [..., columns]: each column's strongest weight, from [..., keys to span end]."""
        own = weights[..., self.span.start :]
        if not self.earlier:
            return own
        far = weights[..., : self.span.start]
        starts = [each.start for each in self.earlier]
        high = np.maximum.reduceat(far, starts, -1)
        low = np.minimum.reduceat(far, starts, -1)
        return np.concatenate([np.where(high >= -low, high, low), own], axis=-1)

    def sight(self, sight: NDArray[np.uint8]) -> NDArray[np.uint8]:
        """Returns the sight code of each column. A column is seen if any of its keys is."""
        return np.minimum.reduceat(sight, [each.start for each in self.columns], -1)
