from dataclasses import dataclass
from enum import StrEnum


class Method(StrEnum):
    DIRECT = "direct"
    ZERO = "zero"
    MEAN = "mean"
    PATCH = "patch"


@dataclass(frozen=True)
class EffectsChoices:
    method: Method = Method.DIRECT
    target: str = ""  # by default, the unmasked model's top prediction
    rival: str = ""
    donor: str = ""  # the sentence that heads are patched in from


CHOICES = EffectsChoices
