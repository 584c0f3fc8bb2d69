"""The Request that goes to the worker and the Frame that comes back. Imports no torch."""

from __future__ import annotations

from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from headscope.explorer.compute.scheduler import JobOrders, Plan, Task
from headscope.explorer.document.mask_placing import PlacedMasks, place_masks
from headscope.explorer.document.model_choice import ModelChoice, OtherModel, Weights
from headscope.explorer.document.state import State
from headscope.explorer.registry import View
from headscope.language import Message
from headscope.models.analysis.pairing import Pairing
from headscope.models.core.config import Config
from headscope.models.core.scoring import Scoring
from headscope.models.core.sinks import attention_sinks
from headscope.models.heads import Head
from headscope.models.masks import OFF, Masks, MaskValue
from headscope.models.tokenizers.base import Tokenizer, Tokens

if TYPE_CHECKING:
    from headscope.explorer.compute.grid import GridArrays
    from headscope.explorer.compute.link_effects import LinkEffects
    from headscope.explorer.compute.results import FoundPassages, NoResult, ResolvedQuestion
    from headscope.explorer.compute.second_model import ModelBInfo
    from headscope.explorer.compute.timeline_cursor import TimelineInfo
    from headscope.explorer.compute.wall import WallArrays
    from headscope.models.analysis.attribution.influential_head import InfluentialHead
    from headscope.models.analysis.one_head.token_links import HeadLink
    from headscope.models.analysis.one_head.vectors import HeadArrays
    from headscope.models.analysis.passages.passage import Passage
    from headscope.models.analysis.predictions import Perplexity, Predictions, PredictionShift
    from headscope.models.rules.rule import Overlap, Rule
    from headscope.models.rules.traits import Traits
    from headscope.models.runs.loaded import ModelMetadata

SLOW = 0.25  # seconds, after which old numbers are dimmed and new ones come a part at a time
LITTLE = 0.05  # total variation; masks that move the probabilities less change almost nothing
SEES_FUTURE = Message(
    "This head sees the future, so this view cannot be used. In Make a head → By hand, switch on "
    "“Hide the future”."
)
STILL_OPENING = Message("The model is still opening. Save again in a moment.")
NOT_YET = Message("The results are still being computed. Try again in a moment.")


@dataclass(frozen=True)
class Request:
    """Asks the worker for a State's Frames, with the user's orders on long jobs."""

    state: State
    orders: JobOrders = field(default_factory=JobOrders)
    # Asks for a Preview of the chosen head, as after a keystroke or while a link is dragged.
    wants_preview: bool = False
    allowed_download: OtherModel | None = (
        None  # a model B that the user has named, so it may be downloaded
    )


@dataclass(frozen=True)
class Pause:
    """Asks the worker to wait before it starts long work, in case another request comes."""

    seconds: float


@dataclass(frozen=True, eq=False)
class Preview:
    """An early Frame for the grid and the arcs alone. The other panels keep what they show."""

    frame: Frame


@dataclass(frozen=True, eq=False)
class ModelInfo:
    """What the window may know of the open model."""

    choice: ModelChoice
    config: Config
    metadata: ModelMetadata
    tokenizer: Tokenizer
    max_tokens: int
    start_token: str  # the start token's label and id, or empty if there is none
    parts: frozenset[str]  # the names of a head's parameters


@dataclass(frozen=True, eq=False)
class Focus:
    """The results for the chosen head and token, which exist once that head's layer is done."""

    position: int
    second: int | None
    head: HeadArrays
    grid: GridArrays
    fit: Overlap | None  # how well the chosen head's rule fits this text
    predictions: Predictions | None  # none in an early Frame, or if the view does not show them
    predicted_after: int  # the chosen token, but in an open passage its last
    # How the masks, if there are any, move the prediction at the text's end.
    shift: PredictionShift | None
    passages: FoundPassages | None  # where the head matters; None if the card does not show them
    open_passage: Passage | None  # the head's passage that is the text on show, if any
    question: ResolvedQuestion | NoResult | None  # None if the view asks no question
    links_by_key: dict[int, list[HeadLink]] | None  # in any head; None if they are not shown
    view: object  # the view's result; None while it lacks the layers that it needs
    tab: object  # the same, or if the view is a fold, the result of the view around it


