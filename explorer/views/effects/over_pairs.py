"""What the view says of a whole set of pairs."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from headscope.explorer.compute.results import Summary
from headscope.explorer.compute.scheduler import Task
from headscope.explorer.panels.finding import Statement, duration
from headscope.explorer.panels.study import SPREAD, progress_sentence, with_error
from headscope.explorer.panels.words import adding_up, head_words, quoted
from headscope.explorer.views.effects.choices import Method
from headscope.explorer.views.effects.content import LOCAL, NOTHING, method_of
from headscope.explorer.views.effects.knockout import layers_words
from headscope.widgets.base.scales import signed

if TYPE_CHECKING:
    from headscope.explorer.compute.frame import Frame
    from headscope.explorer.compute.results import StudyResult

HEADLINES = {
    Method.DIRECT: "{what} has the largest direct effect: it works",
    Method.ZERO: "switching off {what} matters most: that works",
    Method.MEAN: "giving {what} its mean matters most: that works",
    Method.PATCH: "taking {what} from B matters most: that works",
    Method.TOKENS: "taking {what} from B matters most: that works",
    Method.KNOCKOUT: "hiding {what} matters most: that works",
}
LINED_UP = (
    "The texts are lined up at their ends, and a place is named for a token that all have there."
)
OWN = (
    "A text's own part is all between the start and the end that the texts share. A cell is the "
    "change in the answer's chance, less any in the rival's."
)


def unit(frame: Frame) -> str:
    return "points of percent" if method_of(frame) is Method.KNOCKOUT else "logits"


def said(frame: Frame, study: StudyResult) -> Statement:
    detail, method = progress_sentence(study), method_of(frame)
    if Task.VIEW in frame.stopped:
        return Statement(
            "The study waits to be started.", f"It takes about {duration(study.seconds)}. {detail}"
        )
    if not study.done:
        return Statement("Studying the pairs…" if study.usable else "No pair can be used.", detail)
    mean, heads = study.effect.mean, frame.opened.config.heads
    cell = next(iter(study.ranked), None)
    if cell is None or abs(mean[cell]) < NOTHING:
        return Statement(f"No {'token' if study.places else 'head'} makes a difference.", detail)
    effects = study.effects[:, *cell]
    agreeing = f"{(effects * mean[cell] > 0).sum()} of {np.isfinite(effects).sum()} pairs"
    detail = f"It does so in {agreeing}. {detail}"
    if is_mlp := not study.places and cell[1] == heads:
        head = next(each for each in study.ranked if each[1] < heads)
        detail += f" Of the heads, {head_words(head)} comes first."
    has_sets = any(isinstance(x, tuple) for row in study.rows.values() for x in row[2:])
    detail += f" {LOCAL}" * (has_sets and method is Method.DIRECT)
    what = f"MLP {cell[0]}" if is_mlp else _what(study, cell, method)
    way = "for" if mean[cell] > 0 else "against"
    statistics = f"Its mean effect is {with_error(study.effect, cell)} {unit(frame)}. {SPREAD}"
    headline = f"Over the pairs, {HEADLINES[method].format(what=what)} {way} the answer."
    return Statement(headline, detail, f"{statistics} {_more(frame, study)}")


def _what(study: StudyResult, cell: tuple[int, int], method: Method) -> str:
    if study.places is None:
        return head_words(cell)
    layers, label = layers_words(study.places[0][cell[0]]), study.places[1][cell[1]]
    if method is Method.KNOCKOUT and cell[1] == len(study.places[1]) - 1:
        return f"each text's own part in {layers}"
    if label == "last":
        return f"the last token in {layers}"
    return f"{f'the token {label}' if label.endswith(' back') else quoted(label)} in {layers}"


def _more(frame: Frame, study: StudyResult) -> str:
    lead, other = Summary.of(study.metrics).mean.tolist()
    text = f"The mean lead is {signed(lead)} logits in A"
    if method_of(frame) is Method.DIRECT:
        heads, rest = adding_up(
            lead, float(study.effect.mean[:, : frame.opened.config.heads].sum())
        )
        text += f", {heads} from the heads and {rest} from the rest"
    text += "." if np.isnan(other) else f", and {signed(other)} in B."
    text += f" {LINED_UP}" * bool(study.places)
    return text + f" {OWN}" * (method_of(frame) is Method.KNOCKOUT)
