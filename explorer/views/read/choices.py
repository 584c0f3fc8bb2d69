from dataclasses import dataclass, replace
from enum import StrEnum
from typing import Self

from headscope.explorer.document.splice import Splice
from headscope.explorer.document.state import Mark


class Tint(StrEnum):
    ATTENTION = "attention"
    SURPRISE = "surprise"
    HARM = "harm"
    AWAKE = "awake"


@dataclass(frozen=True)
class ReadChoices:
    tint: Tint = Tint.SURPRISE
    span_from: Mark | None = None  # with it, the tokens from there to the chosen one are queries

    def carried(self, splice: Splice) -> Self:
        return replace(self, span_from=splice.carry(self.span_from))


CHOICES = ReadChoices
