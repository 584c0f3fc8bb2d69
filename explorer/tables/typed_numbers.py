"""Numbers and tables of them, as people type them, or copy them from a spreadsheet or torch."""

import csv
import math
import re
from collections.abc import Sequence
from typing import NamedTuple

from headscope.explorer.tables.files import strip_code_fence
from headscope.explorer.tables.table import SHEET_ERRORS
from headscope.language import Message, join_sentences
from headscope.models.errors import HeadscopeError, brief
from headscope.models.limits import check_text
from headscope.models.tokenizers.labels import START_LABEL

NUMBER = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)(e[-+]?\d+)?|[-+]?(inf|infinity|nan)", re.IGNORECASE)
IGNORED_LINE = re.compile(
    r" *|[|:\s]*-[-|:\s]*|sep=."
)  # empty, a Markdown rule, or a hint from Excel
PRINTED_ROW = re.compile(r"\[([^\[\]]*)\]")
AMBIGUOUS_COMMA = re.compile(r"\s*[-+−]?[1-9]\d{0,2},\d{3}\s*")  # 1,234: decimals or thousands?
START_TOKEN_NAMES = (
    "<|endoftext|>",
    "<|begin_of_text|>",
    "<s>",
    "<bos>",
    "<start>",
    "[bos]",
    "[cls]",
)


class _TextTable(NamedTuple):
    """A table whose numbers are not read yet."""

    rows: list[list[str]]
    row_labels: Sequence[str] = ()
    column_labels: Sequence[str] = ()


class NumberTable(NamedTuple):
    """The numbers of a table, with whatever labels its rows and its columns have."""

    rows: list[list[float]]  # they may differ in length, as weights often stop at the diagonal
    row_labels: Sequence[str] = ()
    column_labels: Sequence[str] = ()


def read_number(text: str) -> float:
    """Reads a finite number such as -1, 0,5 or 25%."""
    if AMBIGUOUS_COMMA.fullmatch(text):
        raise HeadscopeError(
            "{typed} can be read in two ways. Use a point, or no comma.", typed=text.strip()
        )
    return _read_finite(text)


def _read_finite(text: str) -> float:
    number = _parse_float(text.lstrip("×x* "))
    if number is None or not math.isfinite(number):
        raise HeadscopeError(
            "{typed} is not a finite number. Type one such as 0.5.", typed=brief(text.strip())
        )
    return number


def read_table(text: str) -> NumberTable:
    """Reads a table of numbers, past any title. An empty cell is 0."""
    check_text(text)
    text = strip_code_fence(text)
    if vector := re.fullmatch(r"\s*(?:tensor\(|array\()?(\[[^\[\]]*\])[^\[\]\n]*\s*", text):
        text = f"[{vector[1]}]"
    is_printed_array = re.search(r"\[\s*\[", text)
    cells = _TextTable(_read_printed_array(text)) if is_printed_array else _read_sheet(text)
    if not cells.rows:
        raise HeadscopeError("There is no table of numbers in that. Copy the cells, and try again.")
    cells_with_commas = (cell for row in cells.rows for cell in row if "," in cell)
    has_decimal_commas = any(not AMBIGUOUS_COMMA.fullmatch(cell) for cell in cells_with_commas)
    rows = [
        [_read_cell(cell, row, column, has_decimal_commas) for column, cell in enumerate(texts, 1)]
        for row, texts in enumerate(cells.rows, 1)
    ]
    return NumberTable(rows, cells.row_labels, cells.column_labels)


def _parse_float(text: str) -> float | None:
    text = text.strip().replace("−", "-").replace(",", ".").replace("∞", "inf")
    digits = text.removesuffix("%").strip()
    if not NUMBER.fullmatch(digits):
        return None
    return float(digits) / 100 if text.endswith("%") else float(digits)


def _read_cell(cell: str, row: int, column: int, has_decimal_commas: bool) -> float:
    location = {"row": row, "column": column, "cell": brief(cell)}
    if AMBIGUOUS_COMMA.fullmatch(cell) and not has_decimal_commas:
        message = Message(
            "Row {row}, column {column} of the table is {cell}, which can be read in two ways. "
            "Use a point, or no comma."
        )
        raise HeadscopeError(message.filled(**location))
    try:
        return _read_finite(cell or "0")
    except HeadscopeError:
        message = Message("Row {row}, column {column} of the table is {cell}, not a finite number.")
        raise HeadscopeError(message.filled(**location)) from None


def _read_printed_array(text: str) -> list[list[str]]:
    """Reads a tensor, an array or a list of lists, as Python prints one."""
    if "..." in text:
        raise HeadscopeError(
            "Some numbers were left out as “...” when that was printed. Print its .tolist()."
        )
    if len(re.findall(r"\[\s*\[[^\[]", text)) > 1:
        raise HeadscopeError("That holds several tables. Print one of them, as with x[0].")
    start = re.search(r"\[\s*\[", text)
    assert start
    return [row.replace(",", " ").split() for row in PRINTED_ROW.findall(text, start.start())]


