"""The user's list of masks. Its tokens are anchors in text A, so they follow it as it is edited.

`mask_placing.py` turns the list into the `Masks` of one run.
"""

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from typing import Annotated, Final, Literal, NamedTuple, Self, TypeAlias

from pydantic import Field

from headscope.explorer.document.fields import Mark, Whole
from headscope.explorer.document.splice import Splice
from headscope.language import Message
from headscope.models.errors import HeadscopeError
from headscope.models.heads import Head
from headscope.models.limits import MAX_LINKS, MAX_STRENGTH, MAX_TABLE_ROWS
from headscope.models.masks import MaskValue, Mode
from headscope.models.tokenizers.base import Anchor

ALL: Final = "all"
MLP: Final = "mlp"
CUT = 0.0
MUTE = Mode.MEAN
UNCHANGED = 1.0
Part: TypeAlias = Whole | Literal["all", "mlp"]
"""A head of a layer, all of its heads, or its MLP."""


class Whereabouts(NamedTuple):
    """Where a mask's tokens were in an earlier text."""

    text: str
    tokens: tuple[Mark | None, ...]
    keys: tuple[Mark | None, ...]


@dataclass(frozen=True)
class MaskEntry:
    """One line of the list: a part of some layers, perhaps only at some tokens, and its value.

    With `keys`, it masks the links from the tokens to those. With a `table`, the keys name its
    rows and its columns. A token that was deleted is None.
    """

    layers: tuple[Whole, Whole]  # the first and the last
    part: Part
    value: Mode | float = Mode.ZERO
    tokens: tuple[Mark | None, ...] = ()  # with none, every token
    keys: tuple[Mark | None, ...] = ()
    table: tuple[tuple[float, ...], ...] = ()  # each row ends at its own token, and is not scaled
    on: bool = True
    # It finds its tokens again by this. It is never saved, since it holds text that was deleted.
    last_seen: Annotated[Whereabouts | None, Field(exclude=True)] = field(
        default=None, compare=False, repr=False
    )

    def __post_init__(self) -> None:
        if problem := self._problem():
            raise HeadscopeError(problem)

    @classmethod
    def of_head(cls, head: Head, value: MaskValue = Mode.ZERO) -> Self:
        return cls((head[0], head[0]), head[1], value)

    @property
    def names_tokens(self) -> bool:
        return bool(self.tokens or self.keys)

    @property
    def has_lost_a_token(self) -> bool:
        return None in self.tokens or None in self.keys

    @property
    def is_of_links(self) -> bool:
        return bool(self.keys) and not self.table

    @property
    def layer_range(self) -> range:
        return range(self.layers[0], self.layers[1] + 1)

    @property
    def name(self) -> str:
        """Returns its part in words, as in “layer 3, head 2” or “layers 8 to 10, every head”."""
        first, last = self.layers
        layers = (
            Message("layer {layer}", layer=first)
            if first == last
            else Message("layers {first} to {last}", first=first, last=last)
        )
        part = {ALL: Message("every head"), MLP: Message("the MLP")}.get(
            str(self.part), Message("head {number}", number=self.part)
        )
        return Message("{layers}, {part}", layers=layers, part=part)

    @property
    def narrowness(self) -> tuple[bool, int, int]:
        """Orders the entries so that, of two at one site, the narrower comes later and wins."""
        return self.part != ALL, -len(self.layer_range), -len(self.tokens) * max(len(self.keys), 1)

    def takes_the_place_of(self, other: "MaskEntry") -> bool:
        if (self.layers, self.part, bool(self.table)) != (
            other.layers,
            other.part,
            bool(other.table),
        ):
            return False
        return bool(self.table) or (self.tokens, self.keys) == (other.tokens, other.keys)

    def _problem(self) -> str:
        number = None if isinstance(self.value, Mode) else self.value
        if self.layers[0] > self.layers[1]:
            return Message("A range of layers goes from the lower to the higher.")
        if self.part == MLP and (self.keys or self.value is Mode.RULE):
            return Message("An MLP has no links and no rule. Give it zero, its mean or a strength.")
        if self.table:
            return self._problem_of_table()
        if not self.keys:
            is_usable = number is None or abs(number) <= MAX_STRENGTH
            return (
                "" if is_usable else Message("A strength must be a number within a million of 0.")
            )
        if not (self.value is MUTE or (number is not None and 0 <= number <= 1)):
            return Message("A link can be cut, muted, or held at a weight from 0 to 1.")
        if not self.tokens:
            return Message("Choose the tokens whose links are to be masked.")
        count = len(self.layer_range) * len(self.tokens) * len(self.keys)
        return (
            Message(
                "One mask takes up to {max_links:,} links, not {count:,}.",
                max_links=MAX_LINKS,
                count=count,
            )
            if count > MAX_LINKS
            else ""
        )

    def _problem_of_table(self) -> str:
        if len(self.layer_range) > 1 or self.part == ALL:
            return Message("A table of weights is for one head.")
        if len(self.table) > MAX_TABLE_ROWS:
            return Message(
                "A table of weights takes up to {max_table_rows} rows. Shorten the text.",
                max_table_rows=MAX_TABLE_ROWS,
            )
        if list(map(len, self.table)) != list(range(1, len(self.keys) + 1)):
            return Message("A table needs a row for each of its tokens, which ends at that token.")
        for n, row in enumerate(self.table, 1):
            if min(row) < 0 or not math.isfinite(sum(row)):
                return Message(
                    "Row {number} has a number that is no weight. Give finite numbers, from 0 up.",
                    number=n,
                )
        return ""


