"""A head's Q·K space: tried words' keys in a plane, and low-rank approximations of scores."""

from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional

from headscope.language import Message
from headscope.models.analysis.one_head.tried_words import TriedWords
from headscope.models.core.scoring import Scoring, Stage
from headscope.models.rules.rule import overlap
from headscope.models.runs.trace import Array, as_array
from headscope.models.work import Progress, Work

CURVE_RANKS = (1, 2, 3, 4, 6, 8, 12, 16, 24, 32, 48, 64, 96)  # where the overlap is measured


def word_plane(tried: TriedWords, query: Array) -> Array:
    """Returns [words, 2]: each tried word's scaled score, and its key's place across the query.

    Across is the direction in which the keys differ most, of those that have no effect on q·k.
    """
    along = functional.normalize(torch.from_numpy(query).double(), dim=0)
    keys = torch.from_numpy(tried.keys).double()
    keys = keys - keys.mean(0)
    orthogonal = keys - (keys @ along)[:, None] * along
    across = torch.linalg.eigh(orthogonal.T @ orthogonal).eigenvectors[:, -1]
    across = across * across[across.abs().argmax()].sign()  # so that it does not flip as one types
    scores = torch.tensor(list(tried.scores.values()))
    return as_array(torch.stack([scores, (orthogonal @ across).float()], dim=1))


class LowRankGrid(NamedTuple):
    """A head's attention when its queries and keys can match in only `rank` directions."""

    rank: int
    max_rank: int  # for a short text it is less than d_head
    attention: Array
    overlap: float
    curve: dict[int, float]  # overlap by rank


class LowRank:
    """Low-rank approximations of a head's scores.

    They come from the SVD of the unmasked Q (K - mean K)ᵀ, fitted without the first query.
    """

    def __init__(self, queries: Array, keys: Array, scoring: Scoring) -> None:
        q = torch.from_numpy(queries)
        k = torch.from_numpy(keys)
        self._scoring = scoring
        self.real = scoring.at_stage(q @ k.T, Stage.SOFTMAX)
        q = q.double()
        mean_key = k.double().mean(0)
        k = k.double() - mean_key
        self._offsets = (q @ mean_key).float()[:, None]  # what centring takes from each row
        # With K = basis @ inner, the SVD needs only a matrix d wide, however long the text is.
        basis, inner = torch.linalg.qr(k)
        rotation = torch.linalg.svd(q[1:] @ inner.T, full_matrices=False).Vh.T
        self._queries = (q @ inner.T @ rotation).float()
        self._keys = (basis @ rotation).float()
        self.max_rank: int = rotation.shape[1]

    def attention(self, rank: int) -> Tensor:
        raw = (self._queries[:, :rank] @ self._keys[:, :rank].T).add_(self._offsets)
        return self._scoring.at_stage(raw, Stage.SOFTMAX)

    def overlap(self, rank: int) -> float:
        return float(overlap(self.attention(rank), self.real))

    def grid_at_rank(self, rank: int, curve: dict[int, float]) -> LowRankGrid:
        """Returns the attention at a rank, or at the full rank if that is lower."""
        rank = min(rank, self.max_rank)
        attention = self.attention(rank)
        return LowRankGrid(
            rank, self.max_rank, as_array(attention), float(overlap(attention, self.real)), curve
        )

    def curve(self) -> Work[dict[int, float]]:
        """Returns the overlap with the real weights at each of several ranks."""
        curve = {}
        lower_ranks = [rank for rank in CURVE_RANKS if rank < self.max_rank]
        for rank in [*lower_ranks, self.max_rank]:
            curve[rank] = self.overlap(rank)
            yield Progress(Message("Thinning the space"))
        return curve
