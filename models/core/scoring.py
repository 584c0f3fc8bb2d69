"""Attention, defined once: how a layer turns q·k into weights, and which keys a query sees.

The pass, the traces, the rules, the views and the exports all come here. Importing it does not
import torch, so the window can use it too.
"""

from __future__ import annotations

from dataclasses import dataclass
from enum import IntEnum, StrEnum
from functools import lru_cache
from typing import TYPE_CHECKING

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

if TYPE_CHECKING:
    from torch import Tensor, device

FEW_QUERIES = 128  # up to this many, the causal penalty is cached: every layer wants the same one


class Stage(StrEnum):
    """The stages from dot products to attention weights, in order."""

    RAW = "raw"
    SCALED = "scaled"
    CAUSAL = "causal"
    SOFTMAX = "softmax"

    @property
    def hides(self) -> bool:
        """Whether this stage has masked the keys that a query cannot see."""
        return self in (Stage.CAUSAL, Stage.SOFTMAX)


class Sight(IntEnum):
    """Whether a query sees a key, and if not, why."""

    SEEN = 0
    FUTURE = 1
    DISTANT = 2  # before the layer's window


@dataclass(frozen=True)
class Scoring:
    """How one layer turns dot products into attention weights.

    Scores are [..., new, all]: the last `new` tokens' queries, against all keys.
    """

    divisor: float
    window: int | None = None  # how many keys a query sees at most, its own included
    causal: bool = True  # if not, every query sees every key

    def weights(self, query: Tensor, keys: Tensor) -> Tensor:
        """How each query spreads its attention: [batch, heads, new, all]."""
        return self.softmax(self.scaled(shared_product(query, keys.mT)))

    def staged(self, raw: Tensor, stage: Stage) -> Tensor:
        """Returns raw dot products processed up to and including a stage."""
        if stage is Stage.RAW:
            return raw
        scaled = self.scaled(raw)
        if stage is Stage.SCALED:
            return scaled
        return self.masked(scaled) if stage is Stage.CAUSAL else self.softmax(scaled)

    def scaled_copy(self, raw: NDArray[np.float32]) -> NDArray[np.float32]:
        """Returns `scaled` of an array, which is left as it is."""
        import torch

        return self.scaled(torch.tensor(raw)).numpy()

    def gains(self, raw: Tensor) -> Tensor:
        """Returns what `scaled` multiplies each score by. With those frozen, scaling is linear."""
        nonzero = raw.cpu().double().masked_fill(raw.cpu() == 0, 1e-9)
        return (self.scaled(nonzero.clone()) / nonzero).to(raw)

    # Scores are large, so each stage overwrites the one before.

    def scaled(self, raw: Tensor) -> Tensor:
        """Every score is scaled here, so a family that also caps its scores does so here alone."""
        return raw.div_(self.divisor)

    def masked(self, scaled: Tensor) -> Tensor:
        """Returns the scores with minus infinity for the keys that a query cannot see."""
        new, total = scaled.shape[-2:]
        make = _kept_penalty if new <= FEW_QUERIES else _penalty
        if self.causal and (penalty := make(self.window, new, total, scaled.device)) is not None:
            scaled[..., -penalty.shape[1] :].add_(penalty)
        return scaled

    def softmax(self, scaled: Tensor) -> Tensor:
        """Returns weights whose rows sum to 1, with exactly 0 for keys that a query cannot see."""
        return self.masked(scaled).softmax(dim=-1)

    def sight(self, new: int, total: int | None = None) -> NDArray[np.uint8]:
        """Returns [new, total] read-only `Sight` codes. By default every token is a query."""
        total = new if total is None else total
        return _sight(self.window, new, total) if self.causal else np.zeros((new, total), np.uint8)

    def seen(self, position: int) -> range:
        """The keys that the query at a position sees, up to its own."""
        return range(int(self.sight(1, position + 1).argmin()), position + 1)

    def first_shown(self, position: int, hidden: int) -> int:
        """Returns the first key that a query sees after the `hidden` ones, or else its own key."""
        return min(max(hidden, self.seen(position).start), position)


@lru_cache(maxsize=64)
def _sight(window: int | None, new: int, total: int) -> NDArray[np.uint8]:
    """Builds the sight codes. They depend only on distance, so every row is a view of one line."""
    if not new:
        return np.zeros((0, total), np.uint8)
    distance = np.arange(total - 1, -new, -1)
    line = np.full(len(distance), Sight.SEEN, np.uint8)
    line[distance < 0] = Sight.FUTURE
    line[distance >= (window or total)] = Sight.DISTANT
    return sliding_window_view(line, total)[::-1]


def _penalty(window: int | None, new: int, total: int, where: device) -> Tensor | None:
    """Returns the causal mask to add to the scores' last columns. Every query sees earlier keys."""
    import torch

    sight = _sight(window, new, total)
    last = sight if sight[-1:, :1].any() else sight[:, total - new + 1 :]
    penalty = np.where(last, np.float32(-np.inf), np.float32(0))
    return torch.from_numpy(penalty).to(where) if penalty.size else None


_kept_penalty = lru_cache(maxsize=16)(_penalty)


def shared_product(own: Tensor, shared: Tensor) -> Tensor:
    """Returns `own @ shared` for each head, where neighbouring heads may share one key or value."""
    batch, heads, new, width = own.shape
    kv_heads = shared.shape[1]
    product = own.reshape(batch, kv_heads, heads // kv_heads * new, width) @ shared
    return product.view(batch, heads, new, shared.shape[-1])
