"""Exports “What and where” as a script, a figure and a table."""

from __future__ import annotations

from typing import TYPE_CHECKING

from headscope.explorer.compute.frame import Frame
from headscope.explorer.exports import figures
from headscope.explorer.exports.numbers import Rows, guarded, token_names
from headscope.explorer.exports.script import subject
from headscope.explorer.views.probe import content

if TYPE_CHECKING:
    from headscope.explorer.views.probe.compute import ProbeResult


def script(frame: Frame, probed: ProbeResult) -> list[str]:
    return [
        f"table = what_and_where({subject(frame)}, head, position, {probed.probe.words})",
        'print(f"The word explains {table.what:.0%}, and the place {table.where:.0%}.")',
    ]


def figure(frame: Frame, probed: ProbeResult) -> figures.Figure:
    words = f"{content.said(frame, probed)} {content.NOTE}"
    part = figures.heat_part(content.heat(frame, probed), "weight")
    return figures.beside(figures.caption(frame, words), part)


def table(frame: Frame, probed: ProbeResult) -> Rows:
    probe, places = probed.probe, token_names(frame.tokens)
    rows: Rows = [["word \\ in place of", *(places[n] for n in probe.places)]]
    return rows + [
        [guarded(probe.words[n], probed.labels[n]), *probe.weights[n]]
        for n in content.order(probed)
    ]
