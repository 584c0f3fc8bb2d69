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
from headscope.explorer.views.steps.picture import VECTOR_NAMES
from headscope.language import Message, sentences, tr, translated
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
    None: (Message("Σ weight × value"), Message("The values, mixed by those weights.")),
    Mode.ZERO: (Message("masked: zero"), Message("The mask clears it, whatever the weights.")),
    Mode.MEAN: (Message("masked: mean"), Message("The mask puts this head's mean in its place.")),
    Mode.RULE: (Message("Σ weight × value"), Message("The values, mixed by the rule's weights.")),
}


def _context_words(frame: Frame, position: int) -> tuple[str, str]:
    value = frame.head_value
    links = frame.masks.links_of(frame.state.head)
    label, note = CONTEXT.get(value, CONTEXT[None])
    if isinstance(value, float):
        label = f"{precise(value)} × {translated(label)}"
        note = sentences(note, tr("Your strength multiplies the mix."))
    if value not in OFF and any(at == position and x is Mode.MEAN for (at, _), x in links.items()):
        note = sentences(note, tr("A muted link gives the head's mean value in place of its own."))
    return label, note


class Arithmetic(QWidget):
    """Shows the input's parts, the query's score with each key, and the context vector."""

    def __init__(self, store: Store) -> None:
        super().__init__()
        self._store = store
        self.notes = [Label(look="note") for _ in range(3)]
        self.inputs = Vectors(tr("Input embedding"))
        self.context = Vectors(tr("Context vector"))
        self.keys = Table(
            tr("Keys"), tr("One row for each key. Click one to ask why it is looked at."), 0
        )
        self.keys.setVerticalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.by_weight = toggle(
            tr("By weight"),
            tr("List the strongest keys first"),
            lambda on: store.choose(StepsChoices, by_weight=on),
        )
        self.every_key = toggle(
            tr("All keys"),
            tr("List every key, not only the strongest"),
            lambda on: store.choose(StepsChoices, every_key=on),
        )
        for each in (self.by_weight, self.every_key):
            each.setProperty("small", True)
        self.rows: list[int] = []  # the key shown in each row
        self.writes = Label()
        Landmark.CONTEXT.mark(self.context)
        self.setLayout(
            column(
                row(Line(tr("1. Scores and softmax"), "title"), self.every_key, self.by_weight),
                self.notes[0],
                self.keys,
                Label(tr("2. The context vector"), "title"),
                self.notes[1],
                self.context,
                self.writes,
                Label(tr("Before all that: the input"), "title"),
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
        choices = frame.state.of(StepsChoices)
        count = focus.position + 1
        self.rows = key_order(frame, focus, None if choices.every_key else LISTED)
        self.keys.show_columns(key_columns(frame, focus, self.rows))
        sized(self.keys.setFixedHeight, self.keys.full_height)
        self.every_key.setVisible(count > LISTED)
        self.every_key.setChecked(choices.every_key)
        self.by_weight.setChecked(choices.by_weight)
        note = tr("Only the gaps between scores matter: the highest gets the most weight.")
        if frame.head_value is Mode.RULE:
            note = tr("The weights come from the rule, not from these scores.")
        if frame.row_is_held:
            note = sentences(
                note, tr("You hold some of the weights, and the other keys share the rest.")
            )
        if len(self.rows) < count:
            share = focus.head.attention[focus.position, self.rows].sum()
            note = sentences(
                note,
                tr(
                    "These are the strongest {count} keys, with {share:.0%}.",
                    count=LISTED,
                    share=share,
                ),
            )
        if (seen := frame.scoring.seen(focus.position)).start:
            note = sentences(
                note, tr("This layer sees only the last {count:,} keys.", count=len(seen))
            )
        self.notes[0].setText(note)

    def _show_context(self, frame: Frame, focus: Focus, result: StepsResult) -> None:
        about = frame.opened.about
        effect = result.head_writes
        label, note = _context_words(frame, focus.position)
        context = focus.head.context[focus.position]
        self.context.show_vectors(Vector(label, context, "value", about.dimensions.value))
        self.notes[1].setText(note)
        writes = tr("What it does to the next token is still to come.")
        if not about.trained:
            writes = tr("This model is wired by hand, so it predicts nothing.")
        elif effect:
            changes = Message("What this head writes changes the next token's chance: {changes}.")
            writes = effect_sentence(changes, effect) or (
                tr(
                    "What this head writes changes no token's chance much: {moved} in all. It may "
                    "still matter to later layers.",
                    moved=percent(effect.moved),
                )
            )
        self.writes.setText(writes)

    def _show_inputs(self, frame: Frame, focus: Focus, walk: Walk) -> None:
        config = frame.opened.config
        named = frame.opened.about.dimensions
        head = frame.state.head
        at = focus.position
        key_names = named.key.get(head, ())
        rows = [(tr("token {word}", word=frame.tokens.labels[at]), walk.token)]
        if walk.position is not None:
            rows += [
                (tr("+ position {position}", position=at), walk.position),
                (tr("= input"), walk.input),
            ]
        rows.append((tr("as layer {layer} reads it", layer=head[0]), walk.read))
        vectors = [Vector(label, values, names=named.residual) for label, values in rows]
        ends = (focus.head.query[at], focus.head.key[at])
        for ink, before, after in zip(INKS, walk.unrotated or ends, ends, strict=True):
            vectors.append(Vector(VECTOR_NAMES[ink], before, ink, key_names))
            vectors += [Vector("   " + tr("after the rotation"), after, ink)] * bool(walk.unrotated)
        vectors.append(Vector(VECTOR_NAMES["value"], focus.head.value[at], "value", named.value))
        self.inputs.show_vectors(*vectors)

        note = tr(
            "The input has {width:,} numbers, a query or a key {key_width}, and a value "
            "{value_width}.",
            width=config.d_model,
            key_width=config.d_head,
            value_width=config.d_value,
        )
        if config.rotary:
            note = sentences(
                note,
                tr(
                    "The position rotates {width} of each query's and key's.",
                    width=config.rotary.d_rotary,
                ),
            )
        if config.heads_per_kv > 1:
            first = head[1] - head[1] % config.heads_per_kv
            lowest, highest = (
                head_name((head[0], n)) for n in (first, first + config.heads_per_kv - 1)
            )
            note = sentences(
                note,
                tr(
                    "Heads {lowest} to {highest} share their keys and values.",
                    lowest=lowest,
                    highest=highest,
                ),
            )
        self.notes[2].setText(note)
