"""What a query, a key and a value mean, in words. For the screen and for a figure."""

from __future__ import annotations

import re
from typing import TYPE_CHECKING, NamedTuple

from headscope.explorer.compute.scheduler import Task
from headscope.explorer.panels.kinds import Trial, favourites
from headscope.explorer.panels.link_words import examples, in_words
from headscope.explorer.panels.words import cannot_see, quoted_at
from headscope.language import capitalised, tr
from headscope.models.analysis.one_head.taste import LOW, Taste, Verdict
from headscope.models.analysis.one_head.values import resting_places
from headscope.models.masks import OFF, Mode
from headscope.models.word_kinds import WORDS
from headscope.widgets.base.scales import whole_percent
from headscope.widgets.base.theme import Role

if TYPE_CHECKING:
    from headscope.explorer.compute.frame import Frame
    from headscope.explorer.views.steps.compute import Link, StepsResult

INKS: tuple[Role, Role] = "query", "key"
FOREIGN = frozenset(  # the commonest words of languages in Latin letters, where English lacks them
    [
        "le",
        "la",
        "les",
        "un",
        "une",
        "des",
        "du",
        "est",
        "et",
        "sur",
        "dans",
        "avec",
        "il",
        "elle",
        "je",
        "ne",
        "pas",
        "qui",
        "que",
        "der",
        "das",
        "ein",
        "eine",
        "einen",
        "ist",
        "und",
        "auf",
        "nicht",
        "mit",
        "ich",
        "dem",
        "zu",
        "el",
        "los",
        "las",
        "una",
        "es",
        "en",
        "y",
        "se",
        "por",
        "para",
        "con",
        "de",
        "del",
        "di",
        "che",
        "gli",
        "sono",
        "não",
        "um",
        "uma",
        "em",
        "het",
        "een",
        "niet",
        "zijn",
        "och",
        "att",
        "det",
        "är",
        "nie",
        "jest",
        "się",
        "dan",
        "yang",
        "itu",
        "ve",
        "bir",
        "bu",
    ]
)
ENGLISH = frozenset(" ".join(WORDS.values()).lower().split()) | {"to", "that", "not", "as", "be"}


class Saying(NamedTuple):
    """What a vector means, and how that was found."""

    meaning: str
    how: str = ""


def waiting(frame: Frame) -> str:
    return tr("Not tried yet") if Task.VIEW in frame.stopped else tr("Trying words…")


def sayings(frame: Frame, result: StepsResult) -> tuple[Saying, Saying, Saying]:
    """Returns the words for the chosen token's query, key and value."""
    link = result.link
    meaning = result.meaning
    if not (link and meaning):
        first = Saying(tr("The start token sees only itself"), tr("Click a word of the sentence."))
        return first, Saying(""), Saying("")
    return (
        _of_query(frame, link, meaning.looks_for),
        _of_key(frame, link, meaning.own_key),
        _of_value(frame, link, meaning.value_is_like, meaning.value_is_empty),
    )


def _of_query(frame: Frame, link: Link, taste: Taste | None) -> Saying:
    assert frame.focus
    head = frame.focus.head
    place = _token(frame, link.key)
    how = tr("We put other words in place of {word}.", word=place)
    if frame.head_value is Mode.RULE:
        how = tr("By its rule, not its query. Tried in the place of {word}.", word=place)
    if _is_held(frame, link.query, link.key):
        return Saying(
            tr("You hold its weight on {word}", word=place),
            tr("Its query does not decide that now."),
        )
    if taste is None:
        return Saying(waiting(frame), how)
    resting = resting_places(head.value, has_start=frame.tokens.has_start)
    rests = head.attention[link.query] @ resting >= 0.5
    if rests:
        would = link.key != link.query and taste.verdict is Verdict.KINDS
        if would and not resting[link.key]:
            return Saying(
                tr("It is resting, but would look at {kinds}", kinds=favourites(taste)), how
            )
        return Saying(tr("Nothing here: the head is resting"), how)
    if link.key == link.query:  # the other words bring their own queries, so show no taste
        return Saying(
            tr("Itself, whatever the word") if taste.verdict is Verdict.ANY else tr("Itself"), how
        )
    return Saying(in_words(frame, taste, link.key), how)


