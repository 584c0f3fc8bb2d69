"""The next token, with the masks and without, or in both texts."""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple

from headscope.explorer.document.history import UndoLabel
from headscope.explorer.panels.base import Panel
from headscope.explorer.panels.why import WHY, ask_why
from headscope.explorer.panels.words import (
    UNTRAINED,
    disambiguate_labels,
    friendly_label,
    percent,
    quoted,
    read_in_b,
    side_on_show,
)
from headscope.explorer.registry import Pane
from headscope.explorer.session.store import Store
from headscope.language import Message, join_sentences, tr, translated
from headscope.models.tokenizers.kept_tokens import with_continuation
from headscope.widgets.base.layout import column
from headscope.widgets.base.paint import text_width
from headscope.widgets.base.scales import Scale, format_precise
from headscope.widgets.base.theme import Face
from headscope.widgets.charts.columns import Bars, Column, Numbers, Texts
from headscope.widgets.charts.table import Table
from headscope.widgets.controls.buttons import plain_tip
from headscope.widgets.controls.labels import ElidedLabel, Label

if TYPE_CHECKING:
    from headscope.explorer.compute.frame import Focus, Frame
    from headscope.explorer.document.state import State
    from headscope.models.analysis.predictions import Predictions

MIN_LABEL_WIDTH = 40
MAX_LABEL_WIDTH = 68  # the rest is for the bars


class Comparison(NamedTuple):
    """The names for two columns of probabilities that stand side by side."""

    first_title: str
    second_title: str
    second_description: str


WITH_UNMASKED = Comparison(Message("now"), Message("before"), Message("chance without the masks"))
WITH_B = Comparison("A", "B", Message("chance in B"))
TIP = Message("Click a prediction to put it after that token. “Why?”, or the key ?, explains it.")


def _prediction_labels(frame: Frame, focus: Focus, predictions: Predictions) -> list[str]:
    """Returns the predicted tokens' labels, marking those that would continue a word."""
    ends_in_word = frame.tokens.labels[focus.predicted_after][-1:].isalnum()
    texts = (frame.model_info.tokenizer.text_of(token) or "" for token in predictions.ids)
    friendly_labels = [
        friendly_label(label, continues=ends_in_word and text[:1].isalnum())
        for label, text in zip(predictions.labels, texts, strict=True)
    ]
    return disambiguate_labels(friendly_labels, predictions.labels)


class PredictionsPanel(Panel):
    """The panel that lists the likeliest next tokens. A click puts one into the text."""

    def __init__(self, store: Store) -> None:
        super().__init__(store)
        self.heading = ElidedLabel(tr("Next token"), "title")
        self.note = Label(look="note")
        self.table = Table(tr("Next token"), TIP, fewest_rows=2)
        self.table.offer = WHY
        self.table.offered.connect(self._ask_why)
        layout = column(self.heading, self.table, self.note, spacing=3)
        layout.setStretch(1, 1)
        self.fill(layout)
        self.numbers = [self]
        self.table.activated.connect(self._insert_prediction)
        self.table.hovered.connect(lambda row: self.table.show_marks(None, row))

    def show_state(self, state: State) -> None:
        self.setVisible(Pane.NEXT in state.view.panes)

    def show_focus(self, frame: Frame, focus: Focus) -> None:
        predictions = focus.predictions
        if predictions is None:
            self.blank("")
            return
        if not self.is_new(predictions, frame.state.side, frame.b is None):
            return
        token = quoted(frame.tokens.labels[focus.predicted_after])
        side = "" if predictions.other_text else side_on_show(frame)
        if side:
            self.heading.setText(tr("Next token after {after}, in {side}", after=token, side=side))
        else:
            self.heading.setText(tr("Next token after {after}", after=token))
        probs = predictions.probs
        other_probs = predictions.baseline_probs
        scale = Scale(max(float(probs.max()), float(other_probs.max())))
        is_comparing = predictions.other_text or (bool(frame.masks) and not frame.subtracts)
        comparison = WITH_B if predictions.other_text else WITH_UNMASKED
        labels = _prediction_labels(frame, focus, predictions)
        first_title = comparison.first_title if is_comparing else tr("chance")
        widest = max(text_width(label, Face.BODY) for label in labels)
        label_width = min(max(round(widest) + 1, MIN_LABEL_WIDTH), MAX_LABEL_WIDTH)
        columns: list[Column] = [
            Texts(labels, tips=predictions.labels, width=label_width, share=0.5),
            Numbers(probs, tr("chance"), percent, title=first_title, width=44),
        ]
        if is_comparing:
            title = f"| {translated(comparison.second_title)}"
            columns.append(
                Numbers(other_probs, comparison.second_description, percent, title=title, width=44)
            )
        bars = Bars(probs, tr("chance"), scale, other_probs if is_comparing else None, share=5)
        self.table.show_columns([*columns, bars])
        self.note.setText(self._note(frame, focus, predictions))
        distances = tr(
            "Total variation: {moved}\nKL({second} ‖ {first}): {divergence} nats",
            moved=format_precise(predictions.total_variation),
            second=comparison.second_title,
            first=comparison.first_title,
            divergence=format_precise(predictions.divergence),
        )
        self.note.setToolTip(plain_tip(distances))

    def show_nothing(self, hint: str) -> None:
        self.table.hint = hint
        self.table.show_columns([])
        self.heading.setText(tr("Next token"))
        self.note.setText("")

    def _note(self, frame: Frame, focus: Focus, predictions: Predictions) -> str:
        if not frame.model_info.metadata.trained:
            return UNTRAINED
        moved = percent(predictions.total_variation)
        if predictions.other_text:
            return join_sentences(
                tr("A and B differ by {moved} of all the probability.", moved=moved),
                read_in_b(frame, focus.predicted_after),
            )
        if frame.subtracts:
            return tr("B has no such token, so this is A alone.")
        is_at_end = focus.predicted_after == len(frame.tokens) - 1 and not frame.tokens.n_truncated
        if focus.predicted_after + 1 == frame.model_info.max_tokens:
            click_hint = tr("The model's context is full.")
        elif is_at_end:
            click_hint = tr("Click one to add it to your text.")
        else:
            click_hint = tr("Click one to continue from this word.")
        if frame.masks:
            mask_effect = tr("Your changes moved {moved} of all the probability.", moved=moved)
            return mask_effect if is_at_end else join_sentences(mask_effect, click_hint)
        return click_hint

    def _ask_why(self, row: int) -> None:
        frame = self.store.frame
        if not (frame and frame.focus and frame.focus.predictions):
            return
        predictions = frame.focus.predictions
        unmasked_probs = predictions.probs if predictions.other_text else predictions.baseline_probs
        # Beside B's probabilities, A's unmasked ones are known only if there are no masks.
        is_top = row == unmasked_probs.argmax() and not (predictions.other_text and frame.masks)
        ask_why(
            self.store, frame, frame.focus.predicted_after, [predictions.ids[row]], is_top=is_top
        )

    def _insert_prediction(self, row: int) -> None:
        store = self.store
        frame = self.store.frame
        if not (frame and frame.focus and frame.focus.predictions and store.shows_text_of(frame)):
            return  # these predictions are for a text that has changed since
        prefix_length = frame.focus.predicted_after + 1
        if prefix_length == frame.model_info.max_tokens:
            store.complained.emit(tr("The model's context is full. Shorten the text first."))
            return
        new_ids = [frame.focus.predictions.ids[row]]
        tokens = with_continuation(frame.model_info.tokenizer, frame.tokens, prefix_length, new_ids)
        store.set(store.editable_state().with_tokens(tokens), UndoLabel.PREDICTION)
