"""What the user can choose in “Why there?”, and its example."""

from dataclasses import dataclass, replace
from typing import Self

from headscope.explorer.document.example import Example
from headscope.explorer.document.fields import Mark, NamedHead
from headscope.explorer.document.splice import Splice
from headscope.explorer.document.state import State
from headscope.explorer.registry import View
from headscope.language import Message

MAX_TRAIL_LENGTH = 50


@dataclass(frozen=True)
class Visit:
    """A head and tokens that the user moved on from, to which Back returns."""

    head: NamedHead
    pinned: Mark | None = None
    second: Mark | None = None
    versus: Mark | None = None

    def carried(self, splice: Splice) -> "Visit":
        """Returns the visit with its tokens where they are after an edit of the text."""
        return Visit(
            self.head,
            pinned=splice.carry(self.pinned),
            second=splice.carry(self.second),
            versus=splice.carry(self.versus),
        )


@dataclass(frozen=True)
class SourcesChoices:
    """The key that “Why there?” compares with, and the trail of heads visited."""

    versus: Mark | None = None  # the key to compare with; by default, the others' mean
    trail: tuple[Visit, ...] = ()

    def carried(self, splice: Splice) -> Self:
        trail = tuple(visit.carried(splice) for visit in self.trail)
        return replace(self, versus=splice.carry(self.versus), trail=trail)


CHOICES = SourcesChoices


INDUCTION = Example(
    Message("One head feeds another"),
    Message("Click L4 H11: it told “ley” which token came before it."),
    State(text="Mr Dursley was the director of a firm. Mr Durs", head=(5, 5), view=View.SOURCES),
)
