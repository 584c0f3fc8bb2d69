"""A few named vectors, each on its own scale."""

from collections.abc import Sequence
from typing import NamedTuple

from PySide6.QtCore import QSize, Qt

from headscope.language import tr
from headscope.widgets.base.glossary import definitions_in
from headscope.widgets.base.scales import Array
from headscope.widgets.base.sizes import apply_scaled
from headscope.widgets.base.theme import ROW, Role
from headscope.widgets.charts.columns import Column, Texts
from headscope.widgets.charts.strips import CAPTION, Strips, limit_of
from headscope.widgets.charts.table import Table


class Vector(NamedTuple):
    """A labelled vector, with its colour and any names of its dimensions."""

    label: str
    values: Array
    ink: Role = "text"
    names: Sequence[str] = ()


class Vectors(Table):
    """A table that shows each of a few vectors as a strip of bars, after any label."""

    def __init__(self, name: str, background: Role = "card") -> None:
        super().__init__(name, tr("Each bar is a number. Up is positive, and down negative."))
        self.background = background
        self.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self.setVerticalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        apply_scaled(self.setFixedHeight, ROW)
        self.vectors: Sequence[Vector] = ()

    def least_size(self) -> QSize:
        return QSize(60, ROW)

    def show_vectors(self, *vectors: Vector, captioned: bool = True) -> None:
        self.vectors = vectors
        labels, values, inks, names = zip(*vectors, strict=True)
        captioned = captioned and any(names)
        self.row_height = ROW + CAPTION if captioned else ROW
        apply_scaled(self.setFixedHeight, len(vectors) * self.row_height)
        columns: list[Column] = []
        if any(labels):
            tooltips = [definitions_in(label) or label for label in labels]
            columns.append(Texts(labels, inks, tooltips, width=146))
        limits = [limit_of(vector.values) for vector in vectors]
        columns.append(Strips(values, limits, names, inks, captioned, share=1))
        self.show_columns(columns)
