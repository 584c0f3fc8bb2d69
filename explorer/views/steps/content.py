"""Describes in words what a query, a key and a value mean, for the screen and for figures."""

from __future__ import annotations

import re
from typing import TYPE_CHECKING, NamedTuple

from headscope.explorer.compute.scheduler import Task
from headscope.explorer.panels.kinds import LinkProbe, favourites
from headscope.explorer.panels.link_words import examples, preference_sentence
from headscope.explorer.panels.words import cannot_see, quoted_at
from headscope.language import capitalised, tr
from headscope.models.analysis.one_head.preference import LOW, Selectivity, WordPreference
from headscope.models.analysis.one_head.values import attention_sinks
from headscope.models.masks import OFF, Mode
from headscope.models.word_kinds import WORDS
from headscope.widgets.base.scales import whole_percent
from headscope.widgets.base.theme import Role

if TYPE_CHECKING:
    from headscope.explorer.compute.frame import Frame
    from headscope.explorer.views.steps.compute import ChosenLink, StepsResult

QUERY_KEY_INKS: tuple[Role, Role] = "query", "key"
# The commonest words of other languages in Latin letters, less those that English has too.
_FOREIGN_WORD_LIST = (
    "le la les un une des du est et sur dans avec il elle je ne pas qui que der das ein eine "
    "einen ist und auf nicht mit ich dem zu el los las una es en y se por para con de del di "
    "che gli sono não um uma em het een niet zijn och att det är nie jest się dan yang itu ve "
    "bir bu"
)
FOREIGN_WORDS = frozenset(_FOREIGN_WORD_LIST.split())
_MORE_ENGLISH_WORDS = {"to", "that", "not", "as", "be"}
ENGLISH_WORDS = frozenset(" ".join(WORDS.values()).lower().split()) | _MORE_ENGLISH_WORDS


class VectorDescription(NamedTuple):
    """What a vector means, and how that was measured."""

    meaning: str
    method_note: str = ""


class EvidenceTitles(NamedTuple):
    """The heading of the evidence, and the titles of its two charts."""

    heading: str
    key_chart: str  # the chart with other words as the key
    query_chart: str  # the chart with other words as the query; "" if it is not shown

    @property
    def charts(self) -> tuple[str, str]:
        return self.key_chart, self.query_chart


def waiting_text(frame: Frame) -> str:
    return tr("Not tried yet") if Task.VIEW in frame.stopped else tr("Trying words…")


def describe_vectors(
    frame: Frame, result: StepsResult
) -> tuple[VectorDescription, VectorDescription, VectorDescription]:
    """Returns the descriptions of the chosen token's query, key and value."""
    link = result.link
    meaning = result.meaning
    if not (link and meaning):
        first = VectorDescription(
            tr("The start token sees only itself"), tr("Click a word of the sentence.")
        )
        return first, VectorDescription(""), VectorDescription("")
    return (
        _describe_query(frame, link, meaning.looks_for),
        _describe_key(frame, link, meaning.attended_by),
        _describe_value(frame, link, meaning.value_is_like, meaning.value_is_empty),
    )


def _describe_query(
    frame: Frame, link: ChosenLink, preference: WordPreference | None
) -> VectorDescription:
    assert frame.focus
    head = frame.focus.head
    key_label = _token_label(frame, link.key)
    if frame.head_value is Mode.RULE:
        method_note = tr(
            "By its rule, not its query. Tried in the place of {word}.", word=key_label
        )
    else:
        method_note = tr("We put other words in place of {word}.", word=key_label)
    if _is_held(frame, link.query, link.key):
        return VectorDescription(
            tr("You hold its weight on {word}", word=key_label),
            tr("Its query does not decide that now."),
        )
    if preference is None:
        return VectorDescription(waiting_text(frame), method_note)
    is_sink = attention_sinks(head.value, has_start=frame.tokens.has_start)
    attends_to_sinks = head.attention[link.query] @ is_sink >= 0.5
    if attends_to_sinks:
        prefers_kinds = link.key != link.query and preference.verdict is Selectivity.KINDS
        if prefers_kinds and not is_sink[link.key]:
            return VectorDescription(
                tr("It is resting, but would look at {kinds}", kinds=favourites(preference)),
                method_note,
            )
        return VectorDescription(tr("Nothing here: the head is resting"), method_note)
    if link.key == link.query:  # each swapped word brings its own query, so kinds mean nothing
        return VectorDescription(
            tr("Itself, whatever the word")
            if preference.verdict is Selectivity.ANY
            else tr("Itself"),
            method_note,
        )
    return VectorDescription(preference_sentence(frame, preference, link.key), method_note)


