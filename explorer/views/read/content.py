"""What the view says and draws, on screen and in a figure."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING

import numpy as np

from headscope.explorer.panels.finding import Statement
from headscope.explorer.panels.prose import words_of
from headscope.explorer.panels.words import PENDING, UNTRAINED, head_words, percent, quoted
from headscope.explorer.views.read.choices import ReadChoices, Tint
from headscope.language import Message, labelled, sentences, tr, translated
from headscope.widgets.base.scales import Array, Scale, precise, short
from headscope.widgets.charts.prose_figure import ProseData

if TYPE_CHECKING:
    from headscope.explorer.compute.frame import Frame
    from headscope.explorer.views.read.compute import ReadResult
    from headscope.models.analysis.whole_text.reading import Reading

MEANINGS = {
    Tint.ATTENTION: Message("weight"),
    Tint.SURPRISE: Message("surprise, in nats"),
    Tint.HARM: Message("surprise that the masks add, in nats"),
    Tint.AWAKE: Message("weight that is not on the first token"),
}
HOW: dict[Tint, str] = {
    Tint.ATTENTION: Message("The stronger a token's colour, the more attention it gets."),
    Tint.SURPRISE: Message("The stronger a token's colour, the less the model expected it."),
    Tint.HARM: Message("Pink tokens are less expected with the masks, and olive ones more."),
    Tint.AWAKE: Message("The stronger a token's colour, the less it rests on the first token."),
}
SLIGHT = 0.1  # nats of harm, or weight; no token is named for less


def values(frame: Frame, read: ReadResult, tint: Tint) -> Array:
    """Returns [T]: each token's number for a tint, or NaN for a token that has none."""
    assert frame.focus
    weights = frame.focus.head.attention
    found = np.full(len(frame.tokens), np.nan, np.float32)
    if tint is Tint.ATTENTION:
        found[: read.span.stop] = weights[read.span.start : read.span.stop, : read.span.stop].mean(
            0
        )
    elif tint is Tint.AWAKE:
        found[1:] = weights[1:, 1:].sum(1)
    else:
        found[1:] = read.masked.surprise - (read.plain.surprise if tint is Tint.HARM else 0)
    return found


def prose(frame: Frame, read: ReadResult) -> ProseData:
    tint = frame.state.of(ReadChoices).tint
    tokens = frame.tokens
    numbers = values(frame, read, tint)
    shown = numbers.copy()
    spans = tint is Tint.ATTENTION and len(read.span) > 1
    if spans:
        shown[read.span.start :] = np.nan
    rest = np.nan_to_num(shown[1:])  # the first token's weight would dwarf the others
    least = {Tint.ATTENTION: SLIGHT / 5, Tint.SURPRISE: 10.0}.get(tint, 1.0)
    scale = Scale(
        max(float(np.abs(rest).max()), least), tint is Tint.HARM, tint is not Tint.SURPRISE
    )

    def expected(reading: Reading, token: int) -> str:
        label = frame.opened.tokenizer.label(int(reading.expected[token - 1]))
        surprise = reading.surprise[token - 1]
        sure = percent(reading.confidence[token - 1])
        own = tr(
            "{chance}, surprise {surprise}",
            chance=percent(math.exp(-surprise)),
            surprise=precise(surprise),
        )
        return tr("{own}; expected {word} ({sure})", own=own, word=label, sure=sure)

    def describe(token: int) -> str:
        lines = [tr("Token {number}: {word}", number=token, word=tokens.labels[token])]
        if tint is not Tint.SURPRISE and not np.isnan(numbers[token]):
            lines.append(labelled(MEANINGS[tint], precise(numbers[token])))
        if token and read.masked is not read.plain:
            lines += [tr("masked: {expected}", expected=expected(read.masked, token))]
            lines += [tr("untouched: {expected}", expected=expected(read.plain, token))]
        elif token:
            lines += [expected(read.plain, token)]
        return "\n".join(map(translated, lines))

    return ProseData(words_of(tokens), describe, shown, scale, (), read.span if spans else range(0))


def said(frame: Frame, read: ReadResult) -> Statement:
    tint = frame.state.of(ReadChoices).tint
    detail = HOW[tint]
    numbers = tr("Perplexity {perplexity}.", perplexity=short(read.plain.perplexity, 1))
    if frame.masks:
        masked, plain = (short(each.perplexity, 1) for each in (read.masked, read.plain))
        numbers = tr(
            "Perplexity {masked} with the masks, and {plain} without.", masked=masked, plain=plain
        )
    if frame.tokens.left_out:
        detail = sentences(
            detail, tr("The last {left_out:,} tokens are left out.", left_out=frame.tokens.left_out)
        )
    headline = _headline(frame, read, tint, values(frame, read, tint))
    return Statement(headline, detail if frame.opened.about.trained else UNTRAINED, numbers)


def _headline(frame: Frame, read: ReadResult, tint: Tint, numbers: Array) -> str:
    labels = frame.tokens.labels
    head = head_words(frame.state.head)
    span = read.span
    spans = tint is Tint.ATTENTION and len(span) > 1
    rest = np.nan_to_num(numbers[1 : span.start if spans else None], nan=-np.inf)
    best = int(rest.argmax()) + 1 if len(rest) else 0
    token = quoted(labels[best])
    most = float(numbers[best])
    if tint is Tint.SURPRISE:
        return tr(
            "The model least expected {token}: its chance was {chance}.",
            token=token,
            chance=_chance(most),
        )
    if tint is Tint.AWAKE:
        mean = float(rest.mean())
        return tr(
            "In {head}, {token} is the most active ({most:.0%}). The average is {mean:.0%}.",
            head=head,
            token=token,
            most=most,
            mean=mean,
        )
    if tint is Tint.HARM:
        if frame.waiting:
            return PENDING
        if not frame.masks:
            return tr("Mask a head, to see which tokens need it.")
        if most < SLIGHT:
            return tr("The masks take less than a tenth off any token's chance.")
        before, after = (_chance(float(x.surprise[best - 1])) for x in (read.plain, read.masked))
        return tr(
            "The masks harm {token} most: its chance falls from {before} to {after}.",
            token=token,
            before=before,
            after=after,
        )
    first = float(numbers[0])
    count = len(span)
    if spans:
        rests = tr(
            "In {head}, these {count:,} tokens give {first:.0%} to the first token.",
            head=head,
            count=count,
            first=first,
        )
        others = tr(
            "Of the rest before them, {token} gets most: {most:.0%}.", token=token, most=most
        )
    else:
        rests = tr(
            "In {head}, {word} gives {first:.0%} to the first token.",
            head=head,
            word=quoted(labels[span.start]),
            first=first,
        )
        others = tr("Of the rest, {token} gets most: {most:.0%}.", token=token, most=most)
    return rests if not best or np.isnan(most) else sentences(rests, others)


def _chance(surprise: float) -> str:
    """Spells the chance that a surprise in nats stands for, however small."""
    odds = math.exp(min(surprise, 700))
    if odds <= 1000:
        return percent(1 / odds)
    odds = float(f"{odds:.2g}")
    return tr("1 in {odds:,.0f}", odds=odds) if odds < 1e12 else tr("less than 1 in a trillion")
