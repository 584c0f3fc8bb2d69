"""How the window names masks, and says what they do to the next token."""

from __future__ import annotations

import math
from collections.abc import Sequence
from functools import lru_cache
from itertools import groupby
from typing import TYPE_CHECKING

from headscope.explorer.compute.frame import LITTLE
from headscope.explorer.document.masks import CUT, MUTE, UNCHANGED, MaskEntry
from headscope.explorer.panels.words import (
    excerpt,
    head_words,
    joined_changes,
    percent,
    quoted,
    quoted_at,
)
from headscope.language import Message, labelled, listed, tr
from headscope.models.heads import Head
from headscope.models.masks import LinkSite, Masks, MaskValue, MlpSite, Mode
from headscope.models.tokenizers.base import Anchor, Tokens
from headscope.widgets.base.scales import precise

if TYPE_CHECKING:
    from headscope.explorer.compute.frame import Frame
    from headscope.models.analysis.attribution.telling_head import TellingHead
    from headscope.models.analysis.predictions import Shift

NAMED = 3  # runs of tokens
VALUES: dict[MaskValue, str] = {
    Mode.ZERO: Message("off"),
    Mode.MEAN: Message("replaced by its mean"),
    Mode.RULE: Message("replaced by its rule"),
    UNCHANGED: Message("left as it is"),
}


@lru_cache(maxsize=4)
def badges(masks: Masks, heads: int) -> dict[Head, str]:
    """Returns the letter on each masked head. An MLP's is in the column after the last head's."""
    found: dict[Head, str] = {}
    for site, value in masks:
        letter = value[0].upper() if isinstance(value, Mode) else "×"
        letter = "L" if isinstance(site, LinkSite) else letter if site.position is None else "T"
        if isinstance(site, MlpSite):
            found.setdefault((site.layer, heads), letter)
        else:
            for head in range(heads) if site.head is None else [site.head]:
                found.setdefault((site.layer, head), letter)
    return found


def entry_words(entry: MaskEntry, tokens: Tokens) -> str:
    """Returns an entry in words, as in “layer 0, head 7: “Jordan” may not see “Michael””."""
    at, keys = (_named(each, tokens) for each in (entry.tokens, entry.keys))
    if not entry.is_of_links:
        value = entry.value
        does = VALUES.get(value) or tr("strength {strength}", strength=precise(float(value)))
        does = (
            tr("weights from a table of {count} rows", count=len(entry.table))
            if entry.table
            else does
        )
        return (
            tr("{name}: {does}, only at {at}", name=entry.name, does=does, at=at)
            if at
            else labelled(entry.name, does)
        )
    if entry.value is MUTE:
        return tr("{name}: muted where {at} looks at {keys}", name=entry.name, at=at, keys=keys)
    if entry.value == CUT:
        return tr("{name}: {at} may not see {keys}", name=entry.name, at=at, keys=keys)
    share = 100 * float(entry.value)
    return tr(
        "{name}: {at} gives {keys} {share:.4g}%", name=entry.name, at=at, keys=keys, share=share
    )


def scaled_share(entry: MaskEntry, frame: Frame, masks: Masks) -> float | None:
    """Returns the weight that a held link really has, if its row had to be scaled to sum to 1."""
    query = frame.a.find(entry.tokens[0]) if entry.is_of_links else None
    if query is None or entry.value in (CUT, MUTE) or frame.state.shows_b or not entry.on:
        return None
    head = entry.layers[0], entry.part if isinstance(entry.part, int) else 0
    links = masks.links_of(head).items()
    held = [x for (at, _), x in links if at == query and isinstance(x, float)]
    is_full = len(held) == len(frame.opened.config.scoring(head[0]).seen(query))
    if not (sum(held) > 1 or is_full) or math.isclose(sum(held), 1, abs_tol=1e-3):
        return None
    return float(entry.value) / (sum(held) or 1)


def token_words(positions: Sequence[int], tokens: Tokens) -> str:
    """Names some tokens, with neighbours quoted together."""
    numbered = enumerate(sorted(set(positions)))
    runs = [[n for _, n in run] for _, run in groupby(numbered, lambda each: each[1] - each[0])]
    names = [_run_words(run, tokens) for run in runs[:NAMED]]
    rest = sum(map(len, runs[NAMED:]))
    return listed(names + [tr("{rest} more", rest=rest)] * bool(rest))


def shift_sentence(shift: Shift, after: str) -> str:
    """Says what the masks do to the prediction that follows the token labelled `after`."""
    if shift.moved < LITTLE:
        label, was, now = shift.tokens[0]
        return tr(
            "These masks change almost nothing after {after}: {word} had {was}, and has {now}.",
            after=quoted(after),
            word=quoted(label),
            was=percent(was),
            now=percent(now),
        )
    each = (
        tr(
            "{word} from {before} to {after}",
            word=quoted(x),
            before=percent(was),
            after=percent(now),
        )
        for x, was, now in shift.tokens
    )
    changes = joined_changes(each)
    return tr("After {after}, these masks take {changes}.", after=quoted(after), changes=changes)


def is_worth_offering(offer: TellingHead) -> bool:
    return offer.shift.moved >= 2 * LITTLE


def offer_sentence(offer: TellingHead) -> str:
    if not is_worth_offering(offer):
        return tr("No head that we tried changes much more on its own.")
    label, was, now = max(offer.shift.tokens, key=lambda each: abs(each[1] - each[2]))
    return tr(
        "With {head} off, {word} would go from {was} to {now}.",
        head=head_words(offer.head),
        word=quoted(label),
        was=percent(was),
        now=percent(now),
    )


def _named(anchors: Sequence[Anchor | None], tokens: Tokens) -> str:
    found = [n for n in map(tokens.find, anchors) if n is not None]
    parts = [token_words(found, tokens)] * bool(found)
    return listed(parts + [tr("a missing token")] * (len(found) < len(anchors)))


def _run_words(run: list[int], tokens: Tokens) -> str:
    if len(run) == 1:
        return quoted_at(tokens, run[0])
    start = tokens.spans[run[0]][0]
    stop = tokens.spans[run[-1]][1]
    words = f"“{excerpt(tokens.text[max(start, 0) : stop].strip(), 40)}”"
    return words if start >= 0 else listed([tokens.labels[0], words])
