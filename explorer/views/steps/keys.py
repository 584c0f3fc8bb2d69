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


def key_order(frame: Frame, focus: Focus, max_keys: int | None = None) -> list[int]:
    """Returns the keys in the order listed: all of them, or only the strongest."""
    keys = strongest_keys(focus)[:max_keys]
    return keys if frame.state.of(StepsChoices).by_weight else sorted(keys)


def strongest_keys(focus: Focus) -> list[int]:
    weights = focus.head.attention[focus.position, : focus.position + 1]
    return [int(key) for key in np.argsort(-weights, kind="stable")]


def first_counted_key(frame: Frame, focus: Focus) -> int:
    """Returns the first key that counts in means and scales."""
    n_hidden = 1 if frame.state.hide_start and frame.tokens.has_start else 0
    return frame.scoring.first_visible_key(focus.position, n_hidden)


def keys_and_scores(frame: Frame, focus: Focus) -> tuple[Array, Array]:
    """Returns the keys up to the chosen token and their scaled scores, centred if so chosen."""
    up_to_query = slice(focus.position + 1)
    first = first_counted_key(frame, focus)
    keys = focus.head.key[up_to_query]
    scores = frame.scoring.scaled_copy(focus.head.scores(focus.position)[up_to_query])
    if frame.state.of(StepsChoices).centre_keys:
        keys = keys - keys[first:].mean(axis=0)
        scores = scores - scores[first:].mean()
    return keys, scores


def key_columns(frame: Frame, focus: Focus, rows: list[int]) -> list[Column]:
    state = frame.state
    n_keys = focus.position + 1
    dimension_names = frame.model_info.metadata.dimensions
    weights = focus.head.attention[focus.position, rows]
    key_names = dimension_names.key.get(state.head, ())
    scoring = frame.scoring
    visible_keys = frame.scoring.visible_keys(focus.position)
    divisor = f"{scoring.divisor:.0f}" if scoring.divisor.is_integer() else divisor_text(scoring)
    inks: list[Role] = []
    if len(visible_keys) < n_keys:  # the keys that it cannot see are greyed
        inks = ["text" if position in visible_keys else "muted" for position in rows]
    key_title = tr("key − mean") if state.of(StepsChoices).centre_keys else tr("key")

    def strip_limits(vectors: Array) -> list[float]:
        return [limit_of(vectors[first_counted_key(frame, focus) :])]

    keys, scores = keys_and_scores(frame, focus)
    products = keys * focus.head.query[focus.position]
    # Only the gaps between scores matter, so a bar starts a little under the lowest.
    spread = float(np.ptp(scores[rows])) or 1.0
    origin = float(scores[rows].min()) - spread / 10
    score_scale = Scale(1.1 * spread)
    values = focus.head.value[:n_keys]
    labels = frame.tokens.labels
    return [
        Texts(
            [labels[position] for position in rows],
            inks,
            [
                tr("Token {number}: {word}", number=position, word=labels[position])
                for position in rows
            ],
            width=58,
        ),
        Strips(keys[rows], strip_limits(keys), [key_names], title=key_title, ink="key", share=1),
        Strips(products[rows], strip_limits(products), [key_names], title="q × k", share=1),
        Bars(
            scores[rows],
            tr("score"),
            score_scale,
            origin=origin,
            title=tr("score: q·k ÷ {divisor}", divisor=divisor),
            width=50,
        ),
        Numbers(scores[rows], tr("score"), width=42),
        Bars(weights, tr("weight"), Scale(), title=tr("weight"), ink="attention", width=30),
        Numbers(weights, tr("weight"), whole_percent, width=34),
        Strips(
            values[rows],
            strip_limits(values),
            [dimension_names.value],
            title=tr("value"),
            ink="value",
            share=1,
        ),
    ]
