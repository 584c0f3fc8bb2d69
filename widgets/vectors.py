"""A few named vectors, each with its own colour scale."""

from collections.abc import Sequence
from typing import NamedTuple

from PySide6.QtCore import Qt

from headscope.widgets.columns import Strips, Texts
from headscope.widgets.paint import RIGHT
from headscope.widgets.scales import Array, Scale, short
from headscope.widgets.table import Table
from headscope.widgets.theme import ROW, Face, Role

OUTLIERS = 0.01  # a few huge dimensions would otherwise leave the rest of a long vector blank


class Vector(NamedTuple):
    label: str
    values: Array
    ink: Role = "text"
    names: Sequence[str] = ()


class Vectors(Table):
    def __init__(self, name: str) -> None:
        super().__init__(name, "Hover over a strip for its exact numbers.")
        self.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self.setVerticalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.setFixedHeight(ROW)
        self.vectors: Sequence[Vector] = ()

    def show_vectors(self, vectors: Sequence[Vector]) -> None:
        self.vectors = vectors
        self.setFixedHeight(len(vectors) * ROW)
        labels, values, inks, names = zip(*vectors, strict=True)
        limits = [Scale.fitting(each, outliers=OUTLIERS).limit for each in values]
        ranges = [f"±{short(x if v.any() else 0)}" for x, v in zip(limits, values, strict=True)]
        frames: list[Role] = ["border" if ink == "text" else ink for ink in inks]
        muted: list[Role] = ["muted"] * len(vectors)
        self.show_columns(
            [
                Texts(labels, inks, width=146),
                Strips(values, limits, names, frames, share=1),
                Texts(ranges, muted, face=Face.SMALL, width=46, align=RIGHT),
            ]
        )
