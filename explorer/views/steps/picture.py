"""The picture of a token's input, forking through three matrices to its query, key and value."""

from __future__ import annotations

from typing import TYPE_CHECKING, Literal

from PySide6.QtWidgets import QFrame, QWidget

from headscope.explorer.panels.base import Landmark
from headscope.explorer.panels.words import quoted
from headscope.explorer.views.steps.content import Saying
from headscope.language import Message, tr
from headscope.widgets.base.layout import boxed, column, row
from headscope.widgets.base.sizes import sized
from headscope.widgets.charts.fork import Branch, Fork
from headscope.widgets.charts.vectors import Vector, Vectors
from headscope.widgets.controls.labels import Label, Plain

if TYPE_CHECKING:
    from headscope.explorer.compute.frame import Focus, Frame
    from headscope.models.analysis.one_head.walk import Walk

STRIP = 184  # pixels
TALLEST = 330  # pixels


CARD_NAMES = {"query": Message("Query"), "key": Message("Key"), "value": Message("Value")}
VECTOR_NAMES = {"query": Message("query"), "key": Message("key"), "value": Message("value")}


class VectorCard(QFrame):
    """A query, a key or a value: its numbers, and what they mean."""

    def __init__(self, ink: Literal["query", "key", "value"], role: str) -> None:
        super().__init__()
        self.ink = ink
        self.setProperty("band", True)
        self.strip = Vectors(CARD_NAMES[ink], "band")
        sized(self.strip.setMaximumWidth, STRIP)
        self.meaning = Label(look="large")
        self.how = Label(look="note")
        heading = row(Plain(CARD_NAMES[ink], ink), Plain(role, "note"), None, self.strip)
        heading.setStretchFactor(self.strip, 9)
        layout = column(None, heading, None, self.meaning, self.how, None, spacing=0)
        sized(layout.setContentsMargins, 9, 2, 5, 3)
        self.setLayout(layout)

    @property
    def branch(self) -> Branch:
        name = VECTOR_NAMES[self.ink]
        tip = tr(
            "The head multiplies the input by its {name} matrix, to get the {name}.", name=name
        )
        return Branch(f"× W{self.ink[0]}", self.ink, tip, self)

    def say(self, saying: Saying) -> None:
        self.meaning.setText(saying.meaning)
        self.how.setText(saying.how)


class Picture(QWidget):
    """Shows the chosen token's way from its embedding to its query, key and value."""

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
        parts = [each for pair in zip(self.labels, self.strips, strict=True) for each in pair]
        inputs = boxed(column(None, Label(tr("Input"), "title"), *parts, None, extra, spacing=4))
        sized(inputs.setFixedWidth, 116)
        Landmark.VECTORS.mark(self)
        sized(self.setMaximumHeight, TALLEST)
        self.fork = Fork(tr("The three matrices"), self.strips[-1], [x.branch for x in self.cards])
        self.setLayout(row(inputs, self.fork, column(*self.cards, spacing=5), spacing=0))

    def clear(self, hint: str) -> None:
        for strip in (*self.strips, *(card.strip for card in self.cards)):
            strip.show_columns([])
        for label in self.labels:
            label.setText("")
        for card in self.cards:
            card.say(Saying(hint if card is self.cards[0] else ""))

    def show_walk(self, frame: Frame, focus: Focus, walk: Walk) -> None:
        named = frame.opened.about.dimensions
        at = focus.position
        (layer, _) = frame.state.head
        read = (tr("= what the head reads"), tr("after layer 0"), tr("after layers 0 and 1"))
        inputs = (
            (tr("the token {word}", word=quoted(frame.tokens.labels[at])), walk.token),
            (tr("+ position {position}", position=at), walk.position),
            (
                read[layer]
                if layer < len(read)
                else tr("after layers 0 to {layer}", layer=layer - 1),
                walk.read,
            ),
        )
        for label, strip, (text, values) in zip(self.labels, self.strips, inputs, strict=True):
            label.setText(text)
            for each in (label, strip):
                each.setVisible(values is not None)
            if values is not None:
                strip.show_vectors(Vector("", values, names=named.residual), captioned=False)
        key_names = named.key.get(frame.state.head, ())
        for card, values, names in zip(
            self.cards,
            (focus.head.query, focus.head.key, focus.head.value),
            (key_names, key_names, named.value),
            strict=True,
        ):
            card.strip.show_vectors(Vector("", values[at], card.ink, names))
            sized(card.strip.setMinimumWidth, STRIP if names else 0)  # names need the room
        self.fork.refresh()
