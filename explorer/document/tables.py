"""Reads a table into rows of cells, from CSV, JSON or a spreadsheet. It gives them no meaning."""

import csv
import json
import re
import warnings
import zipfile
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

from headscope.explorer.document.disk import read_text
from headscope.language import Message
from headscope.models.errors import HeadscopeError, brief, first_line
from headscope.models.limits import plain_newlines
from headscope.models.tokenizers.spacing import as_list

WORKBOOKS = (".xlsx", ".xlsm")
SUFFIXES = (".csv", ".tsv", ".jsonl", ".ndjson", ".json", *WORKBOOKS)
UNREADABLE = (".xls", ".ods", ".numbers", ".parquet")
LINE = Message("Line {number}")
LARGEST, LARGEST_UNPACKED = 20_000_000, 100_000_000  # bytes
MOST_ROWS, MOST_COLUMNS = 50_000, 100
ABOVE_HEADER = 20  # rows; a title or notes may come first
DEEPEST = 3  # levels of JSON that are searched
QUOTE, DELIMITERS = '"', "\t,;|"
SURROGATE = re.compile("[\ud800-\udfff]")


class Cell(NamedTuple):
    """One cell, with how it was quoted and spaced."""

    text: str  # whole if it was quoted, and otherwise trimmed
    padded: bool = False  # whether a space stood in front of it, outside any quotation marks
    quoted: bool = False
    shortened: bool = False  # whether trimming took any other blank from it
    fault: str = ""  # what it is, if it is no text
    is_list: bool = False  # it was a list of texts, and is now written as Python would


class Record(NamedTuple):
    """One row that is not empty: its number in the file, and its cells or else why it has none."""

    number: int
    cells: Sequence[Cell]
    fault: str = ""

    @property
    def texts(self) -> list[str]:
        """The cells' texts, up to the last that has any."""
        width = max((n + 1 for n, cell in enumerate(self.cells) if cell.text), default=0)
        return [cell.text for cell in self.cells[:width]]


class Table(NamedTuple):
    """The rows of a file."""

    records: list[Record]
    unit: Message = LINE  # what the rows' numbers count
    is_named: bool = False  # the first row is known to hold the columns' names
    remark: str = ""  # on how the file was read


def read_table_file(path: Path, is_header: Callable[[list[str]], bool]) -> Table:
    if path.suffix.lower() in UNREADABLE:
        raise HeadscopeError(
            Message(
                "{name} is of a kind that cannot be read. Save it as .xlsx or .csv.", name=path.name
            )
        )
    if path.suffix.lower() in WORKBOOKS:
        return _workbook(path)
    text, remark = read_text(path, LARGEST)
    return table_in(text, is_header)._replace(remark=remark)


def table_in(text: str, is_header: Callable[[list[str]], bool]) -> Table:
    """Reads JSON, JSON Lines or delimited text. A row that `is_header` tells the delimiter."""
    if len(text) > LARGEST:
        raise HeadscopeError(Message("That is over the limit of 20 MB. Use a part of it."))
    text = re.sub(r"\A```\w*$|^```\n?\Z", "", plain_newlines(text.lstrip("\ufeff")), flags=re.M)
    lines = text.split("\n")
    starts = (re.match(r'[\s\[]*\{\s*("|$)', line) for line in lines[:ABOVE_HEADER])
    if any(starts) or re.match(r"\s*\[\s*\[", text):
        return _json(text, lines)
    head = [*islice(filter(str.strip, lines), 2 * ABOVE_HEADER)]

    def fit(delimiter: str) -> tuple[bool, int]:
        rows = [each.texts for each in _delimited(head, delimiter)]
        widths = Counter(min(len(row), 3) for row in rows if len(row) > 1)
        return any(map(is_header, rows)), 2 * widths[3] + widths[2]

    return Table(_limited(_delimited(lines, max(DELIMITERS, key=fit))))


def _limited(records: Iterable[Record]) -> list[Record]:
    filled = (
        x for x in records if x.fault or any(cell.text.strip() or cell.fault for cell in x.cells)
    )
    kept = list(islice(filled, MOST_ROWS + ABOVE_HEADER + 1))
    if len(kept) > MOST_ROWS + ABOVE_HEADER:
        raise HeadscopeError(
            Message(
                "That is over the limit of {most_rows:,} rows. Use a part of it.",
                most_rows=MOST_ROWS,
            )
        )
    return kept


