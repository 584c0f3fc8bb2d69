"""The Evidence view's statement and tables, which the panel and the figure share."""

from __future__ import annotations

from itertools import pairwise
from typing import TYPE_CHECKING

import numpy as np

from headscope.explorer.compute.scheduler import Task
from headscope.explorer.panels.finding import Statement, format_duration
from headscope.explorer.panels.words import excerpt, head_words, percent, quoted
from headscope.explorer.views.evidence.choices import EvidenceChoices, Listing
from headscope.language import Message, capitalised, join_sentences, tr
from headscope.models.analysis.one_head.tallies import DISTANCES, STRONG
from headscope.widgets.base.paint import RIGHT
from headscope.widgets.base.scales import Scale, whole_percent
from headscope.widgets.charts.columns import Bars, Column, Numbers, Texts
from headscope.widgets.charts.quotes import Quote, Quotes

if TYPE_CHECKING:
    from headscope.explorer.compute.frame import Frame
    from headscope.explorer.views.evidence.compute import EvidenceResult
    from headscope.models.analysis.one_head.evidence import Evidence, ExampleLink

MIN_OFF_SINK = 0.03  # a head is idle if less of its attention than this is off the first token
LAST_EARLY_POSITION = 3  # queries up to here have few keys to choose from
DISTANCE_LABELS = [
    Message("itself"),
    *(
        Message("{count} back", count=start)
        if stop == start + 1
        else Message("{first}–{last} back", first=start, last=stop - 1)
        for start, stop in pairwise(DISTANCES[1:])
    ),
    Message("{count}+ back", count=DISTANCES[-1]),
]


def listed_links(frame: Frame, evidence: Evidence) -> list[ExampleLink]:
    listing = frame.state.of(EvidenceChoices).listing
    if listing is Listing.STRONGEST:
        return evidence.strongest
    if listing is Listing.WRONGEST:
        return evidence.wrongest
    return []


def tables(frame: Frame, evidence: Evidence) -> list[list[Column]]:
    """Returns the columns of each table that the chosen listing shows."""
    listing = frame.state.of(EvidenceChoices).listing
    if listing is Listing.FAVOURED:
        return [_pair_columns(evidence), _distance_columns(evidence)]
    links = listed_links(frame, evidence)
    columns: list[Column] = [
        Quotes(
            [_quote(link) for link in links],
            title=tr("The key is orange, and the query blue"),
            share=1,
        ),
        Numbers(
            np.array([link.weight for link in links], np.float32),
            tr("weight"),
            whole_percent,
            title=tr("weight"),
            ink="attention",
            width=46,
            runs_on=0,
        ),
    ]
    if listing is Listing.WRONGEST:
        columns.append(
            Numbers(
                np.array([link.by_rule for link in links], np.float32),
                tr("the rule's weight"),
                whole_percent,
                muted=True,
                title=tr("rule"),
                width=34,
                runs_on=0,
            )
        )
    return [columns]


def _quote(link: ExampleLink) -> Quote:
    """Returns a link's sentence, without the start token, and where its key and query are."""
    first = 1 if link.tokens.has_start else 0
    labels = list(link.tokens.labels[first:])
    spans = link.tokens.spans[first:]
    for index, ((_, previous_end), (start, _)) in enumerate(pairwise(spans), 1):
        if start > previous_end and not labels[index].startswith("·"):  # a space in no token
            labels[index] = f"·{labels[index]}"
    return Quote(labels, link.key - first, link.query - first)


def _pair_columns(evidence: Evidence) -> list[Column]:
    pairs = evidence.pairs
    counts = np.array([pair.times for pair in pairs], np.float32)
    return [
        Texts([pair.query for pair in pairs], title=tr("query"), ink="query", share=1, runs_on=0),
        Texts([pair.key for pair in pairs], title=tr("key"), ink="key", share=1, runs_on=0),
        Numbers(counts, tr("times"), "{:,.0f}".format, title=tr("times"), width=34, runs_on=0),
    ]


def _distance_columns(evidence: Evidence) -> list[Column]:
    mean_weights = evidence.per_token
    description = tr("mean weight on one token")
    return [
        Texts(DISTANCE_LABELS, title=tr("distance"), width=70, align=RIGHT, runs_on=0),
        Bars(
            mean_weights,
            description,
            Scale.fitting(mean_weights, signed=False),
            ink="attention",
            share=1,
        ),
        Numbers(mean_weights, description, percent, title=tr("each"), width=42, runs_on=0),
        Numbers(
            evidence.distances,
            tr("share of its attention"),
            whole_percent,
            muted=True,
            title=tr("in all"),
            width=36,
            runs_on=0,
        ),
    ]


