"""The view's text and map, for the screen and for figures."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from headscope.explorer.panels import link_words
from headscope.explorer.panels.finding import Statement
from headscope.explorer.panels.words import divisor_text, quoted_at
from headscope.language import tr
from headscope.widgets.charts.plane_figure import PlaneData

if TYPE_CHECKING:
    from headscope.explorer.compute.frame import Frame
    from headscope.explorer.views.space.compute import SpaceResult


def statement(frame: Frame, result: SpaceResult) -> Statement:
    table = result.table
    if table is None:
        return Statement(
            tr("The start token sees only itself"), tr("Click a word of the sentence.")
        )
    headline = link_words.headline(frame, table)
    query, key = (quoted_at(frame.tokens, position) for position in table.link)
    if result.word_map and result.word_map.axes:
        detail = tr(
            "Each dot is the key of a word in the place of {key}, in two of this head's "
            "dimensions. Its score counts all of them.",
            key=key,
        )
        return Statement(headline, detail)
    detail = tr(
        "Each dot is the key of a word in the place of {key}. The further right, the better it "
        "matches the query of {query}. Keys that are alike lie together.",
        key=key,
        query=query,
    )
    statistics = tr(
        "x is the link's score in a real run with that word, in which the query may change too. "
        "y is where the keys differ most across the query, so it has no effect on a score."
    )
    return Statement(headline, detail, statistics)


def plane_data(frame: Frame, result: SpaceResult) -> PlaneData | None:
    table = result.table
    word_map = result.word_map
    if not (table and table.tried and word_map):
        return None
    tried = table.tried
    ids = list(tried.weights)
    score_name = tr("score: q·k ÷ {divisor}", divisor=divisor_text(frame.scoring))
    return PlaneData(
        labels=[link_words.word_name(frame, [token], table.place) for token in ids],
        points=word_map.points,
        scores=np.array(list(tried.scores.values()), np.float32),
        weights=np.array(list(tried.weights.values()), np.float32),
        named=[ids.index(token) for token in dict.fromkeys((tried.own, *tried.best))],
        query=word_map.query,
        axes=word_map.axes or (score_name, tr("across the query")),
        true_angles=word_map.axes is not None,
    )
