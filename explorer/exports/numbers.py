"""The numbers on screen, for spreadsheets and for numpy."""

from __future__ import annotations

import csv
import io
from typing import TYPE_CHECKING

import numpy as np

from headscope.models.core.scoring import Sight, Stage

if TYPE_CHECKING:
    from headscope.explorer.compute.frame import Focus, Frame


def grid_csv(frame: Frame, focus: Focus) -> bytes:
    # With its position in front, no token can be taken for a formula, a number or a date.
    labels = [f"[{n}] {label}" for n, label in enumerate(frame.tokens.labels)]
    text = io.StringIO()
    writer = csv.writer(text)
    writer.writerow(["query \\ key", *labels])
    sights = frame.scoring.sight(len(labels))
    for label, values, sight in zip(labels, focus.grid.values, sights, strict=True):
        cells = values.astype(str)
        if focus.grid.stage is Stage.CAUSAL:
            cells[sight != Sight.SEEN] = ""  # spreadsheets have no minus infinity
        writer.writerow([label, *cells.tolist()])
    return text.getvalue().encode("utf-8-sig")  # Excel needs the mark to read UTF-8


def head_npz(frame: Frame, focus: Focus) -> bytes:
    data = io.BytesIO()
    np.savez(data, allow_pickle=False, ids=np.array(frame.tokens.ids), **focus.head._asdict())
    return data.getvalue()
