"""The user's work in a State, as named parts, and which of them one action has replaced."""

from collections import Counter
from collections.abc import Hashable, Iterator
from dataclasses import astuple, fields
from functools import cache
from typing import TypeAlias, cast

from headscope.explorer.document.masks import MaskEntry, MaskList
from headscope.explorer.document.splice import Splice
from headscope.explorer.document.state import WORK, Pair, Question, State
from headscope.explorer.registry import View
from headscope.models.designs.design import Design
from headscope.models.tokenizers.base import Anchor, KeptToken

Work: TypeAlias = dict[str, Hashable]
"""Each part of the work by its name: a field of the State, or a view's field of free text."""

SENTENCE = 40  # characters; removing this many at a stroke is more than an edit, in any text


def work_in(state: State) -> Work:
    work = {name: getattr(state, name) for name in WORK}
    for name, (choices, field) in _text_fields().items():
        work[name] = getattr(state.of(choices), field)
    return work


def changed_parts(before: Work, after: Work) -> Work:
    """Returns the parts that differ, with the values that they had before."""
    return {name: old for name, old in before.items() if old != after[name]}


def replaced_parts(before: Work, after: Work) -> Work:
    """Returns the parts that lost more than an edit takes, with the values that they had before.

    An edit takes one number, one mask of a head or a link, or a small part of a text.
    """
    changed = changed_parts(before, after)
    replaced = {
        name: old
        for name, old in changed.items()
        if _is_replaced(old, after[name]) and old not in after.values()  # as after a swap
    }
    if "text" in replaced and _lost_tokens(after["masks"]) > _lost_tokens(before["masks"]):
        replaced["masks"] = before["masks"]
    return replaced


def lacks_any(masks: MaskList, earlier: MaskList) -> bool:
    """Whether one of the `earlier` masks is missing from `masks`, wherever its tokens now are."""

    def unplaced(entry: MaskEntry) -> Hashable:
        return entry.name, entry.value, entry.table, len(entry.tokens), len(entry.keys)

    return bool(Counter(map(unplaced, earlier)) - Counter(map(unplaced, masks)))


def _lost_tokens(masks: Hashable) -> int:
    return sum(entry.has_lost_a_token for entry in cast("MaskList", masks))


def _is_replaced(old: object, new: object) -> bool:
    if old == new:
        return False
    if isinstance(old, str):
        removed = Splice.between(old, new if isinstance(new, str) else "").removed
        return removed > 1 and removed >= min(len(old) / 2, SENTENCE)
    if isinstance(old, tuple):
        return (Counter(_items(old)) - Counter(_items(new))).total() > 1 or _is_moved(old, new)
    if isinstance(old, Question | Design):
        names = (field.name for field in fields(old))
        return any(_is_replaced(getattr(old, name), getattr(new, name, None)) for name in names)
    return False


def _is_moved(old: tuple[object, ...], new: object) -> bool:
    """Whether a table of the same shape has other numbers in more than one place."""
    if not (isinstance(new, tuple) and len(old) == len(new) and isinstance(old[0], tuple)):
        return False
    return sum(a != b for a, b in zip(_items(old), _items(new), strict=False)) > 1


def _items(value: object) -> Iterator[Hashable]:
    """Yields what a person gave one by one: the cells of a table, or the sites of some masks."""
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
        for each in value:
            yield from _items(each)
    else:
        yield value


@cache
def _text_fields() -> dict[str, tuple[type, str]]:
    return {
        f"{view.value}.{field.name}": (view.choices, field.name)
        for view in View
        if view.choices
        for field in fields(view.choices)
        if field.type is str
    }
