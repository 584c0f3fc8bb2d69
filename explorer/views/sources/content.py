"""What the view says and draws, on screen and in a figure."""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from headscope.explorer.panels.finding import Statement
from headscope.explorer.panels.words import head_words, looks_at, quoted_at
from headscope.language import Message, tr
from headscope.models.heads import Head, StreamWriter, head_name, mlp_name
from headscope.models.masks import OFF, Mode
from headscope.widgets.base.scales import Scale, signed
from headscope.widgets.base.theme import Role
from headscope.widgets.charts.columns import Bars, Column, Numbers, Texts

if TYPE_CHECKING:
    from headscope.explorer.compute.frame import Frame
    from headscope.explorer.views.sources.compute import SourcesResult

LISTED = 12
CANCELLING = 2  # one part this many times the lead means that others undo most of it
NAMES: dict[StreamWriter, str] = {
    "token": Message("the token"),
    "position": Message("its position"),
    "bias": Message("biases"),
}


class WriterList(NamedTuple):
    """The parts of the model that wrote the query, or the key, with their shares."""

    title: str
    ink: Role
    token: int
    shares: dict[StreamWriter, float]  # the largest first
    looks: dict[Head, int]

    @property
    def listed(self) -> list[StreamWriter]:
        return list(self.shares)[:LISTED]


def sides(frame: Frame, why: SourcesResult) -> tuple[WriterList, WriterList]:
    query, key = (quoted_at(frame.tokens, n) for n in (why.query, why.key))
    return (
        WriterList(
            tr("Who wrote the query, at {query}", query=query),
            "query",
            why.query,
            _ranked(why.sources.query),
            why.looks[0],
        ),
        WriterList(
            tr("Who wrote the key, at {key}", key=key),
            "key",
            why.key,
            _ranked(why.sources.key),
            why.looks[1],
        ),
    )


def writer_name(frame: Frame, writer: StreamWriter) -> str:
    if isinstance(writer, tuple):
        return head_name(writer)
    return (NAMES | {mlp_name(n): f"MLP {n}" for n in range(frame.state.head[0])})[writer]


def columns(frame: Frame, side: WriterList, scale: Scale) -> list[Column]:
    """Returns columns of the largest parts, then the rest as one, which sum to the lead."""
    names = [writer_name(frame, writer) for writer in side.listed]
    looks = [_look(frame, side, writer) for writer in side.listed]
    values = [side.shares[writer] for writer in side.listed]
    inks: list[Role] = [
        "danger" if writer in frame.masks.heads else "text" for writer in side.listed
    ]
    if rest := len(side.shares) - len(names):
        values.append(sum(side.shares.values()) - sum(values))
        names = [*names, tr("{rest} others", rest=rest)]
        looks = [*looks, ""]
        inks = [*inks, "muted"]
    shares = np.array(values, np.float32)
    return [
        Texts(names, inks, title=side.title, ink=side.ink, width=72, runs_on=200),
        Texts(looks, ["muted"] * len(looks), width=40, share=1),
        Bars(shares, tr("share of the lead"), scale, share=2),
        Numbers(shares, tr("share of the lead"), signed, width=46),
    ]


def common_scale(both: tuple[WriterList, WriterList]) -> Scale:
    values = [side.shares[writer] for side in both for writer in side.listed]
    rests = [sum(list(side.shares.values())[LISTED:]) for side in both]
    return Scale.fitting(np.array(values + rests, np.float32))


def said(frame: Frame, why: SourcesResult) -> Statement:
    head = head_words(frame.state.head)
    lead = why.sources.lead
    query, key = (quoted_at(frame.tokens, n) for n in (why.query, why.key))
    rival = (
        tr("the other keys' mean") if why.versus is None else quoted_at(frame.tokens, why.versus)
    )
    detail = tr(
        "In {head}, {query} gives {key} {weight:.0%} of its attention.",
        head=head,
        query=query,
        key=key,
        weight=why.weight,
    )
    numbers = tr(
        "That key's score leads {rival} by {lead}. Each list sums to that.",
        rival=rival,
        lead=signed(lead),
    )
    shares = why.sources.query, why.sources.key
    asker, teller = (_named(frame, max(each, key=each.__getitem__)) for each in shares)
    headline = tr(
        "For {key}, {asker} helps the query most, and {teller} helps the key most.",
        key=key,
        asker=asker,
        teller=teller,
    )
    if frame.masks.value_at(frame.state.head, why.query) is Mode.RULE:
        headline = tr("This head follows its rule, so these scores do not set its weights.")
    elif frame.masks.holds_row(frame.state.head, why.query):
        headline = tr(
            "You hold a link of {query}, so these scores alone do not set its weights.", query=query
        )
    elif lead <= 0:
        headline = tr("{query} does not favour {key}.", query=query, key=key)
    elif max(abs(share) for each in shares for share in each.values()) > CANCELLING * lead:
        headline = tr("The parts are large and cancel each other, so no one of them explains it.")
    elif why.favoured:
        headline = tr(
            "{query} looks at {key}: {asker} helps the query most, and {teller} the key.",
            query=query,
            key=key,
            asker=asker,
            teller=teller,
        )
    return Statement(headline, detail, numbers)


def _named(frame: Frame, writer: StreamWriter) -> str:
    name = tr("the bias") if writer == "bias" else writer_name(frame, writer)
    return tr("head {head}", head=name) if isinstance(writer, tuple) else name


def _ranked(shares: dict[StreamWriter, float]) -> dict[StreamWriter, float]:
    return dict(sorted(shares.items(), key=lambda item: -abs(item[1])))


def _look(frame: Frame, side: WriterList, writer: StreamWriter) -> str:
    if not isinstance(writer, tuple):
        return ""
    if frame.masks.heads.get(writer) in OFF:
        return tr("masked")
    return looks_at(frame.tokens, side.looks[writer])
