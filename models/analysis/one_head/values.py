"""What can be said of a head's value vectors. Imports no torch."""

import numpy as np
from numpy.typing import NDArray

EMPTY = 1 / 3  # a value is nearly empty if it is shorter than this share of the usual length
ALIKE = 0.3  # the least cosine at which two values are said to be alike


def nearly_empty(values: NDArray[np.float32], usual: NDArray[np.float32]) -> NDArray[np.bool_]:
    """Returns whether each of `values` is far shorter than most rows of `usual`."""
    limit = EMPTY * np.median(np.linalg.norm(usual, axis=-1))
    return np.asarray(np.linalg.norm(values, axis=-1) <= limit)


def resting_places(values: NDArray[np.float32], *, has_start: bool) -> NDArray[np.bool_]:
    """Returns [T]: the start token, and every token of a text whose value is nearly empty."""
    resting = nearly_empty(values, values[has_start and len(values) > 1 :])
    resting[0] |= has_start
    return resting


def values_like(value: NDArray[np.float32], others: NDArray[np.float32]) -> list[int]:
    """Returns the rows of `others` that are like a value, by cosine with their mean taken away."""
    mean = others.mean(0)
    own = value - mean
    theirs = others - mean
    lengths = np.linalg.norm(theirs, axis=1) * np.linalg.norm(own)
    cosines = theirs @ own / np.maximum(lengths, 1e-12)
    return [int(n) for n in np.argsort(-cosines, kind="stable") if cosines[n] >= ALIKE]
