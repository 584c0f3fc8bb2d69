from dataclasses import dataclass, replace
from enum import StrEnum
from typing import Self

from headscope.explorer.document.fields import Mark
from headscope.explorer.document.splice import Splice
from headscope.models.tokenizers.base import Anchor


class Tint(StrEnum):
    ATTENTION = "attention"
    SURPRISE = "surprise"
    HARM = "harm"
    AWAKE = "awake"


@dataclass(frozen=True)
class ReadChoices:
    tint: Tint = Tint.SURPRISE
    span_from: Mark | None = None
    span_to: Mark | None = None  # the span lasts while this is the pinned token

    def other_end(self, pinned: Anchor | None) -> Anchor | None:
        return self.span_from if pinned and pinned == self.span_to else None

    def carried(self, splice: Splice) -> Self:
        return replace(
            self, span_from=splice.carry(self.span_from), span_to=splice.carry(self.span_to)
        )


CHOICES = ReadChoices
