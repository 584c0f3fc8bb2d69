"""The panel that draws “Step by step”."""

from __future__ import annotations

from functools import cached_property
from typing import TYPE_CHECKING

from PySide6.QtCore import Qt
from PySide6.QtGui import QResizeEvent
from PySide6.QtWidgets import QHBoxLayout, QWidget

from headscope.explorer.panels.base import Landmark
from headscope.explorer.panels.view import ViewContext, ViewOf
from headscope.explorer.panels.words import percent, quoted
from headscope.explorer.registry import View
from headscope.explorer.views.steps.choices import StepsChoices
from headscope.explorer.views.steps.content import key_columns, key_order, strongest_keys
from headscope.explorer.views.steps.workings import Workings
from headscope.models.heads import head_name
from headscope.models.masks import MaskValue, Mode
from headscope.widgets.base.layout import Scroller, column, row
from headscope.widgets.base.scales import Scale, short, signed
from headscope.widgets.base.sizes import scale, sized
from headscope.widgets.charts.legend import Legend
from headscope.widgets.charts.table import Table
from headscope.widgets.charts.vectors import Vector, Vectors
from headscope.widgets.controls.buttons import button, toggle
from headscope.widgets.controls.labels import Line, Plain

if TYPE_CHECKING:
    from headscope.explorer.compute.frame import Focus, Frame
    from headscope.explorer.document.state import State
    from headscope.models.analysis.one_head.walk import DirectEffect, Walk

FEW = 8  # keys
LISTED = 12  # keys listed when the whole view scrolls, so that their list need not
ROWS = range(18, 33)  # pixels
AROUND = 190  # pixels, of all that is not a row
CONTEXT: dict[MaskValue | None, tuple[str, str]] = {
    None: ("Σ weight × value", "the values, mixed by those weights"),
    Mode.ZERO: ("masked: zero", "cleared by the mask, whatever the weights"),
    Mode.MEAN: ("masked: mean", "replaced by this head's mean over the reference text"),
    Mode.RULE: ("Σ weight × value", "the values, mixed by the rule's weights"),
}


def _heading(number: int, title: str, *rest: QWidget) -> QHBoxLayout:
    badge = Plain(str(number), "step")
    sized(badge.setFixedSize, 18, 18)
    badge.setAlignment(Qt.AlignmentFlag.AlignCenter)
    layout = row(badge, Plain(title, "title"), *rest)
    sized(layout.setContentsMargins, 0, 8 * (number > 1), 4, 0)
    return layout


