"""The view's text for a study of a whole set of pairs."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from headscope.explorer.compute.scheduler import Task
from headscope.explorer.panels.finding import Statement, format_duration
from headscope.explorer.panels.study import SPREAD, progress_sentence, with_error
from headscope.explorer.panels.words import format_parts_of_sum, head_words, quoted
from headscope.explorer.views.effects.choices import Method
from headscope.explorer.views.effects.content import LINEAR_SPLIT_NOTE, MIN_EFFECT, current_method
from headscope.explorer.views.effects.knockout import layers_text
from headscope.language import Message, join_sentences, tr
from headscope.models.analysis.studies.summary import Summary
from headscope.widgets.base.scales import format_signed

if TYPE_CHECKING:
    from headscope.explorer.compute.frame import Frame
    from headscope.explorer.compute.results import StudyResult

HEADLINES = {
    Method.DIRECT: Message("Over the pairs, {what} has the largest direct effect: it works {way}."),
    Method.ZERO: Message("Over the pairs, switching off {what} matters most: that works {way}."),
    Method.MEAN: Message("Over the pairs, giving {what} its mean matters most: that works {way}."),
    Method.PATCH: Message("Over the pairs, taking {what} from B matters most: that works {way}."),
    Method.TOKENS: Message("Over the pairs, taking {what} from B matters most: that works {way}."),
    Method.KNOCKOUT: Message("Over the pairs, hiding {what} matters most: that works {way}."),
}
ALIGNMENT_NOTE = Message(
    "The texts are lined up at their ends, and a place is named for a token that all have there."
)
KNOCKOUT_NOTE = Message(
    "A text's own part is all between the start and the end that the texts share. A cell is the "
    "change in the answer's chance, less any in the rival's."
)


def unit(frame: Frame) -> str:
    return tr("points of percent") if current_method(frame) is Method.KNOCKOUT else tr("logits")


def statement(frame: Frame, study: StudyResult) -> Statement:
    detail = progress_sentence(study)
    method = current_method(frame)
    if Task.VIEW in frame.stopped:
        return Statement(
            tr("The study waits to be started."),
            tr(
                "It takes about {duration}. {detail}",
                duration=format_duration(study.seconds),
                detail=detail,
            ),
        )
    if not study.done:
        return Statement(
            tr("Studying the pairs…") if study.usable else tr("No pair can be used."), detail
        )
    mean = study.effect.mean
    n_heads = frame.model_info.config.n_heads
    cell = next(iter(study.ranked), None)
    if cell is None or abs(mean[cell]) < MIN_EFFECT:
        if study.places:
            return Statement(tr("No token makes a difference."), detail)
        if method is Method.DIRECT and study.has_long_answer:
            return Statement(tr("No head makes a difference to the first token."), detail)
        return Statement(tr("No head makes a difference."), detail)
    effects = study.effects[:, *cell]
    n_agreeing = (effects * mean[cell] > 0).sum()
    n_measured = np.isfinite(effects).sum()
    detail = join_sentences(
        tr("It does so in {agreeing} of {total} pairs.", agreeing=n_agreeing, total=n_measured),
        detail,
    )
    layer, column = cell
    is_mlp = not study.places and column == n_heads
    top_head_text = ""
    if is_mlp:
        top_head = next((layer, column) for layer, column in study.ranked if column < n_heads)
        top_head_text = _mean_effect_text(frame, study, top_head, head_words(top_head))
        detail = join_sentences(
            detail, tr("Of the heads, {head} comes first.", head=head_words(top_head))
        )
    if method is Method.DIRECT and _has_answer_sets(study):
        detail = join_sentences(detail, LINEAR_SPLIT_NOTE)
    cell_name = f"MLP {layer}" if is_mlp else _cell_name(study, cell, method)
    direction = tr("for the answer") if mean[cell] > 0 else tr("against the answer")
    statistics = join_sentences(
        _mean_effect_text(frame, study, cell, cell_name), top_head_text, SPREAD
    )
    headline = HEADLINES[method].filled(what=cell_name, way=direction)
    return Statement(headline, detail, join_sentences(statistics, _study_notes(frame, study)))


def _has_answer_sets(study: StudyResult) -> bool:
    """Whether any pair's target or rival is a set of tokens."""
    return any(
        isinstance(target, tuple) or isinstance(rival, tuple)
        for _, _, target, rival in study.rows.values()
    )


def _mean_effect_text(
    frame: Frame, study: StudyResult, cell: tuple[int, int], cell_name: str
) -> str:
    return tr(
        "The mean effect of {what} is {effect} {unit}.",
        what=cell_name,
        effect=with_error(study.effect, cell),
        unit=unit(frame),
    )


def _cell_name(study: StudyResult, cell: tuple[int, int], method: Method) -> str:
    if study.places is None:
        return head_words(cell)
    row, column = cell
    windows, labels = study.places
    layers = layers_text(windows[row])
    label = labels[column]
    if method is Method.KNOCKOUT and column == len(labels) - 1:
        return tr("each text's own part in {layers}", layers=layers)
    if label == "last":
        return tr("the last token in {layers}", layers=layers)
    if isinstance(label, Message):  # it names a distance, where the texts share no token
        return tr("the token {distance} in {layers}", distance=label, layers=layers)
    return tr("{word} in {layers}", word=quoted(label), layers=layers)


def _study_notes(frame: Frame, study: StudyResult) -> str:
    """Returns the mean logit differences, and notes on how to read the cells."""
    logit_diff_a, logit_diff_b = Summary.of(study.metrics).mean.tolist()
    if np.isnan(logit_diff_b):
        text = tr("The mean lead is {lead} logits in A.", lead=format_signed(logit_diff_a))
    else:
        text = tr(
            "The mean lead is {lead} logits in A, and {other} in B.",
            lead=format_signed(logit_diff_a),
            other=format_signed(logit_diff_b),
        )
    if current_method(frame) is Method.DIRECT and not study.has_long_answer:
        head_effects = study.effect.mean[:, : frame.model_info.config.n_heads]
        heads, rest = format_parts_of_sum(logit_diff_a, float(head_effects.sum()))
        text = join_sentences(
            text,
            tr("In A, {heads} is from the heads and {rest} from the rest.", heads=heads, rest=rest),
        )
    is_knockout = current_method(frame) is Method.KNOCKOUT
    return join_sentences(
        text, ALIGNMENT_NOTE if study.places else "", KNOCKOUT_NOTE if is_knockout else ""
    )
