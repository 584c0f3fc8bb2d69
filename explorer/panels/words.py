"""How the window names tokens, numbers and texts."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Iterable, Sequence
from functools import lru_cache, reduce
from typing import TYPE_CHECKING

from headscope.language import Message, tr
from headscope.models.core.scoring import Scoring
from headscope.models.heads import Head
from headscope.models.tokenizers.base import Tokens
from headscope.models.tokenizers.labels import visible
from headscope.widgets.base.scales import format_signed

if TYPE_CHECKING:
    from headscope.explorer.compute.frame import Frame

PENDING = Message("The masks are not applied yet.")
UNTRAINED = Message("This model is hand-wired, not trained: it makes no predictions worth reading.")
COMPARE = Message("Copy the text into B, to change it there")
SUPERSCRIPTS = str.maketrans("-0123456789", "⁻⁰¹²³⁴⁵⁶⁷⁸⁹")


def bare_label(label: str) -> str:
    """Returns a token's label as a sentence names it: mat, not ·mat."""
    return label.removeprefix("·") if label[1:2].isalnum() else label


def head_words(head: Head) -> str:
    layer, head_index = head
    return tr("layer {layer}, head {number}", layer=layer, number=head_index)


def short_head_name(head: Head) -> str:
    layer, head_index = head
    return tr("L{layer} H{head}", layer=layer, head=head_index)


def part_name(part: Head, n_heads: int) -> str:
    """Names a cell of a table of heads, in which one more column has the MLPs."""
    layer, column = part
    return short_head_name(part) if column < n_heads else f"MLP {layer}"


@lru_cache(maxsize=8192)
def friendly_label(label: str, *, continues: bool) -> str:
    """Returns a label for a newcomer: mat for ·mat, and …ing for a later piece of a word."""
    initial = label[:1]
    is_cased_letter = initial.isalnum() and initial.swapcase() != initial
    if continues and (is_cased_letter or initial.isdigit()):
        return f"…{label}"
    return bare_label(label)


@lru_cache(maxsize=4)  # every panel asks, after every key
def as_words(tokens: Tokens) -> tuple[str, ...]:
    """Returns each token's label for a newcomer. Where all are single letters, none is marked."""
    text_labels = tokens.labels[1:] if tokens.has_start else tokens.labels
    if all(len(label) == 1 for label in text_labels):
        return tokens.labels
    return tuple(
        friendly_label(label, continues=start > 0 and tokens.text[start - 1 : start + 1].isalnum())
        for label, (start, _) in zip(tokens.labels, tokens.spans, strict=True)
    )


def excerpt(text: str, max_length: int = 160) -> str:
    """Returns the start of a user's text, on one line and with nothing invisible in it."""
    start = " ".join(visible(word) for word in text[:max_length].split(" "))
    return start + "…" if len(text) > max_length else start


def quoted(label: str) -> str:
    """Puts a token in quotation marks, shortened if it is long. One such as ⟨start⟩ gets none."""
    word = bare_label(label)
    if word.startswith("⟨"):
        return word
    if len(word) >= 22:
        word = word[:20] + "…"
    return f"“{word}”"


def disambiguate_labels(short_labels: Sequence[str], labels: Sequence[str]) -> list[str]:
    """Returns the short labels, but the full ones for tokens that differ only by a space."""
    pairs = list(zip(short_labels, labels, strict=True))
    spellings = defaultdict(set)
    for short_label, label in pairs:
        spellings[short_label].add(label)
    return [
        short_label if len(spellings[short_label]) == 1 else label for short_label, label in pairs
    ]


def quoted_apart(*labels: str) -> list[str]:
    """Returns tokens in quotation marks, as in “·Thursday” and “Thursday” if both are named."""
    names = disambiguate_labels([bare_label(label) for label in labels], labels)
    return [
        quoted(label) if name == bare_label(label) else f"“{label}”"
        for name, label in zip(names, labels, strict=True)
    ]


