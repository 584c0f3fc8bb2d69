"""What the wall shows of every head, and which heads come first. The exports share it."""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from headscope.explorer.document.state import Show
from headscope.explorer.panels.words import (
    UNTRAINED,
    estimate_name,
    quoted,
    quoted_at,
    short_head_name,
)
from headscope.language import Message, join_sentences, tr
from headscope.models.core.config import OpaqueError
from headscope.models.heads import Head
from headscope.models.rules.verdicts import Trait
from headscope.widgets.base.scales import Array, Scale, format_precise, format_short
from headscope.widgets.charts.wall_figure import Thumbnails, Tiles

if TYPE_CHECKING:
    from headscope.explorer.compute.frame import Frame
    from headscope.explorer.compute.wall import WallArrays

TRAIT_NAMES = {
    Trait.PREVIOUS: Message("weight on the previous token"),
    Trait.SAME: Message("weight on the earlier copy"),
    Trait.INDUCTION: Message("weight on the token after the copy"),
    Trait.COPYING: Message("logits for the token looked at"),
    Trait.RESTING: Message("share of attention that rests"),
}
HINT = Message("A row is a layer. Click a head.")
NONE_STANDS_OUT = Message("No head stands out.")
MAX_RANKED_HEADS = 12
MIN_RANKED_SCORE = 0.1
MIN_RANKED_WEIGHT = 0.02
MIN_RANKED_CHANGE = 1e-4  # a smaller change is only rounding


class WallContent(NamedTuple):
    """The wall's tiles, with what they mean and what its legend shows."""

    tiles: Thumbnails | Tiles
    meaning: str  # of the numbers, or why there are none
    scale: Scale | None = None  # None if there are no numbers
    note: str = ""  # beside the scale of thumbnails
    ends: tuple[str, str] | None = None
    ranked: tuple[Head, ...] = ()  # the heads with the largest numbers, the largest first
    why_unranked: str = ""


def wall_content(frame: Frame, arrays: WallArrays) -> WallContent:
    config = frame.model_info.config
    no_values = np.full((config.n_layers, config.n_heads), np.nan, np.float32)
    values = arrays.values
    if frame.state.wall.trait is Trait.COPYING and not config.shows_blocks:
        return _without_values(no_values, OpaqueError().args[0])
    if trait := frame.state.wall.trait:
        scores = frame.traits.get(trait, no_values)
        scale = Scale.fitting(np.nan_to_num(scores)) if trait is Trait.COPYING else Scale()
        return _ranked(scores, scale, TRAIT_NAMES[trait], MIN_RANKED_SCORE)
    if values is None:
        return _without_values(no_values, _no_values_reason(frame, arrays))
    if arrays.show in (Show.PATTERN, Show.MATTERS):
        return _thumbnails(frame, arrays, values)
    if arrays.link:
        query, key = arrays.link
        meaning = f"{quoted_at(frame.tokens, query)} → {quoted_at(frame.tokens, key)}"
        if not frame.subtracts:
            return _ranked(values, Scale(), meaning, MIN_RANKED_WEIGHT)
        meaning = tr("{meaning}, A less B", meaning=meaning)
        scale = Scale.fitting(np.nan_to_num(values))
        return _ranked(values, scale, meaning, MIN_RANKED_WEIGHT, by=np.abs(values))
    scale = Scale.fitting(np.nan_to_num(values), signed=False)
    if arrays.show is Show.WORD:
        word = quoted(frame.state.wall.word.strip())
        meaning = tr("effect in a passage with {word}", word=word)
        absent = tr("No head's passages look at {word}, or write it.", word=word)
        return _ranked(values, scale, meaning, MIN_RANKED_CHANGE, if_none=absent)
    if frame.other and (frame.subtracts or arrays.show is Show.CHANGE_IN_SET):
        meaning = tr("attention that differs between the models")
    elif frame.subtracts:
        meaning = tr("attention that differs between the texts")
    else:
        meaning = tr("attention that the masks moved")
    has_cause = frame.masks or frame.b
    if_none = NONE_STANDS_OUT if has_cause else tr("Switch a head off, to see which others change.")
    return _ranked(values, scale, meaning, MIN_RANKED_CHANGE, if_none=if_none)


def _without_values(no_values: Array, reason: str) -> WallContent:
    tiles = Tiles(no_values, Scale(), str, short_head_name)
    return WallContent(tiles, reason, why_unranked=reason)


