"""What the view says and draws, on screen and in a figure."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING

import numpy as np

from headscope.explorer.panels.finding import Statement
from headscope.explorer.panels.prose import words_of
from headscope.explorer.panels.words import PENDING, UNTRAINED, head_words, percent, quoted
from headscope.explorer.views.read.choices import ReadChoices, Tint
from headscope.widgets.base.scales import Array, Scale, precise, short
from headscope.widgets.charts.prose_figure import ProseData

if TYPE_CHECKING:
    from headscope.explorer.compute.frame import Frame
    from headscope.explorer.views.read.compute import ReadResult
    from headscope.models.analysis.whole_text.reading import Reading

MEANINGS = {
    Tint.ATTENTION: "weight",
    Tint.SURPRISE: "surprise, in nats",
    Tint.HARM: "surprise that the masks add, in nats",
    Tint.AWAKE: "weight that is not on the first token",
}
HOW = {
    Tint.ATTENTION: "The stronger a token's colour, the more attention it gets.",
    Tint.SURPRISE: "The stronger a token's colour, the less the model expected it.",
    Tint.HARM: "Pink tokens are less expected with the masks, and olive ones more.",
    Tint.AWAKE: "The stronger a token's colour, the less it rests on the first token.",
}
SLIGHT = 0.1  # nats of harm, or weight; no token is named for less


def values(frame: Frame, read: ReadResult, tint: Tint) -> Array:
    """Returns [T]: each token's number for a tint, or NaN for a token that has none."""
    assert frame.focus
    weights, found = frame.focus.head.attention, np.full(len(frame.tokens), np.nan, np.float32)
    if tint is Tint.ATTENTION:
        found[: read.span.stop] = weights[read.span.start : read.span.stop, : read.span.stop].mean(
            0
        )
    elif tint is Tint.AWAKE:
        found[1:] = 1 - weights[1:, 0]
    else:
        found[1:] = read.masked.surprise - (read.plain.surprise if tint is Tint.HARM else 0)
    return found


def prose(frame: Frame, read: ReadResult) -> ProseData:
    tint, tokens = frame.state.of(ReadChoices).tint, frame.tokens
    numbers = values(frame, read, tint)
    shown, spans = numbers.copy(), tint is Tint.ATTENTION and len(read.span) > 1
    if spans:
        shown[read.span.start :] = np.nan
    rest = np.nan_to_num(shown[1:])  # the first token's weight would dwarf the others
    least = {Tint.ATTENTION: SLIGHT / 5, Tint.SURPRISE: 10.0}.get(tint, 1.0)
    scale = Scale(
        max(float(np.abs(rest).max()), least), tint is Tint.HARM, tint is not Tint.SURPRISE
    )

    def expected(reading: Reading, token: int) -> str:
        label = frame.opened.tokenizer.label(int(reading.expected[token - 1]))
        surprise, sure = reading.surprise[token - 1], percent(reading.confidence[token - 1])
        own = f"{percent(math.exp(-surprise))}, surprise {precise(surprise)}"
        return f"{own}; expected {label} ({sure})"

    def describe(token: int) -> str:
        lines = [f"Token {token}: {tokens.labels[token]}"]
        if tint is not Tint.SURPRISE and not np.isnan(numbers[token]):
            lines.append(f"{MEANINGS[tint]}: {precise(numbers[token])}")
        if token and read.masked is not read.plain:
            lines += [f"masked: {expected(read.masked, token)}"]
            lines += [f"untouched: {expected(read.plain, token)}"]
        elif token:
            lines += [expected(read.plain, token)]
        return "\n".join(lines)

    return ProseData(words_of(tokens), describe, shown, scale, (), read.span if spans else range(0))


def said(frame: Frame, read: ReadResult) -> Statement:
    tint = frame.state.of(ReadChoices).tint
    detail, numbers = HOW[tint], f"Perplexity {short(read.plain.perplexity, 1)}."
    if frame.masks:
        both = (short(each.perplexity, 1) for each in (read.masked, read.plain))
        numbers = "Perplexity {} with the masks, and {} without.".format(*both)
    if frame.tokens.left_out:
        detail += f" The last {frame.tokens.left_out:,} tokens are left out."
    headline = _headline(frame, read, tint, values(frame, read, tint))
    return Statement(headline, detail if frame.opened.about.trained else UNTRAINED, numbers)


def _headline(frame: Frame, read: ReadResult, tint: Tint, numbers: Array) -> str:
    labels, head, span = frame.tokens.labels, head_words(frame.state.head), read.span
    spans = tint is Tint.ATTENTION and len(span) > 1
    rest = np.nan_to_num(numbers[1 : span.start if spans else None], nan=-np.inf)
    best = int(rest.argmax()) + 1 if len(rest) else 0
    token, most = quoted(labels[best]), float(numbers[best])
    if tint is Tint.SURPRISE:
        return f"The model least expected {token}: its chance was {_chance(most)}."
    if tint is Tint.AWAKE:
        mean = float(rest.mean())
        return f"In {head}, {token} is the most active ({most:.0%}). The average is {mean:.0%}."
    if tint is Tint.HARM:
        if frame.waiting:
            return PENDING
        if not frame.masks:
            return "Mask a head, to see which tokens need it."
        if most < SLIGHT:
            return "The masks take less than a tenth off any token's chance."
        before, after = (_chance(float(x.surprise[best - 1])) for x in (read.plain, read.masked))
        return f"The masks harm {token} most: its chance falls from {before} to {after}."
    who = f"these {len(span):,} tokens give" if spans else f"{quoted(labels[span.start])} gives"
    first = f"{numbers[0]:.0%} to the first token"
    if not best or np.isnan(most):
        return f"In {head}, {who} {first}."
    rest_of = "the rest before them" if spans else "the rest"
    return f"In {head}, {who} {first}. Of {rest_of}, {token} gets most: {most:.0%}."


def _chance(surprise: float) -> str:
    """Spells the chance that a surprise in nats stands for, however small."""
    odds = math.exp(min(surprise, 700))
    if odds <= 1000:
        return percent(1 / odds)
    return f"1 in {float(f'{odds:.2g}'):,.0f}" if odds < 1e12 else "less than 1 in a trillion"
