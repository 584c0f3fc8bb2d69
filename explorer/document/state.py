"""All that the user chose, as one frozen value. Imports neither torch nor Qt."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, fields, replace
from enum import StrEnum
from functools import partial
from typing import Annotated, Any, Self, TypeAlias, TypeVar

from headscope.explorer.document import codec
from headscope.explorer.document.codec import Count, Spelling
from headscope.explorer.document.splice import Splice
from headscope.explorer.registry import View
from headscope.models.core.config import Config
from headscope.models.core.scoring import Stage
from headscope.models.heads import Head, Mode, head_name, parse_head
from headscope.models.tokenizers.base import Anchor

C = TypeVar("C")

Part: TypeAlias = str | type
"""Names a piece of a State: a field, or the class of a view's choices."""


def _read_masks(value: object) -> tuple[tuple[Head, Mode], ...]:
    masks = {parse_head(head): codec.read(Mode, mode) for head, mode in codec.items(value)}
    return tuple(sorted(masks.items()))


def _read_anchor(value: object) -> Anchor:
    known = {"character": Annotated[int, Spelling(partial(codec.whole, -1), int)], "piece": int}
    return Anchor(-1)._replace(**codec.read_fields(known, value))


NamedHead: TypeAlias = Annotated[
    Head, Spelling(lambda name: parse_head(codec.read(str, name)), head_name)
]
SortedMasks: TypeAlias = Annotated[
    tuple[tuple[Head, Mode], ...],
    Spelling(_read_masks, lambda masks: {head_name(head): mode for head, mode in masks}),
]
Mark: TypeAlias = Annotated[Anchor, Spelling(_read_anchor, Anchor._asdict)]


class Pattern(StrEnum):
    """Whose weights the grid shows."""

    USED = "used"
    RULE = "rule"
    CHANGE = "change"


class Show(StrEnum):
    """What the wall shows of each head."""

    PATTERN = "pattern"
    LINK = "link"
    CHANGE = "change"
    KIND = "kind"


@dataclass(frozen=True)
class ModelChoice:
    source: str = "gpt2"
    n_heads: Count | None = None


@dataclass(frozen=True)
class GridChoices:
    stage: Stage = Stage.SOFTMAX
    pattern: Pattern = Pattern.USED


@dataclass(frozen=True)
class WallChoices:
    show: Show = Show.PATTERN


# These fields are the user's work, which undo and the autosave look after. The rest is looking.
WORK = ("text", "start_token", "masks", "rule_heads")


@dataclass(frozen=True)
class State:
    model: ModelChoice = field(default_factory=ModelChoice)
    text: str = "The fat cat sat on the mat"
    start_token: bool = True
    masks: SortedMasks = ()
    rule_heads: int = 0  # how many of the safest heads are replaced by their rules
    head: NamedHead = (3, 2)
    pinned: Mark | None = None  # with none, the chosen token is the last
    second: Mark | None = None
    hide_start: bool = False
    view: View = View.STEPS
    grid: GridChoices = field(default_factory=GridChoices)
    wall: WallChoices = field(default_factory=WallChoices)
    choices: tuple[Any, ...] = ()  # the views' own, where they are not the defaults; see `of`

    @property
    def work(self) -> tuple[object, ...]:
        return tuple(getattr(self, name) for name in WORK)

    def of(self, kind: type[C]) -> C:
        """One view's choices."""
        return next((each for each in self.choices if type(each) is kind), None) or kind()

    def choosing(self, *choices: object) -> Self:
        latest = {type(each): each for each in (*self.choices, *choices)}
        kept = [each for kind, each in latest.items() if each != kind()]
        return replace(self, choices=tuple(sorted(kept, key=lambda each: type(each).__name__)))

    def differences(self, other: "State") -> set[Part]:
        parts: list[Part] = [each.name for each in fields(self) if each.name != "choices"]
        parts += map(type, self.choices + other.choices)
        return {part for part in parts if self.part(part) != other.part(part)}

    def part(self, part: Part) -> object:
        return getattr(self, part) if isinstance(part, str) else self.of(part)

    def with_parts(self, parts: Mapping[Part, Any]) -> Self:
        named = {name: value for name, value in parts.items() if isinstance(name, str)}
        return replace(self, **named).choosing(*(v for k, v in parts.items() if k not in named))

    def with_text(self, text: str, cursor: int | None = None) -> Self:
        """Marked tokens stay the same tokens. `cursor` is where the edit ended."""
        splice = Splice.between(self.text, text, cursor)
        pinned, second = splice.carry(self.pinned), splice.carry(self.second)
        return replace(self, text=text, pinned=pinned, second=second)

    def with_mask(self, heads: Iterable[Head], mode: Mode | None) -> Self:
        masks: dict[Head, Mode | None] = dict(self.masks)
        masks |= dict.fromkeys(heads, mode)
        return replace(self, masks=tuple(sorted((h, m) for h, m in masks.items() if m)))

    def fitted(self, model: ModelChoice, config: Config) -> Self:
        """This State as one model can show it. The original keeps what does not fit."""
        layers, heads = config.layers, config.heads
        layer, head = self.head
        return replace(
            self,
            model=model,
            head=(min(layer, layers - 1), head if head < heads else 0),
            masks=tuple(mask for mask in self.masks if mask[0][0] < layers and mask[0][1] < heads),
            rule_heads=min(self.rule_heads, layers * heads),
        )
