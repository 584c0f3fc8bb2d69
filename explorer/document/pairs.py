"""Sets of pairs, read as spreadsheets and scripts really write them.

The two sets under sets/ are model-written.
"""

import csv
import json
import re
from collections.abc import Iterator
from dataclasses import replace
from importlib.resources import files
from pathlib import Path
from typing import NamedTuple, TypeAlias

from headscope.explorer.document.disk import TextFile, read_text
from headscope.explorer.document.state import Pair
from headscope.models.errors import HeadscopeError, brief
from headscope.models.limits import MAX_PAIRS, check_text, plain_newlines

COLUMNS = ("text", "other", "target", "against")
WINDOW_NAMES = {"text a": "text", "text b": "other", "answer": "target", "rival": "against"}
SUFFIXES = (".csv", ".tsv", ".jsonl")
QUOTE = '"'
DELIMITERS = "\t,;|"
ABOVE_HEADER = 20  # lines; a title or notes may come first

NamedRows: TypeAlias = Iterator[tuple[int, dict[str, object] | str]]
"""Each row's line, and its fields by name or else why it has none."""


class CsvCell(NamedTuple):
    """One cell of a table, with how it was quoted and spaced."""

    text: str  # whole if it was quoted, and otherwise trimmed
    padded: bool = False  # whether a space stood in front of it, outside any quotation marks
    quoted: bool = False
    shortened: bool = False  # whether trimming took any other blank from it


class PairSet(NamedTuple):
    """The pairs that were read, with sentences on what was skipped or changed."""

    pairs: tuple[Pair, ...]
    skipped: list[str]  # a sentence for each bad row
    remarks: tuple[str, ...] = ()  # on what else was not taken as it stands

    @property
    def warning(self) -> str:
        more = len(self.skipped) - 3
        rest = [f"{more} more rows were skipped."] if more > 1 else self.skipped[3:]
        return " ".join([*self.remarks, *self.skipped[:3], *rest])


def bundled(name: str) -> tuple[Pair, ...]:
    """Returns a built-in set of pairs. Its answers are whole words, so each gets a space."""
    read = read_pairs(files(__package__).joinpath(f"sets/{name}.csv").read_text("utf-8"))
    return tuple(replace(x, target=f" {x.target}", against=f" {x.against}") for x in read.pairs)


def read_pairs(text: str, remark: str = "") -> PairSet:
    """Reads pairs from a table or JSON Lines. `remark` is a note on the text's file."""
    check_text(text)
    lines = plain_newlines(text.lstrip("\ufeff")).split("\n")
    is_json = any(re.match(r'[\s\[]*\{\s*("|$)', line) for line in lines[:ABOVE_HEADER])
    pairs, skipped, unread, trimmed = [], [], dict[str, None](), list[int]()
    for line, fields in _json_rows(lines) if is_json else _table_rows(lines, trimmed):
        pair = fields if isinstance(fields, str) else _pair(fields)
        if isinstance(fields, dict):
            unread |= {x: None for x, value in fields.items() if x not in COLUMNS and value != ""}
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
    remarks = [remark] if remark else []
    if unread:
        names = ", ".join(brief(name, 30) for name in list(unread)[:12]) + " …" * (len(unread) > 12)
        remarks.append(f"These columns are not read: {names}.")
    if trimmed:
        more = f" and {len(trimmed) - 1:,} more" * (len(trimmed) > 1)
        remarks.append(
            f"On line {trimmed[0]}{more}, a space around a text is left out. To keep it, put the "
            "text in quotation marks."
        )
    return PairSet(tuple(pairs), skipped, tuple(remarks))


def pairs_in(path: Path) -> TextFile | None:
    """Returns a file's text if it names the columns of a set of pairs, and otherwise None."""
    try:
        file = read_text(path) if path.suffix.lower() in SUFFIXES else TextFile("")
    except HeadscopeError:
        return None  # opening it as a text will say why
    lines = file.text.split("\n", ABOVE_HEADER)[:ABOVE_HEADER]
    named = any(isinstance(row, dict) and "other" in row for _, row in _json_rows(lines))
    return file if named or _header(lines) else None


def _pair(fields: dict[str, object]) -> Pair | str:
    texts = []
    for name in COLUMNS:
        value = "" if fields.get(name) is None else fields[name]
        if not isinstance(value, str) or any("\ud800" <= each <= "\udfff" for each in value):
            return f"its {name} is {brief(value, 20)}, which is not text"
        if not value and name != "against":
            return f"it has no {name}"
        texts.append(plain_newlines(value))
    return Pair(*texts)


def _json_rows(lines: list[str]) -> NamedRows:
    for number, line in enumerate(lines, 1):
        try:
            row = json.loads(line.rstrip(", ")) if line.strip() else None
        except (ValueError, RecursionError):
            row = line
        if isinstance(row, dict):
            yield number, dict(zip(_names(list(row)), row.values(), strict=True))
        elif line.strip():
            yield number, "it is not one JSON object on a line of its own"


