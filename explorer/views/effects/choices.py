from dataclasses import dataclass
from enum import StrEnum


class Method(StrEnum):
    DIRECT = "direct"
    ZERO = "zero"
    MEAN = "mean"
    PATCH = "patch"
    TOKENS = "tokens"


@dataclass(frozen=True)
class EffectsChoices:
    method: Method = Method.DIRECT


CHOICES = EffectsChoices
