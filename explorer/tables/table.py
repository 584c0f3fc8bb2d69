"""A table as rows of cells, whichever kind of file it came from. The cells have no meaning yet."""

from collections.abc import Iterable, Sequence
from itertools import islice
from typing import NamedTuple

from headscope.language import Message
from headscope.models.errors import HeadscopeError

LINE_LABEL = Message("Line {number}")
MAX_FILE_BYTES = 20_000_000
MAX_ROWS = 50_000
MAX_COLUMNS = 1000
MAX_CELLS = 5_000_000
MAX_ROWS_ABOVE_HEADER = 20  # a title or notes may come first
# What a spreadsheet shows, and exports, where a formula has failed.
SHEET_ERRORS = ("#N/A", "#REF!", "#VALUE!", "#DIV/0!", "#NAME?", "#NUM!", "#NULL!", "#SPILL!")


class Cell(NamedTuple):
    """One cell, with how it was quoted and spaced."""

    text: str  # exact if it was quoted, and otherwise stripped of whitespace
    is_padded: bool = False  # a space stood in front of it, outside any quotation marks
    is_quoted: bool = False
    is_trimmed: bool = False  # stripping removed whitespace other than those spaces in front
    problem: str = ""  # what it holds, if that cannot be used as text

    @property
    def is_filled(self) -> bool:
        return bool(self.text or self.problem)


EMPTY_CELL = Cell("", is_quoted=True)


class Record(NamedTuple):
    """One row that is not empty: its number in the file, and its cells or else why it has none."""

    number: int
    cells: Sequence[Cell]
    problem: str = ""

    @property
    def texts(self) -> list[str]:
        """The cells' texts, up to the last cell that is filled."""
        width = max(
            (number for number, cell in enumerate(self.cells, 1) if cell.is_filled), default=0
        )
        return [cell.text for cell in self.cells[:width]]


class Table(NamedTuple):
    """The rows of a file, of one sheet of a workbook, or of one list in a JSON file."""

    records: list[Record]
    row_label: Message = LINE_LABEL  # how a message refers to a row by its number
    has_names: bool = False  # the first row is known to hold the columns' names
    is_delimited: bool = False  # only a cell's position in its line says which column it is in
    name: str = ""  # of the sheet or the list
    remark: str = ""  # on how the file was read
    ambiguity: str = ""  # why its cells may not be in their right rows

    @property
    def is_wide(self) -> bool:
        """Whether it has more than one column, unlike a plain list of lines or notes."""
        first_records = self.records[: 2 * MAX_ROWS_ABOVE_HEADER]
        return any(len(record.texts) > 1 for record in first_records)


def non_empty_records(records: Iterable[Record]) -> list[Record]:
    """Returns the records that hold anything, or raises if they are too many."""
    limit = MAX_ROWS_ABOVE_HEADER + MAX_ROWS
    non_empty = list(islice(filter(_has_content, records), limit + 1))
    check_row_count(len(non_empty) - MAX_ROWS_ABOVE_HEADER)
    return non_empty


def _has_content(record: Record) -> bool:
    return bool(record.problem) or any(cell.text.strip() or cell.problem for cell in record.cells)


def check_row_count(count: int) -> None:
    if count > MAX_ROWS:
        raise HeadscopeError(
            "That is over the limit of {most_rows:,} rows. Use a part of it.", most_rows=MAX_ROWS
        )


def check_column_count(count: int, rows: int = 1) -> None:
    if count > MAX_COLUMNS or count * rows > MAX_CELLS:
        raise HeadscopeError(
            "That has too many columns: {count:,}. Keep those of the pairs.", count=count
        )
