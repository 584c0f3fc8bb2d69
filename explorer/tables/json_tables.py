"""Finds the tables in JSON or JSON Lines."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from typing import Any, NamedTuple

from headscope.explorer.tables.layouts import is_header, is_known_name
from headscope.explorer.tables.table import (
    EMPTY_CELL,
    LINE_LABEL,
    MAX_ROWS,
    MAX_ROWS_ABOVE_HEADER,
    Cell,
    Record,
    Table,
    check_column_count,
    check_row_count,
    non_empty_records,
)
from headscope.language import Message
from headscope.models.errors import HeadscopeError, brief, first_line
from headscope.models.limits import plain_newlines
from headscope.models.tokenizers.answer_syntax import as_list

MAX_DEPTH = 3  # how many levels of nested objects are searched
SURROGATE = re.compile("[\ud800-\udfff]")
ENTRY_LABEL = Message("Entry {number}")
RAGGED_COLUMNS = Message("Its columns differ in length, so its rows may be mispaired.")


class _RowSet(NamedTuple):
    """The rows at one place in a JSON value."""

    rows: list[Any]
    name: str = ""
    ambiguity: str = ""


def is_json(text: str) -> bool:
    lines = text.split("\n", MAX_ROWS_ABOVE_HEADER)[:MAX_ROWS_ABOVE_HEADER]
    opens_object = any(re.match(r'[\s\[]*\{\s*("|$)', line) for line in lines)
    return opens_object or bool(re.match(r"\s*\[\s*\[", text))


def json_tables(text: str) -> list[Table]:
    """Reads one JSON value that holds rows, or else a JSON object on each line."""
    try:
        value = _parse_json(text)
    except (ValueError, RecursionError) as error:
        return [_parse_json_lines(text, error)]
    row_sets = list(_find_row_sets(value)) or [_RowSet(_rows_of_object(value))]
    tables = []
    for row_set in row_sets:
        table = _build_table(dict(enumerate(row_set.rows, 1)), ENTRY_LABEL)
        tables.append(table._replace(name=row_set.name, ambiguity=row_set.ambiguity))
    return tables


def _parse_json_lines(text: str, error: Exception) -> Table:
    """Reads an object from each line. If no line has one, reports `error`, from the whole text."""
    numbered_lines = enumerate(text.split("\n"), 1)
    non_empty = ((number, line) for number, line in numbered_lines if line.strip(" \t[],"))
    rows = {number: _parse_object_line(line) for number, line in islice(non_empty, MAX_ROWS + 1)}
    if all(row is None for row in rows.values()):
        raise HeadscopeError("That JSON is damaged: {reason}.", reason=first_line(error))
    return _build_table(rows, LINE_LABEL)


def _build_table(rows: dict[int, Any], row_label: Message) -> Table:
    """Makes a table of JSON values by row number: either lists, or objects whose keys are names."""
    if all(isinstance(row, list) for row in rows.values()):
        check_column_count(max(map(len, rows.values()), default=0))
        records = (
            Record(number, [_to_cell(value) for value in row]) for number, row in rows.items()
        )
        return Table(non_empty_records(records), row_label, is_delimited=True)
    check_row_count(len(rows))
    objects = {number: dict(_flatten(row)) for number, row in rows.items() if isinstance(row, dict)}
    names = list(dict.fromkeys(name for row in objects.values() for name in row))
    check_column_count(len(names), len(rows))

    def record_of(number: int) -> Record:
        if number not in objects:
            return Record(number, (), Message("it is not one JSON object"))
        return Record(number, [_to_cell(objects[number].get(name)) for name in names])

    header = Record(0, [_to_cell(name) for name in names])
    return Table([header, *non_empty_records(map(record_of, rows))], row_label, has_names=True)


def _parse_json(text: str) -> Any:
    """Parses JSON, and keeps every number as it was written."""
    return json.loads(text, parse_int=str, parse_float=str, parse_constant=lambda _: None)


def _parse_object_line(line: str) -> dict[str, Any] | None:
    with suppress(ValueError, RecursionError):
        row = _parse_json(line.strip(" \t[],"))
        if isinstance(row, dict):
            return row
    return None


def _find_row_sets(value: Any, path: tuple[str, ...] = ()) -> Iterator[_RowSet]:
    """Yields each set of rows in a value: a list of objects, or a table as pandas writes one."""
    name = ".".join(path)
    if isinstance(value, list):
        if not path or (value and isinstance(value[0], dict)):
            yield _RowSet(value, name)
    elif not (isinstance(value, dict) and value):
        return
    elif isinstance(value.get("columns"), list) and isinstance(value.get("data"), list):
        yield _RowSet([value["columns"], *value["data"]], name)
    elif _has_numeric_keys(value):
        yield _RowSet(list(value.values()), name)
    elif columns := _find_column_members(value):
        yield _rows_from_columns(columns, name)
    elif len(path) <= MAX_DEPTH:
        for key, inner in value.items():
            yield from _find_row_sets(inner, (*path, key))


def _rows_of_object(value: dict[str, Any]) -> list[Any]:
    """Returns the rows of an object that has no list of rows.

    They are its members, if those are objects with the same keys. Otherwise it is one row itself.
    """
    members = list(value.values())
    if len(members) > 1 and all(isinstance(member, dict) for member in members):
        key_sets = {frozenset(member) for member in members}
        if len(key_sets) == 1:
            return members
    return [value]


def _find_column_members(value: dict[str, Any]) -> dict[str, Any]:
    """Returns an object's columns, unless it is one row that has lists in it, or holds tables."""
    columns = {name: member for name, member in value.items() if _is_column(member)}
    other_names = value.keys() - columns.keys()
    if any(map(is_known_name, other_names)) or (other_names and not is_header(list(columns))):
        return {}
    return columns