class StepsView(ViewOf["Walk"]):
    """Shows a token's embedding, projections, match with the keys and context vector."""

    view = View.STEPS

    def __init__(self, context: ViewContext) -> None:
        super().__init__(store := context.store)
        self.notes = [Line(look="muted", right=True) for _ in range(4)]
        self.embedding = Vectors("Input embedding")
        self.projections = Vectors("Query, key and value")
        self.keys = Table(
            "Keys", "One row for each key. Click one to mark it as the second token.", 4
        )
        self.by_weight = toggle(
            "By weight",
            "List the strongest keys first",
            lambda on: store.choose(StepsChoices, by_weight=on),
        )
        self.by_weight.setProperty("small", True)
        tip = "The three matrices of this head, and the words that the toy knows"
        self.open_workings = button("Workings", tip, lambda: self.workings.show())
        self.open_workings.setProperty("small", True)
        self._rows: list[int] = []  # the key shown in each row
        self.context = Vectors("Context vector")
        Landmark.EMBEDDING.mark(self.embedding)
        Landmark.CONTEXT.mark(self.context)
        self.promoted, self.legend = Line(), Legend()
        layout = column(
            _heading(1, "Input embedding", self.notes[0]),
            self.embedding,
            _heading(2, "Projections", self.notes[1], self.open_workings),
            self.projections,
            _heading(3, "Match", self.notes[2], self.by_weight),
            self.keys,
            _heading(4, "Context vector", self.notes[3]),
            self.context,
            self.promoted,
            None,
            self.legend,
            spacing=3,
        )
        layout.setStretchFactor(self.keys, 1)
        self.setLayout(column(Scroller(layout)))
        self._revealed: object = None
        self.keys.activated.connect(lambda row: store.toggle_second(self._rows[row]))
        self.keys.hovered.connect(
            lambda row: store.hover_token(None if row is None else self._rows[row])
        )

    @cached_property
    def workings(self) -> Workings:
        """Returns the dialog of the toy's workings, which is built on first use."""
        return Workings(self.store, self)

    def show_state(self, state: State) -> None:
        wired = bool(self.store.opened and self.store.opened.about.wiring)
        self.open_workings.setVisible(wired)
        if not wired and (built := self.findChild(Workings)):
            built.hide()
        self.by_weight.setChecked(state.of(StepsChoices).by_weight)

    def resizeEvent(self, event: QResizeEvent) -> None:
        self.redraw()

    @property
    def _height(self) -> int:
        """Returns the view's height in pixels at 100% scale."""
        return int(self.height() / scale())

    @property
    def _row(self) -> int:
        """Returns the row height at which eight vectors and a few keys fill the view."""
        return min(max((self._height - AROUND) // (8 + FEW + 2), ROWS[0]), ROWS[-1])

    def show_marks(self) -> None:
        marked = self.store.selection.second, self.store.selection.hovered
        self.keys.show_marks(*(self._rows.index(n) if n in self._rows else None for n in marked))

    def show_nothing(self, hint: str) -> None:
        self.keys.hint = hint
        sized(self.keys.setMinimumHeight, 0)
        sized(self.keys.setMaximumHeight, 200)
        for table in (self.embedding, self.projections, self.keys, self.context):
            table.show_columns([])
        for line in (*self.notes, self.promoted):
            line.setText("")
        self.legend.show_scale(None)

    def show_result(self, frame: Frame, focus: Focus, walk: Walk) -> None:
        if self.is_new(walk, frame.state.of(StepsChoices).by_weight, self._height):
            self._show_embedding(frame, focus, walk)
            self._show_projections(frame, focus, walk)
            self._show_context(frame, focus, walk)
            self._show_keys(frame, focus, walk)
            if walk.matrices:
                self.workings.show_walk(frame, walk)
            note = "hover for the numbers"
            self.legend.show_scale(Scale(signed=True), note, ends=("negative", "positive"))

    def _show_embedding(self, frame: Frame, focus: Focus, walk: Walk) -> None:
        names, at = frame.opened.about.dimensions.residual, focus.position
        rows = [(f"token {frame.tokens.labels[at]}", walk.token)]
        note = "no position is added"
        if walk.position is not None:
            rows += [(f"+ position {at}", walk.position), ("= input", walk.input)]
            note = "what, plus where"
        rows.append((f"as layer {frame.state.head[0]} reads it", walk.read))
        self.embedding.show_vectors(
            [Vector(label, values, names=names) for label, values in rows], self._row
        )
        self.notes[0].setText(f"{len(walk.token):,} numbers: {note}")

    def _show_projections(self, frame: Frame, focus: Focus, walk: Walk) -> None:
        config, named, head = frame.opened.config, frame.opened.about.dimensions, frame.state.head
        at, names = focus.position, named.key.get(head, ())
        query, key = focus.head.query[at], focus.head.key[at]
        before_query, before_key = walk.unrotated or (query, key)
        rows = [
            Vector("Query: what I look for", before_query, "query", names),
            Vector("Key: what I am", before_key, "key", names),
            Vector("Value: what I pass on", focus.head.value[at], "value", named.value),
        ]
        if walk.unrotated:
            rows.insert(2, Vector("   after the rotation", key, "key"))
            rows.insert(1, Vector("   after the rotation", query, "query"))
        self.projections.show_vectors(rows, self._row)

        note = f"{config.key_width} numbers each"
        if config.value_width != config.key_width:
            note = f"q, k: {config.key_width} numbers; v: {config.value_width}"
        if config.rotary and config.rotary.width < config.key_width:
            note += f", the first {config.rotary.width} rotated"
        if config.group > 1:
            first = head[1] - head[1] % config.group
            ends = (head_name((head[0], n)) for n in (first, first + config.group - 1))
            note += f"; heads {' to '.join(ends)} share k and v"
        self.notes[1].setText(note)

    def _show_keys(self, frame: Frame, focus: Focus, walk: Walk) -> None:
        state, count, seen = frame.state, focus.position + 1, frame.scoring.seen(focus.position)
        weights = focus.head.attention[focus.position, :count]
        vectors = sum(each.full_height for each in (self.embedding, self.projections, self.context))
        roomy = self._height - AROUND - vectors >= FEW * self._row
        self._rows = key_order(frame, focus, None if roomy else LISTED)
        by_weight, self.keys.row_height = state.of(StepsChoices).by_weight, self._row
        self.keys.show_columns(key_columns(frame, focus, walk, self._rows))
        sized(
            self.keys.setMinimumHeight,
            min(self.keys.full_height, 3 * self._row) if roomy else self.keys.full_height,
        )
        sized(self.keys.setMaximumHeight, self.keys.full_height)
        ruled = frame.masks.follows_rule(state.head)
        note = "the query against every key"
        if count > FEW and not by_weight:  # the strongest may be out of sight
            labels, best = frame.tokens.labels, strongest_keys(focus)[:2]
            note = "most: " + ", ".join(f"{quoted(labels[n])} {short(weights[n])}" for n in best)
        if len(self._rows) < count:
            note = f"the strongest {LISTED}, with {weights[self._rows].sum():.0%}"
        if seen.start:
            note = f"this layer sees only the last {len(seen):,} keys"
        self.notes[2].setText("the weights come from the rule, not from q·k" if ruled else note)
        if self._revealed != (count, state.head, ruled, by_weight):
            self._revealed = count, state.head, ruled, by_weight
            self.keys.reveal_row(
                self._rows.index(next(filter(None, strongest_keys(focus)), 0)) * (not by_weight)
            )

    def _show_context(self, frame: Frame, focus: Focus, walk: Walk) -> None:
        about = frame.opened.about
        label, note = CONTEXT[frame.masks.heads.get(frame.state.head)]
        context = focus.head.context[focus.position]
        self.context.show_vectors(
            [Vector(label, context, "value", about.dimensions.value)], self._row
        )
        self.notes[3].setText(note)
        self.promoted.setText(
            _effect(walk.effect) if about.trained else "Hand-wired, so it predicts nothing."
        )


def _effect(effect: DirectEffect | None) -> str:
    if effect is None:
        return "What it does to the prediction is still to come."
    if not effect.changes:
        return f"Directly, it changes no prediction much: it moves {percent(effect.moved)} in all."
    each = (f"\u2068{label}\u2069 {signed(100 * x, 0)}" for label, x in effect.changes)
    return f"Directly, it moves the prediction, in points:   {'   '.join(each)}"


PANEL = StepsView
