"""Exports the Q·K space view as a table. It has no figure or script lines of its own."""

from __future__ import annotations

from typing import TYPE_CHECKING

from headscope.explorer.compute.frame import Frame
from headscope.explorer.exports import figures
from headscope.explorer.exports.numbers import Rows, token_names
from headscope.models.errors import HeadscopeError

if TYPE_CHECKING:
    from headscope.explorer.views.space.compute import SpaceResult


def script(frame: Frame, space: SpaceResult) -> list[str]:
    return []  # it draws only from the head's own numbers, which every script has


def figure(frame: Frame, space: SpaceResult) -> figures.Figure:
    raise HeadscopeError(
        "The Q·K plane has no figure of its own. Export it as CSV, or save a picture."
    )


def table(frame: Frame, space: SpaceResult) -> Rows:
    names = token_names(frame.tokens)[space.first :]
    rows = zip(names, *space.points.T, space.scores, strict=False)
    return [["key", *(space.axes or ("along the query", "no effect")), "centred score"], *rows]
