"""The share of the difference between two texts that some heads make. Imports no torch."""

from headscope.models.errors import HeadscopeError

ROUNDING_TOLERANCE = 1e-4  # as a share of the metric; a difference this small is only rounding


def faithfulness(some_kept: float, none_kept: float, all_kept: float) -> float:
    """Returns the kept heads' share of the difference, from the metric with some, none and all."""
    if abs(all_kept - none_kept) <= ROUNDING_TOLERANCE * max(1.0, abs(all_kept)):
        raise HeadscopeError(
            "The heads make no difference to this question between the two texts, so there is "
            "no share of one to measure. Change the other text, or the target."
        )
    return (some_kept - none_kept) / (all_kept - none_kept)
