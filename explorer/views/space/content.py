"""The view's text and charts, for the screen and for figures."""

from __future__ import annotations

from typing import TYPE_CHECKING

from headscope.explorer.panels.finding import Statement
from headscope.explorer.panels.words import as_words, divisor_text, quoted
from headscope.language import Message, tr
from headscope.widgets.charts.plane_figure import PlaneData

if TYPE_CHECKING:
    from headscope.explorer.compute.frame import Focus, Frame
    from headscope.explorer.views.space.compute import SpaceResult

DEFAULT_AXIS_NAMES = Message("along the query"), Message("no effect")
DEFAULT_AXES_NOTE = Message(
    "Keys are centred on their mean. Only x, along the query, counts: x × |q| ÷ {divisor} is a "
    "key's score, less the mean score. y, where the keys differ most otherwise, has no effect."
)
DEFAULT_AXES_HINT = Message(
    "Each dot is a key. The farther it lies along the query's arrow, the higher its score."
)
NAMED_AXES_HINT = Message(
    "Each dot is a key, in two of this head's dimensions. Its score counts all of them."
)


def statement(frame: Frame, focus: Focus, result: SpaceResult) -> Statement:
    labels = as_words(frame.tokens)
    best_key = labels[result.first_position + int(result.scores.argmax())]
    query = labels[focus.position]
    return Statement(
        tr(
            "Of these, the key of {best} best matches the query of {query}.",
            best=quoted(best_key),
            query=quoted(query),
        ),
        NAMED_AXES_HINT if result.axes else DEFAULT_AXES_HINT,
        "" if result.axes else DEFAULT_AXES_NOTE.filled(divisor=divisor_text(frame.scoring)),
    )


def plane_data(frame: Frame, focus: Focus, result: SpaceResult) -> PlaneData:
    keys = slice(result.first_position, focus.position + 1)
    return PlaneData(
        first=result.first_position,
        labels=as_words(frame.tokens)[keys],
        points=result.points,
        scores=result.scores,
        weights=focus.head.attention[focus.position, keys],
        query=result.query,
        axes=result.axes or DEFAULT_AXIS_NAMES,
        true_angles=result.axes is not None,
    )
