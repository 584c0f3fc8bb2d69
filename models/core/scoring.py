"""Attention, defined once: how a layer turns q·k into weights, and which keys a query sees.

The forward pass, the traces, the rules, the views and the exports all use it. Importing it does
not import torch, so the window can use it too.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from enum import IntEnum, StrEnum
from functools import lru_cache
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from headscope.language import Message, join_with_and
from headscope.models.errors import HeadscopeError

if TYPE_CHECKING:
    from torch import Tensor, device

MIN_WEIGHT = 1e-37  # about the smallest that float32 holds
MAX_CACHED_MASK_QUERIES = 128  # small causal masks are cached, as every layer needs the same one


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


class Visibility(IntEnum):
    """Whether a query sees a key, and if not, why."""

    SEEN = 0
    FUTURE = 1
    DISTANT = 2  # before the layer's sliding window, or forgotten


class Extra(StrEnum):
    """Something besides q·k that goes into the weights of a model that is run by its own code."""

    BIAS = "bias"
    BEND = "bend"
    LEAK = "leak"

    @property
    def sentence(self) -> str:
        return {
            Extra.BIAS: Message("The model adds a term to q·k, such as one for distance."),
            Extra.BEND: Message("The model's scores do not grow evenly with q·k, as under a cap."),
            Extra.LEAK: Message(
                "A row of weights may sum to less than 100%: the rest goes nowhere."
            ),
        }[self]


class Memory(NamedTuple):
    """A query sees only the text's `first` tokens, and the `last` ones up to itself."""

    first: int
    last: int

    def forgotten(self, n_queries: int, n_keys: int) -> slice:
        """Returns the keys that none of the last `n_queries` tokens remembers."""
        start = min(self.first, n_keys)
        return slice(start, max(start, n_keys - n_queries + 1 - self.last))


@dataclass(frozen=True)
class Scoring:
    """How one layer turns dot products into attention weights.

    Scores are [..., new, all]: the last `new` tokens' queries, against all keys.
    """

    divisor: float
    window: int | None = None  # how many keys a query sees at most, its own included
    causal: bool = True  # if not, every query sees every key
    extras: tuple[Extra, ...] = ()  # with any, the weights cannot be made from q·k alone
    memory: Memory | None = None  # a mask, where the window is the model's own

    def with_memory(self, memory: Memory | None) -> Scoring:
        return self if memory is None else replace(self, memory=memory)

    def at_stage(self, raw: Tensor, stage: Stage, recorded: Tensor | None = None) -> Tensor:
        """Returns raw dot products processed up to and including a stage.

        `recorded` are the weights that a model's own code gave. They are never rebuilt from q·k.
        """
        if recorded is not None and stage is Stage.SOFTMAX:
            return self.remembered(recorded)
        if stage is Stage.RAW:
            return raw
        scaled = self.scaled(raw)
        if stage is Stage.SCALED:
            return scaled
        if recorded is not None and self.extras:
            # Weights give a row's scores only up to a constant. Its largest extra is taken as 0.
            log_weights = recorded.clamp(min=MIN_WEIGHT).log()
            extra = (log_weights - scaled).masked_fill(recorded <= MIN_WEIGHT, -np.inf)
            scaled = log_weights - extra.amax(-1, keepdim=True)
        return self.masked(scaled) if stage is Stage.CAUSAL else self.softmax(scaled)

    def remembered(self, recorded: Tensor) -> Tensor:
        """Returns a copy of the weights that a model's own code gave, without forgotten keys."""
        if self.memory is None:
            return recorded.clone()
        kept = self.masked(recorded.clamp(min=MIN_WEIGHT).log()).exp()
        total = kept.sum(-1, keepdim=True)
        if Extra.LEAK in self.extras:  # what goes nowhere is one more term of the softmax
            total = total + (1 - recorded.sum(-1, keepdim=True)).clamp(min=0)
        return kept / total

    def scaled_copy(self, raw: NDArray[np.float32]) -> NDArray[np.float32]:
        """Returns the scaled scores of a numpy array, without changing that array."""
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
        if not self.causal:
            return scaled
        if self.memory:
            forgotten = self.memory.forgotten(*scaled.shape[-2:])
            scaled[..., forgotten] = -np.inf
            _hide_beyond(self.memory.last, scaled[..., forgotten.stop :])
        _hide_beyond(self.window, scaled)
        return scaled

    def softmax(self, scaled: Tensor) -> Tensor:
        """Returns weights whose rows sum to 1, with exactly 0 for keys that a query cannot see."""
        return self.masked(scaled).softmax(dim=-1)

    def visibility(self, n_queries: int, n_keys: int | None = None) -> NDArray[np.uint8]:
        """Returns [n_queries, n_keys] read-only `Visibility` codes. By default it is square."""
        if n_keys is None:
            n_keys = n_queries
        if not self.causal:
            return np.zeros((n_queries, n_keys), np.uint8)
        codes = _visibility(self.window, n_queries, n_keys)
        if self.memory is None:
            return codes
        first, last = self.memory
        recent = _visibility(min(last, self.window or last), n_queries, n_keys)
        return np.hstack([codes[:, :first], recent[:, first:]]) if first else recent

    def visible_keys(self, position: int) -> Sequence[int]:
        """Returns the keys that the query at a position sees, in order, up to its own."""
        keys: list[int] = np.flatnonzero(
            self.visibility(1, position + 1) == Visibility.SEEN
        ).tolist()
        return range(keys[0], position + 1) if self.memory is None else keys

    def check_sees(self, position: int, key: int) -> None:
        visible = self.visible_keys(position)
        if key not in visible:
            runs = np.split(visible, np.flatnonzero(np.diff(visible) > 1) + 1)
            names = (f"{run[0]}–{run[-1]}" if len(run) > 1 else str(run[0]) for run in runs)
            raise HeadscopeError(
                "Token {position} does not see token {key}. It sees {keys}.",
                position=position,
                key=key,
                keys=join_with_and(names),
            )

    def first_visible_key(self, position: int, n_skipped: int) -> int:
        """Returns the first visible key after the text's first `n_skipped`, or else `position`."""
        return next((key for key in self.visible_keys(position) if key >= n_skipped), position)


