"""Exports the Evidence view as a script, a figure and a table."""

from __future__ import annotations

from itertools import zip_longest
from typing import TYPE_CHECKING

from headscope.explorer.compute.frame import Frame
from headscope.explorer.compute.remarks import on_settings
from headscope.explorer.exports import figures
from headscope.explorer.exports.numbers import Rows, guarded, token_names
from headscope.explorer.exports.script import start_option
from headscope.explorer.views.evidence import content
from headscope.explorer.views.evidence.choices import EvidenceChoices, Listing
from headscope.language import sentences, tr
from headscope.models.analysis.one_head.tallies import KEPT

if TYPE_CHECKING:
    from headscope.explorer.views.evidence.compute import EvidenceResult


def script(frame: Frame, searched: EvidenceResult) -> list[str]:
    choices = frame.state.of(EvidenceChoices)
    start = start_option(frame.state)
    texts = f"[{choices.text!r}]" if choices.text else None
    call = f"evidence = head_evidence(model, head, {texts}{start})"
    if choices.listing is Listing.FAVOURED:
        return [
            call,
            f"for distance, weight in zip({content.GROUPS}, evidence.per_token):",
            '    print(f"{distance}: {weight:.3f} for each token")',
            "for query, key, times in evidence.pairs:",
            "    print(query, key, times)",
        ]
    if choices.listing is Listing.WRONGEST:
        return [call, "for link in evidence.wrongest:", '    print(link, f"{link.by_rule:.3f}")']
    return [
        f"examples = head_examples(model, head, {texts}, {KEPT}{start})",
        "for link in examples:",
        "    print(link, repr(link.text))",
    ]


def figure(frame: Frame, searched: EvidenceResult) -> figures.Figure:
    assert searched.evidence
    tables = content.tables(frame, searched.evidence)
    parts = [figures.table_part(columns, 760 // len(tables)) for columns in tables]
    about = frame.opened.about
    said = str(content.said(frame, searched))
    words = sentences(
        tr("{sentence}.", sentence=about.title),
        said,
        *on_settings(frame),
        *searched.remarks,
        *about.assumed,
    )
    return figures.beside(words, *parts)


def table(frame: Frame, searched: EvidenceResult) -> Rows:
    evidence = searched.evidence
    assert evidence
    if frame.state.of(EvidenceChoices).listing is Listing.FAVOURED:
        pairs = [
            [guarded(n, query), guarded(n, key), times]
            for n, (query, key, times) in enumerate(evidence.pairs, 1)
        ]
        distances = zip(content.GROUPS, evidence.distances, evidence.per_token, strict=True)
        both = zip_longest(pairs, distances)
        lines = ([*(pair or [""] * 3), *(distance or [""] * 3)] for pair, distance in both)
        return [["query", "key", "times", "distance", "share", "weight of each token"], *lines]
    ruled = bool(evidence.wrongest)
    rows: Rows = [["text", "query", "key", "weight", "rule's weight"]]
    for n, link in enumerate(content.links(frame, evidence), 1):
        names = token_names(link.tokens)
        weights = link.weight, link.by_rule if ruled else ""
        rows.append([guarded(n, link.text), names[link.query], names[link.key], *weights])
    return rows