def _delimited(lines: list[str], delimiter: str) -> Iterator[Record]:
    """Yields each record. A bad one costs one line, so a stray quote does not swallow the rest."""
    start, patience = 0, 5 * len(lines) + 1000  # lines that may be read in vain, in all
    while start < len(lines):
        if not lines[start].strip(delimiter + " "):
            start += 1
            continue
        rest = (_closed(lines[n]) for n in range(start, len(lines) if patience > 0 else start + 1))
        reader = csv.reader(rest, delimiter=delimiter, skipinitialspace=True, strict=True)
        cells, used, fault = None, 1, Message("its quotation marks do not match")
        try:
            read, used = next(reader)[:MOST_COLUMNS], reader.line_num
            cells = list(_cells(read, "".join(map(_closed, lines[start : start + used]))))
        except csv.Error as error:
            fault = (
                Message("a cell of it is far too long")
                if "limit" in str(error) and reader.line_num == 1
                else fault
            )
        _, *quoted = lines[start].split(QUOTE)
        if used > 1 and len(quoted) == 1 and quoted[0].count(delimiter) >= 2:
            cells, used = None, 1  # a whole row with a stray quote, and not a text of several lines
        elif cells is None and delimiter == "\t" and len(quoted) % 2 == 0:
            cells = [*map(_unquoted, lines[start].split(delimiter)[:MOST_COLUMNS])]  # seldom quoted
        yield Record(start + 1, (), fault) if cells is None else Record(start + 1, cells)
        start, patience = start + used, patience - (reader.line_num - used)


def _closed(line: str) -> str:
    """Ends a line with a newline, and drops spaces after a last quote, which csv refuses."""
    return f"{line.rstrip(' ') if line.rstrip(' ').endswith(QUOTE) else line}\n"


def _cells(read: list[str], record: str) -> Iterator[Cell]:
    """Yields a record's cells with their quoting, which the csv module does not report."""
    at = 0
    for text in read:
        start = at
        while record[at : at + 1] == " ":
            at += 1
        if record[at : at + 1] == QUOTE:
            yield Cell(text, padded=at > start, quoted=True)
            at += len(text) + text.count(QUOTE) + 3
        else:
            at += len(text) + 1
            yield _unquoted(record[start : at - 1])


def _unquoted(raw: str) -> Cell:
    text = raw.strip()
    return Cell(text, padded=bool(text) and raw[0] == " ", shortened=text != raw.lstrip(" "))


def _json(text: str, lines: list[str]) -> Table:
    """Reads one JSON value that holds rows, or else a JSON object on each line."""
    try:
        rows, unit = [*enumerate(_rows_in(_parsed(text)), 1)], Message("Entry {number}")
    except (ValueError, RecursionError) as error:
        filled = ((n, line) for n, line in enumerate(lines, 1) if line.strip(" \t[],"))
        rows = [(n, _object_on(line)) for n, line in islice(filled, MOST_ROWS + ABOVE_HEADER + 1)]
        if not any(isinstance(row, dict) for _, row in rows):
            raise HeadscopeError(
                Message("That JSON is damaged: {reason}.", reason=first_line(error))
            ) from None
        unit = LINE
    if all(isinstance(row, list) for _, row in rows):
        return Table(
            _limited(Record(n, [*map(_cell, row[:MOST_COLUMNS])]) for n, row in rows), unit
        )
    rows = [
        (n, dict(_flat(row)) if isinstance(row, dict) else None) for n, row in rows[: 2 * MOST_ROWS]
    ]
    names = [*dict.fromkeys(name for _, row in rows for name in row or ())][:MOST_COLUMNS]
    records = (
        Record(n, (), Message("it is not one JSON object"))
        if row is None
        else Record(n, [_cell(row.get(x)) for x in names])
        for n, row in rows
    )
    return Table([Record(0, [*map(_cell, names)]), *_limited(records)], unit, is_named=True)


def _parsed(text: str) -> Any:
    """Parses JSON, and keeps every number as it was written."""
    return json.loads(text, parse_int=str, parse_float=str, parse_constant=lambda _: None)


