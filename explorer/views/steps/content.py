"""The table of keys, on screen and in a figure."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from headscope.explorer.panels.words import divisor_text
from headscope.explorer.views.steps.choices import StepsChoices
from headscope.widgets.base.scales import Array, Scale, short
from headscope.widgets.base.theme import Role
from headscope.widgets.charts.columns import Bars, Column, Numbers, Strips, Texts
from headscope.widgets.charts.vectors import OUTLIERS

if TYPE_CHECKING:
    from headscope.explorer.compute.frame import Focus, Frame
    from headscope.models.analysis.one_head.walk import Walk


def key_order(frame: Frame, focus: Focus, most: int | None = None) -> list[int]:
    """Returns the keys in the order listed: all of them, or the `most` strongest."""
    keys = strongest_keys(focus)[:most]
    return keys if frame.state.of(StepsChoices).by_weight else sorted(keys)


def strongest_keys(focus: Focus) -> list[int]:
    weights = focus.head.attention[focus.position, : focus.position + 1]
    return [int(key) for key in np.argsort(-weights, kind="stable")]


def key_columns(frame: Frame, focus: Focus, walk: Walk, rows: list[int]) -> list[Column]:
    state, count, named = frame.state, focus.position + 1, frame.opened.about.dimensions
    weights, names = focus.head.attention[focus.position, rows], named.key.get(state.head, ())
    scoring, seen = frame.scoring, frame.scoring.seen(focus.position)
    divisor = f"{scoring.divisor:.0f}" if scoring.divisor.is_integer() else divisor_text(scoring)
    inks: list[Role] = ["text" if n in seen else "muted" for n in rows if seen.start]
    key = "key − mean" if state.of(StepsChoices).centre_keys else "key"

    def limit(vectors: Array) -> list[float]:
        return [Scale.fitting(vectors[walk.skipped :], outliers=OUTLIERS).limit]

    values, labels = focus.head.value[:count], frame.tokens.labels
    return [
        Texts([labels[n] for n in rows], inks, [f"Token {n}: {labels[n]}" for n in rows], width=58),
        Strips(walk.keys[rows], limit(walk.keys), [names], title=key, ink="key", share=1),
        Strips(walk.products[rows], limit(walk.products), [names], title="q × k", share=1),
        Numbers(walk.scores[rows], "scaled score", title=f"q·k ÷ {divisor}", width=56),
        Bars(weights, "weight", Scale(), title="weight", ink="attention", width=40),
        Numbers(weights, "weight", short, width=28),
        Strips(values[rows], limit(values), [named.value], title="value", ink="value", share=1),
    ]
