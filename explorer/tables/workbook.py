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
    EMPTY_CELL,
    MAX_FILE_BYTES,
    Cell,
    Record,
    Table,
    check_column_count,
    non_empty_records,
)
from headscope.language import Message
from headscope.models.errors import HeadscopeError, brief, first_line
from headscope.models.limits import plain_newlines

MAX_UNPACKED_BYTES = 50_000_000
PLAIN_FORMAT = re.compile(r"[#,]*[0,]*0(\.0+#*)?%?")  # Excel and babel spell these alike
NOT_CALCULATED = Message("a formula that was never calculated: open and save it in a spreadsheet")


def read_workbook(path: Path) -> list[Table]:
    """Returns a table for each sheet that is not hidden."""
    import openpyxl  # slow to import

    try:
        _check_size(path)
        with path.open("rb") as file, warnings.catch_warnings(action="ignore"):
            values = openpyxl.load_workbook(file, data_only=True)
            formulas = openpyxl.load_workbook(file, read_only=True)
            visible = (sheet for sheet in values.worksheets if sheet.sheet_state == "visible")
            return [_Sheet(sheet, formulas[sheet.title]).table() for sheet in visible]
    except HeadscopeError:
        raise
    except Exception as error:  # a damaged file can make its parser raise anything
        raise HeadscopeError(
            "{path} cannot be read as a spreadsheet: {reason}.", path=path, reason=first_line(error)
        ) from error


def _check_size(path: Path) -> None:
    with zipfile.ZipFile(path) as archive:
        unpacked_bytes = sum(member.file_size for member in archive.infolist())
    if path.stat().st_size > MAX_FILE_BYTES or unpacked_bytes > MAX_UNPACKED_BYTES:
        raise HeadscopeError("{name} is over the limit of 20 MB. Use a part of it.", name=path.name)


class _Sheet:
    """One sheet, read twice: with its values, and with its formulas in their place."""

    def __init__(self, values: Any, formulas: Any) -> None:
        self._sheet = values
        self._hidden_rows = {number for number, row in values.row_dimensions.items() if row.hidden}
        self._hidden_columns: set[int] = set()
        for group in values.column_dimensions.values():
            if group.hidden:
                self._hidden_columns.update(range(group.min, group.max + 1))
        self._cells: dict[int, dict[int, Cell]] = {}  # by row and column; only those not empty
        formulas.reset_dimensions()  # some programs write wrong ones
        for row in formulas.iter_rows():
            for raw in row:
                if raw.value is not None:
                    is_formula = raw.data_type == "f"
                    cell = _displayed_cell(values.cell(raw.row, raw.column), is_formula)
                    self._cells.setdefault(raw.row, {})[raw.column] = cell
        self._fill_merged()

    def table(self) -> Table:
        remark = ""
        if n_hidden := len(self._hidden_rows & self._cells.keys()):
            remark = Message("Hidden rows are left out: {count:,}.", count=n_hidden)
        records = non_empty_records(self._records())
        return Table(records, Message("Row {number}"), name=self._sheet.title, remark=remark)

    def _fill_merged(self) -> None:
        """Gives a cell that is merged downwards to each row that it spans."""
        for span in self._sheet.merged_cells.ranges:
            cell = self._cells.get(span.min_row, {}).get(span.min_col, EMPTY_CELL)
            for number in range(span.min_row, span.max_row + 1):
                if number in self._cells:
                    self._cells[number][span.min_col] = cell

    def _records(self) -> Iterator[Record]:
        width = max((max(row) for row in self._cells.values()), default=0)
        check_column_count(width, len(self._cells))
        columns = [column for column in range(1, width + 1) if column not in self._hidden_columns]
        for number, row in self._cells.items():
            if number not in self._hidden_rows:
                yield Record(number, [row.get(column, EMPTY_CELL) for column in columns])


def _displayed_cell(cell: Any, is_formula: bool) -> Cell:
    """Returns the text that a spreadsheet shows for one of openpyxl's cells."""
    from openpyxl.utils.escape import unescape

    value = cell.value
    if value is None:
        # A formula that gave an empty text has no value either, but its type is not "n".
        if is_formula and cell.data_type == "n":
            return Cell("", problem=NOT_CALCULATED)
        return EMPTY_CELL
    if isinstance(value, str):
        text = plain_newlines(unescape(value))
        return Cell(text.encode(errors="replace").decode(), is_quoted=True)  # no lone surrogates
    if isinstance(value, bool):
        return Cell(str(value).upper(), is_quoted=True)
    if cell.is_date:
        return Cell("", problem=Message("a date, which each system shows in its own way"))
    if cell.number_format in ("General", "@"):
        return Cell(f"{value:.15g}", is_quoted=True)
    # A format has up to three sections for numbers: positive;negative;zero.
    sections = re.sub("_.", "", cell.number_format).split(";")  # _x leaves room for an x
    has_own_section = (value < 0 and len(sections) > 1) or (value == 0 and len(sections) > 2)
    if PLAIN_FORMAT.fullmatch(sections[0]) and not has_own_section:
        return Cell(_format_number(value, sections[0]), is_quoted=True)
    return Cell(
        "", problem=Message("a number in the format {form}", form=brief(cell.number_format))
    )


def _format_number(number: float, pattern: str) -> str:
    with localcontext(rounding=ROUND_HALF_UP):  # as spreadsheets round
        return format_decimal(number, pattern, locale="en")
