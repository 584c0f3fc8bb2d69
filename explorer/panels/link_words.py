"""A link's table of words, and the sentences on it, for the screen and for figures."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from headscope.explorer.compute.link_rows import LinkRow, LinkTable, Origin
from headscope.explorer.compute.scheduler import Task
from headscope.explorer.panels.words import (
    as_words,
    disambiguate_labels,
    friendly_label,
    head_words,
    quoted,
    quoted_at,
)
from headscope.language import Message, capitalised, join_sentences, join_with_and, tr, translated
from headscope.models.analysis.one_head.tried_words import MIN_WEIGHT, Selectivity, TriedWords
from headscope.models.masks import OFF, MaskValue, Mode
from headscope.models.rules.verdicts import Trait
from headscope.models.tokenizers.labels import visible
from headscope.widgets.base.paint import LEFT
from headscope.widgets.base.scales import Scale, format_precise, whole_percent
from headscope.widgets.base.theme import Role
from headscope.widgets.charts.columns import Bars, Column, Gains, Numbers, Texts

if TYPE_CHECKING:
    from headscope.explorer.compute.frame import Frame

N_NAMED = 3
MIN_INDUCTION = 0.3  # its weight after the earlier copy, in repeats of random tokens
TAGS = {
    Origin.OWN: Message("yours"),
    Origin.FOUND: "",
    Origin.TYPICAL: Message("typical"),
    Origin.TYPED: Message("typed"),
}
NO_SORT = Message("It is not choosy: no sort of word stands out in that place.")
BY_PLACE = Message("This head goes by place, not by word.")
# Each finding is worded for the words in the key's place, in the query's, and in both at once.
FINDINGS = {
    Selectivity.CHOOSY: (
        Message("It looks for {words}."),
        Message("{words} look at {key}."),
        Message("{words} look at themselves."),
    ),
    Selectivity.FEW: (
        Message("It looks for {words}, and hardly any other word that we chose."),
        Message("Hardly any word that we chose looks at {key}, except {words}."),
        Message("Hardly any word that we chose looks at itself, except {words}."),
    ),
    Selectivity.ANY: (
        Message("It is not choosy: it looks at almost any word in that place."),
        Message("It is not choosy: almost any word there looks at {key}."),
        Message("It is not choosy: almost any word there looks at itself."),
    ),
    Selectivity.MIXED: (NO_SORT, NO_SORT, NO_SORT),
    Selectivity.PLACE: (BY_PLACE, BY_PLACE, BY_PLACE),
    Selectivity.NONE: (
        Message("It hardly looks at that place, with any word that we chose."),
        Message("No word that we chose looks much at {key}."),
        Message("No word that we chose looks much at itself."),
    ),
}


def word_name(frame: Frame, ids: Sequence[int], position: int) -> str:
    """Names a word that would stand at a position: mat, or …ing for the rest of a word."""
    if tuple(ids) == frame.tokens.ids[position : position + 1]:
        return as_words(frame.tokens)[position]
    tokenizer = frame.model_info.tokenizer
    text = tokenizer.spelled(ids)
    label = tokenizer.label(ids[0]) if len(ids) == 1 else visible(text)
    earlier = frame.tokens.text[: max(frame.tokens.spans[position - 1][1], 0)] if position else ""
    is_of_letters = len(text) == 1 and as_words(frame.tokens) is frame.tokens.labels
    continues = earlier[-1:].isalnum() and text[:1].isalnum() and not is_of_letters
    return friendly_label(label, continues=continues)


def headline(frame: Frame, table: LinkTable) -> str:
    """Sums up which words give the link its weight."""
    query, key = table.link
    tried = table.tried
    if _is_held(frame, table):
        return tr("You hold this link's weight, whatever the word.")
    if tried is None or tried.selectivity is None:
        is_stopped = frame.stopped & {Task.VIEW, Task.LINK_WORDS}
        return tr("Stopped trying words.") if is_stopped else tr("Trying words…")
    ids = frame.tokens.ids
    follows_copy = table.place == key and 0 < key < query and ids[key - 1] == ids[query]
    induction = frame.traits.get(Trait.INDUCTION)
    is_induction_head = induction is not None and induction[frame.state.head] >= MIN_INDUCTION
    if tried.selectivity is Selectivity.ANY and follows_copy and is_induction_head:
        word = quoted(as_words(frame.tokens)[query])
        return tr("It looks at almost any word that comes after the earlier {word}.", word=word)
    for_key, for_query, for_both = FINDINGS[tried.selectivity]
    key_name = quoted_at(frame.tokens, key)
    if query == key:
        template = for_both
    elif table.place == query:
        template = for_query
    elif tried.best and tried.weights[tried.own] < MIN_WEIGHT:
        template = Message("It hardly looks at {key}, but would look at {words}.")
    else:
        template = for_key
    words = _best_words(frame, tried, table.place) if tried.best else ""
    return capitalised(translated(template.filled(words=words, key=key_name)))


def _best_words(frame: Frame, tried: TriedWords, position: int) -> str:
    words = dict.fromkeys(word_name(frame, [token], position) for token in tried.best)
    names = join_with_and([quoted(word) for word in list(words)[:N_NAMED]])
    if tried.selectivity is Selectivity.FEW:
        return tr("the {kind} {names}", kind=tried.kind, names=names) if tried.kind else names
    if tried.kind:
        return tr("{kind} such as {names}", kind=tried.kind, names=names)
    return tr("words like {names}", names=names)


def detail(frame: Frame, table: LinkTable) -> str:
    """Says what was tried, and what a typical word gets."""
    tried = table.tried
    word = quoted_at(frame.tokens, table.place)
    if tried is None:
        return tr("We put other words in the place of {word}.", word=word)
    count = len(tried.weights) - 1
    if tried.selectivity is None:
        return tr("Words put in the place of {word} so far: {count}.", word=word, count=count)
    typical = tried.typical_word
    return join_sentences(
        tr(
            "We tried {count} words in the place of {word}. A typical one gives {share}.",
            count=count,
            word=word,
            share=whole_percent(
                tried.typical_weight if typical is None else tried.weights[typical]
            ),
        ),
        tr("The head's rule sets these weights.") if _head_mask(frame, table) is Mode.RULE else "",
    )


def writes_note(frame: Frame, table: LinkTable) -> str:
    """Says why the link makes no token likelier, where it makes none."""
    if table.refusal:
        return table.refusal
    if not frame.model_info.metadata.trained:
        return tr("This model is wired by hand, so it predicts nothing.")
    if _is_held(frame, table):
        return tr("Let go of the link to see what it writes.")
    if _head_mask(frame, table) in OFF:
        return tr("The head is off, so it passes none of this on.")
    if frame.masks.links_of(frame.state.head).get(table.link) is Mode.MEAN:
        return tr("You have muted this link, so it passes none of this on.")
    if table.readers is None:
        return ""
    if frame.state.head[0] == frame.model_info.config.n_layers - 1:
        return tr("With these words, it hardly changes the next token.")
    if not table.readers:
        return tr("In your text, it hardly changes the next token, or where later heads look.")
    head, query, _ = table.readers[0]
    return tr(
        "It writes for later layers: without it, {word} looks elsewhere in {head}.",
        word=quoted_at(frame.tokens, query),
        head=head_words(head),
    )


def shows_writes(frame: Frame, table: LinkTable) -> bool:
    return frame.model_info.metadata.trained and not _is_held(frame, table)


def _is_held(frame: Frame, table: LinkTable) -> bool:
    return isinstance(frame.masks.links_of(frame.state.head).get(table.link), float)


def _head_mask(frame: Frame, table: LinkTable) -> MaskValue | None:
    return frame.masks.value_at(frame.state.head, table.link.query)


def columns(frame: Frame, table: LinkTable, *, is_narrow: bool = False) -> list[Column]:
    """Returns the table's columns: the word, the link's weight, and what the link then writes."""
    rows = table.rows
    query, key = table.link
    labels = ["".join(map(frame.model_info.tokenizer.label, row.ids)) for row in rows]
    names = disambiguate_labels([word_name(frame, row.ids, table.place) for row in rows], labels)
    weights = np.array([row.weight for row in rows], np.float32)
    if is_narrow:
        weight_title = tr("weight")
    elif table.place == query:
        weight_title = tr("the link gets")
    else:
        weight_title = tr("{query} gives it", query=quoted(as_words(frame.tokens)[query]))
    word_column = Texts(
        names,
        tips=[_word_tip(frame, row, name) for row, name in zip(rows, names, strict=True)],
        tags=[TAGS[row.origin] for row in rows],
        title=tr("With this word"),
        ink="key" if table.place == key else "query",
        width=70,
        share=1 if is_narrow else 0.6,
    )
    is_stressed = [row.origin is not Origin.TYPICAL for row in rows]
    meaning = tr("weight")
    weight_columns = [
        Numbers(
            weights,
            meaning,
            whole_percent,
            title=weight_title,
            ink="attention",
            width=34,
            align=LEFT,
            runs_on=200,
        ),
        Bars(
            weights,
            meaning,
            Scale(),
            ink="attention",
            share=0.5 if is_narrow else 1.6,
            stressed=is_stressed,
        ),
    ]
    if not shows_writes(frame, table):
        return [word_column, *weight_columns]
    return [word_column, *weight_columns, *_writes_columns(frame, table, is_narrow)]


def _writes_columns(frame: Frame, table: LinkTable, is_narrow: bool) -> list[Column]:
    names = []
    inks: list[Role] = []
    changes = []
    tips = []
    probs = np.full((len(table.rows), 2), np.nan, np.float32)  # muted, and not
    for index, row in enumerate(table.rows):
        if row.writes is None:
            names.append("…")
            inks.append("muted")
            changes.append("")
            tips.append(tr("not known yet"))
            continue
        token, muted, unmuted = row.writes
        name = word_name(frame, [token], table.link.query + 1)
        tips.append(
            tr(
                "The next token that gains most is {word}.\nIts chance is {muted} with the link "
                "muted, and {unmuted} with it.",
                word=quoted(name),
                muted=format_precise(muted),
                unmuted=format_precise(unmuted),
            )
        )
        if row.writes.is_clear:
            names.append(name)
            inks.append("text")
            changes.append(f"{whole_percent(muted)} → {whole_percent(unmuted)}")
            probs[index] = muted, unmuted
        else:
            names.append("–")
            inks.append("muted")
            changes.append("")
    title = tr("makes likelier next") if is_narrow else tr("and the link makes likelier next")
    written: list[Column] = [
        Texts(names, inks, tips, title=title, ink="value", width=60, share=0.6, runs_on=200),
        Texts(changes, (), tips, width=76),
    ]
    if not is_narrow:
        gains = Gains(probs[:, 1], tr("chance"), Scale(), before=probs[:, 0], ink="value", share=1)
        written.append(gains)
    return written


def _word_tip(frame: Frame, row: LinkRow, name: str) -> str:
    tip = tr("{word}: the link's score is {score}.", word=name, score=format_precise(row.score))
    if len(row.ids) == 1:
        return tip
    last = quoted(frame.model_info.tokenizer.label(row.ids[-1]))
    pieces = tr(
        "It is {count} tokens, and this is the last, {last}.", count=len(row.ids), last=last
    )
    return join_sentences(tip, pieces)
