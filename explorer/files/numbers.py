"""The numbers on screen, for spreadsheets and for numpy."""

from __future__ import annotations

import csv
import io
from typing import TYPE_CHECKING

import numpy as np

from headscope.explorer.state import Stage

if TYPE_CHECKING:
    from headscope.explorer.frames.frame import Focus, Frame


def grid_csv(frame: Frame, focus: Focus) -> bytes:
    # With its position in front, no token can be taken for a formula, a number or a date.
    labels = [f"[{n}] {label}" for n, label in enumerate(frame.tokens.labels)]
    text = io.StringIO()
    writer = csv.writer(text)
    writer.writerow(["query \\ key", *labels])
    for query, (label, values) in enumerate(zip(labels, focus.grid.values, strict=True)):
        cells = values.astype(str)
        if focus.grid.stage is Stage.CAUSAL:
            cells[query + 1 :] = ""  # spreadsheets have no minus infinity
        writer.writerow([label, *cells.tolist()])
    return text.getvalue().encode("utf-8-sig")  # Excel needs the mark to read UTF-8


def head_npz(frame: Frame, focus: Focus) -> bytes:
    data = io.BytesIO()
    np.savez(data, allow_pickle=False, ids=np.array(frame.tokens.ids), **focus.head._asdict())
    return data.getvalue()
