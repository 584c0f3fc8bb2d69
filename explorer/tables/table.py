"""A table as rows of cells, whichever kind of file it came from. The cells have no meaning yet."""

from collections.abc import Iterable, Sequence
from itertools import islice
from typing import NamedTuple

from headscope.language import Message
from headscope.models.errors import HeadscopeError

LINE = Message("Line {number}")
MAX_FILE_BYTES = 20_000_000
MAX_ROWS = 50_000
MAX_COLUMNS = 1000
MAX_CELLS = 5_000_000
ABOVE_HEADER = 20  # rows; a title or notes may come first
# What a spreadsheet shows, and exports, where a formula has failed.
SHEET_ERRORS = ("#N/A", "#REF!", "#VALUE!", "#DIV/0!", "#NAME?", "#NUM!", "#NULL!", "#SPILL!")


class Cell(NamedTuple):
    """One cell, with how it was quoted and spaced."""

    text: str  # whole if it was quoted, and otherwise trimmed
    padded: bool = False  # whether a space stood in front of it, outside any quotation marks
    quoted: bool = False
    shortened: bool = False  # whether trimming took any other blank from it
    fault: str = ""  # what it is, if it is no text

    @property
    def is_filled(self) -> bool:
        return bool(self.text or self.fault)


EMPTY = Cell("", quoted=True)


class Record(NamedTuple):
    """One row that is not empty: its number in the file, and its cells or else why it has none."""

    number: int
    cells: Sequence[Cell]
    fault: str = ""

    @property
    def texts(self) -> list[str]:
        """The cells' texts, up to the last cell that is filled."""
        width = max((n + 1 for n, cell in enumerate(self.cells) if cell.is_filled), default=0)
        return [cell.text for cell in self.cells[:width]]


class Table(NamedTuple):
    """The rows of a file, of one sheet of a workbook, or of one list in a JSON file."""

    records: list[Record]
    unit: Message = LINE  # what the rows' numbers count
    has_names: bool = False  # the first row is known to hold the columns' names
    is_delimited: bool = False  # only a cell's place in its line says which column it is in
    name: str = ""  # of the sheet or the list
    remark: str = ""  # on how the file was read
    doubt: str = ""  # why its cells may not be in their right rows

    @property
    def is_wide(self) -> bool:
        """Whether it has columns, and so is no plain list of lines or notes."""
        return any(len(each.texts) > 1 for each in self.records[: 2 * ABOVE_HEADER])


def filled_rows(records: Iterable[Record]) -> list[Record]:
    """Returns the records that hold anything, or raises if they are too many."""
    filled = (
        x for x in records if x.fault or any(cell.text.strip() or cell.fault for cell in x.cells)
    )
    kept = list(islice(filled, ABOVE_HEADER + MAX_ROWS + 1))
    check_rows(len(kept) - ABOVE_HEADER)
    return kept


def check_rows(count: int) -> None:
    if count > MAX_ROWS:
        raise HeadscopeError(
            "That is over the limit of {most_rows:,} rows. Use a part of it.", most_rows=MAX_ROWS
        )


def check_columns(count: int, rows: int = 1) -> None:
    if count > MAX_COLUMNS or count * rows > MAX_CELLS:
        raise HeadscopeError(
            "That has too many columns: {count:,}. Keep those of the pairs.", count=count
        )
