"""Compares a head's value vectors, by their norms and their directions. Imports no torch."""

import numpy as np
from numpy.typing import NDArray

NEAR_ZERO_SHARE = 1 / 3  # a value is nearly empty if its norm is under this share of the median
MIN_SIMILAR_COSINE = 0.3


def has_small_norm(
    values: NDArray[np.float32], reference: NDArray[np.float32]
) -> NDArray[np.bool_]:
    """Returns whether each of `values` has a far smaller norm than most rows of `reference`."""
    limit = NEAR_ZERO_SHARE * np.median(np.linalg.norm(reference, axis=-1))
    return np.asarray(np.linalg.norm(values, axis=-1) <= limit)


def attention_sinks(values: NDArray[np.float32], *, has_start: bool) -> NDArray[np.bool_]:
    """Returns [T]: whether each token is an attention sink.

    Those are the start token, and every token whose value is nearly empty.
    """
    reference = values[1:] if has_start and len(values) > 1 else values
    is_sink = has_small_norm(values, reference)
    is_sink[0] |= has_start
    return is_sink


def similar_values(value: NDArray[np.float32], others: NDArray[np.float32]) -> list[int]:
    """Returns the rows of `others` that are like a value, by cosine with their mean taken away."""
    mean = others.mean(0)
    centred_value = value - mean
    centred_others = others - mean
    norms = np.linalg.norm(centred_others, axis=1) * np.linalg.norm(centred_value)
    cosines = centred_others @ centred_value / np.maximum(norms, 1e-12)
    order = np.argsort(-cosines, kind="stable")
    return [int(row) for row in order if cosines[row] >= MIN_SIMILAR_COSINE]