MaskList: TypeAlias = tuple[MaskEntry, ...]


def of_heads(heads: Iterable[Head], value: MaskValue = Mode.ZERO) -> MaskList:
    return tuple(MaskEntry.of_head(head, value) for head in heads)


def with_entry(entries: MaskList, new: MaskEntry) -> MaskList:
    """Returns the list with one more entry, which replaces any that is on the same site."""
    if any(map(new.takes_the_place_of, entries)):
        return tuple(dict.fromkeys(new if new.takes_the_place_of(x) else x for x in entries))
    return (*entries, new)


def carried(entries: MaskList, carry: Callable[[Anchor | None], Anchor | None]) -> MaskList:
    """Returns the list with its tokens moved, as by an edit of the text."""

    def moved(entry: MaskEntry) -> MaskEntry:
        tokens = tuple(map(carry, entry.tokens))
        keys = tuple(map(carry, entry.keys))
        is_still = (tokens, keys) == (entry.tokens, entry.keys)
        return entry if is_still else replace(entry, tokens=tokens, keys=keys)

    return tuple(map(moved, entries))


def edited(entries: MaskList, splice: Splice) -> MaskList:
    """Returns the list after an edit. A mask whose tokens are pasted back is on them again."""

    def follow(entry: MaskEntry) -> MaskEntry:
        (moved,) = carried((entry,), splice.carry)
        if not moved.has_lost_a_token:
            return moved
        if not entry.has_lost_a_token:
            return replace(moved, last_seen=Whereabouts(splice.old, entry.tokens, entry.keys))
        return _found_again(moved, splice) or moved

    return tuple(map(follow, entries))


def exchanged(
    entries: MaskList, a: str, b: str, across: Callable[[Anchor | None], Anchor | None]
) -> MaskList:
    """Returns the list on text B, as that takes A's place. A second exchange undoes it exactly."""

    def follow(entry: MaskEntry) -> MaskEntry:
        seen = entry.last_seen
        if seen and seen.text == b != a:
            moved = replace(entry, tokens=seen.tokens, keys=seen.keys)
        else:
            (moved,) = carried((entry,), across)
        if entry.has_lost_a_token:
            return moved
        return replace(moved, last_seen=Whereabouts(a, entry.tokens, entry.keys))

    return tuple(map(follow, entries))


def _found_again(entry: MaskEntry, splice: Splice) -> MaskEntry | None:
    """Returns a mask on the tokens that it lost, if an edit has just put them all back."""
    seen = entry.last_seen
    if seen is None or splice.inserted < 2:
        return None
    then = replace(entry, tokens=seen.tokens, keys=seen.keys)
    (found,) = carried((then,), Splice.between(seen.text, splice.new).carry)
    for now, again in zip(entry.tokens + entry.keys, found.tokens + found.keys, strict=True):
        if again is None or not (now or splice.start <= again.character < splice.new_end):
            return None
    return found


def value_of(entries: MaskList, layer: int, part: Part) -> MaskValue | None:
    """Returns what a part of a layer is set to at every token, or None if it is left as it is."""
    parts = (MLP,) if part == MLP else (part, ALL)
    own = [x for x in entries if x.on and not x.names_tokens and x.part in parts]
    own = sorted((x for x in own if layer in x.layer_range), key=lambda x: x.narrowness)
    return own[-1].value if own and own[-1].value != UNCHANGED else None


def with_value(entries: MaskList, layer: int, part: Part, value: MaskValue | None) -> MaskList:
    """Sets a part of a layer at every token. None frees it, from any wider entry too."""
    entry = MaskEntry((layer, layer), part, UNCHANGED if value is None else value)
    others = tuple(x for x in entries if not entry.takes_the_place_of(x))
    is_needless = entry.value == UNCHANGED and value_of(others, layer, part) is None
    return others if is_needless else with_entry(entries, entry)
