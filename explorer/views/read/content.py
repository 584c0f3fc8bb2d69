"""The Read view's statement and tinted prose, which the panel and the figure share."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING

import numpy as np

from headscope.explorer.panels.finding import Statement
from headscope.explorer.panels.prose import words_of
from headscope.explorer.panels.words import (
    PENDING,
    UNTRAINED,
    head_words,
    percent,
    quoted,
    quoted_at,
)
from headscope.explorer.views.read.choices import ReadChoices, Tint
from headscope.language import Message, join_sentences, join_with_and, labelled, tr, translated
from headscope.models.core.sinks import strongest_word
from headscope.widgets.base.scales import Array, Scale, format_precise, format_short
from headscope.widgets.charts.prose_figure import ProseData

if TYPE_CHECKING:
    from headscope.explorer.compute.frame import Frame
    from headscope.explorer.views.read.compute import ReadResult
    from headscope.models.analysis.whole_text.losses import TokenLosses
    from headscope.models.analysis.whole_text.received import Received

RECEIVED_TINTS = [tint for tint in Tint if tint.is_received]
TINT_LABELS = {
    Tint.ATTENTION: Message("weight"),
    Tint.SURPRISE: Message("surprise, in nats"),
    Tint.HARM: Message("surprise that the masks add, in nats"),
    Tint.AWAKE: Message("weight that is not resting"),
    **dict.fromkeys(RECEIVED_TINTS, Message("share of all attention")),
}
TINT_EXPLANATIONS: dict[Tint, str] = {
    Tint.ATTENTION: Message("The stronger a token's colour, the more attention it gets."),
    Tint.SURPRISE: Message("The stronger a token's colour, the less the model expected it."),
    Tint.HARM: Message("Pink tokens are less expected with the masks, and teal ones more."),
    Tint.AWAKE: Message("The stronger a token's colour, the less the head rests there."),
    **dict.fromkeys(
        RECEIVED_TINTS,
        Message("The stronger a token's colour, the more attention it gets from the whole text."),
    ),
}
MAX_RESTING_PLACES = 3  # that are named
MIN_RESTING_SHARE = 0.01
MIN_RECEIVED_LIMIT = 5  # times the average token's share, so that an average one is pale
NEGLIGIBLE = 0.1  # in nats of harm or in attention weight; less is not pointed out
# A colour scale reaches at least this far, so that tiny values are not painted strongly.
MIN_SCALE_LIMITS = {
    Tint.ATTENTION: NEGLIGIBLE / 5,
    Tint.SURPRISE: 10.0,
    Tint.HARM: 1.0,
    Tint.AWAKE: 1.0,
    **dict.fromkeys(RECEIVED_TINTS, 1e-4),
}


def tint_values(frame: Frame, result: ReadResult, tint: Tint) -> Array:
    """Returns [T]: each token's value for a tint, or NaN for a token that has none."""
    assert frame.focus
    weights = frame.focus.head.attention
    values = np.full(len(frame.tokens), np.nan, np.float32)
    if tint is Tint.ATTENTION:
        span = result.span
        values[: span.stop] = weights[span.start : span.stop, : span.stop].mean(0)
    elif tint.is_received:
        assert result.received
        values[:] = result.received.total
    elif tint is Tint.AWAKE:
        values[1:] = weights[1:, ~frame.sinks].sum(1)
    elif tint is Tint.HARM:
        values[1:] = result.masked.losses - result.unmasked.losses
    else:
        values[1:] = result.masked.losses
    return values


def prose_data(frame: Frame, result: ReadResult) -> ProseData:
    tint = frame.state.of(ReadChoices).tint
    tokens = frame.tokens
    values = tint_values(frame, result, tint)
    painted_values = values.copy()
    has_span = tint is Tint.ATTENTION and len(result.span) > 1
    if has_span:
        painted_values[result.span.start :] = np.nan
    # The scale leaves out the attention sinks, whose weights would dwarf the others.
    scaled_values = painted_values[~frame.sinks] if tint is Tint.ATTENTION else painted_values
    if result.received:
        active = values[1:] - result.received.resting[1:]
        scaled_values = np.append(active, MIN_RECEIVED_LIMIT * active.mean())
    max_abs = float(np.abs(np.nan_to_num(scaled_values)).max(initial=0))
    scale = Scale(
        max(max_abs, MIN_SCALE_LIMITS[tint]),
        signed=tint is Tint.HARM,
        is_attention=tint is not Tint.SURPRISE,
    )

    def describe_prediction(reading: TokenLosses, position: int) -> str:
        top_label = frame.model_info.tokenizer.label(int(reading.top_ids[position - 1]))
        top_prob = percent(reading.top_probs[position - 1])
        surprise = reading.losses[position - 1]
        actual_text = tr(
            "{chance}, surprise {surprise}",
            chance=percent(math.exp(-surprise)),
            surprise=format_precise(surprise),
        )
        return tr("{own}; expected {word} ({sure})", own=actual_text, word=top_label, sure=top_prob)

    def tooltip(position: int) -> str:
        lines = [tr("Token {number}: {word}", number=position, word=tokens.labels[position])]
        if tint is not Tint.SURPRISE and not np.isnan(values[position]):
            lines.append(labelled(TINT_LABELS[tint], format_precise(values[position])))
        if position > 0:  # nothing predicts the first token
            unmasked_text = describe_prediction(result.unmasked, position)
            if result.masked is result.unmasked:
                lines.append(unmasked_text)
            else:
                masked_text = describe_prediction(result.masked, position)
                lines.append(tr("masked: {expected}", expected=masked_text))
                lines.append(tr("untouched: {expected}", expected=unmasked_text))
        return "\n".join(map(translated, lines))

    underlined = result.span if has_span else range(0)
    return ProseData(words_of(tokens), tooltip, painted_values, scale, underlined=underlined)


