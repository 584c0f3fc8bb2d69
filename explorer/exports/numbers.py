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
from headscope.models.core.scoring import Stage, Visibility
from headscope.models.tokenizers.base import Tokens

if TYPE_CHECKING:
    from headscope.explorer.compute.frame import Focus, Frame


Rows: TypeAlias = list[Sequence[object]]


def as_safe_cell(number: int, text: str) -> str:
    """Puts a number before a text, so that no spreadsheet reads it as a formula or a date."""
    return f"[{number}] {text}"


def token_names(tokens: Tokens) -> list[str]:
    return [as_safe_cell(position, label) for position, label in enumerate(tokens.labels)]


def question_numbers(question: ResolvedQuestion) -> dict[str, float]:
    """Returns the numbers that a view states about its question, by name."""
    numbers = {
        "chance in A": question.target_prob,
        "rival's chance in A": question.rival_prob if question.rival else None,
        "lead in A": question.logit_diff,
        "lead in B": question.other_logit_diff,
    }
    return {name: value for name, value in numbers.items() if value is not None}


def table_csv(rows: Rows) -> Content:
    """Returns the rows as CSV of one width, with an empty cell for each NaN."""

    def format_cell(value: object) -> object:
        if not isinstance(value, float | np.floating):
            return value
        return "" if np.isnan(value) else str(np.float32(value))

    def format_row(row: Sequence[object]) -> list[object]:
        padding = [""] * (width - len(row))
        return [format_cell(value) for value in row] + padding

    width = max((len(row) for row in rows), default=0)
    return _csv_chunks(format_row(row) for row in rows)


def grid_csv(frame: Frame, focus: Focus) -> Content:
    labels = token_names(frame.tokens)
    grid = focus.grid

    def format_row(query: int) -> list[str]:
        cells = np.full(len(labels), "0.0", object)
        is_nonzero = grid.values[query] != 0  # half are 0, and formatting is slow
        cells[is_nonzero] = grid.values[query, is_nonzero].astype(str)
        if grid.visibility is not None:
            visibility = grid.visibility[query]
            if grid.stage is Stage.CAUSAL:
                cells[visibility != Visibility.SEEN] = ""  # spreadsheets have no minus infinity
            else:
                cells[visibility == UNPAIRED] = ""
        return [labels[query], *cells.tolist()]

    header = ["query \\ key", *labels]
    rows = (format_row(query) for query in range(len(labels)))
    return _csv_chunks(chain([header], rows))


def _csv_chunks(rows: Iterable[Iterable[object]]) -> Iterator[bytes]:
    yield codecs.BOM_UTF8  # Excel needs it to read UTF-8
    for row in rows:
        line = io.StringIO()
        csv.writer(line).writerow(row)
        yield line.getvalue().encode()


def head_npz(frame: Frame, focus: Focus) -> bytes:
    data = io.BytesIO()
    arrays = focus.head._asdict() | {"scores": focus.head.scores(slice(None))}
    np.savez(data, allow_pickle=False, ids=np.array(frame.tokens.ids), **arrays)
    return data.getvalue()
