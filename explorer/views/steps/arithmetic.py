"""The arithmetic of one head for one token: the sum that is its input, the scores, and the mix."""

from __future__ import annotations

from typing import TYPE_CHECKING

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QWidget

from headscope.explorer.panels.base import Landmark
from headscope.explorer.panels.link_words import effect_sentence
from headscope.explorer.panels.words import percent
from headscope.explorer.session.store import Store
from headscope.explorer.views.steps.choices import StepsChoices
from headscope.explorer.views.steps.content import INKS
from headscope.explorer.views.steps.keys import key_columns, key_order
from headscope.models.heads import head_name
from headscope.models.masks import OFF, MaskValue, Mode
from headscope.widgets.base.layout import column, row
from headscope.widgets.base.scales import precise
from headscope.widgets.base.sizes import sized
from headscope.widgets.charts.table import Table
from headscope.widgets.charts.vectors import Vector, Vectors
from headscope.widgets.controls.buttons import toggle
from headscope.widgets.controls.labels import Label, Line

if TYPE_CHECKING:
    from headscope.explorer.compute.frame import Focus, Frame
    from headscope.explorer.views.steps.compute import StepsResult
    from headscope.models.analysis.one_head.walk import Walk

LISTED = 12  # keys, unless the user asks for all
CONTEXT: dict[MaskValue | None, tuple[str, str]] = {
    None: ("Σ weight × value", "The values, mixed by those weights."),
    Mode.ZERO: ("masked: zero", "The mask clears it, whatever the weights."),
    Mode.MEAN: ("masked: mean", "The mask puts this head's mean in its place."),
    Mode.RULE: ("Σ weight × value", "The values, mixed by the rule's weights."),
}


def _context_words(frame: Frame, position: int) -> tuple[str, str]:
    value, links = frame.head_value, frame.masks.links_of(frame.state.head)
    label, note = CONTEXT.get(value, CONTEXT[None])
    if isinstance(value, float):
        label, note = f"{precise(value)} × {label}", f"{note} Your strength multiplies the mix."
    if value not in OFF and any(at == position and x is Mode.MEAN for (at, _), x in links.items()):
        note += " A muted link gives the head's mean value in place of its own."
    return label, note


class Arithmetic(QWidget):
    """Shows the input's parts, the query's score with each key, and the context vector."""

    def __init__(self, store: Store) -> None:
        super().__init__()
        self._store = store
        self.notes = [Label(look="note") for _ in range(3)]
        self.inputs, self.context = Vectors("Input embedding"), Vectors("Context vector")
        self.keys = Table("Keys", "One row for each key. Click one to ask why it is looked at.", 0)
        self.keys.setVerticalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.by_weight = toggle(
            "By weight",
            "List the strongest keys first",
            lambda on: store.choose(StepsChoices, by_weight=on),
        )
        self.every_key = toggle(
            "All keys",
            "List every key, not only the strongest",
            lambda on: store.choose(StepsChoices, every_key=on),
        )
        for each in (self.by_weight, self.every_key):
            each.setProperty("small", True)
        self.rows: list[int] = []  # the key shown in each row
        self.writes = Label()
        Landmark.CONTEXT.mark(self.context)
        self.setLayout(
            column(
                row(Line("1. Scores and softmax", "title"), self.every_key, self.by_weight),
                self.notes[0],
                self.keys,
                Label("2. The context vector", "title"),
                self.notes[1],
                self.context,
                self.writes,
                Label("Before all that: the input", "title"),
                self.notes[2],
                self.inputs,
                spacing=3,
            )
        )
        self.keys.activated.connect(lambda row: store.toggle_second(self.rows[row]))
        self.keys.hovered.connect(
            lambda row: store.hover_token(None if row is None else self.rows[row])
        )

    def show_marks(self) -> None:
        marked = self._store.selection.second, self._store.selection.hovered
        self.keys.show_marks(*(self.rows.index(n) if n in self.rows else None for n in marked))

    def clear(self) -> None:
        for table in (self.inputs, self.keys, self.context):
            table.show_columns([])
        for label in (*self.notes, self.writes):
            label.setText("")

    def show_result(self, frame: Frame, focus: Focus, result: StepsResult) -> None:
        self._show_keys(frame, focus)
        self._show_context(frame, focus, result)
        self._show_inputs(frame, focus, result.walk)

    def _show_keys(self, frame: Frame, focus: Focus) -> None:
        choices, count = frame.state.of(StepsChoices), focus.position + 1
        self.rows = key_order(frame, focus, None if choices.every_key else LISTED)
        self.keys.show_columns(key_columns(frame, focus, self.rows))
        sized(self.keys.setFixedHeight, self.keys.full_height)
        self.every_key.setVisible(count > LISTED)
        self.every_key.setChecked(choices.every_key)
        self.by_weight.setChecked(choices.by_weight)
        note = "Only the gaps between scores matter: the highest gets the most weight."
        if frame.head_value is Mode.RULE:
            note = "The weights come from the rule, not from these scores."
        if frame.row_is_held:
            note += " You hold some of the weights, and the other keys share the rest."
        if len(self.rows) < count:
            share = focus.head.attention[focus.position, self.rows].sum()
            note += f" These are the strongest {LISTED} keys, with {share:.0%}."
        if (seen := frame.scoring.seen(focus.position)).start:
            note += f" This layer sees only the last {len(seen):,} keys."
        self.notes[0].setText(note)

    def _show_context(self, frame: Frame, focus: Focus, result: StepsResult) -> None:
        about, effect = frame.opened.about, result.head_writes
        label, note = _context_words(frame, focus.position)
        context = focus.head.context[focus.position]
        self.context.show_vectors(Vector(label, context, "value", about.dimensions.value))
        self.notes[1].setText(note)
        writes = "What it does to the next token is still to come."
        if not about.trained:
            writes = "This model is wired by hand, so it predicts nothing."
        elif effect:
            writes = effect_sentence("this head", effect) or (
                "What this head writes changes no token's chance much: "
                f"{percent(effect.moved)} in all. It may still matter to later layers."
            )
        self.writes.setText(writes)

    def _show_inputs(self, frame: Frame, focus: Focus, walk: Walk) -> None:
        config, named, head = frame.opened.config, frame.opened.about.dimensions, frame.state.head
        at, key_names = focus.position, named.key.get(head, ())
        rows = [(f"token {frame.tokens.labels[at]}", walk.token)]
        if walk.position is not None:
            rows += [(f"+ position {at}", walk.position), ("= input", walk.input)]
        rows.append((f"as layer {head[0]} reads it", walk.read))
        vectors = [Vector(label, values, names=named.residual) for label, values in rows]
        ends = (focus.head.query[at], focus.head.key[at])
        for ink, before, after in zip(INKS, walk.unrotated or ends, ends, strict=True):
            vectors.append(Vector(ink, before, ink, key_names))
            vectors += [Vector("   after the rotation", after, ink)] * bool(walk.unrotated)
        vectors.append(Vector("value", focus.head.value[at], "value", named.value))
        self.inputs.show_vectors(*vectors)

        note = f"The input has {config.width:,} numbers, a query or a key {config.key_width}, "
        note += f"and a value {config.value_width}."
        if config.rotary:
            note += f" The position rotates {config.rotary.width} of each query's and key's."
        if config.group > 1:
            first = head[1] - head[1] % config.group
            names = (head_name((head[0], n)) for n in (first, first + config.group - 1))
            note += f" Heads {' to '.join(names)} share their keys and values."
        self.notes[2].setText(note)
