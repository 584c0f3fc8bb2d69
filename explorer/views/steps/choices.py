from dataclasses import dataclass


@dataclass(frozen=True)
class StepsChoices:
    centre_keys: bool = False
    by_weight: bool = False  # the order of the keys


CHOICES = StepsChoices
