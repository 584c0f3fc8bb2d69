"""Numbers and tables of them, as people type them, or copy them from a spreadsheet or torch."""

import csv
import math
import re
from collections.abc import Sequence
from typing import NamedTuple

from headscope.explorer.tables.files import unfenced
from headscope.explorer.tables.table import SHEET_ERRORS
from headscope.language import Message, sentences
from headscope.models.errors import HeadscopeError, brief
from headscope.models.limits import check_text
from headscope.models.tokenizers.labels import START_LABEL

NUMBER = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)(e[-+]?\d+)?|[-+]?(inf|infinity|nan)", re.IGNORECASE)
NO_ROW = re.compile(r" *|[|:\s]*-[-|:\s]*|sep=.")  # empty, a Markdown rule, or a hint from Excel
PRINTED_ROW = re.compile(r"\[([^\[\]]*)\]")
TWO_WAYS = re.compile(r"\s*[-+−]?[1-9]\d{0,2},\d{3}\s*")  # the comma may be either kind
START_NAMES = ("<|endoftext|>", "<|begin_of_text|>", "<s>", "<bos>", "<start>", "[bos]", "[cls]")


class _Cells(NamedTuple):
    """A table whose numbers are not read yet."""

    rows: list[list[str]]
    row_labels: Sequence[str] = ()
    column_labels: Sequence[str] = ()


class NumberTable(NamedTuple):
    """The numbers of a table, with whatever labels its rows and its columns have."""

    rows: list[list[float]]  # they may differ in length, as weights often stop at the diagonal
    row_labels: Sequence[str] = ()
    column_labels: Sequence[str] = ()


def read_number(typed: str) -> float:
    """Reads a finite number such as -1, 0,5 or 25%."""
    if TWO_WAYS.fullmatch(typed):
        raise HeadscopeError(
            "{typed} can be read in two ways. Use a point, or no comma.", typed=typed.strip()
        )
    return _finite(typed)


def _finite(typed: str) -> float:
    if (number := _number(typed.lstrip("×x* "))) is None or not math.isfinite(number):
        raise HeadscopeError(
            "{typed} is not a finite number. Type one such as 0.5.", typed=brief(typed.strip())
        )
    return number


def read_table(text: str) -> NumberTable:
    """Reads a table of numbers, past any title. An empty cell is 0."""
    check_text(text)
    text = unfenced(text)
    if vector := re.fullmatch(r"\s*(?:tensor\(|array\()?(\[[^\[\]]*\])[^\[\]\n]*\s*", text):
        text = f"[{vector[1]}]"
    cells = _Cells(_printed_rows(text)) if re.search(r"\[\s*\[", text) else _sheet_cells(text)
    if not cells.rows:
        raise HeadscopeError("There is no table of numbers in that. Copy the cells, and try again.")
    commas = (cell for row in cells.rows for cell in row if "," in cell)
    has_decimal_commas = any(not TWO_WAYS.fullmatch(cell) for cell in commas)
    rows = [
        [_cell(cell, n, column, has_decimal_commas) for column, cell in enumerate(row, 1)]
        for n, row in enumerate(cells.rows, 1)
    ]
    return NumberTable(rows, cells.row_labels, cells.column_labels)


def _number(typed: str) -> float | None:
    text = typed.strip().replace("−", "-").replace(",", ".").replace("∞", "inf")
    digits = text.removesuffix("%").strip()
    return float(digits) / (100 if text.endswith("%") else 1) if NUMBER.fullmatch(digits) else None


def _cell(cell: str, row: int, column: int, has_decimal_commas: bool) -> float:
    place = {"row": row, "column": column, "cell": brief(cell)}
    if TWO_WAYS.fullmatch(cell) and not has_decimal_commas:
        unclear = Message(
            "Row {row}, column {column} of the table is {cell}, which can be read in two ways. "
            "Use a point, or no comma."
        )
        raise HeadscopeError(unclear.filled(**place))
    try:
        return _finite(cell or "0")
    except HeadscopeError:
        fault = Message("Row {row}, column {column} of the table is {cell}, not a finite number.")
        raise HeadscopeError(fault.filled(**place)) from None


def _printed_rows(text: str) -> list[list[str]]:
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


