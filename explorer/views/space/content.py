"""What the view says and draws, on screen and in a figure."""

from __future__ import annotations

from typing import TYPE_CHECKING

from headscope.explorer.panels.finding import Statement
from headscope.explorer.panels.words import as_words, divisor_text, quoted
from headscope.language import Message, tr
from headscope.widgets.charts.plane_figure import PlaneData

if TYPE_CHECKING:
    from headscope.explorer.compute.frame import Focus, Frame
    from headscope.explorer.views.space.compute import SpaceResult

AXES = Message("along the query"), Message("no effect")
ALONG = Message(
    "Keys are centred on their mean. Only x, along the query, counts: x × |q| ÷ {divisor} is a "
    "key's score, less the mean score. y, where the keys differ most otherwise, has no effect."
)
HOW = Message(
    "Each dot is a key. The farther it lies along the query's arrow, the higher its score."
)
NAMED = Message(
    "Each dot is a key, in two of this head's dimensions. Its score counts all of them."
)


def said(frame: Frame, focus: Focus, space: SpaceResult) -> Statement:
    labels = as_words(frame.tokens)
    best = labels[space.first + int(space.scores.argmax())]
    query = labels[focus.position]
    return Statement(
        tr(
            "Of these, the key of {best} best matches the query of {query}.",
            best=quoted(best),
            query=quoted(query),
        ),
        NAMED if space.axes else HOW,
        "" if space.axes else ALONG.filled(divisor=divisor_text(frame.scoring)),
    )


def plane(frame: Frame, focus: Focus, space: SpaceResult) -> PlaneData:
    keys = slice(space.first, focus.position + 1)
    return PlaneData(
        first=space.first,
        labels=as_words(frame.tokens)[keys],
        points=space.points,
        scores=space.scores,
        weights=focus.head.attention[focus.position, keys],
        query=space.query,
        axes=space.axes or AXES,
        true_angles=space.axes is not None,
    )
