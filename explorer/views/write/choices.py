from dataclasses import dataclass

from headscope.explorer.document.fields import Count, Whole

TEMPERATURE = 1.0  # of sampling


@dataclass(frozen=True)
class WriteChoices:
    count: Count = 32
    sampled: bool = False
    seed: Whole = 0
    question: str = ""  # for a model with a chat template, which then answers it

    @property
    def typed(self) -> str:
        return self.question

    @property
    def contents(self) -> str:
        return self.question and "the question that you asked in Write"


CHOICES = WriteChoices
