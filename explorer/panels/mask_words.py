"""How the window names masks, and says what they do to the next token."""

from __future__ import annotations

import math
from collections.abc import Sequence
from functools import lru_cache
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
from headscope.language import Message, join_with_and, labelled, tr
from headscope.models.heads import Head
from headscope.models.masks import LinkSite, Masks, MaskValue, MlpSite, Mode
from headscope.models.tokenizers.base import Anchor, Tokens
from headscope.widgets.base.scales import format_precise

if TYPE_CHECKING:
    from headscope.explorer.compute.frame import Frame
    from headscope.models.analysis.attribution.influential_head import InfluentialHead
    from headscope.models.analysis.predictions import PredictionShift

MAX_NAMED_RUNS = 3  # runs of consecutive tokens; the tokens of any more are only counted
VALUE_DESCRIPTIONS: dict[MaskValue, str] = {
    Mode.ZERO: Message("off"),
    Mode.MEAN: Message("muted, so it passes on its mean"),
    Mode.RULE: Message("replaced by its rule"),
    UNCHANGED: Message("left as it is"),
}


@lru_cache(maxsize=4)
def badges(masks: Masks, n_heads: int) -> dict[Head, str]:
    """Returns the letter on each masked head. An MLP's is in the column after the last head's."""
    letters: dict[Head, str] = {}
    for site, value in masks:
        if isinstance(site, LinkSite):
            letter = "L"
        elif site.position is not None:
            letter = "T"  # only at some tokens
        elif isinstance(value, Mode):
            letter = "0" if value is Mode.ZERO else value[0].upper()
        else:
            letter = "×"  # a strength
        if isinstance(site, MlpSite):
            letters.setdefault((site.layer, n_heads), letter)
        else:
            heads = range(n_heads) if site.head is None else [site.head]
            for head in heads:
                letters.setdefault((site.layer, head), letter)
    return letters


def describe_mask(entry: MaskEntry, tokens: Tokens) -> str:
    """Describes an entry, as in “layer 0, head 7: “Jordan” may not see “Michael””."""
    name = entry.name
    queries = _name_anchors(entry.tokens, tokens)
    if not entry.is_of_links:
        effect = _describe_value(entry)
        if not queries:
            return labelled(name, effect)
        return tr("{name}: {does}, only at {at}", name=name, does=effect, at=queries)
    keys = _name_anchors(entry.keys, tokens)
    if entry.value is MUTE:
        return tr("{name}: muted where {at} looks at {keys}", name=name, at=queries, keys=keys)
    if entry.value == CUT:
        return tr("{name}: {at} may not see {keys}", name=name, at=queries, keys=keys)
    share = 100 * float(entry.value)
    return tr(
        "{name}: {at} gives {keys} {share:.4g}%", name=name, at=queries, keys=keys, share=share
    )


def _describe_value(entry: MaskEntry) -> str:
    """Says what an entry that is not on single links does to its head or MLP."""
    if entry.table:
        return tr("weights from a table of {count} rows", count=len(entry.table))
    if entry.value in VALUE_DESCRIPTIONS:
        return VALUE_DESCRIPTIONS[entry.value]
    return tr("strength {strength}", strength=format_precise(float(entry.value)))


def rescaled_weight(entry: MaskEntry, frame: Frame, masks: Masks) -> float | None:
    """Returns the weight that a held link really has, if its row had to be scaled to sum to 1."""
    query = frame.a.find(entry.tokens[0]) if entry.is_of_links else None
    if query is None or entry.value in (CUT, MUTE) or frame.state.shows_b or not entry.on:
        return None
    layer, _ = entry.layers
    head_index = entry.part if isinstance(entry.part, int) else 0
    held_weights = [
        value
        for (link_query, _), value in masks.links_of((layer, head_index)).items()
        if link_query == query and isinstance(value, float)
    ]
    total = sum(held_weights)
    holds_every_key = len(held_weights) == len(
        masks.scoring(frame.model_info.config, layer).visible_keys(query)
    )
    is_rescaled = (total > 1 or holds_every_key) and not math.isclose(total, 1, abs_tol=1e-3)
    if not is_rescaled:
        return None
    return float(entry.value) / (total or 1)


def token_words(positions: Sequence[int], tokens: Tokens) -> str:
    """Names some tokens, with neighbours quoted together."""
    runs: list[list[int]] = []  # of consecutive positions
    for position in sorted(set(positions)):
        if runs and position == runs[-1][-1] + 1:
            runs[-1].append(position)
        else:
            runs.append([position])
    names = [_name_run(run, tokens) for run in runs[:MAX_NAMED_RUNS]]
    n_unnamed = sum(len(run) for run in runs[MAX_NAMED_RUNS:])
    if n_unnamed:
        names.append(tr("{rest} more", rest=n_unnamed))
    return join_with_and(names)


def shift_sentence(shift: PredictionShift, last_label: str) -> str:
    """Says what the masks do to the prediction that follows the token labelled `last_label`."""
    if shift.total_variation < LITTLE:
        label, prob_before, prob_after = shift.tokens[0]
        return tr(
            "After {after}, little changes: {word} goes from {was} to {now}.",
            after=quoted(last_label),
            word=quoted(label),
            was=percent(prob_before),
            now=percent(prob_after),
        )
    changes = joined_changes(
        tr(
            "{word} from {before} to {after}",
            word=quoted(label),
            before=percent(prob_before),
            after=percent(prob_after),
        )
        for label, prob_before, prob_after in shift.tokens
    )
    return tr(
        "After {after}, these masks take {changes}.", after=quoted(last_label), changes=changes
    )


def is_worth_suggesting(suggestion: InfluentialHead) -> bool:
    """Whether ablating the suggested head changes the prediction enough to be worth a try."""
    return suggestion.shift.total_variation >= 2 * LITTLE


def suggestion_sentence(suggestion: InfluentialHead) -> str:
    """Says what ablating the suggested head would do to the token that it changes most."""
    if not is_worth_suggesting(suggestion):
        return tr("No head that we tried changes much more on its own.")
    changes = suggestion.shift.tokens
    sizes = [abs(before - after) for _, before, after in changes]
    label, _, prob_after = changes[sizes.index(max(sizes))]
    return tr(
        "With {head} off, {word} would have {now}.",
        head=head_words(suggestion.head),
        word=quoted(label),
        now=percent(prob_after),
    )


def _name_anchors(anchors: Sequence[Anchor | None], tokens: Tokens) -> str:
    positions = [position for position in map(tokens.find, anchors) if position is not None]
    names = []
    if positions:
        names.append(token_words(positions, tokens))
    if len(positions) < len(anchors):
        names.append(tr("a missing token"))
    return join_with_and(names)


def _name_run(positions: list[int], tokens: Tokens) -> str:
    """Quotes consecutive tokens as one piece of text. The start token is named apart."""
    if len(positions) == 1:
        return quoted_at(tokens, positions[0])
    start, _ = tokens.spans[positions[0]]
    _, stop = tokens.spans[positions[-1]]
    text = tokens.text[max(start, 0) : stop].strip()
    quote = f"“{excerpt(text, 40)}”"
    return quote if start >= 0 else join_with_and([tokens.labels[0], quote])
