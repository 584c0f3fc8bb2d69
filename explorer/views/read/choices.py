"""What the user can choose in the Read view, and its example."""

from dataclasses import dataclass, replace
from enum import StrEnum
from typing import Self

from headscope.explorer.document.example import Example
from headscope.explorer.document.fields import Mark
from headscope.explorer.document.splice import Splice
from headscope.explorer.document.state import State
from headscope.explorer.registry import View
from headscope.language import Message
from headscope.models.core.config import Config
from headscope.models.core.scoring import Memory
from headscope.models.heads import Head
from headscope.models.tokenizers.base import Anchor


class Tint(StrEnum):
    """The number by which the Read view tints each token."""

    ATTENTION = "attention"  # the weight that the token gets from the chosen token or span
    SURPRISE = "surprise"  # the model's loss on the token
    HARM = "harm"  # how much the masks add to that loss
    AWAKE = "awake"  # how much of the token's attention is off the attention sinks
    # Its share of all the attention that the chosen head, its layer, or all heads give.
    RECEIVED_IN_HEAD = "received in head"
    RECEIVED_IN_LAYER = "received in layer"
    RECEIVED = "received"

    @property
    def is_received(self) -> bool:
        return self in (Tint.RECEIVED_IN_HEAD, Tint.RECEIVED_IN_LAYER, Tint.RECEIVED)

    def heads(self, config: Config, chosen: Head) -> tuple[Head, ...]:
        """Returns the heads whose attention is counted, for a tint of what is received."""
        if self is Tint.RECEIVED_IN_HEAD:
            return (chosen,)
        heads = filter(config.has_head, config.all_heads)
        return tuple(head for head in heads if self is Tint.RECEIVED or head[0] == chosen[0])


def memory_lengths(n_tokens: int, memory: Memory | None) -> list[int]:
    """Returns the lengths to offer: the powers of two that forget something, and the one in use."""
    powers = {2**exponent for exponent in range(1, max(n_tokens - 1, 0).bit_length())}
    return sorted(powers | {memory.last} if memory else powers)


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
        "With a memory of 16 tokens, “Karsk Point” is as new the second time. Drag Memory to 32, "
        "and it is known again."
    ),
    State(text=KEEPER, head=(5, 5), view=View.READ, memory=Memory(1, 16)).choosing(
        ReadChoices(Tint.HARM)
    ),
)
