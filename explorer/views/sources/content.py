"""The view's text and charts, for the screen and for figures."""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from headscope.explorer.panels.finding import Statement
from headscope.explorer.panels.words import head_words, looks_at, quoted_at, short_head_name
from headscope.language import Message, tr
from headscope.models.heads import Head, StreamWriter, mlp_name
from headscope.models.masks import OFF, Mode
from headscope.widgets.base.scales import Scale, format_signed
from headscope.widgets.base.theme import Role
from headscope.widgets.charts.columns import Bars, Column, Numbers, Texts

if TYPE_CHECKING:
    from headscope.explorer.compute.frame import Frame
    from headscope.explorer.views.sources.compute import SourcesResult

MAX_LISTED_WRITERS = 12
CANCELLING_RATIO = 2  # a share this many times the score difference is mostly undone by others
WRITER_NAMES: dict[StreamWriter, str] = {
    "token": Message("the token"),
    "position": Message("its position"),
    "bias": Message("biases"),
}


class WriterList(NamedTuple):
    """The parts of the model that wrote the query, or the key, with their shares."""

    title: str
    ink: Role
    position: int  # of the query, or of the key
    shares: dict[StreamWriter, float]  # the largest first
    top_keys: dict[Head, int | None]  # of each earlier head at that position, or None if it rests

    @property
    def top_writers(self) -> list[StreamWriter]:
        return list(self.shares)[:MAX_LISTED_WRITERS]


def writer_lists(frame: Frame, result: SourcesResult) -> tuple[WriterList, WriterList]:
    """Returns the list of the query's writers, and that of the key's."""
    query = quoted_at(frame.tokens, result.query)
    key = quoted_at(frame.tokens, result.key)
    return (
        WriterList(
            tr("Who wrote the query, at {query}", query=query),
            "query",
            result.query,
            _largest_first(result.sources.query),
            result.top_keys_from_query,
        ),
        WriterList(
            tr("Who wrote the key, at {key}", key=key),
            "key",
            result.key,
            _largest_first(result.sources.key),
            result.top_keys_from_key,
        ),
    )


def writer_name(frame: Frame, writer: StreamWriter) -> str:
    if isinstance(writer, tuple):
        return short_head_name(writer)
    head_layer, _ = frame.state.head
    mlp_names = {mlp_name(layer): f"MLP {layer}" for layer in range(head_layer)}
    return (WRITER_NAMES | mlp_names)[writer]


def columns(frame: Frame, side: WriterList, scale: Scale) -> list[Column]:
    """Returns the largest writers, and the rest as one row. They sum to the score difference."""
    names = [writer_name(frame, writer) for writer in side.top_writers]
    key_labels = [_top_key_label(frame, side, writer) for writer in side.top_writers]
    values = [side.shares[writer] for writer in side.top_writers]
    inks: list[Role] = [
        "danger" if writer in frame.masks.heads else "text" for writer in side.top_writers
    ]
    n_others = len(side.shares) - len(names)
    if n_others:
        values.append(sum(side.shares.values()) - sum(values))
        names.append(tr("{rest} others", rest=n_others))
        key_labels.append("")
        inks.append("muted")
    shares = np.array(values, np.float32)
    return [
        Texts(names, inks, title=side.title, ink=side.ink, width=72, runs_on=200),
        Texts(key_labels, ["muted"] * len(key_labels), width=40, share=1),
        Bars(shares, tr("share of the lead"), scale, share=2),
        Numbers(shares, tr("share of the lead"), format_signed, width=46),
    ]


def common_scale(both_sides: tuple[WriterList, WriterList]) -> Scale:
    values = [side.shares[writer] for side in both_sides for writer in side.top_writers]
    remainders = [sum(list(side.shares.values())[MAX_LISTED_WRITERS:]) for side in both_sides]
    return Scale.fitting(np.array(values + remainders, np.float32))


def statement(frame: Frame, result: SourcesResult) -> Statement:
    head = head_words(frame.state.head)
    score_diff = result.sources.lead
    query = quoted_at(frame.tokens, result.query)
    key = quoted_at(frame.tokens, result.key)
    rival = (
        tr("the other keys' mean")
        if result.versus is None
        else quoted_at(frame.tokens, result.versus)
    )
    detail = tr(
        "In {head}, {query} gives {key} {weight:.0%} of its attention.",
        head=head,
        query=query,
        key=key,
        weight=result.weight,
    )
    statistics = tr(
        "That key's score leads {rival} by {lead}. Each list sums to that.",
        rival=rival,
        lead=format_signed(score_diff),
    )
    shares = [*result.sources.query.values(), *result.sources.key.values()]
    query_writer = _top_writer_name(frame, result.sources.query)
    key_writer = _top_writer_name(frame, result.sources.key)
    if frame.masks.value_at(frame.state.head, result.query) is Mode.RULE:
        headline = tr("This head follows its rule, so these scores do not set its weights.")
    elif frame.masks.holds_row(frame.state.head, result.query):
        headline = tr(
            "You hold a link of {query}, so these scores alone do not set its weights.", query=query
        )
    elif score_diff <= 0:
        headline = tr("{query} does not favour {key}.", query=query, key=key)
    elif max(abs(share) for share in shares) > CANCELLING_RATIO * score_diff:
        headline = tr("The parts are large and cancel each other, so no one of them explains it.")
    elif result.is_top_key:
        headline = tr(
            "{query} looks at {key}: {asker} helps the query most, and {teller} the key.",
            query=query,
            key=key,
            asker=query_writer,
            teller=key_writer,
        )
    else:
        headline = tr(
            "For {key}, {asker} helps the query most, and {teller} helps the key most.",
            key=key,
            asker=query_writer,
            teller=key_writer,
        )
    return Statement(headline, detail, statistics)


def _top_writer_name(frame: Frame, shares: dict[StreamWriter, float]) -> str:
    """Names the writer with the highest share, as a sentence would."""
    writer = max(shares, key=shares.__getitem__)
    return tr("the bias") if writer == "bias" else writer_name(frame, writer)


def _largest_first(shares: dict[StreamWriter, float]) -> dict[StreamWriter, float]:
    writers = sorted(shares, key=lambda writer: -abs(shares[writer]))
    return {writer: shares[writer] for writer in writers}


def _top_key_label(frame: Frame, side: WriterList, writer: StreamWriter) -> str:
    """Returns the token that a head attends to most, or "" if the writer is not a head."""
    if not isinstance(writer, tuple):
        return ""
    if frame.masks.heads.get(writer) in OFF:
        return tr("masked")
    return looks_at(frame.tokens, side.top_keys[writer])
