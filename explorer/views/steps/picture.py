"""The picture of a token's input, forking through three matrices to its query, key and value."""

from __future__ import annotations

from typing import TYPE_CHECKING, Literal

from PySide6.QtWidgets import QFrame, QWidget

from headscope.explorer.panels.base import Landmark
from headscope.explorer.panels.words import quoted
from headscope.explorer.views.steps.content import VectorDescription
from headscope.language import Message, tr
from headscope.widgets.base.layout import column, row, widget_with
from headscope.widgets.base.sizes import apply_scaled
from headscope.widgets.charts.fork import Branch, Fork
from headscope.widgets.charts.vectors import Vector, Vectors
from headscope.widgets.controls.labels import Label, PlainLabel

if TYPE_CHECKING:
    from headscope.explorer.compute.frame import Focus, Frame
    from headscope.models.analysis.one_head.vectors import InputVectors

STRIP_WIDTH = 184  # pixels
MAX_HEIGHT = 330  # pixels
CARD_NAMES = {"query": Message("Query"), "key": Message("Key"), "value": Message("Value")}
VECTOR_NAMES = {"query": Message("query"), "key": Message("key"), "value": Message("value")}


class VectorCard(QFrame):
    """A query, a key or a value: its numbers, and what they mean."""

    def __init__(self, ink: Literal["query", "key", "value"], purpose: str) -> None:
        super().__init__()
        self.ink = ink
        self.setProperty("band", True)
        self.strip = Vectors(CARD_NAMES[ink], "band")
        apply_scaled(self.strip.setMaximumWidth, STRIP_WIDTH)
        self.meaning = Label(look="large")
        self.method_note = Label(look="note")
        heading = row(
            PlainLabel(CARD_NAMES[ink], ink), PlainLabel(purpose, "note"), None, self.strip
        )
        heading.setStretchFactor(self.strip, 9)
        layout = column(None, heading, None, self.meaning, self.method_note, None, spacing=0)
        apply_scaled(layout.setContentsMargins, 9, 2, 5, 3)
        self.setLayout(layout)

    @property
    def branch(self) -> Branch:
        name = VECTOR_NAMES[self.ink]
        tip = tr(
            "The head multiplies the input by its {name} matrix, to get the {name}.", name=name
        )
        return Branch(f"× W{self.ink[0]}", self.ink, tip, self)

    def show_description(self, description: VectorDescription) -> None:
        self.meaning.setText(description.meaning)
        self.method_note.setText(description.method_note)


class ProjectionDiagram(QWidget):
    """Shows how the chosen token's input becomes its query, key and value."""

    def __init__(self, extra: QWidget) -> None:
        """Builds the picture, with `extra` under the input."""
        super().__init__()
        self.labels = [Label(look="note") for _ in range(3)]
        self.strips = [
            Vectors(name) for name in (tr("Token"), tr("Position"), tr("Input of this layer"))
        ]
        self.cards = (
            VectorCard("query", tr("what it looks for")),
            VectorCard("key", tr("who looks for it")),
            VectorCard("value", tr("what it passes on")),
        )
        parts = [part for pair in zip(self.labels, self.strips, strict=True) for part in pair]
        inputs = widget_with(
            column(None, Label(tr("Input"), "title"), *parts, None, extra, spacing=4)
        )
        apply_scaled(inputs.setFixedWidth, 116)
        Landmark.VECTORS.mark(self)
        apply_scaled(self.setMaximumHeight, MAX_HEIGHT)
        self.fork = Fork(
            tr("The three matrices"), self.strips[-1], [card.branch for card in self.cards]
        )
        self.setLayout(row(inputs, self.fork, column(*self.cards, spacing=5), spacing=0))

    def clear(self, hint: str) -> None:
        for strip in (*self.strips, *(card.strip for card in self.cards)):
            strip.show_columns([])
        for label in self.labels:
            label.setText("")
        for card in self.cards:
            card.show_description(VectorDescription(hint if card is self.cards[0] else ""))

    def show_vectors(self, frame: Frame, focus: Focus, walk: InputVectors) -> None:
        dimension_names = frame.model_info.metadata.dimensions
        position = focus.position
        layer, _ = frame.state.head
        inputs = (
            (tr("the token {word}", word=quoted(frame.tokens.labels[position])), walk.token),
            (tr("+ position {position}", position=position), walk.position),
            (_layer_input_label(layer), walk.normalized),
        )
        for label, strip, (text, values) in zip(self.labels, self.strips, inputs, strict=True):
            label.setText(text)
            for widget in (label, strip):
                widget.setVisible(values is not None)
            if values is not None:
                strip.show_vectors(
                    Vector("", values, names=dimension_names.residual), captioned=False
                )
        key_names = dimension_names.key.get(frame.state.head, ())
        for card, values, names in zip(
            self.cards,
            (focus.head.query, focus.head.key, focus.head.value),
            (key_names, key_names, dimension_names.value),
            strict=True,
        ):
            card.strip.show_vectors(Vector("", values[position], card.ink, names))
            apply_scaled(
                card.strip.setMinimumWidth, STRIP_WIDTH if names else 0
            )  # names need the room
        self.fork.refresh()


def _layer_input_label(layer: int) -> str:
    if layer == 0:
        return tr("= what the head reads")
    if layer == 1:
        return tr("after layer 0")
    if layer == 2:
        return tr("after layers 0 and 1")
    return tr("after layers 0 to {layer}", layer=layer - 1)
