"""Numbers and tables of them, as people type them, or copy them from a spreadsheet or torch."""

import csv
import math
import re

from headscope.language import Message
from headscope.models.errors import HeadscopeError, brief
from headscope.models.limits import check_text

NUMBER = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)(e[-+]?\d+)?|[-+]?(inf|infinity|nan)", re.IGNORECASE)
NO_ROW = re.compile(r"[-|:\s]*|sep=.")  # empty, a Markdown rule, or a hint from Excel
PRINTED_ROW = re.compile(r"\[([^\[\]]*)\]")


def read_number(typed: str) -> float:
    """Reads a finite number such as -1, 0,5 or 25%."""
    if re.fullmatch(r"\s*[-+−]?[1-9]\d{0,2},\d{3}\s*", typed):
        raise HeadscopeError(
            Message(
                "{typed} can be read in two ways. Use a point, or no comma.", typed=typed.strip()
            )
        )
    return _finite(typed)


def _finite(typed: str) -> float:
    if (number := _number(typed.lstrip("×x* "))) is None or not math.isfinite(number):
        raise HeadscopeError(
            Message(
                "{typed} is not a finite number. Type one such as 0.5.", typed=brief(typed.strip())
            )
        )
    return number


def read_table(text: str) -> list[list[float]]:
    """Reads the rows of a table, without any title or labels. An empty cell is 0.

    Rows may differ in length, since a table of weights often stops at its diagonal.
    """
    check_text(text)
    if vector := re.fullmatch(r"\s*(?:tensor\(|array\()?(\[[^\[\]]*\])[^\[\]\n]*\s*", text):
        text = f"[{vector[1]}]"
    rows = _printed_rows(text) if re.search(r"\[\s*\[", text) else _sheet_rows(text)
    if not rows:
        raise HeadscopeError(
            Message("There is no table of numbers in that. Copy the cells, and try again.")
        )
    return [
        [_cell(cell, n, column) for column, cell in enumerate(row, 1)]
        for n, row in enumerate(rows, 1)
    ]


def _number(typed: str) -> float | None:
    text = typed.strip().replace("−", "-").replace(",", ".").replace("∞", "inf")
    digits = text.removesuffix("%").strip()
    return float(digits) / (100 if text.endswith("%") else 1) if NUMBER.fullmatch(digits) else None


def _cell(cell: str, row: int, column: int) -> float:
    try:
        return _finite(cell or "0")
    except HeadscopeError:
        raise HeadscopeError(
            Message(
                "Row {row}, column {column} of the table is {cell}, not a finite number.",
                row=row,
                column=column,
                cell=brief(cell),
            )
        ) from None


def _printed_rows(text: str) -> list[list[str]]:
    """Reads a tensor, an array or a list of lists, as Python prints one."""
    if "..." in text:
        raise HeadscopeError(
            Message(
                "Some numbers were left out as “...” when that was printed. Print its .tolist()."
            )
        )
    if len(re.findall(r"\[\s*\[[^\[]", text)) > 1:
        raise HeadscopeError(Message("That holds several tables. Print one of them, as with x[0]."))
    start = re.search(r"\[\s*\[", text)
    assert start
    return [row.replace(",", " ").split() for row in PRINTED_ROW.findall(text, start.start())]


def _sheet_rows(text: str) -> list[list[str]]:
    lines = [x for x in text.lstrip("\ufeff").splitlines() if not NO_ROW.fullmatch(x)]
    rows = [row for row in _split(lines) if any(row)]
    while rows and not any(row[0] for row in rows):
        rows = [row[1:] for row in rows]
    if not rows or not any(_number(cell) is not None for cell in rows[-1]):
        return []
    has_header = False
    while len(rows) > 1 and _is_heading(rows[0]):
        has_header = sum(map(bool, rows.pop(0))) > 1
    firsts = [row[0] for row in rows]
    is_labelled = any(_number(cell) is None for cell in firsts if cell) or not any(firsts)
    rows = [row[is_labelled or (has_header and _counts(firsts)) :] for row in rows]
    width = max((n + 1 for row in rows for n, cell in enumerate(row) if cell), default=0)
    return [row[:width] for row in rows]


def _split(lines: list[str]) -> list[list[str]]:
    """Splits at tabs, bars, semicolons, commas or spaces: the first that the last line has."""
    last = lines[-1].strip(" ") if lines else ""
    has_decimal_commas = re.search(r"\d \s*\d", last) and ", " not in last
    separator = next((x for x in "\t|;" + "," * (not has_decimal_commas) if x in last), None)
    try:
        rows = list(csv.reader(lines, delimiter=separator)) if separator else map(str.split, lines)
    except csv.Error as error:
        raise HeadscopeError(
            Message("That table cannot be read: {reason}.", reason=error)
        ) from None
    return [[cell.strip() for cell in row] for row in rows]


def _is_heading(row: list[str]) -> bool:
    """Whether a first row is a title or the columns' labels. A row of numbers may have a label."""
    rest = [cell for cell in row[1:] if cell]
    if any(_number(cell) is None for cell in rest):
        return True
    return not row[0] and _counts(rest) if rest else _number(row[0]) is None


def _counts(cells: list[str]) -> bool:
    """Whether some cells only number the rows or the columns, from 0 or from 1."""
    countings = ([str(first + n) for n in range(len(cells))] for first in (0, 1))
    return len(cells) > 1 and cells in countings
