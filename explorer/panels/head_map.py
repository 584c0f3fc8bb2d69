"""A heatmap with a signed number for each head, and perhaps for each MLP."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING

import numpy as np

from headscope.explorer.document.masks import MLP
from headscope.explorer.panels.mask_words import badges
from headscope.explorer.session.store import Store
from headscope.language import labelled, tr, translated
from headscope.models.heads import head_name
from headscope.widgets.base.scales import Array, Scale, precise
from headscope.widgets.charts.heatmap import Heatmap
from headscope.widgets.charts.heatmap_figure import Cell, HeatData

if TYPE_CHECKING:
    from headscope.explorer.compute.frame import Frame


def layer_names(frame: Frame) -> list[str]:
    return [f"L{n}" for n in range(frame.opened.config.n_layers)]


def window_name(layers: range) -> str:
    return f"L{'–'.join(map(str, dict.fromkeys([layers[0], layers[-1]])))}"


def head_heat(
    frame: Frame, values: Array, meaning: str, more: Callable[[Cell], str] = lambda _: ""
) -> HeatData:
    """Returns a heatmap's data for `values`: [L, H], or [L, H + 1] with the MLPs last."""
    heads = frame.opened.config.n_heads

    def describe(cell: Cell) -> str:
        name = tr("Head {head}", head=head_name(cell)) if cell[1] < heads else f"MLP {cell[0]}"
        number = tr("not known yet") if np.isnan(values[cell]) else precise(values[cell])
        return f"{name}\n{translated(labelled(meaning, number))}{more(cell)}"

    has_mlps = values.shape[1] > heads
    return HeatData(
        values=values,
        scale=Scale.fitting(np.nan_to_num(values)),
        rows=layer_names(frame),
        columns=[*map(str, range(heads)), *["MLP"] * has_mlps],
        describe=describe,
        last_apart=has_mlps,
        badges={x: y for x, y in badges(frame.masks, heads).items() if x[1] < values.shape[1]},
    )


class HeadMap(Heatmap):
    """A heatmap of the heads, in which a click chooses a head and a right-click masks a part."""

    def __init__(self, store: Store, name: str) -> None:
        super().__init__(
            name, tr("Click a head, or use the arrow keys. Right-click or M masks it.")
        )
        self._store = store
        self.chosen.connect(self.choose)
        self.alternate.connect(self.switch)
        self.hovered.connect(lambda cell: store.hover_head(cell if self._is_head(cell) else None))

    def switch(self, cell: Cell) -> None:
        self._store.masks.toggle(cell if self._is_head(cell) else (cell[0], MLP))

    def choose(self, cell: Cell) -> None:
        if self._is_head(cell):
            self._store.choose_head(cell)

    def _is_head(self, cell: Cell | None) -> bool:
        opened = self._store.opened
        return bool(cell and opened and cell[1] < opened.config.n_heads)
