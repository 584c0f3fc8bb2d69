"""Reads delimited text, such as CSV or cells that were copied, whichever delimiter it has."""

import csv
from collections import Counter
from collections.abc import Callable, Iterator
from itertools import islice

from headscope.explorer.tables.table import (
    ABOVE_HEADER,
    MAX_COLUMNS,
    Cell,
    Record,
    Table,
    check_columns,
    filled_rows,
)
from headscope.language import Message

QUOTE = '"'
DELIMITERS = "\t,;|"


def delimited_table(text: str, is_header: Callable[[list[str]], bool]) -> Table:
    """Reads the text with the delimiter that gives a header, or else the most rows with cells."""
    lines = text.split("\n")
    head = list(islice(filter(str.strip, lines), 2 * ABOVE_HEADER))

    def fit(delimiter: str) -> tuple[bool, int]:
        rows = [each.texts for each in _delimited(head, delimiter)]
        widths = Counter(min(len(row), 3) for row in rows if len(row) > 1)
        return any(map(is_header, rows)), 2 * widths[3] + widths[2]

    return Table(filled_rows(_delimited(lines, max(DELIMITERS, key=fit))), is_delimited=True)


def _delimited(lines: list[str], delimiter: str) -> Iterator[Record]:
    """Yields each record. A bad one costs one line, so a stray quote does not swallow the rest."""
    start = 0
    patience = 5 * len(lines) + 1000  # lines that may be read in vain, in all
    while start < len(lines):
        if not lines[start].strip(delimiter + " "):
            start += 1
            continue
        rest = (_closed(lines[n]) for n in range(start, len(lines) if patience > 0 else start + 1))
        reader = csv.reader(rest, delimiter=delimiter, skipinitialspace=True, strict=True)
        cells = None
        used = 1
        fault = Message("its quotation marks do not match")
        try:
            read = next(reader)
            used = reader.line_num
            check_columns(len(read))
            cells = list(_cells(read, "".join(map(_closed, lines[start : start + used]))))
        except csv.Error as error:
            fault = (
                Message("a cell of it is far too long")
                if "limit" in str(error) and reader.line_num == 1
                else fault
            )
        _, *quoted = lines[start].split(QUOTE)
        if used > 1 and len(quoted) == 1 and quoted[0].count(delimiter) >= 2:
            cells = None
            used = 1  # a whole row with a stray quote, and not a text of several lines
        elif cells is None and delimiter == "\t" and len(quoted) % 2 == 0:
            cells = [*map(_unquoted, lines[start].split(delimiter, MAX_COLUMNS))]  # seldom quoted
        yield Record(start + 1, (), fault) if cells is None else Record(start + 1, cells)
        start = start + used
        patience -= reader.line_num - used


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
