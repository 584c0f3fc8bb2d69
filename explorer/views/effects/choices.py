from dataclasses import dataclass
from enum import StrEnum

from headscope.models.masks import Mode


class Method(StrEnum):
    DIRECT = "direct"
    ZERO = "zero"
    MEAN = "mean"
    PATCH = "patch"
    TOKENS = "tokens"


@dataclass(frozen=True)
class EffectsChoices:
    method: Method = Method.DIRECT

    @property
    def mask(self) -> Mode:
        """The mask whose effect the cells show, and which a right-click therefore sets."""
        return Mode.MEAN if self.method is Method.MEAN else Mode.ZERO


CHOICES = EffectsChoices
