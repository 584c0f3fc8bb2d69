"""Statistics over the pairs of a study. Imports no torch."""

from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray


class Summary(NamedTuple):
    """Statistics over the first axis of some numbers, leaving out NaN. Too few give NaN."""

    mean: NDArray[np.float32]
    std: NDArray[np.float32]
    error: NDArray[np.float32]  # the standard error of the mean

    @classmethod
    def of(cls, values: NDArray[np.float32]) -> Self:
        count = (~np.isnan(values)).sum(0).astype(np.float32)
        with np.errstate(invalid="ignore", divide="ignore"):
            mean = np.nansum(values, 0) / count
            std = np.sqrt(np.nansum((values - mean) ** 2, 0) / count)
            return cls(mean, std, std / np.sqrt(count - 1))
