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
from headscope.widgets.base.scales import signed

if TYPE_CHECKING:
    from headscope.explorer.compute.frame import Frame

PENDING = Message("The masks are not applied yet.")
UNTRAINED = Message("This model is hand-wired, not trained: it makes no predictions worth reading.")
COMPARE = Message("Copy the text into B, to change it there")


def bare(label: str) -> str:
    """Returns a token's label as a sentence names it: mat, not ·mat."""
    return label.removeprefix("·") if label[1:2].isalnum() else label


def head_words(head: Head) -> str:
    layer, number = head
    return tr("layer {layer}, head {number}", layer=layer, number=number)


def as_word(label: str, *, continues: bool) -> str:
    """Returns a label for a newcomer: mat for ·mat, and …ing for a later piece of a word."""
    is_piece = continues and label[:1].isalnum() and label[:1].swapcase() != label[:1]
    return f"…{label}" if is_piece or (continues and label[:1].isdigit()) else bare(label)


@lru_cache(maxsize=2)
def as_words(tokens: Tokens) -> tuple[str, ...]:
    """Returns each token's label for a newcomer. Where all are single letters, none is marked."""
    if all(len(label) == 1 for label in tokens.labels[tokens.has_start :]):
        return tokens.labels
    return tuple(
        as_word(label, continues=start > 0 and tokens.text[start - 1 : start + 1].isalnum())
        for label, (start, _) in zip(tokens.labels, tokens.spans, strict=True)
    )


def excerpt(text: str, most: int = 160) -> str:
    """Returns the start of a user's text, on one line and with nothing invisible in it."""
    return " ".join(map(visible, text[:most].split(" "))) + "…" * (len(text) > most)


def quoted(label: str) -> str:
    word = bare(label)
    return word if word.startswith("⟨") else f"“{word if len(word) < 22 else word[:20] + '…'}”"


def told_apart(words: Sequence[str], labels: Sequence[str]) -> list[str]:
    """Returns the words of some tokens. Two that differ by a space keep their whole labels."""
    spellings = defaultdict(set)
    for word, label in zip(words, labels, strict=True):
        spellings[word].add(label)
    return [x if len(spellings[x]) == 1 else label for x, label in zip(words, labels, strict=True)]


def quoted_apart(*labels: str) -> list[str]:
    """Returns tokens in quotation marks, as in “·Thursday” and “Thursday” if both are named."""
    words = told_apart([bare(label) for label in labels], labels)
    return [
        quoted(x) if word == bare(x) else f"“{x}”" for word, x in zip(words, labels, strict=True)
    ]


def quoted_at(tokens: Tokens, position: int) -> str:
    """Names a token of a text for a sentence: “cat”, or “the” #2 where the word is repeated."""
    label = as_words(tokens)[position]
    alike = [n for n, each in enumerate(as_words(tokens)) if each == label]
    if len(alike) == 1:
        return quoted(label)
    return f"{quoted(label)} #{alike.index(position % len(tokens)) + 1}"


def read_in_b(frame: Frame, position: int) -> str:
    """Returns a sentence if B's prediction follows another token than A's does, or else ""."""
    there = frame.pairing.counterpart(position) if frame.pairing else None
    if frame.b is None or frame.pairing is None or there is None:
        return ""
    if (
        frame.b.ids[there] == frame.a.ids[position]
        and frame.pairing.partners.get(position) == there
    ):
        return ""
    return tr("B is read after {word}.", word=quoted(frame.b.labels[there]))


def divisor_text(scoring: Scoring) -> str:
    """Returns the scores' divisor as a root such as “√64”, or else as a plain number."""
    square = scoring.divisor**2
    is_root = square > 1 and math.isclose(square, round(square))
    return f"√{round(square)}" if is_root else f"{scoring.divisor:.3g}"


def adding_up(whole: float, *parts: float) -> list[str]:
    """Formats the parts and the remainder of `whole`, so that they add up as printed."""
    rounded = [round(part, 2) for part in parts]
    return [signed(each) for each in (*rounded, round(whole, 2) - sum(rounded))]


def percent(share: float) -> str:
    return "<0.1%" if 0 < share < 0.0005 else f"{share:.1%}"


def fine_percent(share: float) -> str:
    """Like `percent`, but a small share keeps two digits, so that two of them can be compared."""
    if not 0 < share < 0.001:
        return percent(share)
    return f"{share:.{-1 - math.floor(math.log10(share))}%}" if share >= 1e-6 else "<0.0001%"


def looks_at(tokens: Tokens, key: int) -> str:
    return tr("rests") if key == 0 and tokens.has_start else f"→{bare(tokens.labels[key])}"


def estimate_words(frame: Frame) -> str:
    """Returns what a number of “Matters” is, as in “estimated effect on “Paris””."""
    if not (asked := frame.matters and frame.matters.asked):
        return tr("estimated effect")
    if asked.rival:
        return tr(
            "estimated effect on {answer} over {rival}",
            answer=quoted(asked.target_label),
            rival=quoted(asked.rival_label),
        )
    return tr("estimated effect on {answer}", answer=quoted(asked.target_label))


def side_on_show(frame: Frame) -> str:
    """Returns "A" or "B" for the text or model on show, or "" if there is only one."""
    if frame.shows_other_model:
        return "B"
    return "" if frame.b is None else "B" if frame.state.shows_b else "A"


def cannot_see(query: str, key: str, *, is_later: bool) -> str:
    if is_later:
        return tr("{query} cannot see {key}, which comes later.", query=query, key=key)
    return tr(
        "{query} cannot see {key}, which is too far back for this layer.", query=query, key=key
    )


def joined_changes(changes: Iterable[str]) -> str:
    """Joins clauses such as “A goes from 1% to 2%”, with “and” between each two."""
    return reduce(
        lambda first, second: tr("{first}, and {second}", first=first, second=second), changes
    )
