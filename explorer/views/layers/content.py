"""The Layers view's statement and chart, which the panel and the figure share."""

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
from headscope.language import Message, join_sentences, join_with_semicolons, tr
from headscope.widgets.base.scales import Array, Scale
from headscope.widgets.charts.layers_figure import LayersData

if TYPE_CHECKING:
    from headscope.explorer.compute.frame import Frame
    from headscope.explorer.views.layers.compute import LayersResult
    from headscope.models.analysis.attribution.layers import LayerSummary

METHOD = Message(
    "A word's share is the length of what the layer's heads write from it, over the sum for all "
    "words. Resting is not counted. Below the top layer, a chance is by the logit lens: the "
    "vector is read as if the model stopped there. That is only an estimate, and says little in "
    "early layers."
)
MIN_NOTABLE_RISE = 0.02  # a smaller rise in probability is not pointed out


def query_position(layers: LayerSummary) -> int:
    """Returns the position at which the layers were read, the last that has a share."""
    return len(layers.contribution_norms[0]) - 1


def statement(frame: Frame, result: LayersResult) -> Statement:
    layers = result.own
    position = query_position(layers)
    target = quoted(result.question.target_label)
    query_label = quoted(frame.tokens.labels[position])
    final_prob = percent(layers.probs[-1])
    if result.in_b:
        headline = tr(
            "After {after}, {answer} ends with {chance} in A, and {in_b} in B.",
            after=query_label,
            answer=target,
            chance=final_prob,
            in_b=percent(result.in_b.probs[-1]),
        )
        detail = tr(
            "Pink is taken in more in A, and olive more in B. A bar is A's chance, and a tick B's."
        )
        return Statement(headline, join_sentences(detail, read_in_b(frame, position)), METHOD)
    if side := side_on_show(frame):
        query_label = tr("{where}, in {side}", where=query_label, side=side)
    final_rank = layers.ranks[-1]
    if final_rank > 1:
        headline = tr(
            "After {after}, {answer} ends with {chance}, in place {rank:,}.",
            after=query_label,
            answer=target,
            chance=final_prob,
            rank=final_rank,
        )
    else:
        top_since_layer = max(
            (layer + 1 for layer, rank in enumerate(layers.ranks) if rank > 1), default=0
        )
        headline = tr(
            "After {after}, {answer} is the top guess from layer {since} on, and ends with "
            "{chance}.",
            after=query_label,
            answer=target,
            since=top_since_layer,
            chance=final_prob,
        )
    return Statement(headline, _describe_largest_rise(frame, layers), METHOD)


def _describe_largest_rise(frame: Frame, layers: LayerSummary) -> str:
    """Names the layer that raises the answer's probability most, and its main source token."""
    rises = np.diff(layers.probs)
    if not len(rises) or rises.max() < MIN_NOTABLE_RISE:
        return tr("No layer raises its chance by much.")
    layer = int(rises.argmax()) + 1
    sentence = tr("Its chance rises most in layer {layer}.", layer=layer)
    from_earlier = layers.contribution_norms[layer, :-1]
    if from_earlier.any():
        source = quoted_at(frame.tokens, int(from_earlier.argmax()))
        sentence = join_sentences(
            sentence,
            tr("Of the earlier words, that layer takes in most from {source}.", source=source),
        )
    return sentence


def token_shares(frame: Frame, result: LayersResult) -> Array:
    """Returns [n_layers, position + 1]: each token's share of each layer's head outputs.

    Under A − B these are differences, and a token that B lacks has its share in A.
    """
    shares = result.own.contribution_norms.copy()
    if result.in_b and frame.pairing:
        query_a = query_position(result.own)
        query_b = query_position(result.in_b)
        a_to_b = {
            position_a: position_b
            for position_a, position_b in frame.pairing.partners.items()
            if position_a < query_a and position_b < query_b
        }
        a_to_b[query_a] = query_b
        shares[:, list(a_to_b)] -= result.in_b.contribution_norms[:, list(a_to_b.values())]
    return shares


def _describe_prob_and_rank(layers: LayerSummary, layer: int, side: str = "") -> str:
    prob = percent(layers.probs[layer])
    rank = layers.ranks[layer]
    if side:
        return tr("{chance} in {side}, in place {rank:,}", chance=prob, side=side, rank=rank)
    return tr("{chance}, in place {rank:,}", chance=prob, rank=rank)


def chart_data(frame: Frame, result: LayersResult) -> LayersData:
    layers = result.own
    layers_b = result.in_b
    shares = token_shares(frame, result)
    n_tokens = len(frame.tokens)
    d_model = frame.model_info.config.d_model
    target = quoted(result.question.target_label)

    def share_tooltip(layer: int, positions: range) -> str:
        share = f"{shares[layer, positions].sum():z.1%}"
        if layers_b:
            share = tr("{meaning}, A less B", meaning=share)
        return tr(
            "Layer {layer}, from {words}\nshare of what it takes in: {share}",
            layer=layer,
            words=token_words(positions, frame.tokens),
            share=share,
        )

    def prob_tooltip(layer: int) -> str:
        is_last_layer = layer == len(layers.ranks) - 1
        method = tr("The model's own") if is_last_layer else tr("An estimate, by the logit lens")
        if layers_b is None:
            descriptions = [_describe_prob_and_rank(layers, layer)]
        else:
            descriptions = [
                _describe_prob_and_rank(layers, layer, "A"),
                _describe_prob_and_rank(layers_b, layer, "B"),
            ]
        return tr(
            "{answer} after layer {layer}: {chances}\n{how}",
            answer=target,
            layer=layer,
            chances=join_with_semicolons(descriptions),
            how=method,
        )

    residual_size = f"{n_tokens:,} × {d_model:,} = {n_tokens * d_model:,}"
    return LayersData(
        labels=as_words(frame.tokens)[: query_position(layers) + 1],
        contribution_norms=shares,
        scale=Scale(max(float(np.abs(shares).max()), 0.01), signed=layers_b is not None),
        chances=layers.probs,
        beside=layers_b.probs if layers_b else None,
        titles=(
            tr("What each layer takes in from each word"),
            tr("{answer}, if it stopped there", answer=target),
        ),
        n_resid_tokens=n_tokens,
        resid_caption=tr(
            "Each layer hands on a block for every token: {size} numbers.", size=residual_size
        ),
        describe_intake=share_tooltip,
        describe_chance=prob_tooltip,
    )
