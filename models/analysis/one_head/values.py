"""Finds a head's attention sinks, by the norms of its values. Imports no torch."""

import numpy as np
from numpy.typing import NDArray

NEAR_ZERO_SHARE = 1 / 3  # a value is nearly empty if its norm is under this share of the median


def attention_sinks(values: NDArray[np.float32], *, has_start: bool) -> NDArray[np.bool_]:
    """Returns [T]: whether each token is an attention sink.

    Those are the start token, and every token whose value is nearly empty.
    """
    reference = values[1:] if has_start and len(values) > 1 else values
    limit = NEAR_ZERO_SHARE * np.median(np.linalg.norm(reference, axis=-1))
    is_sink = np.asarray(np.linalg.norm(values, axis=-1) <= limit)
    is_sink[0] |= has_start
    return is_sink