def statement(frame: Frame, result: ReadResult) -> Statement:
    tint = frame.state.of(ReadChoices).tint
    detail = TINT_EXPLANATIONS[tint]
    unmasked_perplexity = format_short(result.unmasked.perplexity, 1)
    if frame.masks:
        statistics = tr(
            "Perplexity {masked} with the masks, and {plain} without.",
            masked=format_short(result.masked.perplexity, 1),
            plain=unmasked_perplexity,
        )
    else:
        statistics = tr("Perplexity {perplexity}.", perplexity=unmasked_perplexity)
    if frame.tokens.n_truncated:
        detail = join_sentences(
            detail,
            tr("The last {left_out:,} tokens are left out.", left_out=frame.tokens.n_truncated),
        )
    values = tint_values(frame, result, tint)
    if tint is Tint.ATTENTION:
        headline = _attention_headline(frame, result.span, values)
    elif result.received:
        headline = _received_headline(frame, tint, result.received)
    else:
        headline = _headline(frame, result, tint, values)
    return Statement(
        headline, detail if frame.model_info.metadata.trained else UNTRAINED, statistics
    )


def _headline(frame: Frame, result: ReadResult, tint: Tint, values: Array) -> str:
    """Names the token with the largest value, of those after the first."""
    labels = frame.tokens.labels
    head = head_words(frame.state.head)
    candidates = np.nan_to_num(values[1:], nan=-np.inf)
    top_position = int(candidates.argmax()) + 1
    top_token = quoted(labels[top_position])
    top_value = float(values[top_position])
    if tint is Tint.SURPRISE:
        return tr(
            "The model least expected {token}: its chance was {chance}.",
            token=top_token,
            chance=_format_prob(top_value),
        )
    if tint is Tint.AWAKE:
        return tr(
            "In {head}, {token} is the most active ({most:.0%}). The average is {mean:.0%}.",
            head=head,
            token=top_token,
            most=top_value,
            mean=float(candidates.mean()),
        )
    if frame.waiting:
        return PENDING
    if not frame.masks:
        return tr("Switch a head off or shorten the memory, to see which tokens suffer.")
    if top_value < NEGLIGIBLE:
        return tr("The masks take less than a tenth off any token's chance.")
    return tr(
        "The masks harm {token} most: its chance falls from {before} to {after}.",
        token=top_token,
        before=_format_prob(float(result.unmasked.losses[top_position - 1])),
        after=_format_prob(float(result.masked.losses[top_position - 1])),
    )


def _attention_headline(frame: Frame, span: range, weights: Array) -> str:
    """Names the word that a token or a span attends to most, and then how much of it rests."""
    labels = frame.tokens.labels
    head = head_words(frame.state.head)
    is_sink = frame.sinks
    resting = tr("Resting takes {share:.0%}.", share=float(np.nansum(weights[is_sink])))
    keys = range(span.start if len(span) > 1 else span.stop)
    if is_sink[keys].all():
        return join_sentences(
            tr("In {head}, there is no earlier word to look at.", head=head), resting
        )
    key = strongest_word(weights, is_sink, keys)
    if len(span) > 1:
        sentence = tr(
            "In {head}, of the words before them, these {count:,} tokens give {token} most: "
            "{most:.0%}.",
            head=head,
            count=len(span),
            token=quoted(labels[key]),
            most=float(weights[key]),
        )
    else:
        sentence = tr(
            "In {head}, {word} gives {token} most: {most:.0%}.",
            head=head,
            word=quoted(labels[span.start]),
            token=quoted(labels[key]),
            most=float(weights[key]),
        )
    return join_sentences(sentence, resting)


def _received_headline(frame: Frame, tint: Tint, received: Received) -> str:
    """Names the places where the heads rest, and the word that gets most besides."""
    layer, _ = frame.state.head
    where = {
        Tint.RECEIVED_IN_HEAD: head_words(frame.state.head),
        Tint.RECEIVED_IN_LAYER: tr("layer {layer}", layer=layer),
        Tint.RECEIVED: tr("the whole model"),
    }[tint]

    def with_share(position: int, shares: Array) -> str:
        token = quoted_at(frame.tokens, position)
        return tr("{token} ({share})", token=token, share=percent(shares[position]))

    strongest = np.argsort(-received.resting, kind="stable")[:MAX_RESTING_PLACES].tolist()
    places = [
        with_share(position, received.resting)
        for position in strongest
        if received.resting[position] >= MIN_RESTING_SHARE
    ]
    active = received.total - received.resting
    word = with_share(int(active.argmax()), active)
    if not places:
        return tr("In {where}, little attention rests. {word} gets most.", where=where, word=word)
    return tr(
        "In {where}, attention rests on {places}. Of the rest, {word} gets most.",
        where=where,
        places=join_with_and(places),
        word=word,
    )


def _format_prob(surprise: float) -> str:
    """Formats the probability that a surprise in nats stands for, however small it is."""
    odds = math.exp(min(surprise, 700))
    if odds <= 1000:
        return percent(1 / odds)
    odds = float(f"{odds:.2g}")  # two significant digits
    return tr("1 in {odds:,.0f}", odds=odds) if odds < 1e12 else tr("less than 1 in a trillion")
