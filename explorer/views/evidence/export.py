from __future__ import annotations

from itertools import zip_longest
from typing import TYPE_CHECKING

from headscope.explorer.compute.frame import Frame
from headscope.explorer.exports import figures
from headscope.explorer.exports.numbers import Rows, guarded, token_names
from headscope.explorer.views.evidence import content
from headscope.explorer.views.evidence.choices import EvidenceChoices, Listing
from headscope.models.analysis.tallies import KEPT

if TYPE_CHECKING:
    from headscope.explorer.views.evidence.compute import Searched


def script(frame: Frame, searched: Searched) -> list[str]:
    own = frame.state.of(EvidenceChoices).text
    texts = f"[{own!r}]" if own else None
    return [f"examples = head_examples(model, head, {texts}, {KEPT})  # the strongest links"]


def figure(frame: Frame, searched: Searched) -> figures.Figure:
    assert searched.evidence
    tables = content.tables(frame, searched.evidence)
    parts = [figures.table_part(columns, 760 // len(tables)) for columns in tables]
    about = frame.opened.about
    words = [f"{about.title}.", str(content.said(frame, searched)), *about.assumed]
    return figures.beside(" ".join(words), *parts)


def table(frame: Frame, searched: Searched) -> Rows:
    evidence = searched.evidence
    assert evidence
    if frame.state.of(EvidenceChoices).listing is Listing.FAVOURED:
        pairs = [
            [guarded(n, query), guarded(n, key), times]
            for n, (query, key, times) in enumerate(evidence.pairs, 1)
        ]
        distances = zip(content.GROUPS, evidence.distances, strict=True)
        both = zip_longest(pairs, distances)
        lines = ([*(pair or [""] * 3), *(distance or [""] * 2)] for pair, distance in both)
        return [["query", "key", "times", "distance", "share"], *lines]
    ruled = bool(evidence.wrongest)
    rows: Rows = [["text", "query", "key", "weight", "rule's weight"]]
    for n, link in enumerate(content.links(frame, evidence), 1):
        names = token_names(link.tokens)
        weights = link.weight, link.by_rule if ruled else ""
        rows.append([guarded(n, link.text), names[link.query], names[link.key], *weights])
    return rows
