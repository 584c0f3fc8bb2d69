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


class EarlierAnchors(NamedTuple):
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
    # This lets it recover lost tokens. It is never saved, since it holds text that was deleted.
    last_seen: Annotated[EarlierAnchors | None, Field(exclude=True)] = field(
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
    def has_deleted_token(self) -> bool:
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
        if self.part == ALL:
            part = Message("every head")
        elif self.part == MLP:
            part = Message("the MLP")
        else:
            part = Message("head {number}", number=self.part)
        return Message("{layers}, {part}", layers=layers, part=part)

    @property
    def specificity(self) -> tuple[bool, int, int]:
        """Returns a sort key that puts the more specific of two entries later, so that it wins."""
        return self.part != ALL, -len(self.layer_range), -len(self.tokens) * max(len(self.keys), 1)

    def has_same_site(self, other: "MaskEntry") -> bool:
        """Whether two entries mask the same thing, so that a list may have only one of them."""
        if self.layers != other.layers or self.part != other.part:
            return False
        if self.table or other.table:
            return bool(self.table and other.table)
        return self.tokens == other.tokens and self.keys == other.keys

    def _problem(self) -> str:
        """Returns why this entry is invalid, or "" if it is valid."""
        number = None if isinstance(self.value, Mode) else self.value
        if self.layers[0] > self.layers[1]:
            return Message("A range of layers goes from the lower to the higher.")
        if self.part == MLP and (self.keys or self.value is Mode.RULE):
            return Message("An MLP has no links and no rule. Give it zero, its mean or a strength.")
        if self.table:
            return self._table_problem()
        if not self.keys:
            if number is None or abs(number) <= MAX_STRENGTH:
                return ""
            return Message("A strength must be a number within a million of 0.")
        if not (self.value is MUTE or (number is not None and 0 <= number <= 1)):
            return Message("A link can be muted, or held at a weight from 0 to 1.")
        if not self.tokens:
            return Message("Choose the tokens whose links are to be masked.")
        n_links = len(self.layer_range) * len(self.tokens) * len(self.keys)
        if n_links > MAX_LINKS:
            return Message(
                "One mask takes up to {max_links:,} links, not {count:,}.",
                max_links=MAX_LINKS,
                count=n_links,
            )
        return ""

    def _table_problem(self) -> str:
        if len(self.layer_range) > 1 or self.part == ALL:
            return Message("A table of weights is for one head.")
        if len(self.table) > MAX_TABLE_ROWS:
            return Message(
                "A table of weights takes up to {max_table_rows} rows. Shorten the text.",
                max_table_rows=MAX_TABLE_ROWS,
            )
        if [len(row) for row in self.table] != list(range(1, len(self.keys) + 1)):
            return Message("A table needs a row for each of its tokens, which ends at that token.")
        for row_number, row in enumerate(self.table, 1):
            if min(row) < 0 or not math.isfinite(sum(row)):
                return Message(
                    "Row {number} has a number that is no weight. Give finite numbers, from 0 up.",
                    number=row_number,
                )
        return ""


MaskList: TypeAlias = tuple[MaskEntry, ...]


def of_heads(heads: Iterable[Head], value: MaskValue = Mode.ZERO) -> MaskList:
    return tuple(MaskEntry.of_head(head, value) for head in heads)


def with_entry(entries: MaskList, new: MaskEntry) -> MaskList:
    """Returns the list with one more entry, which replaces any that is on the same site."""
    if any(new.has_same_site(entry) for entry in entries):
        replaced = (new if new.has_same_site(entry) else entry for entry in entries)
        return tuple(dict.fromkeys(replaced))  # without duplicates
    return (*entries, new)


def with_moved_tokens(
    entries: MaskList, move: Callable[[Anchor | None], Anchor | None]
) -> MaskList:
    """Returns the list with its tokens moved, as by an edit of the text."""
    return tuple(_move_entry(entry, move) for entry in entries)


def _move_entry(entry: MaskEntry, move: Callable[[Anchor | None], Anchor | None]) -> MaskEntry:
    tokens = tuple(map(move, entry.tokens))
    keys = tuple(map(move, entry.keys))
    if tokens == entry.tokens and keys == entry.keys:
        return entry
    return replace(entry, tokens=tokens, keys=keys)


def after_edit(entries: MaskList, splice: Splice) -> MaskList:
    """Returns the list after an edit. A mask whose tokens are pasted back is on them again."""

    def follow(entry: MaskEntry) -> MaskEntry:
        moved = _move_entry(entry, splice.carry)
        if not moved.has_deleted_token:
            return moved
        if not entry.has_deleted_token:
            return replace(moved, last_seen=EarlierAnchors(splice.old, entry.tokens, entry.keys))
        return _recover_tokens(moved, splice) or moved

    return tuple(map(follow, entries))


def after_swap(
    entries: MaskList, text_a: str, text_b: str, to_b: Callable[[Anchor | None], Anchor | None]
) -> MaskList:
    """Returns the list on text B, as that takes A's place. A second swap undoes it exactly."""

    def follow(entry: MaskEntry) -> MaskEntry:
        earlier = entry.last_seen
        if earlier and earlier.text == text_b and text_b != text_a:
            moved = replace(entry, tokens=earlier.tokens, keys=earlier.keys)
        else:
            moved = _move_entry(entry, to_b)
        if entry.has_deleted_token:
            return moved
        return replace(moved, last_seen=EarlierAnchors(text_a, entry.tokens, entry.keys))

    return tuple(map(follow, entries))


def _recover_tokens(entry: MaskEntry, splice: Splice) -> MaskEntry | None:
    """Returns a mask on the tokens that it lost, if an edit has just put them all back."""
    earlier = entry.last_seen
    if earlier is None or splice.inserted < 2:
        return None
    earlier_entry = replace(entry, tokens=earlier.tokens, keys=earlier.keys)
    recovered = _move_entry(earlier_entry, Splice.between(earlier.text, splice.new).carry)
    anchors = zip(entry.tokens + entry.keys, recovered.tokens + recovered.keys, strict=True)
    for current, candidate in anchors:
        if candidate is None:
            return None
        was_inserted = splice.start <= candidate.character < splice.new_end
        if current is None and not was_inserted:
            return None
    return recovered


def value_of(entries: MaskList, layer: int, part: Part) -> MaskValue | None:
    """Returns what a part of a layer is set to at every token, or None if it is left as it is."""
    parts = (MLP,) if part == MLP else (part, ALL)
    matching = [
        entry
        for entry in entries
        if entry.on
        and not entry.names_tokens
        and entry.part in parts
        and layer in entry.layer_range
    ]
    if not matching:
        return None
    matching.sort(key=lambda entry: entry.specificity)
    value = matching[-1].value
    return None if value == UNCHANGED else value


def with_value(entries: MaskList, layer: int, part: Part, value: MaskValue | None) -> MaskList:
    """Sets a part of a layer at every token. None unmasks it, even under a wider entry."""
    entry = MaskEntry((layer, layer), part, UNCHANGED if value is None else value)
    others = tuple(other for other in entries if not entry.has_same_site(other))
    is_redundant = entry.value == UNCHANGED and value_of(others, layer, part) is None
    return others if is_redundant else with_entry(entries, entry)
