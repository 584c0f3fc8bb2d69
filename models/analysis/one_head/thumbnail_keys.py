"""The columns of a thumbnail. Imports no torch."""

from itertools import pairwise
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

N_GROUPS = 12  # columns that the keys before the span share


class ThumbnailKeys(NamedTuple):
    """A thumbnail's columns: one for each key of the span, and a few shared by all earlier keys."""

    span: range
    earlier: tuple[range, ...]

    @classmethod
    def up_to(cls, span: range, n_hidden: int) -> Self:
        """Returns the columns for a span, with the keys before it in groups.

        The first token stands alone, since it is the attention sink. It is left out if `n_hidden`
        is 1.
        """
        edges = {n_hidden}
        if span.start > 0:
            edges.update(np.linspace(1, span.start, N_GROUPS + 1).astype(int).tolist())
        return cls(span, tuple(range(start, stop) for start, stop in pairwise(sorted(edges))))

    @property
    def columns(self) -> list[range]:
        return [*self.earlier, *(range(n, n + 1) for n in self.span)]

    def pooled(self, weights: NDArray[np.float32]) -> NDArray[np.float32]:
        """Returns [..., columns]: each column's strongest weight, from [..., keys to span end]."""
        in_span = weights[..., self.span.start :]
        if not self.earlier:
            return in_span
        before_span = weights[..., : self.span.start]
        starts = [group.start for group in self.earlier]
        high = np.maximum.reduceat(before_span, starts, -1)
        low = np.minimum.reduceat(before_span, starts, -1)
        return np.concatenate([np.where(high >= -low, high, low), in_span], axis=-1)

    def visibility(self, codes: NDArray[np.uint8]) -> NDArray[np.uint8]:
        """Returns each column's visibility code. A column is visible if any of its keys is."""
        return np.minimum.reduceat(codes, [column.start for column in self.columns], -1)
