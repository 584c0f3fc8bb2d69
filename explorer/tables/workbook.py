"""Reads the sheets of a workbook as they show: formatted, merged, and without what is hidden."""

import re
import warnings
import zipfile
from collections.abc import Iterator
from decimal import ROUND_HALF_UP, localcontext
from pathlib import Path
from typing import Any

from babel.numbers import format_decimal

from headscope.explorer.tables.table import (
    EMPTY,
    MAX_FILE_BYTES,
    Cell,
    Record,
    Table,
    check_columns,
    filled_rows,
)
from headscope.language import Message
from headscope.models.errors import HeadscopeError, brief, first_line
from headscope.models.limits import plain_newlines

MAX_UNPACKED_BYTES = 50_000_000
PLAIN_FORMAT = re.compile(r"[#,]*[0,]*0(\.0+#*)?%?")  # Excel and babel spell these alike
NOT_CALCULATED = Message("a formula that was never calculated: open and save it in a spreadsheet")


def workbook_tables(path: Path) -> list[Table]:
    """Returns a table for each sheet that is not hidden."""
    import openpyxl  # slow to import

    try:
        _check_size(path)
        with path.open("rb") as file, warnings.catch_warnings(action="ignore"):
            shown = openpyxl.load_workbook(file, data_only=True)
            written = openpyxl.load_workbook(file, read_only=True)
            visible = (sheet for sheet in shown.worksheets if sheet.sheet_state == "visible")
            return [_Sheet(sheet, written[sheet.title]).table() for sheet in visible]
    except HeadscopeError:
        raise
    except Exception as error:  # a damaged file can make its parser raise anything
        raise HeadscopeError(
            "{path} cannot be read as a spreadsheet: {reason}.", path=path, reason=first_line(error)
        ) from error


def _check_size(path: Path) -> None:
    with zipfile.ZipFile(path) as packed:
        unpacked = sum(each.file_size for each in packed.infolist())
    if path.stat().st_size > MAX_FILE_BYTES or unpacked > MAX_UNPACKED_BYTES:
        raise HeadscopeError("{name} is over the limit of 20 MB. Use a part of it.", name=path.name)


class _Sheet:
    """One sheet, read twice: with its values, and with its formulas in their place."""

    def __init__(self, shown: Any, written: Any) -> None:
        self._sheet = shown
        self._hidden_rows = {n for n, row in shown.row_dimensions.items() if row.hidden}
        hidden = (each for each in shown.column_dimensions.values() if each.hidden)
        self._hidden_columns = {n for each in hidden for n in range(each.min, each.max + 1)}
        self._cells: dict[int, dict[int, Cell]] = {}  # by row and column; only those with anything
        written.reset_dimensions()  # some programs write wrong ones
        for row in written.iter_rows():
            for each in row:
                if each.value is not None:
                    cell = _shown(shown.cell(each.row, each.column), each.data_type == "f")
                    self._cells.setdefault(each.row, {})[each.column] = cell
        self._fill_merged()

    def table(self) -> Table:
        hidden = len(self._hidden_rows & self._cells.keys())
        remark = Message("Hidden rows are left out: {count:,}.", count=hidden) if hidden else ""
        unit = Message("Row {number}")
        return Table(filled_rows(self._records()), unit, name=self._sheet.title, remark=remark)

    def _fill_merged(self) -> None:
        """Gives a cell that is merged downwards to each row that it spans."""
        for span in self._sheet.merged_cells.ranges:
            cell = self._cells.get(span.min_row, {}).get(span.min_col, EMPTY)
            for number in range(span.min_row, span.max_row + 1):
                if number in self._cells:
                    self._cells[number][span.min_col] = cell

    def _records(self) -> Iterator[Record]:
        width = max((max(row) for row in self._cells.values()), default=0)
        check_columns(width, len(self._cells))
        columns = [n for n in range(1, width + 1) if n not in self._hidden_columns]
        for number, row in self._cells.items():
            if number not in self._hidden_rows:
                yield Record(number, [row.get(column, EMPTY) for column in columns])


def _shown(cell: Any, is_formula: bool) -> Cell:
    from openpyxl.utils.escape import unescape

    value = cell.value
    if value is None:  # a formula that gave an empty text has that type
        return Cell("", fault=NOT_CALCULATED) if is_formula and cell.data_type == "n" else EMPTY
    if isinstance(value, str):
        return Cell(plain_newlines(unescape(value)).encode(errors="replace").decode(), quoted=True)
    if isinstance(value, bool):
        return Cell(str(value).upper(), quoted=True)
    if cell.is_date:
        return Cell("", fault=Message("a date, which each system shows in its own way"))
    if cell.number_format in ("General", "@"):
        return Cell(f"{value:.15g}", quoted=True)
    first, *others = re.sub("_.", "", cell.number_format).split(";")  # _x leaves room for an x
    has_own_section = (value < 0 and others) or (value == 0 and len(others) > 1)
    if PLAIN_FORMAT.fullmatch(first) and not has_own_section:
        return Cell(_formatted(value, first), quoted=True)
    return Cell("", fault=Message("a number in the format {form}", form=brief(cell.number_format)))


def _formatted(number: float, form: str) -> str:
    with localcontext(rounding=ROUND_HALF_UP):  # as spreadsheets round
        return format_decimal(number, form, locale="en")
