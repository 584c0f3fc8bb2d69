from __future__ import annotations

from typing import TYPE_CHECKING

from headscope.explorer.panels.base import UNTRAINED, Landmark, ViewOf, quoted
from headscope.explorer.registry import View
from headscope.explorer.session.session import Session
from headscope.widgets.columns import Strips, Texts
from headscope.widgets.labels import Label
from headscope.widgets.layout import column
from headscope.widgets.legend import Legend
from headscope.widgets.paint import RIGHT
from headscope.widgets.scales import Scale, exact, short
from headscope.widgets.table import Table
from headscope.widgets.vectors import OUTLIERS

if TYPE_CHECKING:
    from headscope.explorer.compute.frame import Focus, Frame
    from headscope.models.analysis.layers import Layers


class LayersView(ViewOf["Layers"]):
    view = View.LAYERS

    def __init__(self, session: Session) -> None:
        super().__init__(session.store)
        self.size_line, self.note, self.legend = Label(), Label(look="note"), Legend()
        self.table = Table("Layers", "A row for each layer. Click one to inspect it.", 3, 36)
        Landmark.LAYERS.mark(self.table)
        layout = column(self.size_line, self.table, self.note, self.legend, spacing=4)
        layout.setStretchFactor(self.table, 1)
        self.setLayout(layout)
        self.table.activated.connect(self._inspect)

    def show_marks(self) -> None:
        hovered = self.store.hovered_head
        self.table.show_marks(self.store.shown.head[0] + 1, hovered[0] + 1 if hovered else None)

    def show_nothing(self, hint: str) -> None:
        self.table.hint = hint
        self.table.show_columns([])
        self.size_line.setText("")
        self.note.setText("")

    def show_result(self, frame: Frame, focus: Focus, layers: Layers) -> None:
        if not self.is_new(layers):
            return
        count, width, about = len(frame.tokens), frame.opened.config.width, frame.opened.about
        self.size_line.setText(
            f"Each layer hands on {count:,} × {width:,} = {count * width:,} numbers, which grows "
            f"with every token. The rows follow {quoted(frame.tokens.labels[focus.position])}."
        )
        limits = [Scale.fitting(vector, outliers=OUTLIERS).limit for vector in layers.vectors]
        pairs = list(zip(layers.distances.tolist(), layers.angles.tolist(), strict=True))
        moved = [f"{short(distance, 1)}\n{angle:.0f}°" for distance, angle in pairs]
        tips = [f"distance {exact(d)} and angle {exact(a)}° from the input" for d, a in pairs]
        ranks = [f"{rank:,}" for rank in layers.ranks]
        self.table.show_columns(
            [
                Texts(["input", *(f"L{n}" for n in range(len(ranks) - 1))], width=34),
                Strips(
                    layers.vectors, limits, [about.dimensions.residual], title="vector", share=4
                ),
                Texts(moved, tips=tips, title="moved", width=48),
                _ranking(layers.sources, "took in", "share of what the heads wrote"),
                _ranking(layers.guesses, "would predict", "probability, by the logit lens"),
                Texts(
                    ranks,
                    ["attention" if rank == 1 else "text" for rank in layers.ranks],
                    [f"{layers.target} has rank {rank}" for rank in ranks],
                    title="rank",
                    width=44,
                    align=RIGHT,
                ),
            ]
        )
        lens = (
            "“Moved” is the distance and the angle from the input. "
            "“Would predict” is the logit lens: the vector read as if it left the last layer. "
            f"The rank is that of {quoted(layers.target)}, the target in “Which heads matter”."
        )
        self.note.setText(lens if about.trained else UNTRAINED)
        note = "each row on its own scale"
        self.legend.show_scale(Scale(signed=True), note, ends=("negative", "positive"))

    def _inspect(self, row: int) -> None:
        self.store.choose_head((max(row - 1, 0), self.store.shown.head[1]))


def _ranking(rows: list[list[tuple[str, float]]], title: str, meaning: str) -> Texts:
    """The leader on one line and two more below it. The hover text has them all."""
    texts, tips = [], []
    for pairs in rows:
        said = [f"\u2068{label}\u2069 {share:.0%}" for label, share in pairs[:3]]
        texts.append(f"{said[0]}\n{'  '.join(said[1:])}" if said else "–")
        tips.append("\n".join([meaning, *(f"{label}  {exact(x)}" for label, x in pairs)]))
    return Texts(texts, tips=tips, title=title, share=6)


PANEL = LayersView
