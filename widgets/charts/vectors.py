"""A few named vectors, each with its own colour scale."""

from collections.abc import Sequence
from typing import NamedTuple

from PySide6.QtCore import Qt

from headscope.widgets.base.glossary import explained
from headscope.widgets.base.paint import RIGHT
from headscope.widgets.base.scales import Array, Scale, short
from headscope.widgets.base.sizes import sized
from headscope.widgets.base.theme import ROW, Face, Role
from headscope.widgets.charts.columns import CAPTION, Strips, Texts
from headscope.widgets.charts.table import Table

OUTLIERS = 0.01  # a few huge dimensions would otherwise leave the rest of a long vector blank


class Vector(NamedTuple):
    """A labelled vector, with its colour and any names of its dimensions."""

    label: str
    values: Array
    ink: Role = "text"
    names: Sequence[str] = ()


class Vectors(Table):
    """A table that shows each of a few vectors as a strip of colours."""

    def __init__(self, name: str) -> None:
        super().__init__(name, "Hover over a strip for its numbers.")
        self.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self.setVerticalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        sized(self.setFixedHeight, ROW)
        self.vectors: Sequence[Vector] = ()

    def show_vectors(self, vectors: Sequence[Vector], row_height: int) -> None:
        self.vectors = vectors
        labels, values, inks, names = zip(*vectors, strict=True)
        self.row_height = row_height + CAPTION * any(names)
        sized(self.setFixedHeight, len(vectors) * self.row_height)
        limits = [Scale.fitting(each, outliers=OUTLIERS).limit for each in values]
        ranges = [f"±{short(x if v.any() else 0)}" for x, v in zip(limits, values, strict=True)]
        frames: list[Role] = ["border" if ink == "text" else ink for ink in inks]
        muted: list[Role] = ["muted"] * len(vectors)
        self.show_columns(
            [
                Texts(labels, inks, [explained(x) or x for x in labels], width=146),
                Strips(values, limits, names, frames, any(names), share=1),
                Texts(
                    ranges,
                    muted,
                    list(map(explained, ranges)),
                    face=Face.SMALL,
                    width=46,
                    align=RIGHT,
                ),
            ]
        )
