"""The user's work in a State, as named parts, and which of them one action has replaced."""

from collections import Counter
from collections.abc import Hashable, Iterator
from dataclasses import astuple, fields
from functools import cache
from typing import NamedTuple, TypeAlias, cast

from headscope.explorer.document.masks import MaskEntry, MaskList
from headscope.explorer.document.splice import Splice
from headscope.explorer.document.state import Pair, Question, State
from headscope.explorer.registry import View
from headscope.models.designs.design import Design
from headscope.models.tokenizers.base import Anchor, KeptToken

WorkParts: TypeAlias = dict[str, Hashable]
"""Each part of the work by its name: a field of the State, or a view's field of free text."""

SENTENCE_LENGTH = 40  # characters; removing this many at once is never just an edit


class _TextField(NamedTuple):
    """A field of free text in a view's choices."""

    choices_class: type
    name: str


def work_parts(state: State) -> WorkParts:
    """Returns the State's own fields of work, and the text that the user typed into views."""
    typed_into_views = {
        name: getattr(state.of(field.choices_class), field.name)
        for name, field in _text_fields().items()
    }
    return state.work_fields | typed_into_views


def content_key(state: State) -> Hashable:
    """Returns a value that is equal for two States if they have the same model and work."""
    return state.model, *work_parts(state).values()


def changed_parts(before: WorkParts, after: WorkParts) -> WorkParts:
    """Returns the parts that differ, with the values that they had before."""
    return {name: old for name, old in before.items() if old != after[name]}


def replaced_parts(before: WorkParts, after: WorkParts) -> WorkParts:
    """Returns the parts that lost more than one edit would, with the values that they had before.

    An edit removes one number, one mask of a head or a link, or a small part of a text.
    """
    changed = changed_parts(before, after)
    replaced = {
        name: old
        for name, old in changed.items()
        if _is_replaced(old, after[name]) and old not in after.values()  # as after a swap
    }
    breaks_masks = _count_broken_masks(after["masks"]) > _count_broken_masks(before["masks"])
    if "text" in replaced and breaks_masks:
        replaced["masks"] = before["masks"]
    return replaced


def lacks_any_mask(masks: MaskList, earlier: MaskList) -> bool:
    """Whether one of the `earlier` masks is missing from `masks`, wherever its tokens now are."""

    def without_positions(entry: MaskEntry) -> Hashable:
        return entry.name, entry.value, entry.table, len(entry.tokens), len(entry.keys)

    return bool(Counter(map(without_positions, earlier)) - Counter(map(without_positions, masks)))


def _count_broken_masks(masks: Hashable) -> int:
    """Returns how many masks have lost a token."""
    return sum(entry.has_deleted_token for entry in cast("MaskList", masks))


def _is_replaced(old: object, new: object) -> bool:
    if old == new:
        return False
    if isinstance(old, str):
        removed = Splice.between(old, new if isinstance(new, str) else "").removed
        return removed > 1 and removed >= min(len(old) / 2, SENTENCE_LENGTH)
    if isinstance(old, tuple):
        removed_items = Counter(_items(old)) - Counter(_items(new))
        return removed_items.total() > 1 or _is_rewritten_table(old, new)
    if isinstance(old, Question | Design):
        names = (field.name for field in fields(old))
        return any(_is_replaced(getattr(old, name), getattr(new, name, None)) for name in names)
    return False


def _is_rewritten_table(old: tuple[object, ...], new: object) -> bool:
    """Whether a table of the same shape has other numbers in more than one place."""
    if not (isinstance(new, tuple) and len(old) == len(new) and isinstance(old[0], tuple)):
        return False
    return sum(a != b for a, b in zip(_items(old), _items(new), strict=False)) > 1


def _items(value: object) -> Iterator[Hashable]:
    """Yields the items that a user enters one at a time: a table's cells, or the masks' sites."""
    if isinstance(value, Anchor | KeptToken):  # they only follow their text
        return
    if isinstance(value, Pair):
        yield from astuple(value)
    elif isinstance(value, MaskEntry):
        site = value.layers, value.part, hash(value.table)
        yield site
        if len(value.tokens) > 1 or len(value.keys) > 1:
            yield site, "several tokens"
    elif isinstance(value, tuple):
        for item in value:
            yield from _items(item)
    else:
        yield value


@cache
def _text_fields() -> dict[str, _TextField]:
    return {
        f"{view.value}.{field.name}": _TextField(view.choices, field.name)
        for view in View
        if view.choices
        for field in fields(view.choices)
        if field.type is str
    }
