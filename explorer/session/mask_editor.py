"""The verbs that change the user's list of masks. Tokens are positions in the text on show."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import TYPE_CHECKING, Protocol, runtime_checkable

from headscope.explorer.document.history import UndoLabel
from headscope.explorer.document.mask_placing import Misfit, Placed, mask_partners, place
from headscope.explorer.document.masks import (
    ALL,
    UNCHANGED,
    MaskEntry,
    MaskList,
    Part,
    carried,
    exchanged,
    value_of,
    with_entry,
    with_value,
)
from headscope.explorer.document.splice import Splice
from headscope.explorer.document.state import State
from headscope.explorer.tables.mask_tables import table_entry
from headscope.explorer.tables.typed_numbers import read_table
from headscope.models.errors import HeadscopeError
from headscope.models.heads import Head
from headscope.models.masks import NO_MASKS, MaskValue, Mode
from headscope.models.tokenizers.base import Anchor

if TYPE_CHECKING:
    from headscope.explorer.compute.frame import Frame


@runtime_checkable
class ShowsMask(Protocol):
    """The choices of a view that shows what one kind of mask would do."""

    @property
    def mask(self) -> Mode: ...


class Holder(Protocol):
    """What the editor needs of the Store."""

    latest: Frame | None

    @property
    def state(self) -> State: ...

    def set(self, state: State, label: UndoLabel | None = None, *, drag: object = None) -> None: ...


class MaskEditor:
    """Changes the masks in the Store's State. What cannot be done is said, and changes nothing."""

    def __init__(self, store: Holder, complain: Callable[[str], None]) -> None:
        self._store = store
        self._complain = complain
        self._drag: object = None

    @property
    def entries(self) -> MaskList:
        return self._store.state.masks

    def as_drawn(self, entries: MaskList) -> MaskList:
        """Returns entries on the text that is drawn, which may be a keystroke behind the State."""
        frame = self._store.latest
        text = self._store.state.a.text
        is_behind = frame is not None and frame.a.text != text
        return (
            carried(entries, Splice.between(text, frame.a.text).carry)
            if frame and is_behind
            else entries
        )

    def placed(self) -> Placed:
        """Returns the user's masks on the text that is drawn, without waiting for the worker."""
        if not (frame := self._store.latest):
            return Placed(NO_MASKS, {})
        b = frame.b if frame.state.shows_b else None
        return place(self.as_drawn(self._store.state.a.masks), frame.opened.config, frame.a, b)

    @contextmanager
    def reporting(self) -> Iterator[None]:
        """Shows in the banner why a change in the `with` block cannot be made."""
        try:
            yield
        except HeadscopeError as error:
            self._complain(str(error))

    # A drag, which is one step to undo.

    def grab(self) -> None:
        self._drag = object()

    def release(self) -> None:
        self._drag = None

    # Whole heads and MLPs.

    def set(self, layer: int, part: Part, value: MaskValue | None) -> None:
        self._apply(with_value(self.entries, layer, part, value))

    def turn(self, head: Head, strength: float) -> None:
        """Sets a strength from the dial. Its entry stays as a drag passes 1, so nothing jumps."""
        entries = with_value(self.entries, *head, strength)
        if self._drag:
            entries = with_entry(self.entries, MaskEntry.of_head(head, strength))
        self._apply(entries, None if self._drag else UndoLabel.SLIDER)

    def end_turn(self, head: Head) -> None:
        if value_of(self.entries, *head) is None:
            self.set(*head, None)
        self.release()

    def toggle(self, head: tuple[int, Part]) -> None:
        self.set(*head, self._mask_on_show if value_of(self.entries, *head) is None else None)

    def toggle_layer(self, layer: int) -> None:
        """Masks the rest of a layer's heads or, if all are masked, frees them."""
        self._apply(self._with_layer(layer, is_masked=bool(self._free_heads(layer))))

    def isolate(self, head: Head) -> None:
        """Masks the rest of the head's layer or, if that is so already, frees them."""
        entries = self._with_layer(head[0], is_masked=self._free_heads(head[0]) != [head[1]])
        self._apply(with_value(entries, *head, None))

    # Links.

    def set_link(self, query: int, key: int, value: MaskValue, *, by_steps: bool = False) -> None:
        """Holds, cuts or mutes a link of the chosen head. A run of key steps undoes as one."""
        with self.reporting():
            entry = self._link(query, key, value)
            self.add(entry, label=UndoLabel.SLIDER if by_steps else None)

    def link_entries(self, query: int, key: int) -> MaskList:
        """Returns the entries that mask just this link of the chosen head."""
        try:
            frame = self._frame()
            own = self._link(query, key, UNCHANGED)
        except HeadscopeError:
            return ()

        def site(entry: MaskEntry) -> object:
            (drawn,) = self.as_drawn((entry,))
            return entry.name, [[*map(frame.a.find, x)] for x in (drawn.tokens, drawn.keys)]

        return tuple(x for x in self.entries if x.is_of_links and site(x) == site(own))

    def paste_table(self, text: str) -> None:
        with self.reporting():
            frame = self._frame()
            entry = table_entry(
                read_table(text), frame.state.head, frame.tokens, frame.opened.config
            )
            keys = [n for n in map(frame.tokens.find, entry.keys) if n is not None]
            self.add(replace(entry, keys=self.anchors(keys)))

    # The list.

    def add(
        self, *new: MaskEntry, replacing: MaskEntry | None = None, label: UndoLabel | None = None
    ) -> None:
        """Adds entries as one change, or raises if one cannot be used on this model and text."""
        frame = self._frame()
        entries = self.entries
        if self._store.state.shows_pairs and any(entry.names_tokens for entry in new):
            raise HeadscopeError("A mask at tokens fits only one text. Choose “A and B” first.")
        for misfit in place(self.as_drawn(new), frame.opened.config, frame.a).misfits.values():
            raise HeadscopeError("That mask cannot be used: {reason}.", reason=misfit)
        for entry in new:
            entries = with_entry(tuple(entry if x == replacing else x for x in entries), entry)
        self._apply(entries, label)

    def switch(self, number: int, on: bool) -> None:
        entries = self.entries
        self._apply((*entries[:number], replace(entries[number], on=on), *entries[number + 1 :]))

    def remove(self, *unwanted: MaskEntry) -> None:
        self._apply(tuple(x for x in self.entries if x not in unwanted))

    def clear(self) -> None:
        self._store.set(replace(self._store.state, masks=(), rule_heads=0))

    def anchors(self, positions: Sequence[int], *, in_a: bool = False) -> tuple[Anchor | None, ...]:
        """Returns the anchors in the State's text A for tokens that are drawn, in A or on show."""
        frame = self._frame()
        if frame.state.shows_b and frame.b and not in_a:
            partners = {m: n for n, m in mask_partners(frame.a.ids, frame.b.ids).items()}
            if not partners.keys() >= set(positions):
                raise HeadscopeError(
                    "Masks follow A's tokens, and none is paired with that. Press Swap."
                )
            positions = [partners[n] for n in positions]
        if max(positions, default=-1) >= len(frame.a):
            raise HeadscopeError("That mask cannot be used: {reason}.", reason=Misfit.DELETED)
        carry = Splice.between(frame.a.text, self._store.state.a.text).carry
        return tuple(carry(frame.a.anchor(n)) for n in positions)

    def moved_to_b(self, entries: MaskList) -> MaskList:
        """Returns the list on B's tokens, for when the two texts change places."""
        frame = self._store.latest
        state = self._store.state
        texts = state.text, state.other or ""
        if not (frame and frame.b and (frame.a.text, frame.b.text) == texts):
            return exchanged(entries, *texts, Splice.between(*texts).carry)
        a = frame.a
        b = frame.b

        def across(anchor: Anchor | None) -> Anchor | None:
            partners = mask_partners(a.ids, b.ids)
            own = a.find(anchor)
            return b.anchor(partners[own]) if own in partners else None

        return exchanged(entries, *texts, across)

    def _link(self, query: int, key: int, value: MaskValue) -> MaskEntry:
        own = MaskEntry.of_head(self._frame().state.head)
        return replace(own, value=value, tokens=self.anchors([query]), keys=self.anchors([key]))

    def _frame(self) -> Frame:
        if not (frame := self._store.latest):
            raise HeadscopeError("The model is not open yet. Try again in a moment.")
        return frame

    def _apply(self, entries: MaskList, label: UndoLabel | None = None) -> None:
        self._store.set(replace(self._store.state, masks=entries), label, drag=self._drag)

    def _free_heads(self, layer: int) -> list[int]:
        count = self._store.latest.opened.config.n_heads if self._store.latest else 0
        return [n for n in range(count) if value_of(self.entries, layer, n) is None]

    def _with_layer(self, layer: int, *, is_masked: bool) -> MaskList:
        """Returns the list with a layer masked or free. Masking keeps its heads' own masks."""

        def is_needless(entry: MaskEntry) -> bool:
            is_own = entry.layers == (layer, layer) and isinstance(entry.part, int)
            return is_own and not entry.names_tokens and (not is_masked or entry.value == UNCHANGED)

        entries = tuple(x for x in self.entries if not is_needless(x))
        return with_value(entries, layer, ALL, self._mask_on_show if is_masked else None)

    @property
    def _mask_on_show(self) -> Mode:
        kind = self._store.state.view.choices
        choices = kind and self._store.state.of(kind)
        return choices.mask if isinstance(choices, ShowsMask) else Mode.ZERO