def with_values_as_captions(tiles: Tiles) -> Tiles:
    """Returns tiles that show their numbers, as in “.25” or “1”, in place of their ranks."""

    def caption(value: float) -> str:
        if abs(value) < 0.01:
            return ""
        return format_short(value).replace("0.", ".").removesuffix(".00")

    return replace(tiles, caption=caption)


def _ranked(
    values: Array,
    scale: Scale,
    meaning: str,
    min_value: float,
    *,
    by: Array | None = None,
    if_none: str = NONE_STANDS_OUT,
) -> WallContent:
    """Returns tiles on which the top heads show their rank. `by` ranks in place of the values."""
    scores = values if by is None else by
    flat_order = np.argsort(-scores, axis=None, kind="stable").tolist()
    heads = [divmod(flat_index, values.shape[1]) for flat_index in flat_order]
    ranks = {head: rank for rank, head in enumerate(heads, 1)}
    top_heads = tuple(head for head in heads[:MAX_RANKED_HEADS] if scores[head] >= min_value)
    # In reverse, so that heads with equal values all show the best of their ranks.
    captions = {float(values[head]): str(ranks[head]) for head in reversed(top_heads)}

    def describe(head: Head) -> str:
        if np.isnan(values[head]):
            detail = tr("Not scored yet")
        else:
            detail = tr(
                "{meaning}: {value}\nrank {rank} of {count}",
                meaning=meaning,
                value=format_precise(values[head]),
                rank=ranks[head],
                count=len(ranks),
            )
        return f"{short_head_name(head)}\n{detail}"

    tiles = Tiles(values, scale, lambda value: captions.get(float(value), ""), describe)
    why_unranked = tr("Not scored yet") if np.isnan(values).all() else if_none
    return WallContent(tiles, meaning, scale, ranked=top_heads, why_unranked=why_unranked)


def _thumbnails(frame: Frame, arrays: WallArrays, values: Array) -> WallContent:
    """Returns a small grid for each head."""
    labels = frame.tokens.labels
    visibility = arrays.visibility
    keys = arrays.keys
    assert visibility is not None and keys
    queries = keys.span
    if arrays.show is Show.MATTERS:
        value_name = estimate_name(frame)
    elif frame.subtracts:
        value_name = tr("weight, A less B")
    else:
        value_name = tr("weight")

    def describe(head: Head, query: int, column: int) -> str:
        positions = keys.columns[column]  # a column may stand for several keys
        if len(positions) == 1:
            key_name = labels[positions[0]]
        else:
            key_name = tr(
                "the strongest of tokens {first}–{last}", first=positions[0], last=positions[-1]
            )
        number = join_sentences(value_name, format_precise(values[*head, query, column]))
        return tr(
            "{head}\n{query} → {key}: {number}",
            head=short_head_name(head),
            query=labels[queries[query]],
            key=key_name,
            number=number,
        )

    n_text_tokens = len(labels) - 1 if frame.tokens.has_start else len(labels)
    note = value_name
    if len(queries) < n_text_tokens:
        note = tr("queries {first}–{last}", first=queries[0], last=queries[-1])
    scale = Scale()
    ends = None
    shown = values
    if frame.link_effects and arrays.show is Show.MATTERS:
        scale = Scale(frame.link_effects.limit, signed=True)
        note = tr("pink helps")
    elif frame.subtracts:
        scale = Scale.fitting(values)
    elif arrays.peaks is not None:
        shown = values / arrays.peaks[..., None, None]
        ends = "0", tr("own peak")
    elif len(queries) >= n_text_tokens:
        note = HINT
    thumbnails = Thumbnails(shown, visibility, describe, frame.n_layers_done, scale)
    return WallContent(thumbnails, value_name, scale, note, ends)


def _no_values_reason(frame: Frame, arrays: WallArrays) -> str:
    if frame.link_effects and arrays.show is Show.MATTERS:
        return frame.link_effects.why_none
    if arrays.show is Show.CHANGE_IN_SET:
        if not (frame.other and frame.b):
            return tr("This needs a second model, and A − B.")
        return tr("Comparing…") if frame.state.pairs else tr("Bring some texts with Pairs.")
    if arrays.show is Show.CHANGE:
        return tr("A and B have no tokens to compare.")
    if arrays.show is Show.WORD:
        if not frame.model_info.metadata.trained:
            return UNTRAINED
        if frame.state.wall.word.strip():
            return tr("The heads' passages are not measured yet.")
        return tr("Type a word, for the heads whose passages look at it or write it.")
    if arrays.link:
        return tr("B has no such token.")
    return tr("Drag from one word of your text to another, or right-click the second.")