def _object_on(line: str) -> object:
    with suppress(ValueError, RecursionError):
        return row if isinstance(row := _parsed(line.strip(" \t[],")), dict) else None
    return None


def _rows_in(value: Any, depth: int = 0) -> list[Any]:
    """Finds the rows in a JSON value: a list, a list inside an object, or an object of columns."""
    if not isinstance(value, dict):
        return value if isinstance(value, list) else []
    if isinstance(value.get("columns"), list) and isinstance(value.get("data"), list):
        return [value["columns"], *value["data"]]
    inner = [x for x in value.values() if isinstance(x, list) and x and isinstance(x[0], dict)]
    if inner:
        return max(inner, key=len)
    is_numbered = [isinstance(x, dict) and all(map(str.isdigit, x)) for x in value.values()]
    if value and (all(is_numbered) or all(isinstance(x, list) for x in value.values())):
        columns = [[*x.values()] if isinstance(x, dict) else x for x in value.values()]
        return [dict(zip(value, row, strict=True)) for row in zip(*columns, strict=False)]
    if value and all(map(str.isdigit, value)):
        return list(value.values())
    deeper = (
        _rows_in(x, depth + 1) for x in value.values() if isinstance(x, dict) and depth < DEEPEST
    )
    return max(deeper, key=len, default=[]) or [value] * (not depth)


def _flat(row: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, object]]:
    """Yields an object's values. Those of an inner one are named as in `answer.text`."""
    for name, value in row.items():
        if isinstance(value, dict) and prefix.count(".") < DEEPEST:
            yield from _flat(value, f"{prefix}{name}.")
        else:
            yield f"{prefix}{name}".lower(), value


def _cell(value: object) -> Cell:
    """Returns a value of JSON or of a spreadsheet as a cell. A list of one counts as that one."""
    value = value[0] if isinstance(value, list) and len(value) == 1 else value
    if type(value) in (int, float):
        value = f"{value:.15g}"
    if value is None or value == []:
        return Cell("", quoted=True)
    if isinstance(value, str) and not SURROGATE.search(value):
        return Cell(plain_newlines(value), quoted=True)
    if isinstance(value, list) and all(isinstance(x, str) and x for x in value):
        return Cell(as_list(value), quoted=True, is_list=True)
    what = (
        Message("a list of {count}", count=len(value))
        if isinstance(value, list)
        else brief(str(value), 24)
    )
    return Cell("", fault=what)


def _workbook(path: Path) -> Table:
    import openpyxl  # slow to import

    try:
        with zipfile.ZipFile(path) as packed:
            unpacked = sum(each.file_size for each in packed.infolist())
        if path.stat().st_size > LARGEST or unpacked > LARGEST_UNPACKED:
            raise HeadscopeError(
                Message("{name} is over the limit of 20 MB. Use a part of it.", name=path.name)
            )
        with path.open("rb") as file, warnings.catch_warnings(action="ignore"):
            sheets = openpyxl.load_workbook(file, read_only=True, data_only=True).worksheets
            found = ((sheet.title, _limited(_sheet_records(sheet))) for sheet in sheets)
            wide = (each for each in found if any(len(x.texts) > 1 for x in each[1]))
            title, records = next(wide, ("", []))
    except HeadscopeError:
        raise
    except Exception as error:  # a damaged file can make its parser raise anything
        raise HeadscopeError(
            Message(
                "{path} cannot be read as a spreadsheet: {reason}.",
                path=path,
                reason=first_line(error),
            )
        ) from error
    return Table(
        records,
        Message("Row {number}"),
        remark=Message("Only the sheet {sheet} is read.", sheet=brief(title))
        if len(sheets) > 1
        else "",
    )


def _sheet_records(sheet: Any) -> Iterator[Record]:
    sheet.reset_dimensions()  # some programs write wrong ones
    for number, row in enumerate(sheet.iter_rows(max_col=MOST_COLUMNS, values_only=True), 1):
        if (empty := row.count(None)) < len(row):
            width = len(row) - empty
            while row[width:].count(None) < len(row) - width:
                width += 1
            yield Record(number, [*map(_cell, row[:width])])
