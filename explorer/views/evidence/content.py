"""The statement and the table of Where it matters, which the panel and the figure share."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from headscope.explorer.compute.scheduler import Task
from headscope.explorer.panels.finding import Statement, format_duration
from headscope.explorer.panels.passages import NONE_FOUND, link_quote, passage_quote, target_word
from headscope.explorer.panels.words import excerpt, head_words, quoted
from headscope.explorer.views.evidence.choices import EvidenceChoices, Listing
from headscope.language import Message, capitalised, join_sentences, tr, translated
from headscope.widgets.base.scales import Scale, whole_percent
from headscope.widgets.charts.columns import Bars, Column, Numbers
from headscope.widgets.charts.quotes import Quotes

if TYPE_CHECKING:
    from headscope.explorer.compute.frame import Frame
    from headscope.explorer.views.evidence.compute import EvidenceResult
    from headscope.models.analysis.one_head.evidence import ExampleLink
    from headscope.models.analysis.passages.passage import Passage

LAST_EARLY_POSITION = 3  # queries up to here have few keys to choose from
FALLS = Message("Without {head}, {word} can fall from {chance} to {without}.")
RISES = Message("Without {head}, {word} can rise from {chance} to {without}.")


def listed_passages(result: EvidenceResult) -> list[Passage]:
    """Returns the passages of the strongest one's sign, and then those of the other."""
    is_first_for = bool(result.passages) and result.passages[0].effect > 0
    return sorted(result.passages, key=lambda passage: (passage.effect > 0) != is_first_for)


def columns(result: EvidenceResult) -> list[Column]:
    title = tr("The key is orange, and the query blue")
    if result.listing is Listing.STRONGEST:
        quotes = [link_quote(link.tokens, link.query, link.key) for link in result.links]
        weights = np.array([link.weight for link in result.links], np.float32)
        return [
            Quotes(quotes, title=title, share=1),
            Numbers(
                weights,
                tr("weight"),
                whole_percent,
                title=tr("weight"),
                ink="attention",
                width=46,
                runs_on=0,
            ),
        ]
    passages = listed_passages(result)
    chances = np.array([passage.chance for passage in passages], np.float32)
    without = np.array([passage.without for passage in passages], np.float32)
    return [
        Quotes([passage_quote(passage) for passage in passages], title=title, share=1),
        Numbers(chances, tr("chance"), whole_percent, title=tr("with it"), width=44, runs_on=0),
        Numbers(
            without,
            tr("chance without the head"),
            whole_percent,
            muted=True,
            title=tr("without"),
            width=52,
            runs_on=0,
        ),
        Bars(
            chances - without,
            tr("chance that the head adds"),
            Scale.fitting(chances - without),
            title=tr("against | for"),
            width=84,
            align=0.5,
            runs_on=0,
        ),
    ]


def statement(frame: Frame, result: EvidenceResult) -> Statement:
    where = _corpus_name(frame, result.listing)
    if result.listing is Listing.MATTERS:
        scope = tr(
            "In {where}, with no masks. “Without” gives the head its mean. These are its best "
            "moments, and not all that it does.",
            where=where,
        )
    else:
        scope = tr("In {where}, with no masks. Links to the first token are left out.", where=where)
    if not result.is_complete:
        return _unfinished_statement(frame, result, scope)
    if result.listing is Listing.MATTERS:
        return Statement(_passages_headline(frame, result.passages), scope)
    return _strongest_statement(frame, result.links, scope)


def _corpus_name(frame: Frame, listing: Listing) -> str:
    """Returns a phrase that names the texts that are searched."""
    choices = frame.state.of(EvidenceChoices)
    if choices.text:
        return excerpt(choices.name, 40)
    if frame.model_info.metadata.designs:
        return tr("random rows of this head's words")
    if frame.model_info.tokenizer.texts:
        return tr("the task's own texts")
    if listing is Listing.MATTERS:
        return tr("passages that this model made up")
    return tr("our model-written sample texts")


def _unfinished_statement(frame: Frame, result: EvidenceResult, scope: str) -> Statement:
    estimated_seconds = frame.plan.seconds.get(Task.VIEW)
    if estimated_seconds is None:
        return Statement(tr("Searching…"), scope)
    if result.passages or result.links:
        return Statement(
            tr("Stopped part-way, so these are from the start of the text only."), scope
        )
    if estimated_seconds:
        detail = tr(
            "It takes about {duration}, once for all heads.",
            duration=format_duration(estimated_seconds),
        )
    else:
        detail = tr("It is done once for all heads.")
    return Statement(tr("The search waits to be started."), detail)


def _passages_headline(frame: Frame, passages: Sequence[Passage]) -> str:
    if not passages:
        return translated(NONE_FOUND)
    best = passages[0]
    headline = FALLS if best.effect > 0 else RISES
    return translated(
        headline.filled(
            head=head_words(frame.state.head),
            word=quoted(target_word(best)),
            chance=whole_percent(best.chance),
            without=whole_percent(best.without),
        )
    )


def _strongest_statement(frame: Frame, links: Sequence[ExampleLink], scope: str) -> Statement:
    head = head_words(frame.state.head)
    if not links:
        return Statement(tr("{head} links nothing here.", head=capitalised(head)), scope)
    n_early = sum(link.query <= LAST_EARLY_POSITION for link in links)
    if 2 * n_early >= len(links):
        scope = join_sentences(
            scope,
            tr("Many of these are a text's first words, which have few keys to choose from."),
        )
    best = links[0]
    labels = best.tokens.labels
    link = tr(
        "from {query} to {key}", query=quoted(labels[best.query]), key=quoted(labels[best.key])
    )
    headline = tr(
        "The strongest link of {head} is {link}: {weight:.0%}.",
        head=head,
        link=link,
        weight=best.weight,
    )
    return Statement(headline, scope)
