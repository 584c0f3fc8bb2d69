"""Finds the tables in JSON or JSON Lines."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from typing import Any, NamedTuple

from headscope.explorer.tables.layouts import is_header, is_known
from headscope.explorer.tables.table import (
    ABOVE_HEADER,
    EMPTY,
    LINE,
    MAX_ROWS,
    Cell,
    Record,
    Table,
    check_columns,
    check_rows,
    filled_rows,
)
from headscope.language import Message
from headscope.models.errors import HeadscopeError, brief, first_line
from headscope.models.limits import plain_newlines
from headscope.models.tokenizers.spacing import as_list

DEEPEST = 3  # levels that are searched
SURROGATE = re.compile("[\ud800-\udfff]")
ENTRY = Message("Entry {number}")
RAGGED = Message("Its columns differ in length, so its rows may be mispaired.")


class _Rows(NamedTuple):
    """The rows at one place in a JSON value."""

    rows: list[Any]
    name: str = ""
    doubt: str = ""


def is_json(text: str) -> bool:
    lines = text.split("\n", ABOVE_HEADER)[:ABOVE_HEADER]
    opens_object = any(re.match(r'[\s\[]*\{\s*("|$)', line) for line in lines)
    return opens_object or bool(re.match(r"\s*\[\s*\[", text))


def json_tables(text: str) -> list[Table]:
    """Reads one JSON value that holds rows, or else a JSON object on each line."""
    try:
        value = _parsed(text)
    except (ValueError, RecursionError) as error:
        return [_of_lines(text, error)]
    found = list(_rows_in(value)) or [_Rows(_rows_of_object(value))]
    return [
        _table(list(enumerate(each.rows, 1)), ENTRY)._replace(name=each.name, doubt=each.doubt)
        for each in found
    ]


def _of_lines(text: str, error: Exception) -> Table:
    filled = ((n, line) for n, line in enumerate(text.split("\n"), 1) if line.strip(" \t[],"))
    rows = [(n, _object_on(line)) for n, line in islice(filled, MAX_ROWS + 1)]
    if all(row is None for _, row in rows):
        raise HeadscopeError("That JSON is damaged: {reason}.", reason=first_line(error))
    return _table(rows, LINE)


def _table(rows: list[tuple[int, Any]], unit: Message) -> Table:
    if all(isinstance(row, list) for _, row in rows):
        check_columns(max((len(row) for _, row in rows), default=0))
        records = (Record(n, [_cell(value) for value in row]) for n, row in rows)
        return Table(filled_rows(records), unit, is_delimited=True)
    check_rows(len(rows))
    objects = {n: dict(_flat(row)) for n, row in rows if isinstance(row, dict)}
    names = list(dict.fromkeys(name for row in objects.values() for name in row))
    check_columns(len(names), len(rows))
    records = (
        Record(n, [_cell(objects[n].get(name)) for name in names])
        if n in objects
        else Record(n, (), Message("it is not one JSON object"))
        for n, _ in rows
    )
    header = Record(0, [_cell(name) for name in names])
    return Table([header, *filled_rows(records)], unit, has_names=True)


def _parsed(text: str) -> Any:
    """Parses JSON, and keeps every number as it was written."""
    return json.loads(text, parse_int=str, parse_float=str, parse_constant=lambda _: None)


def _object_on(line: str) -> dict[str, Any] | None:
    with suppress(ValueError, RecursionError):
        return row if isinstance(row := _parsed(line.strip(" \t[],")), dict) else None
    return None


def _rows_in(value: Any, path: tuple[str, ...] = ()) -> Iterator[_Rows]:
    """Yields each set of rows in a value: a list of objects, or a table as pandas writes one."""
    name = ".".join(path)
    if isinstance(value, list):
        if not path or (value and isinstance(value[0], dict)):
            yield _Rows(value, name)
    elif not (isinstance(value, dict) and value):
        return
    elif isinstance(value.get("columns"), list) and isinstance(value.get("data"), list):
        yield _Rows([value["columns"], *value["data"]], name)
    elif _is_numbered(value):
        yield _Rows(list(value.values()), name)
    elif columns := _columns_in(value):
        yield _of_columns(columns, name)
    elif len(path) <= DEEPEST:
        for key, inner in value.items():
            yield from _rows_in(inner, (*path, key))


def _rows_of_object(value: dict[str, Any]) -> list[Any]:
    """Returns the rows of an object with no list of them: its alike members, or else itself."""
    shapes = {frozenset(x) if isinstance(x, dict) else None for x in value.values()}
    return (
        list(value.values())
        if len(value) > 1 and len(shapes) == 1 and None not in shapes
        else [value]
    )


def _columns_in(value: dict[str, Any]) -> dict[str, Any]:
    """Returns an object's columns, unless it is one row that has lists in it, or holds tables."""
    columns = {name: each for name, each in value.items() if _is_column(each)}
    others = value.keys() - columns.keys()
    is_one_row = any(map(is_known, others)) or (others and not is_header(list(columns)))
    return {} if is_one_row else columns


def _is_numbered(value: object) -> bool:
    return isinstance(value, dict) and bool(value) and all(map(str.isdigit, value))


def _is_column(value: Any) -> bool:
    if not (isinstance(value, list) or _is_numbered(value)):
        return False
    cells = value.values() if isinstance(value, dict) else value
    return not any(isinstance(cell, dict) for cell in cells)


def _of_columns(value: dict[str, Any], name: str) -> _Rows:
    """Returns the rows of an object of columns, each a list or an object of numbered cells."""
    rows: dict[str, dict[str, Any]] = {}
    for column, cells in value.items():
        for index, cell in cells.items() if isinstance(cells, dict) else enumerate(cells):
            rows.setdefault(str(index), {})[column] = cell
    lengths = {len(cells) for cells in value.values() if isinstance(cells, list)}
    return _Rows(list(rows.values()), name, RAGGED if len(lengths) > 1 else "")


def _flat(row: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, object]]:
    """Yields an object's values. Those of an inner one are named as in `answer.text`."""
    for name, value in row.items():
        if isinstance(value, dict) and prefix.count(".") < DEEPEST:
            yield from _flat(value, f"{prefix}{name}.")
        else:
            yield f"{prefix}{name}".lower(), value


def _cell(value: object) -> Cell:
    """Returns a value as a cell. A list of one counts as that one, and a longer is written out."""
    if isinstance(value, list) and len(value) == 1:
        value = value[0]
    if value is None or value == []:
        return EMPTY
    if isinstance(value, str) and not SURROGATE.search(value):
        return Cell(plain_newlines(value), quoted=True)
    if not isinstance(value, list):
        return Cell("", fault=brief(str(value), 24))
    if all(isinstance(each, str) and not SURROGATE.search(each) for each in value):
        return Cell(as_list(value), quoted=True)
    return Cell("", fault=Message("a list of {count}", count=len(value)))
