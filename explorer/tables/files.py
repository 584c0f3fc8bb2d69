"""Reads the tables of a file, or of pasted text, in whichever format it has."""

import re
from pathlib import Path

from headscope.explorer.document.disk import read_text
from headscope.explorer.document.saved import is_saved_file
from headscope.explorer.tables.delimited import parse_delimited
from headscope.explorer.tables.json_tables import is_json, json_tables
from headscope.explorer.tables.layouts import is_header
from headscope.explorer.tables.table import MAX_FILE_BYTES, Table
from headscope.explorer.tables.workbook import read_workbook
from headscope.models.errors import HeadscopeError
from headscope.models.limits import plain_newlines

WORKBOOK_SUFFIXES = (".xlsx", ".xlsm")
SUFFIXES = (".csv", ".tsv", ".jsonl", ".ndjson", ".json", *WORKBOOK_SUFFIXES)
UNREADABLE_SUFFIXES = (".xls", ".ods", ".numbers", ".parquet")


def read_tables(path: Path) -> list[Table]:
    if path.suffix.lower() in UNREADABLE_SUFFIXES:
        raise HeadscopeError(
            "{name} is of a kind that cannot be read. Save it as .xlsx or .csv.", name=path.name
        )
    if path.suffix.lower() in WORKBOOK_SUFFIXES:
        return read_workbook(path) or [Table([])]
    text, remark = read_text(path, MAX_FILE_BYTES)
    return [table._replace(remark=remark) for table in tables_in(text)]


def tables_in(text: str) -> list[Table]:
    """Reads JSON, JSON Lines or delimited text."""
    if len(text) > MAX_FILE_BYTES:
        raise HeadscopeError("That is over the limit of 20 MB. Use a part of it.")
    text = strip_code_fence(text)
    return json_tables(text) if is_json(text) else [parse_delimited(text, is_header)]


def strip_code_fence(text: str) -> str:
    """Returns a text with plain newlines, and without the fence of a Markdown block around it."""
    text = plain_newlines(text.lstrip("\ufeff"))
    return re.sub(r"\A\s{0,9}```\w*$|^```\s*\Z", "", text, flags=re.MULTILINE)


def dropped_tables(path: Path) -> list[Table]:
    """Returns the tables in a dropped file, or none if it is plain text or a saved document."""
    if path.suffix.lower() in (*WORKBOOK_SUFFIXES, *UNREADABLE_SUFFIXES):
        return read_tables(path)
    if path.suffix.lower() not in SUFFIXES or is_saved_file(path):
        return []
    tables = read_tables(path)
    return tables if any(table.is_wide for table in tables) else []
