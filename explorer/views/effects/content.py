"""The view's text and charts, for the screen and for figures."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from headscope.explorer.compute.scheduler import Task
from headscope.explorer.panels.finding import Statement, format_duration
from headscope.explorer.panels.head_map import head_heat, layer_names
from headscope.explorer.panels.question import favours, logit_diff_sentence, probability_sentence
from headscope.explorer.panels.words import (
    format_parts_of_sum,
    head_words,
    quoted_at,
    short_head_name,
)
from headscope.explorer.views.effects import knockout
from headscope.explorer.views.effects.choices import EffectsChoices, Method
from headscope.language import Message, join_sentences, labelled, tr
from headscope.models.heads import Head
from headscope.widgets.base.scales import Array, Scale, format_precise, format_signed
from headscope.widgets.charts.columns import Bars, Column, Numbers, Texts
from headscope.widgets.charts.heatmap_figure import Cell, HeatData

if TYPE_CHECKING:
    from headscope.explorer.compute.frame import Frame
    from headscope.explorer.views.effects.compute import EffectsResult

MIN_EFFECT = 0.005  # logits; a smaller effect would print as 0.00
VALUE_NAMES = {
    Method.DIRECT: Message("direct effect"),
    Method.ZERO: Message("change if switched off"),
    Method.MEAN: Message("change with its mean"),
    Method.PATCH: Message("change if taken from B"),
    Method.TOKENS: Message("change if taken from B"),
    Method.KNOCKOUT: Message("change in chance"),
}
LINEAR_SPLIT_NOTE = Message(
    "With a set of answers this is a local linear split: it holds only for small changes."
)
HEADLINES = {
    Method.DIRECT: Message("Of the heads, {head} has the largest direct effect: it {does}."),
    Method.ZERO: Message("Of the heads, switching off {head} matters most: that {does}."),
    Method.MEAN: Message("Of the heads, giving {head} its mean matters most: that {does}."),
    Method.PATCH: Message("Of the heads, taking {head} from B matters most: that {does}."),
}


def current_method(frame: Frame) -> Method:
    return frame.state.of(EffectsChoices).method


def heatmap_data(frame: Frame, values: Array | None) -> HeatData:
    """Returns the effects by layer and head, or by layer and token. With no values it is blank."""
    config = frame.model_info.config
    method = current_method(frame)
    if method is not Method.TOKENS:
        n_columns = config.n_heads + 1 if config.d_mlp else config.n_heads
        if values is None:
            values = np.full((config.n_layers, n_columns), np.nan, np.float32)
        return head_heat(frame, values[:, :n_columns], VALUE_NAMES[method])
    cells = (
        np.full((config.n_layers, len(frame.a)), np.nan, np.float32) if values is None else values
    )
    paired = frame.pairing.partners if frame.pairing else {}

    def describe(cell: Cell) -> str:
        layer, position = cell
        if position in paired:
            number = tr("not known yet") if np.isnan(cells[cell]) else format_precise(cells[cell])
            effect: str = labelled(VALUE_NAMES[method], number)
        else:
            effect = tr("B has no such token")
        return tr(
            "Token {number}: {word}, entering layer {layer}\n{effect}",
            number=position,
            word=frame.a.labels[position],
            layer=layer,
            effect=effect,
        )

    unpaired = frozenset(range(len(frame.a))).difference(paired)
    scale = Scale.fitting(np.nan_to_num(cells))
    return HeatData(cells, scale, layer_names(frame), frame.a.labels, describe, absent=unpaired)


def statement(frame: Frame, result: EffectsResult) -> Statement:
    detail = probability_sentence(frame, result.question)
    statistics = logit_diff_sentence(result.question)
    if Task.VIEW in frame.stopped:
        detail = join_sentences(
            detail,
            tr("Trying them all takes about {duration}.", duration=format_duration(result.seconds)),
        )
        return Statement(tr("Press Start to try each in turn."), detail, statistics)
    if result.knockouts and not np.isnan(result.knockouts.after).any():
        return Statement(
            knockout.headline(frame, result.question, result.knockouts), detail, statistics
        )
    if result.values is None or np.isnan(result.values).any():
        return Statement(tr("Trying each in turn…"), detail, statistics)
    if result.unpaired_note:
        headline = tr("Some tokens are unpaired, so this misses what happens at them.")
        return Statement(headline, detail, statistics)
    if current_method(frame) is Method.TOKENS:
        return Statement(_token_patching_headline(frame, result.values), detail, statistics)
    head_effects = result.values[:, :-1]
    mlp_effects = result.values[:, -1]
    top_head = _strongest_cell(head_effects)
    top_mlp = int(np.abs(mlp_effects).argmax())
    if abs(mlp_effects[top_mlp]) > max(abs(head_effects[top_head]), MIN_EFFECT):
        detail = join_sentences(detail, tr("MLP {mlp} matters more than any head.", mlp=top_mlp))
    if result.question.has_set and current_method(frame) is Method.DIRECT:
        detail = join_sentences(detail, LINEAR_SPLIT_NOTE)
    if abs(head_effects[top_head]) < MIN_EFFECT:
        return Statement(tr("No head makes a difference here."), detail, statistics)
    direction_text = favours(result.question, head_effects[top_head])
    headline = HEADLINES[current_method(frame)].filled(
        head=head_words(top_head), does=direction_text
    )
    effect_text = tr(
        "The effect of {head} is {effect}.",
        head=head_words(top_head),
        effect=format_signed(head_effects[top_head]),
    )
    return Statement(headline, detail, join_sentences(statistics, effect_text))


def sum_sentence(result: EffectsResult) -> str:
    """Returns a sentence on how the direct effects add up to the logit difference."""
    assert result.values is not None
    logit_diff = result.question.logit_diff
    cells = result.values
    heads, mlps, rest = format_parts_of_sum(
        logit_diff, float(cells[:, :-1].sum()), float(cells[:, -1].sum())
    )
    if result.question.has_set:
        rest_name = tr("the input embedding, the biases and what a linear split leaves out")
    else:
        rest_name = tr("the input embedding and the biases")
    return tr(
        "The heads write {heads}, the MLPs {mlps}, and {others} {rest}. Together that is the "
        "lead, {lead}.",
        heads=heads,
        mlps=mlps,
        others=rest_name,
        rest=rest,
        lead=format_signed(logit_diff),
    )


def _strongest_cell(values: Array) -> Cell:
    return divmod(int(np.abs(values).argmax()), len(values[0]))


def _token_patching_headline(frame: Frame, values: Array) -> str:
    """Returns a sentence on which token's residual holds the difference, layer by layer."""
    if np.abs(values).max() < MIN_EFFECT:
        return tr("No token makes a difference here.")
    top_positions = np.abs(values).argmax(1).tolist()  # the most important position in each layer
    first = quoted_at(frame.a, top_positions[0])
    last = quoted_at(frame.a, top_positions[-1])
    if len(set(top_positions)) == 1:
        return tr("In every layer, taking {first} from B matters the most.", first=first)
    final_position = top_positions[-1]
    earlier_layers = [
        layer for layer, position in enumerate(top_positions) if position != final_position
    ]
    return tr(
        "At the input, {first} matters the most. From layer {since} on, {last} does.",
        first=first,
        since=max(earlier_layers) + 1,
        last=last,
    )


def ranking(frame: Frame, values: Array) -> tuple[list[Head], list[Column]]:
    """Returns the heads that are measured, by the size of their effects, and a table of them."""
    effects = values[:, : frame.model_info.config.n_heads]
    n_measured = (~np.isnan(effects)).sum()  # the others are NaN, which sorts last
    order = np.argsort(-np.abs(effects), axis=None, kind="stable")[:n_measured]
    heads = [divmod(index, effects.shape[1]) for index in order.tolist()]
    ranked = effects.ravel()[order]
    value_name = VALUE_NAMES[current_method(frame)]
    return heads, [
        Texts([short_head_name(head) for head in heads], title=tr("head"), width=52),
        Bars(ranked, value_name, Scale.fitting(ranked), share=1),
        Numbers(ranked, value_name, format_signed, title=tr("effect"), width=42),
    ]
