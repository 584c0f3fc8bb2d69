"""What goes to the worker and what comes back. Imports no torch."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from enum import Enum
from typing import TYPE_CHECKING

from headscope.explorer.state import ModelChoice, State

if TYPE_CHECKING:
    from headscope.explorer.frames.effects import Effects
    from headscope.explorer.frames.head import GridArrays, HeadArrays
    from headscope.explorer.frames.layers import Layers
    from headscope.explorer.frames.predictions import Predictions
    from headscope.explorer.frames.space import Space
    from headscope.explorer.frames.steps import Walk
    from headscope.explorer.frames.wall import WallArrays
    from headscope.models.core.config import Config
    from headscope.models.heads import Head, Masks
    from headscope.models.rules.rule import Rule
    from headscope.models.runs.loaded import About
    from headscope.models.tokenizers.base import Tokens


class Task(Enum):
    """Long work, which gives way to live updates and can be cancelled."""

    MEANS = "measuring the means"
    SWEEP = "the sweep"
    PERPLEXITY = "scoring the text"
    RULES = "fitting the rules"


@dataclass(frozen=True)
class Request:
    state: State
    paused: frozenset[Task] = frozenset()
    started: State | None = None  # the State in which the user started a long sweep

    def following(self, state: State) -> Request:
        """Cancelling a sweep or a score cancels that one. The next question is a new one."""
        over = set() if state.asks_as(self.state) else {Task.SWEEP, Task.PERPLEXITY}
        return replace(self, state=state, paused=self.paused - over)


@dataclass(frozen=True, eq=False)
class Opened:
    """What the window may know of the open model."""

    choice: ModelChoice
    config: Config
    about: About
    max_tokens: int


@dataclass(frozen=True)
class Perplexity:
    untouched: float
    masked: float
    means: float  # with the slider's heads given their means instead


@dataclass(frozen=True, eq=False)
class Focus:
    """What there is to draw once there is a token."""

    position: int
    second: int | None
    head: HeadArrays
    grid: GridArrays
    wall: WallArrays
    predictions: Predictions
    view: Walk | Space | Layers | Effects  # only the one on screen is computed


@dataclass(frozen=True, eq=False)
class Frame:
    """All that the panels draw for one State. It holds no Trace, so old ones can be freed."""

    state: State
    opened: Opened
    tokens: Tokens
    focus: Focus | None
    masks: Masks  # those in force, the slider's included
    waiting: frozenset[Task] = frozenset()  # what the other masks need first
    rules: dict[Head, Rule] = field(default_factory=dict)
    perplexity: Perplexity | None = None
    running: Task | None = None
    stopped: frozenset[Task] = frozenset()  # wanted, but cancelled or not yet started
