"""Descriptions of the words that a link attends to, and of its effect on the next token."""

from __future__ import annotations

from typing import TYPE_CHECKING

from headscope.explorer.compute.frame import Frame
from headscope.explorer.panels.kinds import favourites
from headscope.explorer.panels.words import quoted
from headscope.language import Message, capitalised, join_with_semicolons, labelled, tr
from headscope.language.joining import join_with_commas
from headscope.models.analysis.one_head.preference import Selectivity, WordPreference
from headscope.widgets.base.scales import whole_percent

if TYPE_CHECKING:
    from headscope.models.analysis.one_head.vectors import DirectEffect

MAX_EXAMPLES = 3
STRONG_WEIGHT = 0.3  # from this weight on, the text's own token counts as attended to


def preference_sentence(
    frame: Frame, preference: WordPreference, position: int, *, is_later: bool = False
) -> str:
    """Says which words give a link its weight when they are put at `position`."""
    if preference.verdict is Selectivity.ANY:
        return tr("Any word, in that place")
    if preference.verdict is Selectivity.KINDS:
        return _describe_favourite_kinds(frame, preference)
    if preference.verdict is Selectivity.HARDLY_ANY:
        return _describe_few_words(frame, preference, position, is_later=is_later)
    if preference.is_broad:
        return tr("Most words, in that place")
    best_ids = preference.best_words()[:2]
    return tr("Some words, of no one kind: {examples}", examples=examples(frame, best_ids))


def _describe_favourite_kinds(frame: Frame, preference: WordPreference) -> str:
    kind_names = favourites(preference)
    if preference.is_broad:
        return tr("Many words, most of all {kinds}", kinds=kind_names)
    best_ids = preference.best_words(*preference.favourites)
    ids_by_kind = [
        [token for token in preference.words[kind] if token in best_ids]
        for kind in preference.favourites
    ]
    interleaved_ids = [
        ids[index] for index in range(MAX_EXAMPLES) for ids in ids_by_kind if index < len(ids)
    ]
    if kind_names == "articles" and len(preference.words["article"]) > 3:
        kind_names = tr("articles and similar")
    return labelled(capitalised(kind_names), examples(frame, interleaved_ids))


def _describe_few_words(
    frame: Frame, preference: WordPreference, position: int, *, is_later: bool
) -> str:
    """Describes a link to which no kind of word gives much weight, though single words may."""
    actual_ids = [frame.tokens.ids[position]] if preference.real >= STRONG_WEIGHT else []
    strong_ids = preference.words_from(max(STRONG_WEIGHT, preference.enough))
    best_ids = list(dict.fromkeys(actual_ids + strong_ids))
    if len(best_ids) > MAX_EXAMPLES:
        return tr("Only a few words, such as {examples}", examples=examples(frame, best_ids[:2]))
    if not best_ids:
        return tr("Hardly any later word") if is_later else tr("Hardly any word")
    if is_later:
        return tr("Hardly any later word but {examples}", examples=examples(frame, best_ids))
    return tr("Hardly any word but {examples}", examples=examples(frame, best_ids))


def effect_sentence(template: Message, effect: DirectEffect | None) -> str:
    """Returns the direct effect of a link or a head on the next token, or "" if it is small."""
    if not (effect and effect.changes):
        return ""
    clauses = (
        tr(
            "{word} from {before} to {after}",
            word=quoted(label),
            before=whole_percent(prob_without),
            after=whole_percent(prob_with),
        )
        for label, prob_without, prob_with in effect.changes
    )
    return template.filled(changes=join_with_semicolons(clauses))


def examples(frame: Frame, ids: list[int]) -> str:
    """Quotes the first few tokens. Commas part them, unless one is itself punctuation."""
    quotes = [quoted(frame.model_info.tokenizer.label(token)) for token in ids[:MAX_EXAMPLES]]
    are_words = all(quote[1].isalnum() for quote in quotes)  # index 0 is the quotation mark
    return join_with_commas(quotes) if are_words else "  ".join(quotes)
