"""The numbers on screen, for spreadsheets and for numpy."""

from __future__ import annotations

import codecs
import csv
import io
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain
from typing import TYPE_CHECKING, TypeAlias

import numpy as np

from headscope.explorer.compute.results import ResolvedQuestion
from headscope.explorer.document.disk import Content
from headscope.models.analysis.pairing import UNPAIRED
from headscope.models.core.scoring import Sight, Stage
from headscope.models.tokenizers.base import Tokens

if TYPE_CHECKING:
    from headscope.explorer.compute.frame import Focus, Frame


Rows: TypeAlias = list[Sequence[object]]


def guarded(number: int, text: str) -> str:
    """Puts a number before a text, so that no spreadsheet reads it as a formula or a date."""
    return f"[{number}] {text}"


def token_names(tokens: Tokens) -> list[str]:
    return [guarded(n, label) for n, label in enumerate(tokens.labels)]


def question_numbers(asked: ResolvedQuestion) -> dict[str, float]:
    """Returns the numbers that a view states about its question, by name."""
    numbers = {
        "chance in A": asked.chance,
        "rival's chance in A": asked.rival_chance if asked.rival else None,
        "lead in A": asked.lead,
        "lead in B": asked.other_lead,
    }
    return {name: value for name, value in numbers.items() if value is not None}


def table_csv(rows: Rows) -> Content:
    """Returns the rows as CSV of one width, with an empty cell for each NaN."""

    def cell(value: object) -> object:
        if not isinstance(value, float | np.floating):
            return value
        return "" if np.isnan(value) else str(np.float32(value))

    width = max(map(len, rows), default=0)
    return _csv([*map(cell, row), *[""] * (width - len(row))] for row in rows)


def grid_csv(frame: Frame, focus: Focus) -> Content:
    labels = token_names(frame.tokens)
    (values, _, stage, _, sight, _) = focus.grid

    def row(query: int) -> list[str]:
        cells = np.full(len(labels), "0.0", object)
        numbers = values[query] != 0
        cells[numbers] = values[query, numbers].astype(str)  # half are 0, and formatting is slow
        if sight is not None:  # spreadsheets have no minus infinity
            cells[
                sight[query] != Sight.SEEN if stage is Stage.CAUSAL else sight[query] == UNPAIRED
            ] = ""
        return [labels[query], *cells.tolist()]

    return _csv(chain([["query \\ key", *labels]], map(row, range(len(labels)))))


def _csv(rows: Iterable[Iterable[object]]) -> Iterator[bytes]:
    yield codecs.BOM_UTF8  # Excel needs it to read UTF-8
    for row in rows:
        csv.writer(line := io.StringIO()).writerow(row)
        yield line.getvalue().encode()


def head_npz(frame: Frame, focus: Focus) -> bytes:
    data = io.BytesIO()
    np.savez(data, allow_pickle=False, ids=np.array(frame.tokens.ids), **focus.head._asdict())
    return data.getvalue()
