"""Reads delimited text, such as CSV or cells that were copied, whichever delimiter it has."""

import csv
from collections import Counter
from collections.abc import Callable, Iterator
from itertools import islice

from headscope.explorer.tables.table import (
    MAX_COLUMNS,
    MAX_ROWS_ABOVE_HEADER,
    Cell,
    Record,
    Table,
    check_column_count,
    non_empty_records,
)
from headscope.language import Message

QUOTE = '"'
DELIMITERS = "\t,;|"


def parse_delimited(text: str, is_header: Callable[[list[str]], bool]) -> Table:
    """Reads the text with the delimiter that gives a header, or else the most rows with cells."""
    lines = text.split("\n")
    first_lines = list(islice(filter(str.strip, lines), 2 * MAX_ROWS_ABOVE_HEADER))

    def score(delimiter: str) -> tuple[bool, int]:
        rows = [record.texts for record in _parse_records(first_lines, delimiter)]
        has_header = any(map(is_header, rows))
        width_counts = Counter(min(len(row), 3) for row in rows if len(row) > 1)
        return has_header, 2 * width_counts[3] + width_counts[2]

    best_delimiter = max(DELIMITERS, key=score)
    return Table(non_empty_records(_parse_records(lines, best_delimiter)), is_delimited=True)


def _parse_records(lines: list[str], delimiter: str) -> Iterator[Record]:
    """Yields each record. A bad one costs one line, so a stray quote does not swallow the rest."""
    start = 0
    # How many lines may be read in vain, in all. After that, a record cannot span several lines.
    lookahead_budget = 5 * len(lines) + 1000
    while start < len(lines):
        if not lines[start].strip(delimiter + " "):
            start += 1
            continue
        stop = len(lines) if lookahead_budget > 0 else start + 1
        remaining = (_closed(lines[index]) for index in range(start, stop))
        reader = csv.reader(remaining, delimiter=delimiter, skipinitialspace=True, strict=True)
        cells = None
        n_lines = 1
        problem = Message("its quotation marks do not match")
        try:
            fields = next(reader)
            n_lines = reader.line_num
            check_column_count(len(fields))
            raw_record = "".join(map(_closed, lines[start : start + n_lines]))
            cells = list(_cells_with_quoting(fields, raw_record))
        except csv.Error as error:
            if "limit" in str(error) and reader.line_num == 1:
                problem = Message("a cell of it is far too long")
        n_quotes = lines[start].count(QUOTE)
        _, _, after_quote = lines[start].partition(QUOTE)
        if n_lines > 1 and n_quotes == 1 and after_quote.count(delimiter) >= 2:
            # This is a whole row with a stray quote, and not a text of several lines.
            cells = None
            n_lines = 1
        elif cells is None and delimiter == "\t" and n_quotes % 2 == 0:
            # Cells between tabs are seldom quoted, so the quotes are part of their text.
            cells = [_unquoted_cell(raw) for raw in lines[start].split(delimiter, MAX_COLUMNS)]
        yield Record(start + 1, (), problem) if cells is None else Record(start + 1, cells)
        start += n_lines
        lookahead_budget -= reader.line_num - n_lines


def _closed(line: str) -> str:
    """Ends a line with a newline, and drops spaces after a last quote, which csv refuses."""
    stripped = line.rstrip(" ")
    return f"{stripped}\n" if stripped.endswith(QUOTE) else f"{line}\n"


def _cells_with_quoting(fields: list[str], raw_record: str) -> Iterator[Cell]:
    """Yields a record's cells with their quoting, which the csv module does not report."""
    offset = 0
    for text in fields:
        start = offset
        while raw_record.startswith(" ", offset):
            offset += 1
        if raw_record.startswith(QUOTE, offset):
            yield Cell(text, is_padded=offset > start, is_quoted=True)
            # Quotes in the text were doubled. Two more stand around it, and a delimiter follows.
            offset += len(text) + text.count(QUOTE) + 3
        else:
            offset += len(text) + 1
            yield _unquoted_cell(raw_record[start : offset - 1])


def _unquoted_cell(raw: str) -> Cell:
    text = raw.strip()
    return Cell(text, is_padded=bool(text) and raw[0] == " ", is_trimmed=text != raw.lstrip(" "))
