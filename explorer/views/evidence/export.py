"""Exports Where it matters as a script, a figure and a table."""

from __future__ import annotations

from typing import TYPE_CHECKING

from headscope.explorer.compute.frame import Frame
from headscope.explorer.compute.remarks import settings_remarks
from headscope.explorer.exports import figures
from headscope.explorer.exports.numbers import Rows, as_safe_cell, token_names
from headscope.explorer.exports.parts import Figure
from headscope.explorer.exports.script import start_option
from headscope.explorer.views.evidence import content
from headscope.explorer.views.evidence.choices import EvidenceChoices, Listing
from headscope.language import join_sentences, tr

if TYPE_CHECKING:
    from headscope.explorer.views.evidence.compute import EvidenceResult
    from headscope.models.analysis.one_head.evidence import ExampleLink
    from headscope.models.analysis.passages.passage import Passage

COUNT = 12  # of rows that the view lists at most


def script(frame: Frame, result: EvidenceResult) -> list[str]:
    text = frame.state.of(EvidenceChoices).text
    texts = f"[{text!r}]" if text else None
    if result.listing is Listing.MATTERS:
        return [
            f"examples = where_it_matters(model, head, {COUNT}, texts={texts})",
            'print(f"{len(examples)} passages")',
            "for example in examples:",
            "    print(example)",
        ]
    return [
        f"examples = head_examples(model, head, {texts}, {COUNT}{start_option(frame.state)})",
        "for link in examples:",
        "    print(link, repr(link.text))",
    ]


def figure(frame: Frame, result: EvidenceResult, width: float) -> Figure:
    metadata = frame.model_info.metadata
    caption = join_sentences(
        tr("{sentence}.", sentence=metadata.title),
        str(content.statement(frame, result)),
        *(settings_remarks(frame) if result.listing is Listing.STRONGEST else ()),
        *result.remarks,
        *metadata.assumed,
    )
    return Figure([figures.table_part(content.columns(result), min(width, 760))], caption)


def table(frame: Frame, result: EvidenceResult) -> Rows:
    if result.listing is Listing.STRONGEST:
        rows: Rows = [["text", "query", "key", "weight"]]
        for number, link in enumerate(result.links, 1):
            rows.append([*_link_cells(number, link), link.weight])
        return rows
    rows = [["text", "query", "key", "target", "chance", "chance without the head"]]
    for number, passage in enumerate(content.listed_passages(result), 1):
        target = as_safe_cell(len(passage.tokens), passage.target_label)
        rows.append([*_link_cells(number, passage), target, passage.chance, passage.without])
    return rows


def _link_cells(number: int, link: ExampleLink | Passage) -> list[str]:
    names = token_names(link.tokens)
    return [as_safe_cell(number, link.text), names[link.query], names[link.key]]
