"""A head's Q·K space: its keys in a plane, and low-rank approximations of its scores."""

from typing import NamedTuple

import torch
from torch import Tensor

from headscope.language import Message
from headscope.models.core.scoring import Scoring, Stage
from headscope.models.core.torch_defaults import default_torch_settings
from headscope.models.errors import HeadscopeError
from headscope.models.heads import Head
from headscope.models.rules.rule import overlap
from headscope.models.runs.trace import Array, Trace, as_array, check_trace
from headscope.models.work import Progress, Work

CURVE_RANKS = (1, 2, 3, 4, 6, 8, 12, 16, 24, 32, 48, 64, 96)  # where the overlap is measured


class KeysInPlane(NamedTuple):
    """A head's keys, projected onto a plane that holds the query."""

    query_length: float  # the query lies along x
    keys: Array  # [keys, 2]


@default_torch_settings()
def key_plane(trace: Trace, head: Head, position: int = -1, first: int = 0) -> Array:
    """Returns [keys, 2]: the keys from `first` to `position`, in a plane that holds its query.

    The keys are centred. x is along the query, and y is where they differ most apart from that.
    """
    check_trace(trace)
    position = trace.tokens.position(position)
    first = trace.tokens.position(first)
    if first > position:
        raise HeadscopeError("The first key must not come after the query.")
    return project_keys(trace.query(head)[position], trace.key(head)[first : position + 1]).keys


def project_keys(query: Array, keys: Array) -> KeysInPlane:
    """Projects the centred keys onto a plane, so that x times |q| is a key's centred raw score.

    y is the direction in which they differ most apart from that. It has no effect on a score.
    """
    q = torch.from_numpy(query).double()
    centred = torch.from_numpy(keys).double()
    centred = centred - centred.mean(0)
    length = float(q.norm())
    x_axis = q / length if length else q
    x = centred @ x_axis
    orthogonal = centred - x[:, None] * x_axis
    y_axis = torch.linalg.eigh(orthogonal.T @ orthogonal).eigenvectors[:, -1]
    y_axis = y_axis * y_axis[y_axis.abs().argmax()].sign()  # so that y does not flip as one types
    y = orthogonal @ y_axis
    return KeysInPlane(length, as_array(torch.stack([x, y], dim=1).float()))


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
        self.real = scoring.weights(q[None, None], k[None, None])[0, 0]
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
