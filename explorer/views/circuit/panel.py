"""The panel that draws the Circuit view."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING

from headscope.explorer.compute.results import NoResult, StudyResult
from headscope.explorer.document.history import UndoLabel
from headscope.explorer.document.masks import MLP
from headscope.explorer.document.state import WORK
from headscope.explorer.panels.base import Landmark
from headscope.explorer.panels.finding import Finding, FindingView
from headscope.explorer.panels.study import StudyBoard
from headscope.explorer.panels.view import ViewContext
from headscope.explorer.panels.words import UNTRAINED
from headscope.explorer.registry import View
from headscope.explorer.views.circuit import content
from headscope.explorer.views.circuit.choices import CIRCUIT, MOST, CircuitChoices
from headscope.explorer.views.circuit.feeds import FeedsPanel
from headscope.explorer.views.circuit.suggestions import Suggestions
from headscope.language import tr
from headscope.models.heads import Head, Node
from headscope.widgets.base.layout import column, row
from headscope.widgets.base.sizes import sized
from headscope.widgets.charts.circuit import CircuitCanvas
from headscope.widgets.charts.sparkline import Sparkline
from headscope.widgets.controls.buttons import slider, toggle
from headscope.widgets.controls.labels import Label, Line, Plain

if TYPE_CHECKING:
    from headscope.explorer.compute.frame import Focus, Frame
    from headscope.explorer.document.state import State
    from headscope.explorer.views.circuit.compute import CircuitResult
    from headscope.models.analysis.circuits.outline import Outline


class CircuitView(FindingView["CircuitResult | StudyResult"]):
    """Shows the circuit, or a study of many pairs, with a slider for the heads kept."""

    view = View.CIRCUIT

    def __init__(self, context: ViewContext) -> None:
        super().__init__(store := context.store)
        self.finding = Finding(context, self.view, CIRCUIT)
        self.canvas = CircuitCanvas()
        self.study = StudyBoard(store)
        self.suggestions = Suggestions(store)
        self.mlps = toggle(
            tr("With MLPs"),
            tr("Make each MLP a node too, at each token"),
            lambda on: store.choose(CircuitChoices, mlps=on),
        )
        self.aside = self.feeds = FeedsPanel(store)
        self.slider = slider(
            tr("Heads kept"),
            tr("Keep the heads with the largest effects. All the others are taken from B."),
            lambda kept: store.choose(CircuitChoices, UndoLabel.SLIDER, kept=kept),
        )
        self.slider.setRange(1, MOST)
        self.slider.setPageStep(5)
        self.count = Line()
        self.note = Label(look="note")
        sized(self.count.setFixedWidth, 20)
        self.curve = Sparkline(
            tr("Share by heads kept"), tr("The share of the difference, as more are kept")
        )
        self._outline: Outline | None = None
        self._hovered: int | None = None
        self._patched: Mapping[Node, float] = {}
        # A chosen MLP is the view's own, and holds while the head that it took over from does.
        self._mlp: tuple[Head, Node] | None = None

        controls = row(Plain(tr("Kept")), self.slider, self.count, self.curve, self.mlps, self.note)
        controls.setStretchFactor(self.slider, 2)
        controls.setStretchFactor(self.note, 3)
        layout = column(
            self.finding, self.suggestions, self.canvas, self.study, controls, spacing=2
        )
        layout.addWidget(self.finding.folded())
        layout.setStretchFactor(self.canvas, 1)
        layout.setStretchFactor(self.study, 1)
        layout.setStretchFactor(self.suggestions, 100)
        Landmark.CIRCUIT.mark(self.canvas)
        self.setLayout(layout)
        self.canvas.chosen.connect(lambda box: self._inspect(self.nodes[box]))
        self.canvas.opened.connect(lambda box: self._inspect(self.nodes[box], view=View.STEPS))
        self.canvas.alternate.connect(lambda box: self._mask(self.nodes[box]))
        self.feeds.chosen.connect(self._inspect)
        self.feeds.masked.connect(self._mask)
        self.canvas.hovered.connect(self._hover)

    @property
    def nodes(self) -> list[Node]:
        return [member.node for member in self._outline.members] if self._outline else []

    def show_state(self, state: State) -> None:
        kept = min(state.of(CircuitChoices).kept, MOST)
        frame = self.store.frame
        self.slider.setValue(kept)
        self.count.setText(str(kept))
        self.mlps.setChecked(state.of(CircuitChoices).mlps)
        self.mlps.setVisible(bool(self.store.opened and self.store.opened.config.d_mlp))
        self.canvas.setVisible(not state.shows_pairs and self.suggestions.isHidden())
        self.curve.setVisible(not state.shows_pairs)
        self.study.setVisible(state.shows_pairs)
        if frame and state.differences(frame.state) & set(WORK):
            self._clear("")  # a circuit must not outlive its question

    def show_marks(self) -> None:
        nodes = self.nodes
        frame = self.store.frame
        chosen = (*self.store.shown.head, self.store.selection.chosen)
        if self._mlp and (*self._mlp[0], self._mlp[1][2]) == chosen and self._mlp[1] in nodes:
            chosen = self._mlp[1]
        box = next((n for n, node in enumerate(nodes) if node == chosen), None)
        self.canvas.show_marks(box, self._hovered)
        if frame and self._outline and box is not None:
            self.feeds.show_member(frame, self._outline, self._outline.members[box], self._patched)
        else:
            self.feeds.clear(tr("Click a head in the circuit.") if nodes else "")

    def show_nothing(self, hint: str) -> None:
        self.study.clear(hint)
        self.note.setText("")
        self._clear(hint)
        self._stop_suggesting()

    def explain(self, frame: Frame, why: NoResult) -> None:
        super().explain(frame, why)
        self.suggestions.show_offers(frame, why.suggestions)
        self.canvas.setVisible(not frame.state.shows_pairs and self.suggestions.isHidden())

    def show_result(self, frame: Frame, focus: Focus, result: CircuitResult | StudyResult) -> None:
        self._stop_suggesting()
        self.note.setText(content.caveat(frame) if frame.opened.about.trained else UNTRAINED)
        if isinstance(result, StudyResult):
            self._clear("")
            self.finding.say(frame, content.study_said(frame, result))
            self.study.show_study(frame, result, content.MEANING, tr("logits"))
            return
        self.study.clear()
        self.finding.say(frame, content.said(frame, result))
        self._patched = result.patched
        if self.is_new(result.outline, content.kept_count(frame), len(result.patched)):
            self._outline = content.kept_outline(frame, result)
            self._hovered = None
            drawn = self._outline and self._outline.members
            self.canvas.show_circuit(
                content.circuit_data(frame, result, self._outline)
                if self._outline and drawn
                else None
            )
        self.curve.show_curve(content.shares(result), len(self.nodes))

    def _clear(self, hint: str) -> None:
        self._outline = None
        self._hovered = None
        self._drawn = ()
        self.canvas.hint = hint
        self.canvas.show_circuit(None)
        self.curve.show_curve({})
        self.feeds.clear()

    def _hover(self, box: int | None) -> None:
        self._hovered = box
        self.canvas.show_marks(self.canvas.marked, box)

    def _stop_suggesting(self) -> None:
        self.suggestions.hide()
        self.canvas.setVisible(not self.store.state.shows_pairs)

    def _inspect(self, node: Node, **changes: View) -> None:
        layer, head, token = node
        is_mlp = self.store.opened and head == self.store.opened.config.n_heads
        self._mlp = (self.store.shown.head, node) if is_mlp else None
        if is_mlp:
            self.store.pin(token)
        else:
            self.store.inspect((layer, head), token, **changes)
        self.show_marks()

    def _mask(self, node: Node) -> None:
        if frame := self.store.frame:
            is_head = node[1] < frame.opened.config.n_heads
            self.store.masks.toggle(node[:2] if is_head else (node[0], MLP))


PANEL = CircuitView
