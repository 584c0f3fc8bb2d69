"""What the view says of a whole set of pairs."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from headscope.explorer.compute.scheduler import Task
from headscope.explorer.panels.finding import Statement, duration
from headscope.explorer.panels.study import SPREAD, progress_sentence, with_error
from headscope.explorer.panels.words import adding_up, head_words, quoted
from headscope.explorer.views.effects.choices import Method
from headscope.explorer.views.effects.content import LOCAL, NOTHING, method_of
from headscope.explorer.views.effects.knockout import layers_words
from headscope.language import Message, sentences, tr
from headscope.models.analysis.studies.summary import Summary
from headscope.widgets.base.scales import signed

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
LINED_UP = Message(
    "The texts are lined up at their ends, and a place is named for a token that all have there."
)
OWN = Message(
    "A text's own part is all between the start and the end that the texts share. A cell is the "
    "change in the answer's chance, less any in the rival's."
)


def unit(frame: Frame) -> str:
    return tr("points of percent") if method_of(frame) is Method.KNOCKOUT else tr("logits")


def said(frame: Frame, study: StudyResult) -> Statement:
    detail = progress_sentence(study)
    method = method_of(frame)
    if Task.VIEW in frame.stopped:
        return Statement(
            tr("The study waits to be started."),
            tr(
                "It takes about {duration}. {detail}",
                duration=duration(study.seconds),
                detail=detail,
            ),
        )
    if not study.done:
        return Statement(
            tr("Studying the pairs…") if study.usable else tr("No pair can be used."), detail
        )
    mean = study.effect.mean
    heads = frame.opened.config.n_heads
    cell = next(iter(study.ranked), None)
    if cell is None or abs(mean[cell]) < NOTHING:
        none = (
            tr("No token makes a difference.")
            if study.places
            else tr("No head makes a difference.")
        )
        return Statement(none, detail)
    effects = study.effects[:, *cell]
    agreeing = (effects * mean[cell] > 0).sum()
    total = np.isfinite(effects).sum()
    detail = sentences(
        tr("It does so in {agreeing} of {total} pairs.", agreeing=agreeing, total=total), detail
    )
    of_head = ""
    if is_mlp := not study.places and cell[1] == heads:
        head = next(each for each in study.ranked if each[1] < heads)
        of_head = _mean_effect(frame, study, head, head_words(head))
        detail = sentences(detail, tr("Of the heads, {head} comes first.", head=head_words(head)))
    has_sets = any(isinstance(x, tuple) for row in study.rows.values() for x in row[2:])
    detail = sentences(detail, LOCAL if has_sets and method is Method.DIRECT else "")
    what = f"MLP {cell[0]}" if is_mlp else _what(study, cell, method)
    way = tr("for the answer") if mean[cell] > 0 else tr("against the answer")
    statistics = sentences(_mean_effect(frame, study, cell, what), of_head, SPREAD)
    headline = HEADLINES[method].filled(what=what, way=way)
    return Statement(headline, detail, sentences(statistics, _more(frame, study)))


def _mean_effect(frame: Frame, study: StudyResult, cell: tuple[int, int], what: str) -> str:
    return tr(
        "The mean effect of {what} is {effect} {unit}.",
        what=what,
        effect=with_error(study.effect, cell),
        unit=unit(frame),
    )


def _what(study: StudyResult, cell: tuple[int, int], method: Method) -> str:
    if study.places is None:
        return head_words(cell)
    layers = layers_words(study.places[0][cell[0]])
    label = study.places[1][cell[1]]
    if method is Method.KNOCKOUT and cell[1] == len(study.places[1]) - 1:
        return tr("each text's own part in {layers}", layers=layers)
    if label == "last":
        return tr("the last token in {layers}", layers=layers)
    if isinstance(label, Message):  # it names a distance, where the texts share no token
        return tr("the token {distance} in {layers}", distance=label, layers=layers)
    return tr("{word} in {layers}", word=quoted(label), layers=layers)


def _more(frame: Frame, study: StudyResult) -> str:
    lead, other = Summary.of(study.metrics).mean.tolist()
    text = tr("The mean lead is {lead} logits in A.", lead=signed(lead))
    if not np.isnan(other):
        text = tr(
            "The mean lead is {lead} logits in A, and {other} in B.",
            lead=signed(lead),
            other=signed(other),
        )
    if method_of(frame) is Method.DIRECT:
        heads, rest = adding_up(
            lead, float(study.effect.mean[:, : frame.opened.config.n_heads].sum())
        )
        text = sentences(
            text,
            tr("In A, {heads} is from the heads and {rest} from the rest.", heads=heads, rest=rest),
        )
    is_knockout = method_of(frame) is Method.KNOCKOUT
    return sentences(text, LINED_UP if study.places else "", OWN if is_knockout else "")
