"""A heatmap with a signed number for each head, and perhaps for each MLP."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING

import numpy as np

from headscope.explorer.document.masks import MLP
from headscope.explorer.panels.mask_words import badges
from headscope.explorer.panels.words import short_head_name
from headscope.explorer.session.store import Store
from headscope.language import labelled, tr, translated
from headscope.widgets.base.scales import Array, Scale, format_precise
from headscope.widgets.charts.heatmap import Heatmap
from headscope.widgets.charts.heatmap_figure import Cell, HeatData

if TYPE_CHECKING:
    from headscope.explorer.compute.frame import Frame


def layer_names(frame: Frame) -> list[str]:
    return [f"L{layer}" for layer in range(frame.model_info.config.n_layers)]


def window_name(layers: range) -> str:
    """Returns a name such as “L3–5”, or “L3” for a single layer."""
    if len(layers) == 1:
        return f"L{layers[0]}"
    return f"L{layers[0]}–{layers[-1]}"


def head_heat(
    frame: Frame, values: Array, value_name: str, extra_tip: Callable[[Cell], str] = lambda _: ""
) -> HeatData:
    """Returns a heatmap's data for `values`: [L, H], or [L, H + 1] with the MLPs last.

    `extra_tip` gives text to append to a cell's tooltip.
    """
    n_heads = frame.model_info.config.n_heads

    def describe(cell: Cell) -> str:
        layer, column = cell
        name = short_head_name(cell) if column < n_heads else f"MLP {layer}"
        number = tr("not known yet") if np.isnan(values[cell]) else format_precise(values[cell])
        return f"{name}\n{translated(labelled(value_name, number))}{extra_tip(cell)}"

    n_columns = values.shape[1]
    has_mlps = n_columns > n_heads
    column_labels = [str(head) for head in range(n_heads)]
    if has_mlps:
        column_labels.append("MLP")
    letters = {
        (layer, column): letter
        for (layer, column), letter in badges(frame.masks, n_heads).items()
        if column < n_columns
    }
    return HeatData(
        values=values,
        scale=Scale.fitting(np.nan_to_num(values)),
        rows=layer_names(frame),
        columns=column_labels,
        describe=describe,
        last_apart=has_mlps,
        badges=letters,
    )


class HeadMap(Heatmap):
    """A heatmap of the heads, in which a click chooses a head and a right-click masks a part."""

    def __init__(self, store: Store, name: str) -> None:
        super().__init__(
            name, tr("Click a head, or use the arrow keys. Right-click or M switches it off.")
        )
        self._store = store
        self.chosen.connect(self.choose)
        self.alternate.connect(self.switch)
        self.hovered.connect(lambda cell: store.hover_head(cell if self._is_head(cell) else None))

    def switch(self, cell: Cell) -> None:
        """Masks or unmasks the cell's head or MLP."""
        layer, _ = cell
        self._store.masks.toggle(cell if self._is_head(cell) else (layer, MLP))

    def choose(self, cell: Cell) -> None:
        if self._is_head(cell):
            self._store.choose_head(cell)

    def _is_head(self, cell: Cell | None) -> bool:
        model_info = self._store.model_info
        if not (cell and model_info):
            return False
        _, column = cell
        return column < model_info.config.n_heads