def _has_numeric_keys(value: object) -> bool:
    return isinstance(value, dict) and bool(value) and all(map(str.isdigit, value))


def _is_column(value: Any) -> bool:
    if not (isinstance(value, list) or _has_numeric_keys(value)):
        return False
    cells = value.values() if isinstance(value, dict) else value
    return not any(isinstance(cell, dict) for cell in cells)


def _rows_from_columns(value: dict[str, Any], name: str) -> _RowSet:
    """Returns the rows of an object of columns, each a list or an object of numbered cells."""
    rows: dict[str, dict[str, Any]] = {}
    for column, cells in value.items():
        indexed_cells = cells.items() if isinstance(cells, dict) else enumerate(cells)
        for index, cell in indexed_cells:
            rows.setdefault(str(index), {})[column] = cell
    lengths = {len(cells) for cells in value.values() if isinstance(cells, list)}
    return _RowSet(list(rows.values()), name, RAGGED_COLUMNS if len(lengths) > 1 else "")


def _flatten(row: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, object]]:
    """Yields an object's values. Those of an inner one are named as in `answer.text`."""
    for name, value in row.items():
        if isinstance(value, dict) and prefix.count(".") < MAX_DEPTH:
            yield from _flatten(value, f"{prefix}{name}.")
        else:
            yield f"{prefix}{name}".lower(), value


def _to_cell(value: object) -> Cell:
    """Returns a value as a cell. A list of one item counts as that item; others are written out."""
    if isinstance(value, list) and len(value) == 1:
        value = value[0]
    if value is None or value == []:
        return EMPTY_CELL
    if isinstance(value, str) and not SURROGATE.search(value):
        return Cell(plain_newlines(value), is_quoted=True)
    if not isinstance(value, list):
        return Cell("", problem=brief(str(value), 24))
    if all(isinstance(item, str) and not SURROGATE.search(item) for item in value):
        return Cell(as_list(value), is_quoted=True)
    return Cell("", problem=Message("a list of {count}", count=len(value)))
