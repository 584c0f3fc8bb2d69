"""Attention sinks: the keys on which a head rests. Imports no torch.

Those are the start token, and every token whose value in that head is nearly empty.
"""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

NEAR_ZERO_SHARE = 1 / 3  # a value is nearly empty if its norm is under this share of the median
MIN_NOTED_WEIGHT = 0.1  # a head that gives no word this much, and a sink more, is said to rest


def attention_sinks(values: NDArray[np.float32], *, has_start: bool) -> NDArray[np.bool_]:
    """Returns [T] from one head's values [T, d_value]: whether each token is a sink."""
    return sinks_by_norm(np.linalg.norm(values, axis=-1), has_start=has_start)


def sinks_by_norm(norms: NDArray[np.float32], *, has_start: bool) -> NDArray[np.bool_]:
    """Returns [..., T] from the norms of the values, [..., T]."""
    of_words = norms[..., 1:] if has_start and norms.shape[-1] > 1 else norms
    in_order = np.sort(of_words)  # several times as fast as `np.median`, which partitions
    count = in_order.shape[-1]
    median = (in_order[..., (count - 1) // 2, None] + in_order[..., count // 2, None]) / 2
    is_sink = np.asarray(norms <= NEAR_ZERO_SHARE * median)
    is_sink[..., 0] |= has_start
    return is_sink


def strongest_word(
    weights: NDArray[np.float32], is_sink: NDArray[np.bool_], keys: Sequence[int]
) -> int:
    """Returns which of `keys` has the most weight. A sink is chosen only if all of them are."""
    return keys[int(np.where(is_sink[keys], weights[keys] - 2, weights[keys]).argmax())]


def top_key(weights: NDArray[np.float32], is_sink: NDArray[np.bool_]) -> int:
    """Returns a query's strongest word, or its strongest sink if every word gets little."""
    word = strongest_word(weights, is_sink[: len(weights)], range(len(weights)))
    return word if weights[word] >= MIN_NOTED_WEIGHT else int(weights.argmax())
