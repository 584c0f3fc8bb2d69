"""What the window and a lesson say of one token's attention in one head."""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from numpy.typing import NDArray

from headscope.explorer.document.masks import MUTE
from headscope.explorer.panels.words import (
    as_words,
    head_words,
    quoted,
    quoted_at,
    side_on_show,
)
from headscope.language import Message, join_sentences, tr, translated
from headscope.models.analysis.one_head.tried_words import MIN_WEIGHT
from headscope.models.core.sinks import strongest_word
from headscope.models.heads import Head
from headscope.models.masks import OFF, Masks, Mode
from headscope.models.tokenizers.base import Tokens
from headscope.widgets.base.scales import Array, format_precise, whole_percent

if TYPE_CHECKING:
    from headscope.explorer.compute.frame import Focus, Frame

TIE_TOLERANCE = 1e-4  # weights this close count as equal
MIN_NAMED_WEIGHT = 0.005  # a word that gets less is not named
# Each headline is worded for a token's link to itself, and for one to another token.
A_LITTLE = Message("{query} looks a little at itself"), Message("{query} looks a little at {key}")
MOST = Message("{query} looks most at itself"), Message("{query} looks most at {key}")
CLEARLY = Message("{query} looks at itself"), Message("{query} looks at {key}")


class LinkCaption(NamedTuple):
    """What is said of the chosen token's strongest link."""

    headline: str
    detail: str  # the link's weight, and the head that it is in


class AttentionRow(NamedTuple):
    """One query's weights in one head."""

    tokens: Tokens
    masks: Masks
    head: Head
    query: int
    weights: Array  # [T]
    is_sink: NDArray[np.bool_]  # [T]


def chosen_link_caption(frame: Frame, focus: Focus) -> LinkCaption:
    weights = focus.head.attention[focus.position]
    row = AttentionRow(
        frame.tokens, frame.masks, frame.state.head, focus.position, weights, frame.sinks
    )
    return where_it_looks(row, side_on_show(frame))


def where_it_looks(row: AttentionRow, side: str) -> LinkCaption:
    """Returns a headline on the word that the chosen token looks at most, and then its weight."""
    tokens, _, _, query, weights, is_sink = row
    key = strongest_word(weights, is_sink, range(len(weights)))
    if weights[key] < MIN_NAMED_WEIGHT:
        key = int(weights.argmax())
    query_name = quoted(as_words(tokens)[query])
    key_name = quoted_at(tokens, key)
    where = _head_label(row, key, side)
    detail = tr("{share} in {where}.", share=whole_percent(weights[key]), where=where)
    if is_sink[key]:
        if key == 0 and tokens.has_start:
            return LinkCaption(tr("{who} rests on the start token", who=query_name), detail)
        return LinkCaption(
            tr("{who} rests on {whom}", who=query_name, whom=key_name),
            join_sentences(detail, tr("The value there is nearly empty.")),
        )
    resting = _resting_sentence(tokens, np.where(is_sink, weights, 0))
    n_tied = int((weights[~is_sink] > weights[key] - TIE_TOLERANCE).sum())
    if n_tied > 1:
        each = tr(
            "It gives each about {share}, in {where}.",
            share=whole_percent(weights[key]),
            where=where,
        )
        return LinkCaption(
            tr("{who} looks at {count} tokens alike", who=query_name, count=n_tied),
            join_sentences(each, resting),
        )
    if weights[key] < MIN_WEIGHT:
        at_itself, at_other = A_LITTLE
    elif weights[key] < weights[~is_sink].sum() / 2:
        at_itself, at_other = MOST
    else:
        at_itself, at_other = CLEARLY
    template = at_itself if key == query else at_other
    headline = translated(template.filled(query=query_name, key=key_name))
    return LinkCaption(headline, join_sentences(detail, resting))


def _head_label(row: AttentionRow, key: int, side: str) -> str:
    """Names the chosen head, with any mask that affects a link, and which text is shown."""
    label = head_words(row.head)
    if mask_note := _mask_note(row, key):
        label = tr("{what} ({detail})", what=label, detail=mask_note)
    if side:
        label = tr("{where}, in {side}", where=label, side=side)
    return label


def _resting_sentence(tokens: Tokens, sink_weights: Array) -> str:
    total = float(sink_weights.sum())
    if total < MIN_WEIGHT:
        return ""
    share = whole_percent(total)
    if tokens.has_start and whole_percent(sink_weights[0]) == share:
        return tr("Another {share} rests on the start.", share=share)
    return tr("Another {share} rests on the grey tokens.", share=share)


def _mask_note(row: AttentionRow, key: int) -> str:
    """Names the mask that most affects the strongest link, or returns "" if there is none."""
    head_value = row.masks.value_at(row.head, row.query)
    if head_value in OFF:
        return tr("off")
    if row.masks.links_of(row.head).get((row.query, key)) is MUTE:
        return tr("muted")
    if row.masks.holds_row(row.head, row.query):
        return tr("by your mask")
    if isinstance(head_value, float):
        return tr("strength {strength}", strength=format_precise(head_value))
    return tr("by rule") if head_value is Mode.RULE else ""
