from dataclasses import dataclass


@dataclass(frozen=True)
class ProbeChoices:
    words: str = ""  # more to try, with spaces between them


CHOICES = ProbeChoices
