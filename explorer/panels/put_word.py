"""Puts a word that was tried into the user's text."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

from headscope.explorer.compute.link_rows import ChosenLink
from headscope.explorer.document.history import UndoLabel
from headscope.explorer.document.masks import with_moved_tokens
from headscope.explorer.session.store import Store
from headscope.language import tr
from headscope.models.tokenizers.base import Anchor
from headscope.models.tokenizers.kept_tokens import with_word

if TYPE_CHECKING:
    from headscope.explorer.compute.frame import Frame


def put_word(store: Store, frame: Frame, link: ChosenLink, place: int, ids: Sequence[int]) -> None:
    """Replaces the token at a position with a word's, and keeps the same link chosen."""
    if not store.shows_text_of(frame) or tuple(ids) == frame.tokens.ids[place : place + 1]:
        return
    tokens = with_word(frame.model_info.tokenizer, frame.tokens, place, ids)
    if tokens is None:
        store.complained.emit(
            tr("That place holds only a part of a character, so no word fits in.")
        )
        return

    def new_anchor(position: int) -> Anchor:
        return tokens.anchor(position if position < place else position + len(ids) - 1)

    def moved(anchor: Anchor | None) -> Anchor | None:
        position = frame.a.find(anchor)
        return None if position is None else new_anchor(position)

    pinned = new_anchor(link.query) if store.state.pinned else None
    state = replace(store.state.with_tokens(tokens), pinned=pinned, second=new_anchor(link.key))
    if not frame.state.shows_b:  # a mask at that position passes to the new token
        state = replace(state, masks=with_moved_tokens(store.state.masks, moved))
    store.set(state, UndoLabel.OTHER_WORD, supplied=True)
