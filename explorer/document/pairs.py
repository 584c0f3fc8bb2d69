"""Sets of pairs, read as spreadsheets and scripts really write them.

The two sets under sets/ are model-written.
"""

import csv
import json
import re
from collections.abc import Iterator
from importlib.resources import files
from pathlib import Path
from typing import NamedTuple, TypeAlias

from headscope.explorer.document.disk import read_text
from headscope.explorer.document.state import Pair
from headscope.models.errors import HeadscopeError, brief
from headscope.models.limits import MAX_PAIRS, check_text, plain_newlines
from headscope.models.tokenizers.spacing import as_next_word

COLUMNS = ("text", "other", "target", "against")
SUFFIXES = (".csv", ".tsv", ".jsonl")
DELIMITERS = "\t,;|"
ABOVE_HEADER = 20  # lines; a title or notes may come first
JOINED = "|"  # in front of a target that continues the last word

Rows: TypeAlias = Iterator[tuple[int, dict[str, object] | str]]
"""Each row's line, and its fields by name or else why it has none."""


class PairSet(NamedTuple):
    pairs: tuple[Pair, ...]
    skipped: list[str]  # a sentence for each bad row

    @property
    def warning(self) -> str:
        more = len(self.skipped) - 3
        rest = [f"{more} more rows were skipped."] if more > 1 else self.skipped[3:]
        return " ".join(self.skipped[:3] + rest)


def bundled(name: str) -> tuple[Pair, ...]:
    return read_pairs(files(__package__).joinpath(f"sets/{name}.csv").read_text("utf-8")).pairs


def read_pairs(text: str) -> PairSet:
    check_text(text)
    lines = plain_newlines(text.lstrip("\ufeff")).split("\n")
    is_json = any(re.match(r'[\s\[]*\{\s*("|$)', line) for line in lines[:ABOVE_HEADER])
    pairs, skipped = [], []
    for line, fields in _json_rows(lines) if is_json else _table_rows(lines):
        pair = fields if isinstance(fields, str) else _pair(fields)
        if isinstance(pair, str):
            skipped.append(f"Line {line} was skipped: {pair}.")
        else:
            pairs.append(pair)
    if not pairs:
        raise HeadscopeError(
            " ".join(["There are no pairs in that.", *skipped[:1]])
            + " Give one in each row, under the columns text, other, target and against."
        )
    if len(pairs) > MAX_PAIRS:
        raise HeadscopeError(f"That is {len(pairs):,} pairs, and the limit is {MAX_PAIRS}.")
    return PairSet(tuple(pairs), skipped)


def pairs_in(path: Path) -> str | None:
    """The text of a file that names the columns, and so is meant as pairs."""
    try:
        text = read_text(path) if path.suffix.lower() in SUFFIXES else ""
    except HeadscopeError:
        return None  # opening it as a text will say why
    lines = text.split("\n", ABOVE_HEADER)[:ABOVE_HEADER]
    named = any(isinstance(row, dict) and "other" in row for _, row in _json_rows(lines))
    return text if named or _header(lines) else None


def _pair(fields: dict[str, object]) -> Pair | str:
    texts = []
    for name in COLUMNS:
        value = "" if fields.get(name) is None else fields[name]
        if not isinstance(value, str) or any("\ud800" <= each <= "\udfff" for each in value):
            return f"its {name} is {brief(value, 20)}, which is not text"
        if not value and name != "against":
            return f"it has no {name}"
        texts.append(plain_newlines(value))
    text, other, *answers = texts
    return Pair(text, other, *(_answer(answer, text) for answer in answers))


def _answer(word: str, text: str) -> str:
    return word.removeprefix(JOINED) if word[1:] and word[0] == JOINED else as_next_word(word, text)


def _json_rows(lines: list[str]) -> Rows:
    for number, line in enumerate(lines, 1):
        try:
            row = json.loads(line.rstrip(", ")) if line.strip() else None
        except (ValueError, RecursionError):
            row = line
        if isinstance(row, dict):
            yield number, {name.lower(): value for name, value in row.items()}
        elif line.strip():
            yield number, "it is not one JSON object on a line of its own"


def _table_rows(lines: list[str]) -> Rows:
    start, delimiter, names = _header(lines) or _without_header(lines)
    if missing := [name for name in COLUMNS[:3] if name not in names]:
        raise HeadscopeError(f"Line {start} names no column {missing[0]}. Add it, or rename one.")
    if twice := [name for name in COLUMNS if names.count(name) > 1]:
        raise HeadscopeError(f"Two columns are called {twice[0]}. Rename or remove one.")
    records = list(_records(lines, start, delimiter))
    for number, cells in records:
        if not start and number == 1 and _are_titles(cells, records[1:]):
            yield number, "it looks like a header, so the columns are taken in their usual order"
        elif cells is None:
            yield number, "its quotation marks do not match"
        elif any(cells[len(names) :]):
            yield number, f"it has more cells than the {len(names)} columns"
        elif any(cells) and _lowered(cells)[: len(names)] != names:  # a header may be repeated
            yield number, dict(zip(names, cells, strict=False))


def _header(lines: list[str]) -> tuple[int, str, list[str]] | None:
    """The line after the header, the delimiter, and the columns' names."""
    for number, line in enumerate(lines[:ABOVE_HEADER], 1):
        for delimiter in DELIMITERS:
            for _, cells in _records([line], 0, delimiter):
                if len(set(COLUMNS) & set(names := _lowered(cells or []))) >= 2:
                    return number, delimiter, _trimmed(names)
    return None


def _without_header(lines: list[str]) -> tuple[int, str, list[str]]:
    """A text may hold commas and semicolons too, so the delimiter is the one that fits best."""

    def fitting(delimiter: str) -> int:
        rows = _records(lines[:ABOVE_HEADER], 0, delimiter)
        return sum(len(_trimmed(cells or [])) in (3, 4) for _, cells in rows)

    return 0, max(DELIMITERS, key=fitting), list(COLUMNS)


def _records(
    lines: list[str], start: int, delimiter: str
) -> Iterator[tuple[int, list[str] | None]]:
    """A record that cannot be read costs one line, so a stray quote does not swallow the rest."""
    while start < len(lines):
        rest = (lines[n].rstrip(" ") + "\n" for n in range(start, len(lines)))
        reader = csv.reader(rest, delimiter=delimiter, skipinitialspace=True, strict=True)
        try:
            cells, used = [cell.strip() for cell in next(reader)], reader.line_num
        except csv.Error:
            cells, used = None, 1
        alone = [cell.strip() for cell in lines[start].split(delimiter)]
        _, *quoted = lines[start].split('"')
        if used > 1 and len(quoted) == 1 and quoted[0].count(delimiter) >= 2:
            cells, used = None, 1  # a whole row with a stray quote, and not a text of several lines
        elif cells is None and delimiter == "\t" and len(quoted) % 2 == 0:
            cells = alone  # with tabs, most programs quote nothing
        yield start + 1, cells
        start += used


def _are_titles(first: list[str] | None, rest: list[tuple[int, list[str] | None]]) -> bool:
    """Single words above rows of sentences."""
    texts = [cells[0] for _, cells in rest if cells and any(cells)]
    words = first is not None and all(cell.isidentifier() for cell in first if cell)
    return words and any(first or ()) and bool(texts) and all(" " in text for text in texts)


def _lowered(cells: list[str]) -> list[str]:
    return [cell.lower() for cell in cells]


def _trimmed(cells: list[str]) -> list[str]:
    return cells[: max((n + 1 for n, cell in enumerate(cells) if cell), default=0)]
