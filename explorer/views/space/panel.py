"""The panel that draws the Q·K space view."""

from __future__ import annotations

from functools import partial
from itertools import combinations
from typing import TYPE_CHECKING

from headscope.explorer.compute.scheduler import Task
from headscope.explorer.document.state import Fold
from headscope.explorer.panels.fold import FoldOut
from headscope.explorer.panels.put_word import put_word
from headscope.explorer.panels.view import ResultView, ViewContext
from headscope.explorer.panels.words import as_words
from headscope.explorer.registry import View
from headscope.explorer.views.space import content
from headscope.explorer.views.space.choices import SpaceChoices
from headscope.language import capitalised, join_with_and, tr
from headscope.widgets.base.layout import Scroller, column, row, widget_with
from headscope.widgets.base.scales import Scale
from headscope.widgets.base.sizes import apply_scaled
from headscope.widgets.charts.grid import Grid
from headscope.widgets.charts.grid_figure import GridData
from headscope.widgets.charts.plots import Plane, RankCurve
from headscope.widgets.controls.buttons import MenuButton, add_action, button, slider
from headscope.widgets.controls.labels import Label

if TYPE_CHECKING:
    from headscope.explorer.compute.frame import Focus, Frame
    from headscope.explorer.document.state import State
    from headscope.explorer.views.space.compute import SpaceResult


class SpaceView(ResultView["SpaceResult"]):
    """Shows the keys of the tried words as a map, and the low-rank attention grid."""

    view = View.SPACE

    def __init__(self, context: ViewContext) -> None:
        store = context.store
        super().__init__(store)
        self._shown: tuple[Frame, SpaceResult] | None = None
        self.heading = Label(look="finding")
        self.resume = button(tr("Resume"), tr("Try the words"), partial(context.start, Task.VIEW))
        self.note = Label(look="note")
        self.summary = Label(look="note", lines=2)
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
        title = Label(tr("Keep fewer directions"), "title")
        low_rank_row = row(
            column(title, self.slider, self.verdict, self.curve, self.caveat, spacing=3),
            self.grid,
        )
        low_rank_row.setStretch(0, 1)
        low_rank_row.setStretch(1, 1)
        self._low_rank_box = widget_with(low_rank_row)
        apply_scaled(self._low_rank_box.setMinimumHeight, 190)
        caption = tr("The numbers")
        self.fold = FoldOut(store, Fold.DIRECTIONS, caption, self.note, self._low_rank_box)
        heading = row(self.heading, self.resume, self.axes)
        heading.setStretchFactor(self.heading, 1)
        layout = column(heading, self.summary, self.plane, self.fold, spacing=4)
        layout.setStretchFactor(self.plane, 1)
        self.setLayout(column(Scroller(layout)))
        self.axes.menu().aboutToShow.connect(self._fill_axes_menu)
        self.plane.clicked.connect(self._put_word)
        self.grid.clicked.connect(store.toggle_pin)
        self.grid.moved.connect(store.pin)
        self.grid.hovered.connect(store.hover_token)

    def show_state(self, state: State) -> None:
        self.axes.setVisible(bool(self._dimension_names()))
        self._low_rank_box.setVisible(not (self._dimension_names() and state.of(SpaceChoices).axes))
        if model_info := self.store.model_info:
            self.slider.setMaximum(model_info.config.d_head)
        self.slider.setValue(state.of(SpaceChoices).rank)

    def show_marks(self) -> None:
        self.grid.show_marks(self.store.selection)

    def show_nothing(self, hint: str) -> None:
        self._shown = None
        self.heading.setText(hint)
        self.summary.setText("")
        self.resume.hide()
        self.plane.show_plane(None)
        self._clear_low_rank("")

    def show_result(self, frame: Frame, focus: Focus, result: SpaceResult) -> None:
        earlier = self._shown
        self._shown = frame, result
        statement = content.statement(frame, result)
        self.heading.setText(statement.headline)
        self.summary.setText(statement.detail)
        self.note.setText(statement.statistics)
        self.resume.setVisible(Task.VIEW in frame.stopped)
        if not self.is_new(focus.head, result.word_map, result.low_rank):
            return
        labels = as_words(frame.tokens)
        is_same_map = bool(earlier and earlier[0].state == frame.state and earlier[1].word_map)
        self.plane.show_plane(content.plane_data(frame, result), has_more_of_last=is_same_map)
        low_rank = result.low_rank
        if low_rank is None:
            self._clear_low_rank(tr("This needs at least two tokens.") if len(labels) < 2 else "")
            return
        d_head = frame.model_info.config.d_head
        rank = frame.state.of(SpaceChoices).rank
        self.verdict.setText(
            tr(
                "With {rank} of {width} directions, the grid overlaps the real one by "
                "{overlap:.0%}.",
                rank=min(rank, d_head),
                width=d_head,
                overlap=low_rank.overlap,
            )
        )
        self.caveat.setText(
            tr(
                "Any head needs at most {most} for so short a text. Try a longer one.",
                most=low_rank.max_rank,
            )
            if low_rank.max_rank < d_head
            else tr("A longer text may need more.")
        )
        self.curve.show_curve(low_rank.curve, (low_rank.rank, low_rank.overlap))
        visibility = frame.scoring.visibility(len(labels))
        self.grid.show_grid(GridData(labels, low_rank.attention, Scale(), "weight", visibility))

    def _put_word(self, index: int) -> None:
        if self._shown:
            frame, result = self._shown
            if (table := result.table) and table.tried:
                word = list(table.tried.weights)[index]
                put_word(self.store, frame, table.link, table.place, [word])

    def _clear_low_rank(self, reason: str) -> None:
        self.verdict.setText(reason)
        self.caveat.setText("")
        self.curve.show_curve({}, None)
        self.grid.show_grid(None)

    def _dimension_names(self) -> tuple[str, ...]:
        """Returns the names of the chosen head's key dimensions, if they have any."""
        model_info = self.store.model_info
        return (
            model_info.metadata.dimensions.key.get(self.store.shown.head, ()) if model_info else ()
        )

    def _fill_axes_menu(self) -> None:
        self.axes.menu().clear()
        names = self._dimension_names()
        self._add_axes_action(tr("Along the query"), None)
        for x, y in combinations(range(len(names)), 2):
            self._add_axes_action(capitalised(join_with_and([names[x], names[y]])), (x, y))

    def _add_axes_action(self, caption: str, axes: tuple[int, int] | None) -> None:
        action = add_action(
            self.axes.menu(), caption, caption, lambda: self.store.choose(SpaceChoices, axes=axes)
        )
        action.setCheckable(True)
        action.setChecked(axes == self.store.state.of(SpaceChoices).axes)


PANEL = SpaceView