def _of_key(frame: Frame, link: Link, taste: Taste | None) -> Saying:
    if link.looker is None:
        return Saying(tr("No word can follow it"), tr("The model takes no longer text."))
    if _is_held(frame, link.looker, link.query):
        whose = _token(frame, link.looker)
        return Saying(
            tr("You hold the weight from {word}", word=whose),
            tr("Its key does not decide that now."),
        )
    how = tr("We put words right after it.")
    if link.looker < len(frame.tokens):
        how = tr("We put other words in place of {word}.", word=_token(frame, link.looker))
    return Saying(
        in_words(frame, taste, link.looker, is_later=True) if taste else waiting(frame), how
    )


def _of_value(frame: Frame, link: Link, like: list[int] | None, is_empty: bool) -> Saying:
    how = tr("We put other words in place of {word}.", word=_token(frame, link.query))
    if frame.masks.heads.get(frame.state.head) in OFF:
        how = tr("The head is off, so it passes none of this on.")
    if like is None:
        return Saying(waiting(frame), how)
    if is_empty:
        return Saying(tr("Almost nothing: the value is nearly empty"), how)
    if not like:
        return Saying(tr("Not like the value of any word that we tried"), how)
    return Saying(tr("Most like {examples}", examples=examples(frame, like)), how)


def trials(result: StepsResult) -> list[Trial | None]:
    """Returns the link with other words in the key's place, and in the query's."""
    if not (result.link and result.meaning):
        return [None, None]
    (query, key, _) = result.link
    meaning = result.meaning
    return [
        Trial(taste, place, query, key) if taste else None
        for taste, place in ((meaning.looks_for, key), (meaning.found_by, query))
    ]


def evidence_titles(frame: Frame, result: StepsResult) -> tuple[str, str, str]:
    """Returns the heading of the evidence, and the titles of its two charts."""
    assert result.link and frame.focus
    query, key = (_token(frame, n) for n in result.link[:2])
    words = tr("other English words") if result.words.is_english else tr("the model's own words")
    weights = frame.focus.head.attention[result.link.query]
    is_self = result.link.key == result.link.query
    key = tr("the earlier {key}", key=key) if key == query and not is_self else key
    share = whole_percent(weight := weights[result.link.key])
    heading = (
        tr(
            "Why does {key} get {share} from itself? We tried {words}.",
            key=key,
            share=share,
            words=words,
        )
        if is_self
        else tr("Why does {key} get {share}? We tried {words}.", key=key, share=share, words=words)
    )
    if weight < LOW:
        heading = capitalised(
            tr("{key} gets only {share}. We tried {words}.", key=key, share=share, words=words)
        )
    if _is_held(frame, *result.link[:2]):
        heading = capitalised(
            tr("{key} gets {share} by your mask, whatever the words.", key=key, share=share)
        )
    if is_self:
        return heading, tr("In place of {query}, these look at themselves", query=query), ""
    return (
        heading,
        tr("In place of {key}, {query} looks at", key=key, query=query),
        tr("In place of {query}, these look at {key}", query=query, key=key),
    )


def caveat(frame: Frame, result: StepsResult) -> str:
    """Returns a note if the marked token cannot be asked about, or the text may not be English."""
    assert result.link and frame.focus
    if (marked := frame.focus.second) is not None and marked != result.link.key:
        query = _token(frame, result.link.query)
        other = _token(frame, marked)
        if marked in frame.scoring.seen(result.link.query):
            return tr("No word can take the start token's place, so this is about another link.")
        return cannot_see(query, other, is_later=marked > result.link.query)
    if not (result.words.is_english and _seems_foreign(frame.tokens.text)):
        return ""
    return tr(
        "The list of words is English, so it may say little about a text in another language."
    )


def _seems_foreign(text: str) -> bool:
    """Whether a text has more signs of another language than of English. A list has neither."""
    words = re.findall(r"[^\W\d_]+", text[:1000].lower())
    foreign = sum(word in FOREIGN or not word.isascii() for word in words)
    english = sum(word in ENGLISH for word in words)
    return foreign > english and 4 * foreign >= len(words)


def _is_held(frame: Frame, query: int, key: int) -> bool:
    return isinstance(frame.masks.links_of(frame.state.head).get((query, key)), float)


def _token(frame: Frame, position: int) -> str:
    return quoted_at(frame.tokens, position)