@dataclass(frozen=True, eq=False)
class Frame:
    """All that the panels draw for one State. It holds no Trace, so old ones can be freed."""

    state: State
    model_info: ModelInfo
    a: Tokens
    b: Tokens | None
    n_layers_done: int  # how many layers are done; an early Frame has only what those can give
    wall: WallArrays | None  # none unless the view has the heads beside it
    focus: Focus | None
    masks: Masks  # those in force, the slider's included
    link_effects: LinkEffects | None = None  # if the grid or the wall shows that
    waiting: frozenset[Task] = frozenset()  # tasks that must finish before all masks apply
    rules: dict[Head, Rule] = field(default_factory=dict)
    rule_order: list[Head] = field(default_factory=list)  # in the order that rules replace them
    traits: Traits = field(default_factory=dict)
    perplexity: Perplexity | None = None
    suggested_head: InfluentialHead | None = (
        None  # a head to ablate, if the masks change almost nothing
    )
    completed_tokens: Tokens | None = (
        None  # the shown text, finished, if it ends within a character
    )
    timeline: TimelineInfo | None = None
    other: ModelBInfo | None = None  # if B is a model
    plan: Plan = field(default_factory=Plan)

    @cached_property
    def sinks(self) -> NDArray[np.bool_]:
        """[T]: which keys are the chosen head's attention sinks. The Frame must have a focus."""
        assert self.focus
        return attention_sinks(self.focus.head.value, has_start=self.tokens.has_start)

    @property
    def shows_other_model(self) -> bool:
        """Whether every number is model B's, and the Frame's ModelInfo describes that model."""
        return self.state.shows_other_model and bool(self.other and self.other.metadata)

    @property
    def weights(self) -> Weights:
        """Returns the fingerprints and revisions of model A, and of model B if that is open."""
        metadata_a = self.other.first if self.other else self.model_info.metadata
        metadata_b = self.other.metadata if self.other else None
        if metadata_b is None:
            return Weights(metadata_a.fingerprint, metadata_a.revision)
        return Weights(
            metadata_a.fingerprint, metadata_a.revision, metadata_b.fingerprint, metadata_b.revision
        )

    @property
    def is_complete(self) -> bool:
        """Whether every layer is done."""
        return self.n_layers_done == self.model_info.config.n_layers

    @property
    def needs_hidden_future(self) -> bool:
        """Whether the view has no numbers because the model sees the future."""
        return not self.model_info.config.causal and self.state.view is not View.HAND

    @property
    def tokens(self) -> Tokens:
        """Returns the tokens of the shown text."""
        return self.b if self.b is not None and self.state.shows_b else self.a

    @cached_property
    def pairing(self) -> Pairing | None:
        return None if self.b is None else Pairing(self.a.ids, self.b.ids)

    @property
    def subtracts(self) -> bool:
        """Whether the numbers are those of A minus those of B."""
        return self.state.shows_difference and bool(self.b)

    @property
    def placed(self) -> tuple[PlacedMasks, ...]:
        """Returns the user's masks placed on A, and then on B if there is one."""
        texts = [None] if self.b is None else [None, self.b]
        run = self.state.a
        config = self.model_info.config
        return tuple(place_masks(run.masks, config, self.a, b, run.memory) for b in texts)

    @property
    def head_value(self) -> MaskValue | None:
        """Returns what the chosen head is set to at the chosen token, if anything."""
        return self.masks.value_at(self.state.head, self.focus.position if self.focus else None)

    @property
    def head_is_off(self) -> bool:
        """Whether a mask keeps the chosen token's weights from having any effect."""
        return self.head_value in OFF

    @property
    def row_is_held(self) -> bool:
        """Whether the user holds or cuts a link of the chosen token, in the chosen head."""
        return bool(self.focus and self.masks.holds_row(self.state.head, self.focus.position))

    @property
    def view_is_busy(self) -> bool:
        """Whether the view has work left, running or not."""
        return Task.VIEW in self.plan.left

    @property
    def running(self) -> Task | None:
        return self.plan.running

    @property
    def stopped(self) -> frozenset[Task]:
        """Returns the tasks that are wanted, but were cancelled or wait to be started."""
        return frozenset(self.plan.stopped)

    @property
    def scoring(self) -> Scoring:
        """Returns how the chosen head's layer turns q·k into weights."""
        return self.masks.scoring(self.model_info.config, self.state.head[0])
