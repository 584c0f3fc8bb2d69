from dataclasses import dataclass

from headscope.explorer.document.fields import Count

MOST = 60  # heads; more could not be read


@dataclass(frozen=True)
class CircuitChoices:
    kept: Count = 20


CHOICES = CircuitChoices
