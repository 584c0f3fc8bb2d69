"""A link's table of words as script lines, as a part of a figure, and as rows of a CSV."""

from __future__ import annotations

from typing import TYPE_CHECKING

from headscope.explorer.compute.link_rows import LinkTable
from headscope.explorer.exports import figures
from headscope.explorer.exports.numbers import Rows, as_safe_cell, token_names
from headscope.explorer.exports.parts import FigurePart
from headscope.explorer.exports.script import shown_trace_name
from headscope.explorer.panels import link_words
from headscope.language import join_sentences, tr
from headscope.models.tokenizers.labels import visible

if TYPE_CHECKING:
    from headscope.explorer.compute.frame import Frame

WIDTH = 640
TITLES = ("scaled score", "weight", "makes likelier", "its chance, link muted", "its chance")


def script(frame: Frame, table: LinkTable) -> list[str]:
    """Returns lines that print the table's rows, or none if it has no rows yet."""
    if not table.rows:
        return []
    query, key = table.link
    trace = shown_trace_name(frame)
    place = "" if table.place == key else ', place="query"'
    spelled = frame.model_info.tokenizer.spelled
    words = {
        link_words.word_name(frame, row.ids, table.place): (
            row.ids[0] if len(row.ids) == 1 else spelled(row.ids)
        )
        for row in table.rows
    }
    lines = [
        f"link = describe_link({trace}, head, {query}, {key}{place})",
        f"words = {words!r}  # link.best searches for such ids",
        "for name, word in words.items():",
    ]
    if not link_words.shows_writes(frame, table):
        return [*lines, '    print(name, f"{link.weight(word):.0%}")']
    return [
        *lines,
        "    token, muted, chance = link.writes(word)",
        "    label = model.run([token]).labels[0]",
        '    print(name, f"{link.weight(word):.0%}", label, f"{muted:.0%} -> {chance:.0%}")',
    ]


def figure_part(frame: Frame, table: LinkTable, width: float) -> FigurePart:
    columns = link_words.columns(frame, table, is_narrow=width < WIDTH)
    return figures.table_part(columns, min(width, WIDTH), 24)


def caption(frame: Frame, table: LinkTable) -> str:
    chances = tr("The chances are with the link muted, and with it.")
    return join_sentences(
        link_words.headline(frame, table),
        link_words.detail(frame, table),
        link_words.writes_note(frame, table) or chances,
    )


def rows(frame: Frame, table: LinkTable) -> Rows:
    """Returns a row for each word: a name for it, and then the cells that TITLES names."""
    tokenizer = frame.model_info.tokenizer
    place = token_names(frame.tokens)[table.place]
    lines: Rows = []
    for ids, _, weight, score, writes in table.rows:
        word = as_safe_cell(ids[-1], visible(tokenizer.spelled(ids)))
        cells: list[object] = [f"in place of {place}: {word}", score, weight]
        if writes:
            token, muted, unmuted = writes
            cells += [as_safe_cell(token, tokenizer.label(token)), muted, unmuted]
        lines.append(cells)
    return lines
