"""All that the user chose, as one frozen value. Imports neither torch nor Qt."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from enum import StrEnum
from typing import NamedTuple, Self

from headscope.models.core.config import Config
from headscope.models.heads import Head, Mode
from headscope.models.tokenizers.base import Anchor


class View(StrEnum):
    STEPS = "steps"
    SPACE = "space"
    LAYERS = "layers"
    EFFECTS = "effects"


class Stage(StrEnum):
    RAW = "raw"
    SCALED = "scaled"
    CAUSAL = "causal"
    SOFTMAX = "softmax"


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


class Method(StrEnum):
    DIRECT = "direct"
    ZERO = "zero"
    MEAN = "mean"
    PATCH = "patch"


@dataclass(frozen=True)
class ModelChoice:
    source: str = "gpt2"
    n_heads: int | None = None


@dataclass(frozen=True)
class GridChoices:
    stage: Stage = Stage.SOFTMAX
    pattern: Pattern = Pattern.USED


@dataclass(frozen=True)
class WallChoices:
    show: Show = Show.PATTERN


@dataclass(frozen=True)
class StepsChoices:
    centre_keys: bool = False


@dataclass(frozen=True)
class SpaceChoices:
    rank: int = 4
    axes: tuple[int, int] | None = None  # two named dimensions, in place of the query's direction


@dataclass(frozen=True)
class EffectsChoices:
    method: Method = Method.DIRECT
    target: str = ""  # by default, the unmasked model's top prediction
    rival: str = ""
    donor: str = ""  # the sentence that heads are patched in from


@dataclass(frozen=True)
class State:
    model: ModelChoice = field(default_factory=ModelChoice)
    text: str = "The fat cat sat on the mat"
    start_token: bool = True
    masks: tuple[tuple[Head, Mode], ...] = ()  # sorted by head
    rule_heads: int = 0  # how many of the safest heads are replaced by their rules
    head: Head = (3, 2)
    pinned: Anchor | None = None  # with none, the chosen token is the last
    second: Anchor | None = None
    hide_start: bool = False
    view: View = View.STEPS
    grid: GridChoices = field(default_factory=GridChoices)
    wall: WallChoices = field(default_factory=WallChoices)
    steps: StepsChoices = field(default_factory=StepsChoices)
    space: SpaceChoices = field(default_factory=SpaceChoices)
    effects: EffectsChoices = field(default_factory=EffectsChoices)

    def with_text(self, text: str, cursor: int | None = None) -> Self:
        """Marked tokens stay the same tokens. `cursor` is where the edit ended."""
        splice = Splice.between(self.text, text, cursor)
        pinned, second = splice.carry(self.pinned), splice.carry(self.second)
        return replace(self, text=text, pinned=pinned, second=second)

    def with_mask(self, heads: Iterable[Head], mode: Mode | None) -> Self:
        masks: dict[Head, Mode | None] = dict(self.masks)
        masks |= dict.fromkeys(heads, mode)
        return replace(self, masks=tuple(sorted((h, m) for h, m in masks.items() if m)))

    def asks_as(self, other: "State") -> bool:
        """Whether a sweep or a score for the one would serve the other."""
        question = ("text", "start_token", "masks", "rule_heads", "pinned", "effects")
        return all(getattr(self, name) == getattr(other, name) for name in question)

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


class Splice(NamedTuple):
    """An edit: the characters from `start` to `old_end` became those up to `new_end`."""

    start: int
    old_end: int
    new_end: int

    @classmethod
    def between(cls, old: str, new: str, cursor: int | None = None) -> "Splice":
        """In a text that repeats itself, only the cursor can say which copy is the new one."""
        tail = 0 if cursor is None else _common(old[::-1], new[cursor:][::-1])
        start = _common(old[: len(old) - tail], new[: len(new) - tail])
        tail = _common(old[start:][::-1], new[start:][::-1])
        return cls(start, len(old) - tail, len(new) - tail)

    def carry(self, anchor: Anchor | None) -> Anchor | None:
        """The same character after the edit, unless it was removed."""
        if anchor is None or anchor.character < self.start:
            return anchor
        if anchor.character < self.old_end:
            return None
        return anchor._replace(character=anchor.character + self.new_end - self.old_end)


def _common(a: str, b: str) -> int:
    """The length of the shared prefix, by bisection, since a text may have a million characters."""
    low, high = 0, min(len(a), len(b))
    while low < high:
        middle = (low + high + 1) // 2
        low, high = (middle, high) if a[low:middle] == b[low:middle] else (low, middle - 1)
    return low
