"""The arithmetic of one head for one token: the sum that is its input, the scores, and the mix."""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QWidget

from headscope.explorer.panels.words import short_head_name
from headscope.explorer.session.store import Store
from headscope.explorer.views.steps.choices import StepsChoices
from headscope.explorer.views.steps.keys import key_columns, key_order
from headscope.language import Message, join_sentences, tr, translated
from headscope.models.masks import OFF, MaskValue, Mode
from headscope.widgets.base.layout import column, row
from headscope.widgets.base.scales import format_precise
from headscope.widgets.base.sizes import apply_scaled
from headscope.widgets.base.theme import Role
from headscope.widgets.charts.table import Table
from headscope.widgets.charts.vectors import Vector, Vectors
from headscope.widgets.controls.buttons import toggle
from headscope.widgets.controls.labels import ElidedLabel, Label

if TYPE_CHECKING:
    from headscope.explorer.compute.frame import Focus, Frame
    from headscope.explorer.views.steps.compute import StepsResult
    from headscope.models.analysis.one_head.vectors import InputVectors

VECTOR_NAMES = {"query": Message("query"), "key": Message("key"), "value": Message("value")}
QUERY_KEY_INKS: tuple[Role, Role] = "query", "key"
LISTED = 12  # unless the user asks for all keys


class _ContextText(NamedTuple):
    """The context vector's label, and the note above it."""

    label: str
    note: str


CONTEXT_TEXTS: dict[MaskValue | None, _ContextText] = {
    None: _ContextText(Message("Σ weight × value"), Message("The values, mixed by those weights.")),
    Mode.ZERO: _ContextText(
        Message("switched off"), Message("The mask clears it, whatever the weights.")
    ),
    Mode.MEAN: _ContextText(
        Message("given its mean"), Message("The mask puts this head's mean in its place.")
    ),
    Mode.RULE: _ContextText(
        Message("Σ weight × value"), Message("The values, mixed by the rule's weights.")
    ),
}


def _context_text(frame: Frame, position: int) -> _ContextText:
    """Says how the context vector at a position is made, given the head's masks."""
    head_mask = frame.head_value
    links = frame.masks.links_of(frame.state.head)
    label, note = CONTEXT_TEXTS.get(head_mask, CONTEXT_TEXTS[None])
    if isinstance(head_mask, float):
        label = f"{format_precise(head_mask)} × {translated(label)}"
        note = join_sentences(note, tr("Your strength multiplies the mix."))
    has_muted_link = any(
        query == position and mask is Mode.MEAN for (query, _), mask in links.items()
    )
    if head_mask not in OFF and has_muted_link:
        note = join_sentences(
            note, tr("A muted link gives the head's mean value in place of its own.")
        )
    return _ContextText(label, note)


