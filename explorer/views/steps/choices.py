"""What the user can choose in “Step by step”."""

from dataclasses import dataclass


@dataclass(frozen=True)
class StepsChoices:
    """Whether “Step by step” subtracts the mean key, and how it lists the keys."""

    centre_keys: bool = False
    by_weight: bool = False  # list the strongest keys first
    every_key: bool = False  # or else only the strongest


CHOICES = StepsChoices