def _read_sheet(text: str) -> _TextTable:
    """Splits the cells of a sheet into its numbers and its labels."""
    lines = [line for line in text.splitlines() if not IGNORED_LINE.fullmatch(line)]
    rows = _split_cells(lines)
    is_square = all(len(row) == len(rows) for row in rows)
    if rows and is_square and _has_no_labels(rows):
        return _TextTable(rows)  # so an empty row is a row of zeros
    rows = [row for row in rows if any(row)]
    while rows and not any(row[0] for row in rows):
        rows = [row[1:] for row in rows]
    if not rows or not any(_parse_float(cell) is not None for cell in rows[-1]):
        return _TextTable([])
    header: list[str] = []
    if (
        _is_numbering(rows[0])
        and _is_numbering([row[0] for row in rows[1:]])
        and len(rows[1]) > len(rows[0])
    ):
        rows[0].insert(0, "")  # as pandas prints it, with nothing over the labels
    while len(rows) > 1 and _is_heading(rows[0]):
        heading = rows.pop(0)
        header = heading if sum(map(bool, heading)) > 1 else []
    first_column = [row[0] for row in rows]
    n_labels = sum(_is_label(cell) for cell in first_column)
    has_corner = bool(header) and (not header[0] or _is_numbering(first_column))
    is_labelled = has_corner or 2 * n_labels > len(first_column) or not any(first_column)
    if is_labelled:
        rows = [row[1:] for row in rows]
    width = max((number for row in rows for number, cell in enumerate(row, 1) if cell), default=0)
    while header and not header[-1]:
        header.pop()
    if is_labelled and header and (has_corner or len(header) > width):
        header = header[1:]
    is_title = len(header) < width  # not a header, but a title with a comma in it
    return _TextTable(
        rows=[row[:width] for row in rows],
        row_labels=first_column if is_labelled and any(first_column) else (),
        column_labels=() if is_title else header,
    )


def _split_cells(lines: list[str]) -> list[list[str]]:
    """Splits at tabs, bars, semicolons, commas or spaces: the first that the last line has."""
    last_line = next((line.strip(" ") for line in reversed(lines) if line.strip(" \t|;,")), "")
    has_decimal_commas = re.search(r"\d \s*\d", last_line) and ", " not in last_line
    delimiters = "\t|;" if has_decimal_commas else "\t|;,"
    delimiter = next((character for character in delimiters if character in last_line), None)
    if delimiter is None:
        return [line.split() for line in lines]
    try:
        rows = list(csv.reader(lines, delimiter=delimiter))
    except csv.Error as error:
        raise HeadscopeError("That table cannot be read: {reason}.", reason=error) from None
    return [[cell.strip() for cell in row] for row in rows]


def _is_heading(row: list[str]) -> bool:
    """Whether a first row is a title or the columns' labels. A row of numbers may have a label."""
    rest = [cell for cell in row[1:] if cell]
    if not rest:
        return _is_label(row[0])
    if not row[0]:
        return _is_numbering(rest) or any(map(_is_label, rest))
    return 2 * sum(map(_is_label, rest)) > len(rest)


def _has_no_labels(rows: list[list[str]]) -> bool:
    """Whether rows hold no label. An empty first cell would be the corner between labels."""
    return bool(rows[0][0]) and not any(_is_label(cell) for row in rows for cell in row)


def _is_label(cell: str) -> bool:
    """Whether a cell may be a label. A spreadsheet's error stands where a number should be."""
    return bool(cell) and _parse_float(cell) is None and cell not in SHEET_ERRORS


def _is_numbering(cells: Sequence[str]) -> bool:
    """Whether some cells only number the rows or the columns, from 0 or from 1."""
    numberings = ([str(first + index) for index in range(len(cells))] for first in (0, 1))
    return len(cells) > 1 and list(cells) in numberings


def check_labels(table: NumberTable, rows: Sequence[str], columns: Sequence[str]) -> None:
    """Raises unless a table's labels, where it has any, are the names of the rows and columns."""
    for labels, names, message in (
        (table.row_labels, rows, Message("Row {number} is labelled {label}, but is for {name}.")),
        (
            table.column_labels,
            columns,
            Message("Column {number} is labelled {label}, but is for {name}."),
        ),
    ):
        if _is_numbering(labels):
            continue
        for number, label in enumerate(labels, 1):
            if number > len(names):
                name: str = Message("nothing here")
            elif _normalise_label(label) == _normalise_label(names[number - 1]):
                continue
            else:
                name = brief(names[number - 1])
            problem = message.filled(number=number, label=brief(label), name=name)
            advice = Message("Correct the labels, or leave them out.")
            raise HeadscopeError(join_sentences(problem, advice))


def names_any(labels: Sequence[str], names: Sequence[str]) -> bool:
    return not set(map(_normalise_label, labels)).isdisjoint(map(_normalise_label, names))


def is_start_label(label: str) -> bool:
    return _normalise_label(label) == START_LABEL


def _normalise_label(label: str) -> str:
    """Returns a label without its number, its letter case or any sign for a space."""
    normalised = re.sub(r"^\[\d+\] |[·Ġ▁\s]", "", label).casefold()
    return START_LABEL if normalised in START_TOKEN_NAMES else normalised
