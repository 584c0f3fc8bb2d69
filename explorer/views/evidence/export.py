"""Exports the Evidence view as a script, a figure and a table."""

from __future__ import annotations

from itertools import zip_longest
from typing import TYPE_CHECKING

from headscope.explorer.compute.frame import Frame
from headscope.explorer.compute.remarks import settings_remarks
from headscope.explorer.exports import figures
from headscope.explorer.exports.numbers import Rows, as_safe_cell, token_names
from headscope.explorer.exports.script import start_option
from headscope.explorer.views.evidence import content
from headscope.explorer.views.evidence.choices import EvidenceChoices, Listing
from headscope.language import join_sentences, tr
from headscope.models.analysis.one_head.tallies import KEPT

if TYPE_CHECKING:
    from headscope.explorer.views.evidence.compute import EvidenceResult
    from headscope.models.analysis.one_head.evidence import Evidence


def script(frame: Frame, result: EvidenceResult) -> list[str]:
    choices = frame.state.of(EvidenceChoices)
    start = start_option(frame.state)
    texts = f"[{choices.text!r}]" if choices.text else None
    call = f"evidence = head_evidence(model, head, {texts}{start})"
    if choices.listing is Listing.FAVOURED:
        return [
            call,
            f"for distance, weight in zip({content.DISTANCE_LABELS}, evidence.per_token):",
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


def figure(frame: Frame, result: EvidenceResult) -> figures.Figure:
    assert result.evidence
    tables = content.tables(frame, result.evidence)
    parts = [figures.table_part(columns, 760 // len(tables)) for columns in tables]
    metadata = frame.model_info.metadata
    statement = str(content.statement(frame, result))
    caption = join_sentences(
        tr("{sentence}.", sentence=metadata.title),
        statement,
        *settings_remarks(frame),
        *result.remarks,
        *metadata.assumed,
    )
    return figures.beside(caption, *parts)


def table(frame: Frame, result: EvidenceResult) -> Rows:
    evidence = result.evidence
    assert evidence
    if frame.state.of(EvidenceChoices).listing is Listing.FAVOURED:
        return _preferences_table(evidence)
    has_rule = bool(evidence.wrongest)
    rows: Rows = [["text", "query", "key", "weight", "rule's weight"]]
    for number, link in enumerate(content.listed_links(frame, evidence), 1):
        names = token_names(link.tokens)
        rule_weight = link.by_rule if has_rule else ""
        rows.append(
            [
                as_safe_cell(number, link.text),
                names[link.query],
                names[link.key],
                link.weight,
                rule_weight,
            ]
        )
    return rows


def _preferences_table(evidence: Evidence) -> Rows:
    """Returns the pairs and the distances side by side, with blanks under the shorter list."""
    pair_rows = [
        [as_safe_cell(number, pair.query), as_safe_cell(number, pair.key), pair.times]
        for number, pair in enumerate(evidence.pairs, 1)
    ]
    distance_rows = zip(
        content.DISTANCE_LABELS, evidence.distances, evidence.per_token, strict=True
    )
    rows: Rows = [["query", "key", "times", "distance", "share", "weight of each token"]]
    for pair_row, distance_row in zip_longest(pair_rows, distance_rows, fillvalue=("", "", "")):
        rows.append([*pair_row, *distance_row])
    return rows
