from dataclasses import dataclass


@dataclass(frozen=True)
class ProbeChoices:
    words: str = ""  # more to try, with spaces between them

    @property
    def typed(self) -> str:
        return self.words

    @property
    def contents(self) -> str:
        return self.words and "the words that you added to What and where"


CHOICES = ProbeChoices
