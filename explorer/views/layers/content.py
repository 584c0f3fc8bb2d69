"""What the view says and draws, on screen and in a figure."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from headscope.explorer.panels.finding import Statement
from headscope.explorer.panels.mask_words import token_words
from headscope.explorer.panels.words import as_words, in_text, percent, quoted, read_in_b
from headscope.widgets.base.scales import Array, Scale
from headscope.widgets.charts.layers_figure import LayersData

if TYPE_CHECKING:
    from headscope.explorer.compute.frame import Frame
    from headscope.explorer.views.layers.compute import LayersResult
    from headscope.models.analysis.attribution.layers import Layers

METHOD = (
    "A word's share is the length of what the layer's heads write from it, over the sum for all "
    "words. Below the top layer, a chance is by the logit lens: the vector is read as if the model "
    "stopped there. That is only an estimate, and says little in early layers."
)
RISE = 0.02  # a smaller rise in chance is not pointed out


def position_of(layers: Layers) -> int:
    return len(layers.intake[0]) - 1


def said(frame: Frame, result: LayersResult) -> Statement:
    own, target = result.own, quoted(result.asked.target_label)
    after, chance = quoted(frame.tokens.labels[position_of(own)]), percent(own.chances[-1])
    if result.in_b:
        in_b = percent(result.in_b.chances[-1])
        headline = f"After {after}, {target} ends with {chance} in A, and {in_b} in B."
        detail = (
            "Pink is taken in more in A, and olive more in B. A bar is A's chance, and a tick B's."
        )
        return Statement(headline, detail + read_in_b(frame, position_of(own)), METHOD)
    since = max((layer + 1 for layer, rank in enumerate(own.ranks) if rank > 1), default=0)
    ends = f"is the top guess from layer {since} on, and ends with {chance}"
    if own.ranks[-1] > 1:
        ends = f"ends with {chance}, in place {own.ranks[-1]:,}"
    return Statement(
        f"After {after}{in_text(frame)}, {target} {ends}.", _largest_rise(frame, own), METHOD
    )


def _largest_rise(frame: Frame, own: Layers) -> str:
    rises, words = np.diff(own.chances), range(frame.tokens.has_start, position_of(own))
    if not len(rises) or rises.max() < RISE:
        return "No layer raises its chance by much."
    layer = int(rises.argmax()) + 1
    sentence = f"Its chance rises most in layer {layer}."
    if words and own.intake[layer, words].any():
        source = quoted(frame.tokens.labels[words[int(own.intake[layer, words].argmax())]])
        sentence += f" Of the earlier words, that layer takes in most from {source}."
    return sentence


def intake(frame: Frame, result: LayersResult) -> Array:
    """Returns the shares on show. Under A − B, a token that B lacks has its share in A."""
    shares = result.own.intake.copy()
    if result.in_b and frame.pairing:
        at, there = position_of(result.own), position_of(result.in_b)
        partners = {n: m for n, m in frame.pairing.partners.items() if n < at and m < there} | {
            at: there
        }
        shares[:, list(partners)] -= result.in_b.intake[:, list(partners.values())]
    return shares


def picture(frame: Frame, result: LayersResult) -> LayersData:
    own, other, shares = result.own, result.in_b, intake(frame, result)
    count, width, target = (
        len(frame.tokens),
        frame.opened.config.width,
        quoted(result.asked.target_label),
    )

    def describe_intake(layer: int, tokens: range) -> str:
        share = f"{shares[layer, tokens].sum():z.1%}" + ", A less B" * bool(other)
        words = token_words(tokens, frame.tokens)
        return f"Layer {layer}, from {words}\nshare of what it takes in: {share}"

    def describe_chance(layer: int) -> str:
        how = "The model's own" if layer == len(own.ranks) - 1 else "An estimate, by the logit lens"
        texts = {"": own} if other is None else {" in A": own, " in B": other}
        each = (
            f"{percent(x.chances[layer])}{where}, in place {x.ranks[layer]:,}"
            for where, x in texts.items()
        )
        return f"{target} after layer {layer}: {'; '.join(each)}\n{how}"

    size = f"{count:,} × {width:,} = {count * width:,}"
    return LayersData(
        labels=as_words(frame.tokens)[: position_of(own) + 1],
        intake=shares,
        scale=Scale(max(float(np.abs(shares).max()), 0.01), signed=other is not None),
        chances=own.chances,
        beside=other.chances if other else None,
        titles=("What each layer takes in from each word", f"{target}, if it stopped there"),
        handed=count,
        handed_words=f"Each layer hands on a block for every token: {size} numbers.",
        describe_intake=describe_intake,
        describe_chance=describe_chance,
    )