def _sheet_cells(text: str) -> _Cells:
    """Splits the cells of a sheet into its numbers and its labels."""
    lines = [x for x in text.splitlines() if not NO_ROW.fullmatch(x)]
    rows = _split(lines)
    is_square = all(len(row) == len(rows) for row in rows)
    if rows and is_square and _are_numbers(rows):
        return _Cells(rows)  # so an empty row is a row of zeros
    rows = [row for row in rows if any(row)]
    while rows and not any(row[0] for row in rows):
        rows = [row[1:] for row in rows]
    if not rows or not any(_number(cell) is not None for cell in rows[-1]):
        return _Cells([])
    header: list[str] = []
    if _counts(rows[0]) and _counts([row[0] for row in rows[1:]]) and len(rows[1]) > len(rows[0]):
        rows[0].insert(0, "")  # as pandas prints it, with nothing over the labels
    while len(rows) > 1 and _is_heading(rows[0]):
        heading = rows.pop(0)
        header = heading if sum(map(bool, heading)) > 1 else []
    firsts = [row[0] for row in rows]
    words = sum(_is_word(cell) for cell in firsts)
    has_corner = bool(header) and (not header[0] or _counts(firsts))
    is_labelled = has_corner or 2 * words > len(firsts) or not any(firsts)
    if is_labelled:
        rows = [row[1:] for row in rows]
    width = max((n + 1 for row in rows for n, cell in enumerate(row) if cell), default=0)
    while header and not header[-1]:
        header.pop()
    if is_labelled and header and (has_corner or len(header) > width):
        header = header[1:]
    is_title = len(header) < width  # with a comma in it
    return _Cells(
        rows=[row[:width] for row in rows],
        row_labels=firsts if is_labelled and any(firsts) else (),
        column_labels=() if is_title else header,
    )


def _split(lines: list[str]) -> list[list[str]]:
    """Splits at tabs, bars, semicolons, commas or spaces: the first that the last line has."""
    last = next((x.strip(" ") for x in reversed(lines) if x.strip(" \t|;,")), "")
    has_decimal_commas = re.search(r"\d \s*\d", last) and ", " not in last
    separator = next((x for x in "\t|;" + "," * (not has_decimal_commas) if x in last), None)
    try:
        rows = list(csv.reader(lines, delimiter=separator)) if separator else map(str.split, lines)
    except csv.Error as error:
        raise HeadscopeError("That table cannot be read: {reason}.", reason=error) from None
    return [[cell.strip() for cell in row] for row in rows]


def _is_heading(row: list[str]) -> bool:
    """Whether a first row is a title or the columns' labels. A row of numbers may have a label."""
    rest = [cell for cell in row[1:] if cell]
    if not rest:
        return _is_word(row[0])
    if not row[0]:
        return _counts(rest) or any(map(_is_word, rest))
    return 2 * sum(map(_is_word, rest)) > len(rest)


def _are_numbers(rows: list[list[str]]) -> bool:
    """Whether rows hold no label. A first cell that is empty is the corner between two."""
    return bool(rows[0][0]) and not any(_is_word(cell) for row in rows for cell in row)


def _is_word(cell: str) -> bool:
    """Whether a cell may be a label. A spreadsheet's error stands where a number should be."""
    return bool(cell) and _number(cell) is None and cell not in SHEET_ERRORS


def _counts(cells: Sequence[str]) -> bool:
    """Whether some cells only number the rows or the columns, from 0 or from 1."""
    countings = ([str(first + n) for n in range(len(cells))] for first in (0, 1))
    return len(cells) > 1 and list(cells) in countings


def check_labels(table: NumberTable, rows: Sequence[str], columns: Sequence[str]) -> None:
    """Raises unless a table's labels, where it has any, are the names of the rows and columns."""
    for labels, names, fault in (
        (table.row_labels, rows, Message("Row {number} is labelled {label}, but is for {name}.")),
        (
            table.column_labels,
            columns,
            Message("Column {number} is labelled {label}, but is for {name}."),
        ),
    ):
        if _counts(labels):
            continue
        for number, label in enumerate(labels, 1):
            if number > len(names):
                name: str = Message("nothing here")
            elif _bare(label) == _bare(names[number - 1]):
                continue
            else:
                name = brief(names[number - 1])
            said = fault.filled(number=number, label=brief(label), name=name)
            raise HeadscopeError(sentences(said, Message("Correct the labels, or leave them out.")))


def names_any(labels: Sequence[str], names: Sequence[str]) -> bool:
    return not set(map(_bare, labels)).isdisjoint(map(_bare, names))


def is_start_label(label: str) -> bool:
    return _bare(label) == START_LABEL


def _bare(label: str) -> str:
    """Returns a label without its number, its letter case or any sign for a space."""
    bare = re.sub(r"^\[\d+\] |[·Ġ▁\s]", "", label).casefold()
    return START_LABEL if bare in START_NAMES else bare
