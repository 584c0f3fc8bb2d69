"""The panel that draws the Circuit view."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, NamedTuple

from headscope.explorer.compute.results import NoResult, StudyResult
from headscope.explorer.document.history import UndoLabel
from headscope.explorer.document.masks import MLP
from headscope.explorer.document.state import WORK
from headscope.explorer.panels.finding import Finding, FindingView
from headscope.explorer.panels.study import StudyBoard
from headscope.explorer.panels.view import ViewContext
from headscope.explorer.panels.words import UNTRAINED
from headscope.explorer.registry import View
from headscope.explorer.views.circuit import content
from headscope.explorer.views.circuit.choices import CIRCUIT, MAX_NODES, CircuitChoices
from headscope.explorer.views.circuit.feeds import FeedsPanel
from headscope.explorer.views.circuit.nodes import is_mlp
from headscope.explorer.views.circuit.suggestions import SuggestionList
from headscope.language import tr
from headscope.models.heads import Head, Node
from headscope.widgets.base.layout import column, row
from headscope.widgets.base.sizes import apply_scaled
from headscope.widgets.charts.circuit import CircuitCanvas
from headscope.widgets.charts.sparkline import Sparkline
from headscope.widgets.controls.buttons import slider, toggle
from headscope.widgets.controls.labels import ElidedLabel, Label, PlainLabel

if TYPE_CHECKING:
    from headscope.explorer.compute.frame import Focus, Frame
    from headscope.explorer.document.state import State
    from headscope.explorer.views.circuit.compute import CircuitResult
    from headscope.models.analysis.circuits.outline import Outline


class _MlpSelection(NamedTuple):
    """A chosen MLP. The State can only name a head, so the view keeps this itself."""

    node: Node
    head: Head  # the State's head at the time; the MLP stays chosen only while that head does


class CircuitView(FindingView["CircuitResult | StudyResult"]):
    """Shows the circuit, or a study of many pairs, with a slider for the heads kept."""

    view = View.CIRCUIT

    def __init__(self, context: ViewContext) -> None:
        store = context.store
        super().__init__(store)
        self.finding = Finding(context, self.view, CIRCUIT)
        self.canvas = CircuitCanvas()
        self.study = StudyBoard(store)
        self.suggestions = SuggestionList(store)
        self.mlps = toggle(
            tr("With MLPs"),
            tr("Make each MLP a node too, at each token"),
            lambda is_on: store.choose(CircuitChoices, mlps=is_on),
        )
        self.feeds = FeedsPanel(store)
        self.aside = self.feeds
        self.slider = slider(
            tr("Heads kept"),
            tr("Keep the heads with the largest effects. All the others are taken from B."),
            lambda n_kept: store.choose(CircuitChoices, UndoLabel.SLIDER, kept=n_kept),
        )
        self.slider.setRange(1, MAX_NODES)
        self.slider.setPageStep(5)
        self.count_label = ElidedLabel()
        self.note = Label(look="note")
        apply_scaled(self.count_label.setFixedWidth, 20)
        self.curve = Sparkline(
            tr("Share by heads kept"), tr("The share of the difference, as more are kept")
        )
        self._outline: Outline | None = None
        self._hovered: int | None = None
        self._patch_effects: Mapping[Node, float] = {}
        self._mlp_selection: _MlpSelection | None = None

        controls = row(
            PlainLabel(tr("Heads shown")),
            self.slider,
            self.count_label,
            self.curve,
            self.mlps,
            self.note,
        )
        controls.setStretchFactor(self.slider, 2)
        controls.setStretchFactor(self.note, 3)
        layout = column(
            self.finding, self.suggestions, self.canvas, self.study, controls, spacing=2
        )
        layout.addWidget(self.finding.folded())
        layout.setStretchFactor(self.canvas, 1)
        layout.setStretchFactor(self.study, 1)
        layout.setStretchFactor(self.suggestions, 100)
        self.setLayout(layout)
        self.canvas.chosen.connect(lambda box: self._inspect(self.nodes[box]))
        self.canvas.opened.connect(lambda box: self._inspect(self.nodes[box], view=View.STEPS))
        self.canvas.alternate.connect(lambda box: self._toggle_mask(self.nodes[box]))
        self.feeds.chosen.connect(self._inspect)
        self.feeds.masked.connect(self._toggle_mask)
        self.canvas.hovered.connect(self._hover)

    @property
    def nodes(self) -> list[Node]:
        return [member.node for member in self._outline.members] if self._outline else []

    def show_state(self, state: State) -> None:
        n_kept = min(state.of(CircuitChoices).kept, MAX_NODES)
        frame = self.store.frame
        self.slider.setValue(n_kept)
        self.count_label.setText(str(n_kept))
        self.mlps.setChecked(state.of(CircuitChoices).mlps)
        self.mlps.setVisible(bool(self.store.model_info and self.store.model_info.config.d_mlp))
        self.canvas.setVisible(not state.shows_pairs and self.suggestions.isHidden())
        self.curve.setVisible(not state.shows_pairs)
        self.study.setVisible(state.shows_pairs)
        if frame and state.differences(frame.state) & set(WORK):
            self._clear("")  # a circuit must not outlive its question

    def show_marks(self) -> None:
        nodes = self.nodes
        frame = self.store.frame
        chosen = (*self.store.shown.head, self.store.selection.chosen)
        mlp = self._mlp_selection
        if mlp and mlp.node in nodes:
            _, _, position = mlp.node
            if (*mlp.head, position) == chosen:
                chosen = mlp.node
        box = next((index for index, node in enumerate(nodes) if node == chosen), None)
        self.canvas.show_marks(box, self._hovered)
        if frame and self._outline and box is not None:
            self.feeds.show_member(
                frame, self._outline, self._outline.members[box], self._patch_effects
            )
        else:
            self.feeds.clear(tr("Click a head in the circuit.") if nodes else "")

    def show_nothing(self, hint: str) -> None:
        self.study.clear(hint)
        self.note.setText("")
        self._clear(hint)
        self._hide_suggestions()

    def explain(self, frame: Frame, no_result: NoResult) -> None:
        super().explain(frame, no_result)
        self.suggestions.show_suggestions(frame, no_result.suggestions)
        self.canvas.setVisible(not frame.state.shows_pairs and self.suggestions.isHidden())

    def show_result(self, frame: Frame, focus: Focus, result: CircuitResult | StudyResult) -> None:
        self._hide_suggestions()
        self.note.setText(content.caveat(frame) if frame.model_info.metadata.trained else UNTRAINED)
        if isinstance(result, StudyResult):
            self._clear("")
            self.finding.show_statement(frame, content.study_statement(frame, result))
            self.study.show_study(frame, result, content.VALUE_NAME, tr("logits"))
            return
        self.study.clear()
        self.finding.show_statement(frame, content.statement(frame, result))
        self._patch_effects = result.patch_effects
        if self.is_new(result.outline, content.kept_count(frame), len(result.patch_effects)):
            self._outline = content.kept_outline(frame, result)
            self._hovered = None
            if self._outline and self._outline.members:
                self.canvas.show_circuit(content.circuit_data(frame, result, self._outline))
            else:
                self.canvas.show_circuit(None)
        self.curve.show_curve(content.faithfulness_curve(result), len(self.nodes))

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

    def _hide_suggestions(self) -> None:
        self.suggestions.hide()
        self.canvas.setVisible(not self.store.state.shows_pairs)

    def _inspect(self, node: Node, **changes: View) -> None:
        layer, head, position = node
        if self.store.model_info and is_mlp(node, self.store.model_info.config):
            self._mlp_selection = _MlpSelection(node, self.store.shown.head)
            self.store.pin(position)
        else:
            self._mlp_selection = None
            self.store.inspect((layer, head), position, **changes)
        self.show_marks()

    def _toggle_mask(self, node: Node) -> None:
        if frame := self.store.frame:
            layer, head, _ = node
            if is_mlp(node, frame.model_info.config):
                self.store.masks.toggle((layer, MLP))
            else:
                self.store.masks.toggle((layer, head))


PANEL = CircuitView
