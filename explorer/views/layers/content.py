"""What the view says and draws, on screen and in a figure."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from headscope.explorer.panels.finding import Statement
from headscope.explorer.panels.mask_words import token_words
from headscope.explorer.panels.words import (
    as_words,
    percent,
    quoted,
    quoted_at,
    read_in_b,
    side_on_show,
)
from headscope.language import Message, sentences, tr, with_semicolons
from headscope.widgets.base.scales import Array, Scale
from headscope.widgets.charts.layers_figure import LayersData

if TYPE_CHECKING:
    from headscope.explorer.compute.frame import Frame
    from headscope.explorer.views.layers.compute import LayersResult
    from headscope.models.analysis.attribution.layers import Layers

METHOD = Message(
    "A word's share is the length of what the layer's heads write from it, over the sum for all "
    "words. Below the top layer, a chance is by the logit lens: the vector is read as if the "
    "model stopped there. That is only an estimate, and says little in early layers."
)
RISE = 0.02  # a smaller rise in chance is not pointed out


def position_of(layers: Layers) -> int:
    return len(layers.intake[0]) - 1


def said(frame: Frame, result: LayersResult) -> Statement:
    own = result.own
    target = quoted(result.asked.target_label)
    after = quoted(frame.tokens.labels[position_of(own)])
    chance = percent(own.chances[-1])
    if result.in_b:
        in_b = percent(result.in_b.chances[-1])
        headline = tr(
            "After {after}, {answer} ends with {chance} in A, and {in_b} in B.",
            after=after,
            answer=target,
            chance=chance,
            in_b=in_b,
        )
        detail = tr(
            "Pink is taken in more in A, and olive more in B. A bar is A's chance, and a tick B's."
        )
        return Statement(headline, sentences(detail, read_in_b(frame, position_of(own))), METHOD)
    since = max((layer + 1 for layer, rank in enumerate(own.ranks) if rank > 1), default=0)
    if side := side_on_show(frame):
        after = tr("{where}, in {side}", where=after, side=side)
    headline = tr(
        "After {after}, {answer} is the top guess from layer {since} on, and ends with {chance}.",
        after=after,
        answer=target,
        since=since,
        chance=chance,
    )
    if (rank := own.ranks[-1]) > 1:
        headline = tr(
            "After {after}, {answer} ends with {chance}, in place {rank:,}.",
            after=after,
            answer=target,
            chance=chance,
            rank=rank,
        )
    return Statement(headline, _largest_rise(frame, own), METHOD)


def _largest_rise(frame: Frame, own: Layers) -> str:
    rises = np.diff(own.chances)
    words = range(frame.tokens.has_start, position_of(own))
    if not len(rises) or rises.max() < RISE:
        return tr("No layer raises its chance by much.")
    layer = int(rises.argmax()) + 1
    sentence = tr("Its chance rises most in layer {layer}.", layer=layer)
    if words and own.intake[layer, words].any():
        source = quoted_at(frame.tokens, words[int(own.intake[layer, words].argmax())])
        sentence = sentences(
            sentence,
            tr("Of the earlier words, that layer takes in most from {source}.", source=source),
        )
    return sentence


def intake(frame: Frame, result: LayersResult) -> Array:
    """Returns the shares on show. Under A − B, a token that B lacks has its share in A."""
    shares = result.own.intake.copy()
    if result.in_b and frame.pairing:
        at = position_of(result.own)
        there = position_of(result.in_b)
        partners = {n: m for n, m in frame.pairing.partners.items() if n < at and m < there} | {
            at: there
        }
        shares[:, list(partners)] -= result.in_b.intake[:, list(partners.values())]
    return shares


def _standing(chance: str, rank: int, side: str) -> str:
    return (
        tr("{chance} in {side}, in place {rank:,}", chance=chance, side=side, rank=rank)
        if side
        else tr("{chance}, in place {rank:,}", chance=chance, rank=rank)
    )


def picture(frame: Frame, result: LayersResult) -> LayersData:
    own = result.own
    other = result.in_b
    shares = intake(frame, result)
    count = len(frame.tokens)
    width = frame.opened.config.d_model
    target = quoted(result.asked.target_label)

    def describe_intake(layer: int, tokens: range) -> str:
        share = f"{shares[layer, tokens].sum():z.1%}"
        share = tr("{meaning}, A less B", meaning=share) if other else share
        words = token_words(tokens, frame.tokens)
        return tr(
            "Layer {layer}, from {words}\nshare of what it takes in: {share}",
            layer=layer,
            words=words,
            share=share,
        )

    def describe_chance(layer: int) -> str:
        how = (
            tr("The model's own")
            if layer == len(own.ranks) - 1
            else tr("An estimate, by the logit lens")
        )
        texts = {"": own} if other is None else {"A": own, "B": other}
        each = (
            _standing(percent(x.chances[layer]), x.ranks[layer], side) for side, x in texts.items()
        )
        return tr(
            "{answer} after layer {layer}: {chances}\n{how}",
            answer=target,
            layer=layer,
            chances=with_semicolons(each),
            how=how,
        )

    size = f"{count:,} × {width:,} = {count * width:,}"
    return LayersData(
        labels=as_words(frame.tokens)[: position_of(own) + 1],
        intake=shares,
        scale=Scale(max(float(np.abs(shares).max()), 0.01), signed=other is not None),
        chances=own.chances,
        beside=other.chances if other else None,
        titles=(
            tr("What each layer takes in from each word"),
            tr("{answer}, if it stopped there", answer=target),
        ),
        handed=count,
        handed_words=tr("Each layer hands on a block for every token: {size} numbers.", size=size),
        describe_intake=describe_intake,
        describe_chance=describe_chance,
    )
