"""What the user can choose in the Read view, and its example."""

from dataclasses import dataclass, replace
from enum import StrEnum
from typing import Self

from headscope.explorer.document.example import Example
from headscope.explorer.document.fields import Mark
from headscope.explorer.document.masks import of_heads
from headscope.explorer.document.splice import Splice
from headscope.explorer.document.state import State
from headscope.explorer.registry import View
from headscope.language import Message
from headscope.models.masks import Mode
from headscope.models.tokenizers.base import Anchor


class Tint(StrEnum):
    """The number by which the Read view tints each token."""

    ATTENTION = "attention"  # the weight that the token gets from the chosen token or span
    SURPRISE = "surprise"  # the model's loss on the token
    HARM = "harm"  # how much the masks add to that loss
    AWAKE = "awake"  # how much of the token's attention is off the attention sinks


@dataclass(frozen=True)
class ReadChoices:
    """The Read view's tint, and the span of tokens that is chosen."""

    tint: Tint = Tint.SURPRISE
    span_from: Mark | None = None
    span_to: Mark | None = None  # the span lasts while this is the pinned token

    def other_end(self, pinned: Anchor | None) -> Anchor | None:
        """Returns the span's other end, if the pinned token is still the end of a span."""
        return self.span_from if pinned and pinned == self.span_to else None

    def carried(self, splice: Splice) -> Self:
        """Returns these choices with the span moved to follow an edit of the text."""
        return replace(
            self, span_from=splice.carry(self.span_from), span_to=splice.carry(self.span_to)
        )


CHOICES = ReadChoices


KEEPER = (
    "The keeper of Karsk Point wrote everything in a green ledger. Ships, storms and visitors all "
    "went into it. When the lamp was automated, the keeper of Karsk Point took the green "
    "ledger home."
)
FORGETTING = Example(
    Message("A model that forgets a name"),
    Message(
        "With five induction heads given their means, the second “Point” is a surprise. Zero "
        "harms other words instead."
    ),
    State(
        text=KEEPER,
        head=(5, 5),
        view=View.READ,
        masks=of_heads([(5, 1), (5, 5), (6, 9), (7, 2), (7, 10)], Mode.MEAN),
    ).choosing(ReadChoices(Tint.HARM)),
)
