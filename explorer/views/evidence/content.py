"""What the view says and draws, on screen and in a figure."""

from __future__ import annotations

from itertools import pairwise
from typing import TYPE_CHECKING

import numpy as np

from headscope.explorer.compute.scheduler import Task
from headscope.explorer.panels.finding import Statement, duration
from headscope.explorer.panels.words import excerpt, head_words, percent, quoted
from headscope.explorer.views.evidence.choices import EvidenceChoices, Listing
from headscope.language import Message, capitalised, sentences, tr
from headscope.models.analysis.one_head.tallies import DISTANCES, STRONG
from headscope.widgets.base.paint import RIGHT
from headscope.widgets.base.scales import Scale, whole_percent
from headscope.widgets.charts.columns import Bars, Column, Numbers, Texts
from headscope.widgets.charts.quotes import Quote, Quotes

if TYPE_CHECKING:
    from headscope.explorer.compute.frame import Frame
    from headscope.explorer.views.evidence.compute import EvidenceResult
    from headscope.models.analysis.one_head.evidence import Evidence, ExampleLink

RESTS = 0.03  # a head rests if less than this share of its attention is off the first token
EARLY = 3
GROUPS = [
    Message("itself"),
    *(
        Message("{count} back", count=a)
        if b == a + 1
        else Message("{first}–{last} back", first=a, last=b - 1)
        for a, b in pairwise(DISTANCES[1:])
    ),
    Message("{count}+ back", count=DISTANCES[-1]),
]


def links(frame: Frame, evidence: Evidence) -> list[ExampleLink]:
    listing = frame.state.of(EvidenceChoices).listing
    lists = {Listing.STRONGEST: evidence.strongest, Listing.WRONGEST: evidence.wrongest}
    return lists.get(listing, [])


def tables(frame: Frame, evidence: Evidence) -> list[list[Column]]:
    listing = frame.state.of(EvidenceChoices).listing
    if listing is Listing.FAVOURED:
        return [_pairs(evidence), _distances(evidence)]
    listed = links(frame, evidence)
    weights, by_rule = np.array([(x.weight, x.by_rule) for x in listed], "f").reshape(-1, 2).T
    columns: list[Column] = [
        Quotes(
            list(map(quote, listed)), title=tr("The key is orange, and the query blue"), share=1
        ),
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
    rule = Numbers(
        by_rule, tr("the rule's weight"), whole_percent, True, title=tr("rule"), width=34, runs_on=0
    )
    return [[*columns, rule] if listing is Listing.WRONGEST else columns]


def quote(link: ExampleLink) -> Quote:
    first = int(link.tokens.has_start)
    labels = list(link.tokens.labels[first:])
    spans = link.tokens.spans[first:]
    for token, ((_, end), (start, _)) in enumerate(pairwise(spans), 1):
        if start > end and not labels[token].startswith("·"):  # a space that is in no token
            labels[token] = f"·{labels[token]}"
    return Quote(labels, link.key - first, link.query - first)


def _pairs(evidence: Evidence) -> list[Column]:
    pairs = evidence.pairs
    times = np.array([pair.times for pair in pairs], np.float32)
    return [
        Texts([pair.query for pair in pairs], title=tr("query"), ink="query", share=1, runs_on=0),
        Texts([pair.key for pair in pairs], title=tr("key"), ink="key", share=1, runs_on=0),
        Numbers(times, tr("times"), "{:,.0f}".format, title=tr("times"), width=34, runs_on=0),
    ]


def _distances(evidence: Evidence) -> list[Column]:
    each = evidence.per_token
    meaning = tr("mean weight on one token")
    return [
        Texts(GROUPS, title=tr("distance"), width=70, align=RIGHT, runs_on=0),
        Bars(each, meaning, Scale.fitting(each, signed=False), ink="attention", share=1),
        Numbers(each, meaning, percent, title=tr("each"), width=42, runs_on=0),
        Numbers(
            evidence.distances,
            tr("share of its attention"),
            whole_percent,
            True,
            title=tr("in all"),
            width=36,
            runs_on=0,
        ),
    ]


def said(frame: Frame, searched: EvidenceResult) -> Statement:
    choices = frame.state.of(EvidenceChoices)
    head = head_words(frame.state.head)
    usual = (
        tr("the task's own texts")
        if frame.opened.tokenizer.texts
        else tr("our model-written sample texts")
    )
    if frame.opened.tokenizer.texts and frame.opened.about.designs:
        usual = tr("random rows of this head's words")
    where = excerpt(choices.name, 40) if choices.text else usual
    scope = tr("In {where}, with no masks. Links to the first token are left out.", where=where)
    if not searched.whole or not (evidence := searched.evidence):
        if (seconds := frame.plan.seconds.get(Task.VIEW)) is None:
            return Statement(tr("Searching for this head's links…"), scope)
        if searched.evidence:
            return Statement(
                tr("Stopped part-way, so these are from the start of the text only."), scope
            )
        takes = (
            tr("It takes about {duration}, once for all heads.", duration=duration(seconds))
            if seconds
            else tr("It is done once for all heads.")
        )
        return Statement(tr("The search waits to be started."), takes)
    if not evidence.strongest:
        return Statement(tr("{head} links nothing here.", head=capitalised(head)), scope)
    if choices.listing is Listing.FAVOURED:
        shares = evidence.distances
        if shares.sum() < RESTS:
            return Statement(
                tr("{head} nearly always rests on the first token here.", head=capitalised(head)),
                scope,
            )
        group = int(evidence.per_token.argmax())
        to = tr("a token {distance}", distance=GROUPS[group]) if group else tr("the token itself")
        first = 100 - sum(round(100 * float(share)) for share in shares)
        return Statement(
            tr(
                "{head} gives the most to {to}: {share}.",
                head=capitalised(head),
                to=to,
                share=percent(evidence.per_token[group]),
            ),
            tr(
                "In {where}, with no masks. The first token gets the other {first}%. A pair "
                "counts where the key is the query's favourite, with {strong:.0%} or more.",
                where=where,
                first=max(first, 0),
                strong=STRONG,
            ),
        )
    if choices.listing is Listing.STRONGEST:
        link = evidence.strongest[0]
        if 2 * sum(each.query <= EARLY for each in evidence.strongest) >= len(evidence.strongest):
            scope = sentences(
                scope,
                tr("Many of these are a text's first words, which have few keys to choose from."),
            )
        return Statement(
            tr(
                "The strongest link of {head} is {link}: {weight:.0%}.",
                head=head,
                link=_named(link),
                weight=link.weight,
            ),
            scope,
        )
    if not evidence.wrongest:
        if frame.timeline:
            return Statement(
                tr("This step has no rules yet."), tr("Resume, in the status bar, fits them.")
            )
        return Statement(
            tr("{head} is wired by hand, so it has no rule to be wrong.", head=capitalised(head)),
            scope,
        )
    link = evidence.wrongest[0]
    own = link.weight
    by_rule = link.by_rule
    return Statement(
        tr(
            "{head} gives the link {link} {own:.0%}, where its rule gives {by_rule:.0%}.",
            head=capitalised(head),
            link=_named(link),
            own=own,
            by_rule=by_rule,
        ),
        scope,
    )


def _named(link: ExampleLink) -> str:
    query, key = (quoted(link.tokens.labels[n]) for n in (link.query, link.key))
    return tr("from {query} to {key}", query=query, key=key)
