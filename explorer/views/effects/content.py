"""What the view says and draws, on screen and in a figure."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from headscope.explorer.compute.scheduler import Task
from headscope.explorer.panels.finding import Statement, duration
from headscope.explorer.panels.head_map import head_heat, layer_names
from headscope.explorer.panels.question import chance_sentence, favours, lead_sentence
from headscope.explorer.panels.words import adding_up, head_words, quoted_at
from headscope.explorer.views.effects import knockout
from headscope.explorer.views.effects.choices import EffectsChoices, Method
from headscope.language import Message, labelled, sentences, tr
from headscope.widgets.base.scales import Array, Scale, precise, signed
from headscope.widgets.charts.heatmap_figure import Cell, HeatData

if TYPE_CHECKING:
    from headscope.explorer.compute.frame import Frame
    from headscope.explorer.views.effects.compute import EffectsResult

NOTHING = 0.005  # logits; it would print as 0.00
MEANINGS = {
    Method.DIRECT: Message("direct effect"),
    Method.ZERO: Message("change if zeroed"),
    Method.MEAN: Message("change with its mean"),
    Method.PATCH: Message("change if taken from B"),
    Method.TOKENS: Message("change if taken from B"),
    Method.KNOCKOUT: Message("change in chance"),
}
LOCAL = Message(
    "With a set of answers this is a local linear split: it holds only for small changes."
)
HEADLINES = {
    Method.DIRECT: Message("Of the heads, {head} has the largest direct effect: it {does}."),
    Method.ZERO: Message("Of the heads, switching off {head} matters most: that {does}."),
    Method.MEAN: Message("Of the heads, giving {head} its mean matters most: that {does}."),
    Method.PATCH: Message("Of the heads, taking {head} from B matters most: that {does}."),
}


def method_of(frame: Frame) -> Method:
    return frame.state.of(EffectsChoices).method


def heat(frame: Frame, values: Array | None) -> HeatData:
    config = frame.opened.config
    method = method_of(frame)
    if method is not Method.TOKENS:
        shape = config.n_layers, config.n_heads + bool(config.d_mlp)
        known = np.full(shape, np.nan, np.float32) if values is None else values[:, : shape[1]]
        return head_heat(frame, known, MEANINGS[method])
    cells = (
        np.full((config.n_layers, len(frame.a)), np.nan, np.float32) if values is None else values
    )
    paired = frame.pairing.partners if frame.pairing else {}

    def describe(cell: Cell) -> str:
        number = tr("not known yet") if np.isnan(cells[cell]) else precise(cells[cell])
        effect = (
            labelled(MEANINGS[method], number) if cell[1] in paired else tr("B has no such token")
        )
        return tr(
            "Token {number}: {word}, entering layer {layer}\n{effect}",
            number=cell[1],
            word=frame.a.labels[cell[1]],
            layer=cell[0],
            effect=effect,
        )

    unpaired = frozenset(range(len(frame.a))).difference(paired)
    scale = Scale.fitting(np.nan_to_num(cells))
    return HeatData(cells, scale, layer_names(frame), frame.a.labels, describe, absent=unpaired)


def said(frame: Frame, effects: EffectsResult) -> Statement:
    detail = chance_sentence(frame, effects.asked)
    lead = lead_sentence(effects.asked)
    if Task.VIEW in frame.stopped:
        detail = sentences(
            detail,
            tr("Trying them all takes about {duration}.", duration=duration(effects.seconds)),
        )
        return Statement(tr("Press Start to try each in turn."), detail, lead)
    if effects.knockouts and not np.isnan(effects.knockouts.after).any():
        return Statement(knockout.headline(frame, effects.asked, effects.knockouts), detail, lead)
    if effects.values is None or np.isnan(effects.values).any():
        return Statement(tr("Trying each in turn…"), detail, lead)
    if effects.unpaired:
        headline = tr("Some tokens are unpaired, so this misses what happens at them.")
        return Statement(headline, detail, lead)
    if method_of(frame) is Method.TOKENS:
        return Statement(_handover(frame, effects.values), detail, lead)
    heads = effects.values[:, :-1]
    mlps = effects.values[:, -1]
    head = _strongest(heads)
    mlp = int(np.abs(mlps).argmax())
    if abs(mlps[mlp]) > max(abs(heads[head]), NOTHING):
        detail = sentences(detail, tr("MLP {mlp} matters more than any head.", mlp=mlp))
    if effects.asked.has_set and method_of(frame) is Method.DIRECT:
        detail = sentences(detail, LOCAL)
    if abs(heads[head]) < NOTHING:
        return Statement(tr("No head makes a difference here."), detail, lead)
    does = favours(effects.asked, heads[head])
    headline = HEADLINES[method_of(frame)].filled(head=head_words(head), does=does)
    return Statement(
        headline,
        detail,
        sentences(
            lead,
            tr(
                "The effect of {head} is {effect}.",
                head=head_words(head),
                effect=signed(heads[head]),
            ),
        ),
    )


def sum_sentence(effects: EffectsResult) -> str:
    """Returns a sentence on how the direct effects add up to the lead."""
    assert effects.values is not None
    lead = effects.asked.lead
    cells = effects.values
    heads, mlps, rest = adding_up(lead, float(cells[:, :-1].sum()), float(cells[:, -1].sum()))
    others = tr("the input embedding and the biases")
    if effects.asked.has_set:
        others = tr("the input embedding, the biases and what a linear split leaves out")
    return tr(
        "The heads write {heads}, the MLPs {mlps}, and {others} {rest}. Together that is the "
        "lead, {lead}.",
        heads=heads,
        mlps=mlps,
        others=others,
        rest=rest,
        lead=signed(lead),
    )


def _strongest(values: Array) -> Cell:
    return divmod(int(np.abs(values).argmax()), len(values[0]))


def _handover(frame: Frame, values: Array) -> str:
    """Returns a sentence on which token holds the difference, from layer to layer."""
    if np.abs(values).max() < NOTHING:
        return tr("No token makes a difference here.")
    holders = np.abs(values).argmax(1).tolist()
    first, last = (quoted_at(frame.a, holders[n]) for n in (0, -1))
    if len(set(holders)) == 1:
        return tr("In every layer, taking {first} from B matters the most.", first=first)
    since = max(n for n, token in enumerate(holders) if token != holders[-1]) + 1
    return tr(
        "At the input, {first} matters the most. From layer {since} on, {last} does.",
        first=first,
        since=since,
        last=last,
    )
