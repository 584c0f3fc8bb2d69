"""The table of keys, on screen and in a figure."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from headscope.explorer.panels.words import divisor_text
from headscope.explorer.views.steps.choices import StepsChoices
from headscope.language import tr
from headscope.widgets.base.scales import Array, Scale, whole_percent
from headscope.widgets.base.theme import Role
from headscope.widgets.charts.columns import Bars, Column, Numbers, Texts
from headscope.widgets.charts.strips import Strips, limit_of

if TYPE_CHECKING:
    from headscope.explorer.compute.frame import Focus, Frame


def key_order(frame: Frame, focus: Focus, most: int | None = None) -> list[int]:
    """Returns the keys in the order listed: all of them, or the `most` strongest."""
    keys = strongest_keys(focus)[:most]
    return keys if frame.state.of(StepsChoices).by_weight else sorted(keys)


def strongest_keys(focus: Focus) -> list[int]:
    weights = focus.head.attention[focus.position, : focus.position + 1]
    return [int(key) for key in np.argsort(-weights, kind="stable")]


def first_counted(frame: Frame, focus: Focus) -> int:
    """Returns the first key that counts in means and scales."""
    hidden = frame.state.hide_start and frame.tokens.has_start
    return frame.scoring.first_shown(focus.position, int(hidden))


def keys_and_scores(frame: Frame, focus: Focus) -> tuple[Array, Array]:
    """Returns the keys up to the chosen token and their scaled scores, centred if so chosen."""
    seen = slice(focus.position + 1)
    first = first_counted(frame, focus)
    keys = focus.head.key[seen]
    scores = frame.scoring.scaled_copy(focus.head.scores[focus.position, seen])
    if frame.state.of(StepsChoices).centre_keys:
        keys = keys - keys[first:].mean(axis=0)
        scores = scores - scores[first:].mean()
    return keys, scores


def key_columns(frame: Frame, focus: Focus, rows: list[int]) -> list[Column]:
    state = frame.state
    count = focus.position + 1
    named = frame.opened.about.dimensions
    weights = focus.head.attention[focus.position, rows]
    names = named.key.get(state.head, ())
    scoring = frame.scoring
    seen = frame.scoring.seen(focus.position)
    divisor = f"{scoring.divisor:.0f}" if scoring.divisor.is_integer() else divisor_text(scoring)
    inks: list[Role] = ["text" if n in seen else "muted" for n in rows if seen.start]
    key = tr("key − mean") if state.of(StepsChoices).centre_keys else tr("key")

    def limit(vectors: Array) -> list[float]:
        return [limit_of(vectors[first_counted(frame, focus) :])]

    keys, scores = keys_and_scores(frame, focus)
    products = keys * focus.head.query[focus.position]
    # Only the gaps between scores matter, so a bar starts a little under the lowest.
    spread = float(np.ptp(scores[rows])) or 1.0
    origin = float(scores[rows].min()) - spread / 10
    span = Scale(1.1 * spread)
    values = focus.head.value[:count]
    labels = frame.tokens.labels
    return [
        Texts(
            [labels[n] for n in rows],
            inks,
            [tr("Token {number}: {word}", number=n, word=labels[n]) for n in rows],
            width=58,
        ),
        Strips(keys[rows], limit(keys), [names], title=key, ink="key", share=1),
        Strips(products[rows], limit(products), [names], title="q × k", share=1),
        Bars(
            scores[rows],
            tr("score"),
            span,
            origin=origin,
            title=tr("score: q·k ÷ {divisor}", divisor=divisor),
            width=50,
        ),
        Numbers(scores[rows], tr("score"), width=42),
        Bars(weights, tr("weight"), Scale(), title=tr("weight"), ink="attention", width=30),
        Numbers(weights, tr("weight"), whole_percent, width=34),
        Strips(values[rows], limit(values), [named.value], title=tr("value"), ink="value", share=1),
    ]
