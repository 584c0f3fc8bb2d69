"""The operations on the user's list of masks. Tokens are positions in the shown text."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import AbstractContextManager
from dataclasses import replace
from typing import TYPE_CHECKING, Protocol, runtime_checkable

from headscope.explorer.document.history import UndoLabel
from headscope.explorer.document.mask_placing import (
    PlacedMasks,
    PlacementProblem,
    mask_partners,
    place_masks,
)
from headscope.explorer.document.masks import (
    ALL,
    UNCHANGED,
    MaskEntry,
    MaskList,
    Part,
    after_swap,
    value_of,
    with_entry,
    with_moved_tokens,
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


class StoreLike(Protocol):
    """What the editor needs of the Store."""

    latest: Frame | None

    @property
    def state(self) -> State: ...

    def set(self, state: State, label: UndoLabel | None = None, *, drag: object = None) -> None: ...

    def reporting_errors(self) -> AbstractContextManager[None]: ...


class MaskEditor:
    """Changes the masks in the Store's State. An invalid change is reported and not made."""

    def __init__(self, store: StoreLike) -> None:
        self._store = store
        self._drag: object = None

    @property
    def entries(self) -> MaskList:
        return self._store.state.masks

    def as_drawn(self, entries: MaskList) -> MaskList:
        """Returns entries on the text that is drawn, which may be a keystroke behind the State."""
        frame = self._store.latest
        text = self._store.state.a.text
        if frame is None or frame.a.text == text:
            return entries
        return with_moved_tokens(entries, Splice.between(text, frame.a.text).carry)

    def placed(self) -> PlacedMasks:
        """Returns the user's masks on the text that is drawn, without waiting for the worker."""
        frame = self._store.latest
        if frame is None:
            return PlacedMasks(NO_MASKS, {})
        b = frame.b if frame.state.shows_b else None
        run = self._store.state.a
        return place_masks(
            self.as_drawn(run.masks), frame.model_info.config, frame.a, b, run.memory
        )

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
        if self._drag:
            self._apply(with_entry(self.entries, MaskEntry.of_head(head, strength)))
        else:
            self._apply(with_value(self.entries, *head, strength), UndoLabel.SLIDER)

    def end_turn(self, head: Head) -> None:
        """Ends a drag of the dial, and removes the head's entry if it changes nothing."""
        if value_of(self.entries, *head) is None:
            self.set(*head, None)
        self.release()

    def toggle(self, head: tuple[int, Part]) -> None:
        layer, part = head
        is_masked = value_of(self.entries, layer, part) is not None
        self.set(layer, part, None if is_masked else self.off_mode(head))

    def off_mode(self, head: tuple[int, Part]) -> Mode:
        """Returns the mask that switches a head off: the one whose effects are on show."""
        frame = self._store.latest
        if frame and frame.focus and frame.focus.open_passage and frame.state.head == head:
            return Mode.MEAN
        return self._view_mask_mode

    def toggle_layer(self, layer: int) -> None:
        """Masks the rest of a layer's heads or, if all are masked, unmasks them."""
        self._apply(self._with_layer(layer, is_masked=bool(self._unmasked_heads(layer))))

    def isolate(self, head: Head) -> None:
        """Masks the rest of the head's layer or, if that is so already, unmasks them."""
        layer, index = head
        is_isolated = self._unmasked_heads(layer) == [index]
        entries = self._with_layer(layer, is_masked=not is_isolated)
        self._apply(with_value(entries, layer, index, None))

    # Links.

    def set_link(self, query: int, key: int, value: MaskValue, *, by_steps: bool = False) -> None:
        """Holds, cuts or mutes a link of the chosen head. A run of key steps undoes as one."""
        with self._store.reporting_errors():
            entry = self._link(query, key, value)
            self.add(entry, label=UndoLabel.SLIDER if by_steps else None)

    def link_entries(self, query: int, key: int) -> MaskList:
        """Returns the entries that mask just this link of the chosen head."""
        try:
            frame = self._frame()
            link = self._link(query, key, UNCHANGED)
        except HeadscopeError:
            return ()

        def site(entry: MaskEntry) -> object:
            (drawn,) = self.as_drawn((entry,))
            queries = [frame.a.find(anchor) for anchor in drawn.tokens]
            keys = [frame.a.find(anchor) for anchor in drawn.keys]
            return entry.name, queries, keys

        return tuple(
            entry for entry in self.entries if entry.is_of_links and site(entry) == site(link)
        )

    def paste_table(self, text: str) -> None:
        with self._store.reporting_errors():
            frame = self._frame()
            entry = table_entry(
                read_table(text), frame.state.head, frame.tokens, frame.model_info.config
            )
            keys = [key for key in map(frame.tokens.find, entry.keys) if key is not None]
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
        misfits = place_masks(self.as_drawn(new), frame.model_info.config, frame.a).problems
        if misfits:
            misfit = next(iter(misfits.values()))
            raise HeadscopeError("That mask cannot be used: {reason}.", reason=misfit)
        for entry in new:
            entries = tuple(entry if old == replacing else old for old in entries)
            entries = with_entry(entries, entry)
        self._apply(entries, label)

    def switch(self, index: int, on: bool) -> None:
        entries = list(self.entries)
        entries[index] = replace(entries[index], on=on)
        self._apply(tuple(entries))

    def remove(self, *unwanted: MaskEntry) -> None:
        self._apply(tuple(entry for entry in self.entries if entry not in unwanted))

    def clear(self) -> None:
        self._store.set(self._store.state.unmasked())

    def anchors(self, positions: Sequence[int], *, in_a: bool = False) -> tuple[Anchor | None, ...]:
        """Returns the anchors in the State's text A for drawn tokens of the shown text, or of A."""
        frame = self._frame()
        if frame.state.shows_b and frame.b and not in_a:
            a_to_b = mask_partners(frame.a.ids, frame.b.ids)
            b_to_a = {position_b: position_a for position_a, position_b in a_to_b.items()}
            if any(position not in b_to_a for position in positions):
                raise HeadscopeError(
                    "Masks follow A's tokens, and none is paired with that. Press Swap."
                )
            positions = [b_to_a[position] for position in positions]
        if max(positions, default=-1) >= len(frame.a):
            raise HeadscopeError(
                "That mask cannot be used: {reason}.", reason=PlacementProblem.DELETED
            )
        splice = Splice.between(frame.a.text, self._store.state.a.text)
        return tuple(splice.carry(frame.a.anchor(position)) for position in positions)

    def moved_to_b(self, entries: MaskList) -> MaskList:
        """Returns the list on B's tokens, for when the two texts change places."""
        frame = self._store.latest
        state = self._store.state
        text_a = state.text
        text_b = state.other or ""
        if not (frame and frame.b and frame.a.text == text_a and frame.b.text == text_b):
            return after_swap(entries, text_a, text_b, Splice.between(text_a, text_b).carry)
        a = frame.a
        b = frame.b

        def to_b(anchor: Anchor | None) -> Anchor | None:
            partners = mask_partners(a.ids, b.ids)
            position = a.find(anchor)
            return b.anchor(partners[position]) if position in partners else None

        return after_swap(entries, text_a, text_b, to_b)

    def _link(self, query: int, key: int, value: MaskValue) -> MaskEntry:
        entry = MaskEntry.of_head(self._frame().state.head)
        return replace(entry, value=value, tokens=self.anchors([query]), keys=self.anchors([key]))

    def _frame(self) -> Frame:
        frame = self._store.latest
        if frame is None:
            raise HeadscopeError("The model is not open yet. Try again in a moment.")
        return frame

    def _apply(self, entries: MaskList, label: UndoLabel | None = None) -> None:
        self._store.set(replace(self._store.state, masks=entries), label, drag=self._drag)

    def _unmasked_heads(self, layer: int) -> list[int]:
        n_heads = self._store.latest.model_info.config.n_heads if self._store.latest else 0
        return [head for head in range(n_heads) if value_of(self.entries, layer, head) is None]

    def _with_layer(self, layer: int, *, is_masked: bool) -> MaskList:
        """Returns the list with a layer masked or unmasked. Masking keeps its heads' masks."""

        def is_redundant(entry: MaskEntry) -> bool:
            is_one_head = entry.layers == (layer, layer) and isinstance(entry.part, int)
            return (
                is_one_head
                and not entry.names_tokens
                and (not is_masked or entry.value == UNCHANGED)
            )

        entries = tuple(entry for entry in self.entries if not is_redundant(entry))
        return with_value(entries, layer, ALL, self._view_mask_mode if is_masked else None)

    @property
    def _view_mask_mode(self) -> Mode:
        """Returns the kind of mask whose effects the view shows, or else zero."""
        choices_class = self._store.state.view.choices
        choices = self._store.state.of(choices_class) if choices_class else None
        return choices.mask if isinstance(choices, ShowsMask) else Mode.ZERO
