"""Words for what a link looks for and for what it writes, which several views use."""

from __future__ import annotations

from typing import TYPE_CHECKING

from headscope.explorer.compute.frame import Frame
from headscope.explorer.panels.kinds import favourites
from headscope.explorer.panels.words import quoted
from headscope.models.analysis.one_head.taste import Taste, Verdict
from headscope.widgets.base.scales import whole_percent

if TYPE_CHECKING:
    from headscope.models.analysis.one_head.walk import DirectEffect

    pass

EXAMPLES = 3
STRONG = 0.3  # a weight, from which the text's own word is named as one that is looked at


def in_words(frame: Frame, taste: Taste, place: int, word: str = "word") -> str:
    """Returns which words have a link's weight when they are put in `place`."""
    if taste.verdict is Verdict.ANY:
        return "Any word, in that place"
    if taste.verdict is Verdict.KINDS:
        if taste.is_broad:
            return f"Many words, most of all {favourites(taste)}"
        best = taste.best_words(*taste.favourites)
        by_kind = [[x for x in taste.words[kind] if x in best] for kind in taste.favourites]
        mixed = [each[n] for n in range(EXAMPLES) for each in by_kind if n < len(each)]
        kinds = favourites(taste)
        kinds += " and similar" * (kinds == "articles" and len(taste.words["article"]) > 3)
        return f"{kinds[0].upper()}{kinds[1:]}: {examples(frame, mixed)}"
    own = [frame.tokens.ids[place]] if taste.real >= STRONG else []
    if taste.verdict is Verdict.HARDLY_ANY:
        best = list(dict.fromkeys([*own, *taste.words_from(max(STRONG, taste.enough))]))
        if len(best) > EXAMPLES:
            return f"Only a few words, such as {examples(frame, best[:2])}"
        return f"Hardly any {word}" + f" but {examples(frame, best)}" * bool(best)
    if taste.is_broad:
        return "Most words, in that place"
    return f"Some words, of no one kind: {examples(frame, taste.best_words()[:2])}"


def effect_sentence(what: str, effect: DirectEffect | None) -> str:
    """Returns what a link or a head does straight to the next token, or "" if that is little."""
    if not (effect and effect.changes):
        return ""
    each = (
        f"{quoted(label)} from {whole_percent(without)} to {whole_percent(now)}"
        for label, without, now in effect.changes
    )
    return f"What {what} writes changes the next token's chance: {'; '.join(each)}."


def examples(frame: Frame, ids: list[int]) -> str:
    words = [quoted(frame.opened.tokenizer.label(token)) for token in ids[:EXAMPLES]]
    return (", " if all(word[1].isalnum() for word in words) else "  ").join(words)