def quoted_at(tokens: Tokens, position: int) -> str:
    """Names a token of a text for a sentence: “cat”, or “the” #2 where the word is repeated."""
    return quoted(as_words(tokens)[position]) + which_occurrence(tokens, position)


def which_occurrence(tokens: Tokens, position: int) -> str:
    """Returns “ #2” for the second of a repeated word, or "" for one that is not repeated."""
    labels = as_words(tokens)
    label = labels[position]
    return f" #{labels[:position].count(label) + 1}" if labels.count(label) > 1 else ""


def read_in_b(frame: Frame, position: int) -> str:
    """Returns a sentence if B's prediction follows another token than A's does, or else ""."""
    position_in_b = frame.pairing.counterpart(position) if frame.pairing else None
    if frame.b is None or frame.pairing is None or position_in_b is None:
        return ""
    is_same_token = frame.b.ids[position_in_b] == frame.a.ids[position]
    if is_same_token and frame.pairing.partners.get(position) == position_in_b:
        return ""
    return tr("B is read after {word}.", word=quoted(frame.b.labels[position_in_b]))


def divisor_text(scoring: Scoring) -> str:
    """Returns the scores' divisor as a root such as “√64”, or else as a plain number."""
    square = scoring.divisor**2
    is_root = square > 1 and math.isclose(square, round(square))
    return f"√{round(square)}" if is_root else f"{scoring.divisor:.3g}"


def format_parts_of_sum(total: float, *parts: float) -> list[str]:
    """Formats the parts and the remainder of `total`, so that they add up as printed."""
    rounded_parts = [round(part, 2) for part in parts]
    remainder = round(total, 2) - sum(rounded_parts)
    return [format_signed(value) for value in (*rounded_parts, remainder)]


def percent(share: float) -> str:
    return "<0.1%" if 0 < share < 0.0005 else f"{share:.1%}"


def fine_percent(share: float) -> str:
    """Formats a percentage. A small one keeps two digits, so that two of them can be compared."""
    if not 0 < share < 0.001:
        return percent(share)
    if share < 1e-6:
        digits, exponent = f"{100 * share:.1e}".split("e")
        return f"{digits}×10{str(int(exponent)).translate(SUPERSCRIPTS)}%"
    decimals = -1 - math.floor(math.log10(share))
    return f"{share:.{decimals}%}"


def looks_at(tokens: Tokens, key: int | None) -> str:
    """Returns a short note on the key that a head attends to: “→cat”, or for None “rests”."""
    return tr("rests") if key is None else f"→{bare_label(tokens.labels[key])}"


def estimate_name(frame: Frame) -> str:
    """Names the values that “Matters” shows, as in “estimated effect on “Paris””."""
    question = frame.link_effects.question if frame.link_effects else None
    if not question:
        return tr("estimated effect")
    if question.rival:
        return tr(
            "estimated effect on {answer} over {rival}",
            answer=quoted(question.target_label),
            rival=quoted(question.rival_label),
        )
    return tr("estimated effect on {answer}", answer=quoted(question.target_label))


def side_on_show(frame: Frame) -> str:
    """Returns "A" or "B" for the shown text or model, or "" if there is only one."""
    if frame.shows_other_model:
        return "B"
    if frame.b is None:
        return ""
    return "B" if frame.state.shows_b else "A"


def cannot_see(query: str, key: str, *, is_later: bool) -> str:
    """Says why a query cannot see a key: it comes later, or is too far back."""
    if is_later:
        return tr("{query} cannot see {key}, which comes later.", query=query, key=key)
    return tr("{query} cannot see {key}, which is too far back.", query=query, key=key)


def joined_changes(changes: Iterable[str]) -> str:
    """Joins clauses such as “A goes from 1% to 2%”, with “and” between each two."""
    return reduce(
        lambda first, second: tr("{first}, and {second}", first=first, second=second), changes
    )
