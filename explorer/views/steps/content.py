"""The table of keys, on screen and in a figure."""

from __future__ import annotations

from typing import TYPE_CHECKING

from headscope.explorer.panels.base import divisor_text
from headscope.explorer.views.steps.choices import StepsChoices
from headscope.widgets.columns import Bars, Column, Numbers, Strips, Texts
from headscope.widgets.scales import Array, Scale, short
from headscope.widgets.theme import Role
from headscope.widgets.vectors import OUTLIERS

if TYPE_CHECKING:
    from headscope.explorer.compute.frame import Focus, Frame
    from headscope.models.analysis.walk import Walk


def key_columns(frame: Frame, focus: Focus, walk: Walk) -> list[Column]:
    state, count, named = frame.state, focus.position + 1, frame.opened.about.dimensions
    weights, names = focus.head.attention[focus.position, :count], named.key.get(state.head, ())
    scoring, seen = frame.scoring, frame.scoring.seen(focus.position)
    divisor = f"{scoring.divisor:.0f}" if scoring.divisor.is_integer() else divisor_text(scoring)
    inks: list[Role] = ["text" if n in seen else "muted" for n in range(count * bool(seen.start))]
    key = "key − mean" if state.of(StepsChoices).centre_keys else "key"

    def limit(vectors: Array) -> list[float]:
        return [Scale.fitting(vectors[walk.skipped :], outliers=OUTLIERS).limit]

    values = focus.head.value[:count]
    return [
        Texts(frame.tokens.labels[:count], inks, width=58),
        Strips(walk.keys, limit(walk.keys), [names], title=key, ink="key", share=1),
        Strips(walk.products, limit(walk.products), [names], title="query × key", share=1),
        Numbers(walk.scores, "scaled score", title=f"q·k ÷ {divisor}", width=50),
        Bars(weights, "weight", Scale(), title="weight", ink="attention", width=40),
        Numbers(weights, "weight", short, width=28),
        Strips(values, limit(values), [named.value], title="value", ink="value", share=1),
    ]
