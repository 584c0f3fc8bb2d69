from dataclasses import dataclass


@dataclass(frozen=True)
class StepsChoices:
    centre_keys: bool = False


CHOICES = StepsChoices