def statement(frame: Frame, result: EvidenceResult) -> Statement:
    corpus_name = _corpus_name(frame)
    scope = tr(
        "In {where}, with no masks. Links to the first token are left out.", where=corpus_name
    )
    evidence = result.evidence
    if not (result.is_complete and evidence):
        return _unfinished_statement(frame, result, scope)
    if not evidence.strongest:
        head = capitalised(head_words(frame.state.head))
        return Statement(tr("{head} links nothing here.", head=head), scope)
    listing = frame.state.of(EvidenceChoices).listing
    if listing is Listing.FAVOURED:
        return _preferences_statement(frame, evidence, corpus_name, scope)
    if listing is Listing.STRONGEST:
        return _strongest_statement(frame, evidence, scope)
    return _rule_error_statement(frame, evidence, scope)


def _corpus_name(frame: Frame) -> str:
    """Returns a phrase that names the texts that are searched."""
    choices = frame.state.of(EvidenceChoices)
    if choices.text:
        return excerpt(choices.name, 40)
    if not frame.model_info.tokenizer.texts:
        return tr("our model-written sample texts")
    if frame.model_info.metadata.designs:
        return tr("random rows of this head's words")
    return tr("the task's own texts")


def _unfinished_statement(frame: Frame, result: EvidenceResult, scope: str) -> Statement:
    estimated_seconds = frame.plan.seconds.get(Task.VIEW)
    if estimated_seconds is None:
        return Statement(tr("Searching for this head's links…"), scope)
    if result.evidence:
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


def _preferences_statement(
    frame: Frame, evidence: Evidence, corpus_name: str, scope: str
) -> Statement:
    head = capitalised(head_words(frame.state.head))
    shares = evidence.distances
    if shares.sum() < MIN_OFF_SINK:
        return Statement(
            tr("{head} nearly always rests on the first token here.", head=head), scope
        )
    top_group = int(evidence.per_token.argmax())
    if top_group == 0:
        top_key = tr("the token itself")
    else:
        top_key = tr("a token {distance}", distance=DISTANCE_LABELS[top_group])
    sink_percent = 100 - sum(round(100 * float(share)) for share in shares)
    return Statement(
        tr(
            "{head} gives the most to {to}: {share}.",
            head=head,
            to=top_key,
            share=percent(evidence.per_token[top_group]),
        ),
        tr(
            "In {where}, with no masks. The first token gets the other {first}%. A pair "
            "counts where the key is the query's favourite, with {strong:.0%} or more.",
            where=corpus_name,
            first=max(sink_percent, 0),
            strong=STRONG,
        ),
    )


def _strongest_statement(frame: Frame, evidence: Evidence, scope: str) -> Statement:
    links = evidence.strongest
    n_early = sum(link.query <= LAST_EARLY_POSITION for link in links)
    if 2 * n_early >= len(links):
        scope = join_sentences(
            scope,
            tr("Many of these are a text's first words, which have few keys to choose from."),
        )
    return Statement(
        tr(
            "The strongest link of {head} is {link}: {weight:.0%}.",
            head=head_words(frame.state.head),
            link=_describe_link(links[0]),
            weight=links[0].weight,
        ),
        scope,
    )


def _rule_error_statement(frame: Frame, evidence: Evidence, scope: str) -> Statement:
    head = capitalised(head_words(frame.state.head))
    if not evidence.wrongest:
        if frame.timeline:
            return Statement(
                tr("This step has no rules yet."), tr("Resume, in the status bar, fits them.")
            )
        return Statement(
            tr("{head} is wired by hand, so it has no rule to be wrong.", head=head), scope
        )
    link = evidence.wrongest[0]
    return Statement(
        tr(
            "{head} gives the link {link} {own:.0%}, where its rule gives {by_rule:.0%}.",
            head=head,
            link=_describe_link(link),
            own=link.weight,
            by_rule=link.by_rule,
        ),
        scope,
    )


def _describe_link(link: ExampleLink) -> str:
    labels = link.tokens.labels
    return tr(
        "from {query} to {key}", query=quoted(labels[link.query]), key=quoted(labels[link.key])
    )