def _table_rows(lines: list[str], trimmed: list[int]) -> NamedRows:
    """Yields a table's rows. Adds to `trimmed` each line that lost a space which may be meant."""
    start, delimiter, names = _header(lines) or _without_header(lines)
    if missing := [name for name in COLUMNS[:3] if name not in names]:
        raise HeadscopeError(f"Line {start} names no column {missing[0]}. Add it, or rename one.")
    if twice := [name for name in COLUMNS if names.count(name) > 1]:
        raise HeadscopeError(f"Two columns are called {twice[0]}. Rename or remove one.")
    whole = list(_records(lines, start, delimiter))
    records = [(number, _texts(row)) for number, row in whole]
    for number, above in _records(lines[: max(start - 1, 0)], 0, delimiter):
        if sum(map(bool, _texts(above) or [])) >= 3:
            yield number, "it is above the header"
    for (number, row), (_, cells) in zip(whole, records, strict=True):
        if not start and number == 1 and _are_titles(cells, records[1:]):
            yield number, "it looks like a header, so the columns are taken in their usual order"
        elif row is None or cells is None:
            yield number, "its quotation marks do not match"
        elif set(COLUMNS[:3]) <= set(_names(cells)):  # a header again, perhaps in another order
            names = _trimmed(_names(cells))
        elif any(cells[len(names) :]):
            yield number, f"it has more cells than the {len(names)} columns"
        elif any(map(str.strip, cells)):
            columns = [name or f"column {n}" for n, name in enumerate(names, 1)]
            yield number, _fields(dict(zip(columns, row, strict=False)), number, trimmed)


def _fields(cells: dict[str, CsvCell], line: int, trimmed: list[int]) -> dict[str, object]:
    """Returns a row's fields, keeping the space before an answer if it seems to be meant.

    A space after every delimiter is a habit. One before only some cells may be meant.
    """
    fields: dict[str, object] = {name: cell.text for name, cell in cells.items()}
    first, *rest = (cell for cell in cells.values() if cell.text)
    if any(cells[name].shortened for name in COLUMNS[:2] if name in cells):
        trimmed.append(line)
        return fields
    if all(cell.padded for cell in rest) and not first.padded:
        return fields
    loose = {name for name, cell in cells.items() if cell.padded and not cell.quoted}
    if loose & set(COLUMNS[:2]):
        trimmed.append(line)
        return fields
    return fields | {x: f" {cells[x].text}" for x in COLUMNS[2:] if x in loose}


def _header(lines: list[str]) -> tuple[int, str, list[str]] | None:
    """Returns the header's line number, the delimiter and the columns' names, if it finds one."""
    for number, line in enumerate(lines[:ABOVE_HEADER], 1):
        for delimiter in DELIMITERS:
            for _, cells in _records([line], 0, delimiter):
                if len(set(COLUMNS) & set(names := _names(_texts(cells) or []))) >= 2:
                    return number, delimiter, _trimmed(names)
    return None


def _without_header(lines: list[str]) -> tuple[int, str, list[str]]:
    """Returns what `_header` would for a table with no header, using the usual columns.

    A text may hold commas and semicolons too, so the delimiter is the one that fits best.
    """

    def fitting(delimiter: str) -> int:
        rows = _records(lines[:ABOVE_HEADER], 0, delimiter)
        return sum(len(_trimmed(_texts(cells) or [])) in (3, 4) for _, cells in rows)

    return 0, max(DELIMITERS, key=fitting), list(COLUMNS)


def _records(
    lines: list[str], start: int, delimiter: str
) -> Iterator[tuple[int, list[CsvCell] | None]]:
    """Yields each record's line number and cells, or None for cells that cannot be read.

    A bad record costs one line, so a stray quote does not swallow the rest.
    """
    while start < len(lines):
        rest = (_closed(lines[n]) for n in range(start, len(lines)))
        reader = csv.reader(rest, delimiter=delimiter, skipinitialspace=True, strict=True)
        try:
            read, used = next(reader), reader.line_num
            cells = list(_cells(read, "".join(map(_closed, lines[start : start + used]))))
        except csv.Error:
            cells, used = None, 1
        alone = list(map(_unquoted, lines[start].split(delimiter)))
        _, *quoted = lines[start].split('"')
        if used > 1 and len(quoted) == 1 and quoted[0].count(delimiter) >= 2:
            cells, used = None, 1  # a whole row with a stray quote, and not a text of several lines
        elif cells is None and delimiter == "\t" and len(quoted) % 2 == 0:
            cells = alone  # with tabs, most programs quote nothing
        yield start + 1, cells
        start += used


def _closed(line: str) -> str:
    """Ends a line with a newline, and drops spaces after a last quote, which csv refuses."""
    return f"{line.rstrip(' ') if line.rstrip(' ').endswith(QUOTE) else line}\n"


def _cells(read: list[str], record: str) -> Iterator[CsvCell]:
    """Yields a record's cells with their quoting, which the csv module does not report."""
    at = 0
    for text in read:
        start = at
        while record[at : at + 1] == " ":
            at += 1
        if record[at : at + 1] == '"':
            yield CsvCell(text, padded=at > start, quoted=True)
            at += len(text) + text.count('"') + 3
        else:
            at += len(text) + 1
            yield _unquoted(record[start : at - 1])


def _unquoted(raw: str) -> CsvCell:
    text = raw.strip()
    return CsvCell(text, padded=bool(text) and raw[0] == " ", shortened=text != raw.lstrip(" "))


def _texts(cells: list[CsvCell] | None) -> list[str] | None:
    return None if cells is None else [cell.text for cell in cells]


def _are_titles(first: list[str] | None, rest: list[tuple[int, list[str] | None]]) -> bool:
    """Whether the first row looks like a header: single words above rows of sentences."""
    texts = [cells[0] for _, cells in rest if cells and any(cells)]
    words = first is not None and all(cell.isidentifier() for cell in first if cell)
    return words and any(first or ()) and bool(texts) and all(" " in text for text in texts)


def _names(cells: list[str]) -> list[str]:
    """Returns the columns' usual names, also for those named as in the window ("answer").

    The window's name counts only if no other column has the usual one.
    """
    names = [cell.strip().lower() for cell in cells]
    usual = {name: own for name, own in WINDOW_NAMES.items() if own not in names}
    return [usual.get(name, name) for name in names]


def _trimmed(cells: list[str]) -> list[str]:
    return cells[: max((n + 1 for n, cell in enumerate(cells) if cell), default=0)]