def _describe_key(
    frame: Frame, link: ChosenLink, preference: WordPreference | None
) -> VectorDescription:
    if link.later_query is None:
        return VectorDescription(tr("No word can follow it"), tr("The model takes no longer text."))
    if _is_held(frame, link.later_query, link.query):
        later_label = _token_label(frame, link.later_query)
        return VectorDescription(
            tr("You hold the weight from {word}", word=later_label),
            tr("Its key does not decide that now."),
        )
    if link.later_query < len(frame.tokens):
        method_note = tr(
            "We put other words in place of {word}.", word=_token_label(frame, link.later_query)
        )
    else:
        method_note = tr("We put words right after it.")
    if preference is None:
        return VectorDescription(waiting_text(frame), method_note)
    return VectorDescription(
        preference_sentence(frame, preference, link.later_query, is_later=True), method_note
    )


def _describe_value(
    frame: Frame, link: ChosenLink, similar_ids: list[int] | None, is_empty: bool
) -> VectorDescription:
    if frame.masks.heads.get(frame.state.head) in OFF:
        method_note = tr("The head is off, so it passes none of this on.")
    else:
        method_note = tr(
            "We put other words in place of {word}.", word=_token_label(frame, link.query)
        )
    if similar_ids is None:
        return VectorDescription(waiting_text(frame), method_note)
    if is_empty:
        return VectorDescription(tr("Almost nothing: the value is nearly empty"), method_note)
    if not similar_ids:
        return VectorDescription(tr("Not like the value of any word that we tried"), method_note)
    return VectorDescription(
        tr("Most like {examples}", examples=examples(frame, similar_ids)), method_note
    )


def link_probes(result: StepsResult) -> list[LinkProbe | None]:
    """Returns the link's weights with other words as its key, and then as its query."""
    if not (result.link and result.meaning):
        return [None, None]
    query, key, _ = result.link
    meaning = result.meaning
    return [
        LinkProbe(preference, swapped_position, query, key) if preference else None
        for preference, swapped_position in ((meaning.looks_for, key), (meaning.found_by, query))
    ]


def evidence_titles(frame: Frame, result: StepsResult) -> EvidenceTitles:
    link = result.link
    assert link and frame.focus
    query = _token_label(frame, link.query)
    key = _token_label(frame, link.key)
    is_self = link.key == link.query
    if key == query and not is_self:
        key = tr("the earlier {key}", key=key)
    words = tr("other English words") if result.words.is_english else tr("the model's own words")
    weight = frame.focus.head.attention[link.query, link.key]
    share = whole_percent(weight)
    if _is_held(frame, link.query, link.key):
        heading = capitalised(
            tr("{key} gets {share} by your mask, whatever the words.", key=key, share=share)
        )
    elif weight < LOW:
        heading = capitalised(
            tr("{key} gets only {share}. We tried {words}.", key=key, share=share, words=words)
        )
    elif is_self:
        heading = tr(
            "Why does {key} get {share} from itself? We tried {words}.",
            key=key,
            share=share,
            words=words,
        )
    else:
        heading = tr(
            "Why does {key} get {share}? We tried {words}.", key=key, share=share, words=words
        )
    if is_self:
        title = tr("In place of {query}, these look at themselves", query=query)
        return EvidenceTitles(heading, key_chart=title, query_chart="")
    return EvidenceTitles(
        heading,
        key_chart=tr("In place of {key}, {query} looks at", key=key, query=query),
        query_chart=tr("In place of {query}, these look at {key}", query=query, key=key),
    )


def caveat(frame: Frame, result: StepsResult) -> str:
    """Returns a note if the marked token cannot be asked about, or the text may not be English."""
    assert result.link and frame.focus
    marked = frame.focus.second
    if marked is not None and marked != result.link.key:
        query = _token_label(frame, result.link.query)
        other = _token_label(frame, marked)
        if marked in frame.scoring.visible_keys(result.link.query):
            return tr("No word can take the start token's place, so this is about another link.")
        return cannot_see(query, other, is_later=marked > result.link.query)
    if not (result.words.is_english and _seems_foreign(frame.tokens.text)):
        return ""
    return tr(
        "The list of words is English, so it may say little about a text in another language."
    )


def _seems_foreign(text: str) -> bool:
    """Whether a text has more signs of another language than of English.

    A mere list of words has signs of neither, and does not count as foreign.
    """
    words = re.findall(r"[^\W\d_]+", text[:1000].lower())
    n_foreign = sum(word in FOREIGN_WORDS or not word.isascii() for word in words)
    n_english = sum(word in ENGLISH_WORDS for word in words)
    return n_foreign > n_english and 4 * n_foreign >= len(words)


def _is_held(frame: Frame, query: int, key: int) -> bool:
    """Whether a mask fixes this link's attention weight."""
    return isinstance(frame.masks.links_of(frame.state.head).get((query, key)), float)


def _token_label(frame: Frame, position: int) -> str:
    return quoted_at(frame.tokens, position)
