"""The panel beside the circuit, which lists the links into the chosen node."""

from __future__ import annotations

from collections.abc import Mapping
from functools import partial
from typing import TYPE_CHECKING

import numpy as np
from PySide6.QtCore import Signal, SignalInstance

from headscope.explorer.panels.base import Panel
from headscope.explorer.registry import View
from headscope.explorer.session.store import Store
from headscope.explorer.views.circuit import content
from headscope.language import tr
from headscope.models.heads import CircuitLink, Node
from headscope.widgets.base.layout import column, row
from headscope.widgets.base.scales import Scale, format_signed
from headscope.widgets.base.sizes import apply_scaled
from headscope.widgets.charts.columns import Bars, Numbers, Texts
from headscope.widgets.charts.table import Table
from headscope.widgets.controls.buttons import button
from headscope.widgets.controls.labels import Label

if TYPE_CHECKING:
    from headscope.explorer.compute.frame import Frame
    from headscope.models.analysis.circuits.outline import Outline, OutlineNode


class FeedsPanel(Panel):
    """The panel that lists the links into the chosen head or MLP of the circuit."""

    chosen = Signal(object)  # a Node
    masked = Signal(object)  # a Node

    def __init__(self, store: Store) -> None:
        super().__init__(store)
        self.heading = Label(look="title", lines=2)
        self.note = Label(look="note", lines=3)
        self.table = Table(
            tr("What feeds it"),
            tr("Click a head to choose it. Right-click or M switches it off."),
            1,
        )
        apply_scaled(self.table.setMinimumHeight, 5 * self.table.row_height // 2)
        self.steps_button = button(
            tr("Steps"), tr("Follow this head step by step"), lambda: store.update(view=View.STEPS)
        )
        self.switch_off = button(
            tr("On or off"), tr("Switch it off, or on again"), lambda: self.masked.emit(self._node)
        )
        for node_button in (self.steps_button, self.switch_off):
            node_button.setProperty("small", True)
        self.links: list[CircuitLink] = []
        self._node: Node | None = None
        self.numbers = [self]
        top = row(self.heading, self.steps_button, self.switch_off, spacing=4)
        top.setStretchFactor(self.heading, 1)
        layout = column(
            top,
            self.table,
            self.note,
            spacing=2,
        )
        layout.setStretchFactor(self.table, 1)
        self.fill(layout)
        self.table.activated.connect(partial(self._emit_sender, self.chosen))
        self.table.alternate.connect(partial(self._emit_sender, self.masked))

    def _emit_sender(self, signal: SignalInstance, row: int) -> None:
        if row < len(self.links):  # the last row is "the rest", which is not a node
            signal.emit(self.links[row].sender)

    def show_member(
        self,
        frame: Frame,
        outline: Outline,
        member: OutlineNode,
        patch_effects: Mapping[Node, float],
    ) -> None:
        self._node = member.node
        self.links = [link for link in outline.links if link.receiver == member.node]
        link_effects = [link.effect for link in self.links]
        effects = np.array([*link_effects, member.effect - sum(link_effects)], np.float32)
        names = [content.node_name(frame, link.sender) for link in self.links]
        self.heading.setText(tr("What feeds {part}", part=content.node_name(frame, member.node)))
        self.note.setText(
            tr(
                "Of its {effect}, {rest} is from the rest: the input, MLPs and heads that are "
                "not kept. {looks}",
                effect=format_signed(member.effect),
                rest=format_signed(effects[-1]),
                looks=content.attention_sentence(frame, member, patch_effects),
            )
        )
        self.table.show_columns(
            [
                Texts([*names, tr("the rest")], width=60, share=2),
                Texts(
                    [*(content.PORT_NAMES[link.port] for link in self.links), ""],
                    [*(content.PORT_INKS[link.port] for link in self.links), "muted"],
                    width=38,
                ),
                Bars(effects, tr("estimated effect"), Scale.fitting(effects), share=3),
                Numbers(effects, tr("estimated effect"), format_signed, width=42),
            ]
        )
        self._enable_buttons(True)
        self.steps_button.setEnabled(member.top_key is not None)

    def clear(self, hint: str = "") -> None:
        self.links = []
        self.table.hint = hint
        self.heading.setText(tr("What feeds it"))
        self.note.setText("")
        self.table.show_columns([])
        self._enable_buttons(False)

    def _enable_buttons(self, is_enabled: bool) -> None:
        for node_button in (self.steps_button, self.switch_off):
            node_button.setEnabled(is_enabled)