class Arithmetic(QWidget):
    """Shows the input's parts, the query's score with each key, and the context vector."""

    def __init__(self, store: Store) -> None:
        super().__init__()
        self._store = store
        self.keys_note = Label(look="note")
        self.context_note = Label(look="note")
        self.inputs_note = Label(look="note")
        self.notes = (self.keys_note, self.context_note, self.inputs_note)
        self.inputs = Vectors(tr("Input embedding"))
        self.context = Vectors(tr("Context vector"))
        self.keys = Table(
            tr("Keys"), tr("One row for each key. Click one to ask why it is looked at."), 0
        )
        self.keys.setVerticalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.by_weight = toggle(
            tr("By weight"),
            tr("List the strongest keys first"),
            lambda is_on: store.choose(StepsChoices, by_weight=is_on),
        )
        self.every_key = toggle(
            tr("All keys"),
            tr("List every key, not only the strongest"),
            lambda is_on: store.choose(StepsChoices, every_key=is_on),
        )
        for control in (self.by_weight, self.every_key):
            control.setProperty("small", True)
        self.rows: list[int] = []  # the key shown in each row
        self.setLayout(
            column(
                Label(tr("1. From the token to its query, key and value"), "title"),
                self.inputs_note,
                self.inputs,
                row(
                    ElidedLabel(tr("2. Scores and softmax"), "title"),
                    self.every_key,
                    self.by_weight,
                ),
                self.keys_note,
                self.keys,
                Label(tr("3. The context vector"), "title"),
                self.context_note,
                self.context,
                spacing=3,
            )
        )
        self.keys.activated.connect(lambda row: store.toggle_second(self.rows[row]))
        self.keys.hovered.connect(
            lambda row: store.hover_token(None if row is None else self.rows[row])
        )

    def show_marks(self) -> None:
        selection = self._store.selection
        self.keys.show_marks(self._row_of(selection.second), self._row_of(selection.hovered))

    def _row_of(self, key: int | None) -> int | None:
        return self.rows.index(key) if key in self.rows else None

    def clear(self) -> None:
        for table in (self.inputs, self.keys, self.context):
            table.show_columns([])
        for label in self.notes:
            label.setText("")

    def show_result(self, frame: Frame, focus: Focus, result: StepsResult) -> None:
        self._show_inputs(frame, focus, result.ends[0])
        self._show_keys(frame, focus)
        self._show_context(frame, focus)

    def _show_keys(self, frame: Frame, focus: Focus) -> None:
        choices = frame.state.of(StepsChoices)
        n_keys = focus.position + 1
        self.rows = key_order(frame, focus, None if choices.every_key else LISTED)
        self.keys.show_columns(key_columns(frame, focus, self.rows))
        apply_scaled(self.keys.setFixedHeight, self.keys.full_height)
        self.every_key.setVisible(n_keys > LISTED)
        self.every_key.setChecked(choices.every_key)
        self.by_weight.setChecked(choices.by_weight)
        if frame.head_value is Mode.RULE:
            note = tr("The weights come from the rule, not from these scores.")
        elif extras := frame.scoring.extras:
            note = join_sentences(*(extra.sentence for extra in extras))
        else:
            note = tr("Only the gaps between scores matter: the highest gets the most weight.")
        if frame.row_is_held:
            note = join_sentences(
                note, tr("You hold some of the weights, and the other keys share the rest.")
            )
        if len(self.rows) < n_keys:
            share = focus.head.attention[focus.position, self.rows].sum()
            note = join_sentences(
                note,
                tr(
                    "These are the strongest {count} keys, with {share:.0%}.",
                    count=LISTED,
                    share=share,
                ),
            )
        visible_keys = frame.scoring.visible_keys(focus.position)
        if len(visible_keys) <= focus.position:
            note = join_sentences(
                note, tr("This token sees only {count:,} of the keys.", count=len(visible_keys))
            )
        self.keys_note.setText(note)

    def _show_context(self, frame: Frame, focus: Focus) -> None:
        metadata = frame.model_info.metadata
        label, note = _context_text(frame, focus.position)
        context = focus.head.context[focus.position]
        self.context.show_vectors(Vector(label, context, "value", metadata.dimensions.value))
        self.context_note.setText(note)

    def _show_inputs(self, frame: Frame, focus: Focus, own: InputVectors) -> None:
        config = frame.model_info.config
        dimension_names = frame.model_info.metadata.dimensions
        head = frame.state.head
        layer, head_index = head
        position = focus.position
        key_names = dimension_names.key.get(head, ())
        rows = [(tr("token {word}", word=frame.tokens.labels[position]), own.token)]
        if own.position is not None:
            rows += [
                (tr("+ position {position}", position=position), own.position),
                (tr("= embedding"), own.input),
            ]
        if own.resid is None and (own.input != own.token).any():
            rows.append((tr("embedding"), own.input))
        if layer and own.resid is not None:
            rows.append((tr("input of layer {layer}", layer=layer), own.resid))
        if own.normalized is not None and "norm_scale" in frame.model_info.parts:
            rows.append((tr("after the norm"), own.normalized))
        vectors = [Vector(label, values, names=dimension_names.residual) for label, values in rows]
        rotated = (focus.head.query[position], focus.head.key[position])
        for ink, before, after in zip(
            QUERY_KEY_INKS, own.unrotated or rotated, rotated, strict=True
        ):
            vectors.append(Vector(VECTOR_NAMES[ink], before, ink, key_names))
            if own.unrotated:
                vectors.append(Vector("   " + tr("after the rotation"), after, ink))
        vectors.append(
            Vector(
                VECTOR_NAMES["value"], focus.head.value[position], "value", dimension_names.value
            )
        )
        self.inputs.show_vectors(*vectors)

        note = tr(
            "The input has {width:,} numbers, a query or a key {key_width}, and a value "
            "{value_width}.",
            width=config.d_model,
            key_width=config.d_head,
            value_width=config.d_value,
        )
        if config.rotary:
            note = join_sentences(
                note,
                tr(
                    "The position rotates {width} of each query's and key's.",
                    width=config.rotary.d_rotary,
                ),
            )
        if config.heads_per_kv > 1:
            first = head_index - head_index % config.heads_per_kv
            last = first + config.heads_per_kv - 1
            note = join_sentences(
                note,
                tr(
                    "{lowest} to {highest} share their keys and values.",
                    lowest=short_head_name((layer, first)),
                    highest=short_head_name((layer, last)),
                ),
            )
        self.inputs_note.setText(note)
