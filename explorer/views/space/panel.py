"""The panel that draws the Q·K space view."""

from __future__ import annotations

from itertools import combinations
from typing import TYPE_CHECKING

from headscope.explorer.document.state import Fold
from headscope.explorer.panels.fold import FoldOut
from headscope.explorer.panels.view import ViewContext, ViewOf
from headscope.explorer.panels.words import as_words
from headscope.explorer.registry import View
from headscope.explorer.views.space import content
from headscope.explorer.views.space.choices import SpaceChoices
from headscope.language import capitalised, listed, tr
from headscope.widgets.base.layout import Scroller, boxed, column, row
from headscope.widgets.base.scales import Scale
from headscope.widgets.base.sizes import sized
from headscope.widgets.charts.grid import Grid
from headscope.widgets.charts.grid_figure import GridData
from headscope.widgets.charts.plots import Plane, RankCurve
from headscope.widgets.controls.buttons import MenuButton, add_action, slider
from headscope.widgets.controls.labels import Label

if TYPE_CHECKING:
    from headscope.explorer.compute.frame import Focus, Frame
    from headscope.explorer.document.state import State
    from headscope.explorer.views.space.compute import SpaceResult


class SpaceView(ViewOf["SpaceResult"]):
    """Shows the query and keys in a plane, and the grid with fewer directions."""

    view = View.SPACE

    def __init__(self, context: ViewContext) -> None:
        super().__init__(store := context.store)
        self.heading = Label(look="title")
        self.note = Label(look="note")
        self.how = Label(content.HOW, "note")
        self.axes = MenuButton(
            tr("Axes"), tr("Look along the query, or along two named dimensions")
        )
        self.plane = Plane()
        self.curve = RankCurve()
        self.grid = Grid(few=0, tip=tr("The wheel, + and − zoom, 0 fits, and a drag pans."))
        self.grid.setAccessibleName(tr("Attention grid with fewer directions"))
        self.slider = slider(
            tr("Directions kept"),
            tr("Keep only the strongest directions of the space, then mask and take the softmax"),
            lambda rank: store.choose(SpaceChoices, rank=rank),
        )
        self.slider.setMinimum(1)
        self.verdict = Label(lines=2)
        self.caveat = Label(look="note", lines=2)
        question = Label(tr("Keep fewer directions"), "title")
        poorer = row(
            column(question, self.slider, self.verdict, self.curve, self.caveat, spacing=3),
            self.grid,
        )
        poorer.setStretch(0, 1)
        poorer.setStretch(1, 1)
        self._poorer = boxed(poorer)
        sized(self._poorer.setMinimumHeight, 190)
        caption = tr("The numbers")
        self.fold = FoldOut(store, Fold.DIRECTIONS, caption, self.note, self._poorer)
        heading = row(self.heading, self.axes)
        heading.setStretchFactor(self.heading, 1)
        layout = column(heading, self.how, self.plane, self.fold, spacing=4)
        layout.setStretchFactor(self.plane, 1)
        self.setLayout(column(Scroller(layout)))
        self.axes.menu().aboutToShow.connect(self._list_axes)
        self.plane.clicked.connect(store.toggle_second)
        self.plane.hovered.connect(store.hover_token)
        self.grid.clicked.connect(store.toggle_pin)
        self.grid.moved.connect(store.pin)
        self.grid.hovered.connect(store.hover_token)

    def show_state(self, state: State) -> None:
        self.axes.setVisible(bool(self._names()))
        self._poorer.setVisible(not (self._names() and state.of(SpaceChoices).axes))
        if opened := self.store.opened:
            self.slider.setMaximum(opened.config.d_head)
        self.slider.setValue(state.of(SpaceChoices).rank)

    def show_marks(self) -> None:
        self.plane.show_marks(self.store.selection)
        self.grid.show_marks(self.store.selection)

    def show_nothing(self, hint: str) -> None:
        self.heading.setText(hint)
        self.plane.show_plane(None)
        self._show_no_rank("")

    def show_result(self, frame: Frame, focus: Focus, space: SpaceResult) -> None:
        if not self.is_new(space):
            return
        labels = as_words(frame.tokens)
        said = content.said(frame, focus, space)
        for label, text in zip((self.heading, self.how, self.note), said, strict=True):
            label.setText(text)
        self.plane.show_plane(content.plane(frame, focus, space))
        if (poorer := space.poorer) is None:
            self._show_no_rank(tr("This needs at least two tokens.") if len(labels) < 2 else "")
            return
        width = frame.opened.config.d_head
        rank = frame.state.of(SpaceChoices).rank
        self.verdict.setText(
            tr(
                "With {rank} of {width} directions, the grid overlaps the real one by "
                "{overlap:.0%}.",
                rank=min(rank, width),
                width=width,
                overlap=poorer.overlap,
            )
        )
        self.caveat.setText(
            tr(
                "Any head needs at most {most} for so short a text. Try a longer one.",
                most=poorer.most,
            )
            if poorer.most < width
            else tr("A longer text may need more.")
        )
        self.curve.show_curve(poorer.curve, (poorer.rank, poorer.overlap))
        sight = frame.scoring.sight(len(labels))
        self.grid.show_grid(GridData(labels, poorer.attention, Scale(), "weight", sight))

    def _show_no_rank(self, why: str) -> None:
        self.verdict.setText(why)
        self.caveat.setText("")
        self.curve.show_curve({}, None)
        self.grid.show_grid(None)

    def _names(self) -> tuple[str, ...]:
        opened = self.store.opened
        return opened.about.dimensions.key.get(self.store.shown.head, ()) if opened else ()

    def _list_axes(self) -> None:
        self.axes.menu().clear()
        names = self._names()
        self._offer(tr("Along the query"), None)
        for x, y in combinations(range(len(names)), 2):
            self._offer(capitalised(listed([names[x], names[y]])), (x, y))

    def _offer(self, caption: str, axes: tuple[int, int] | None) -> None:
        action = add_action(
            self.axes.menu(), caption, caption, lambda: self.store.choose(SpaceChoices, axes=axes)
        )
        action.setCheckable(True)
        action.setChecked(axes == self.store.state.of(SpaceChoices).axes)


PANEL = SpaceView
