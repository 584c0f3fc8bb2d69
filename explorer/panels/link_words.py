"""Words for what a link looks for and for what it writes, which several views use."""

from __future__ import annotations

from typing import TYPE_CHECKING

from headscope.explorer.compute.frame import Frame
from headscope.explorer.panels.kinds import favourites
from headscope.explorer.panels.words import quoted
from headscope.language import Message, capitalised, labelled, tr, with_semicolons
from headscope.language.joining import with_commas
from headscope.models.analysis.one_head.taste import Taste, Verdict
from headscope.widgets.base.scales import whole_percent

if TYPE_CHECKING:
    from headscope.models.analysis.one_head.walk import DirectEffect

EXAMPLES = 3
STRONG = 0.3  # a weight, from which the text's own word is named as one that is looked at


def in_words(frame: Frame, taste: Taste, place: int, *, is_later: bool = False) -> str:
    """Returns which words have a link's weight when they are put in `place`."""
    if taste.verdict is Verdict.ANY:
        return tr("Any word, in that place")
    if taste.verdict is Verdict.KINDS:
        if taste.is_broad:
            return tr("Many words, most of all {kinds}", kinds=favourites(taste))
        best = taste.best_words(*taste.favourites)
        by_kind = [[x for x in taste.words[kind] if x in best] for kind in taste.favourites]
        mixed = [each[n] for n in range(EXAMPLES) for each in by_kind if n < len(each)]
        kinds = favourites(taste)
        if kinds == "articles" and len(taste.words["article"]) > 3:
            kinds = tr("articles and similar")
        return labelled(capitalised(kinds), examples(frame, mixed))
    own = [frame.tokens.ids[place]] if taste.real >= STRONG else []
    if taste.verdict is Verdict.HARDLY_ANY:
        best = list(dict.fromkeys([*own, *taste.words_from(max(STRONG, taste.enough))]))
        if len(best) > EXAMPLES:
            return tr("Only a few words, such as {examples}", examples=examples(frame, best[:2]))
        if not best:
            return tr("Hardly any later word") if is_later else tr("Hardly any word")
        if is_later:
            return tr("Hardly any later word but {examples}", examples=examples(frame, best))
        return tr("Hardly any word but {examples}", examples=examples(frame, best))
    if taste.is_broad:
        return tr("Most words, in that place")
    return tr(
        "Some words, of no one kind: {examples}", examples=examples(frame, taste.best_words()[:2])
    )


def effect_sentence(template: Message, effect: DirectEffect | None) -> str:
    """Returns what a link or a head does straight to the next token, or "" if that is little."""
    if not (effect and effect.changes):
        return ""
    each = (
        tr(
            "{word} from {before} to {after}",
            word=quoted(label),
            before=whole_percent(without),
            after=whole_percent(now),
        )
        for label, without, now in effect.changes
    )
    return template.filled(changes=with_semicolons(each))


def examples(frame: Frame, ids: list[int]) -> str:
    words = [quoted(frame.opened.tokenizer.label(token)) for token in ids[:EXAMPLES]]
    return with_commas(words) if all(word[1].isalnum() for word in words) else "  ".join(words)