@lru_cache(maxsize=64)
def _visibility(window: int | None, n_queries: int, n_keys: int) -> NDArray[np.uint8]:
    """Builds the visibility codes. They depend only on distance, so all rows view one array."""
    if not n_queries:
        return np.zeros((0, n_keys), np.uint8)
    distance = np.arange(n_keys - 1, -n_queries, -1)
    codes = np.full(len(distance), Visibility.SEEN, np.uint8)
    codes[distance < 0] = Visibility.FUTURE
    codes[distance >= (window or n_keys)] = Visibility.DISTANT
    return sliding_window_view(codes, n_keys)[::-1]


def _hide_beyond(window: int | None, scores: Tensor) -> None:
    """Puts minus infinity on the later keys, and on those before a sliding window."""
    n_queries, n_keys = scores.shape[-2:]
    build_mask = _cached_additive_mask if n_queries <= MAX_CACHED_MASK_QUERIES else _additive_mask
    mask = build_mask(window, n_queries, n_keys, scores.device) if n_keys else None
    if mask is not None:
        scores[..., -mask.shape[1] :].add_(mask)


def _additive_mask(
    window: int | None, n_queries: int, n_keys: int, on_device: device
) -> Tensor | None:
    """Returns the causal mask to add to the scores' last columns, or None if it hides nothing.

    It leaves out the earlier columns, unless the sliding window hides some of them.
    """
    import torch

    codes = _visibility(window, n_queries, n_keys)
    window_hides_keys = codes[-1:, :1].any()  # the last query cannot see the first key
    if not window_hides_keys:
        codes = codes[:, max(n_keys - n_queries + 1, 0) :]
    mask = np.where(codes, np.float32(-np.inf), np.float32(0))
    return torch.from_numpy(mask).to(on_device) if mask.size else None


_cached_additive_mask = lru_cache(maxsize=16)(_additive_mask)


def grouped_matmul(per_head: Tensor, per_kv_head: Tensor) -> Tensor:
    """Returns `per_head @ per_kv_head`, where a group of adjacent heads shares each KV head."""
    batch, n_heads, n_queries, d_inner = per_head.shape
    n_kv_heads = per_kv_head.shape[1]
    grouped = per_head.reshape(batch, n_kv_heads, n_heads // n_kv_heads * n_queries, d_inner)
    if len(per_kv_head) < batch:  # the texts share it, and `@` would copy it for each
        rows = grouped.transpose(0, 1).flatten(1, 2)  # [n_kv_heads, every text's rows, d_inner]
        product: Tensor = (rows @ per_kv_head[0]).unflatten(1, (batch, grouped.shape[2]))
        product = product.transpose(0, 1)
    else:
        product = grouped @ per_kv_head
    return product.reshape(batch, n_heads, n_queries, per_kv_head.shape[-1])
