"""What the view says and draws, on screen and in a figure."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from headscope.explorer.compute.scheduler import Task
from headscope.explorer.panels.finding import Statement, duration
from headscope.explorer.panels.words import excerpt, quoted
from headscope.models.heads import head_name
from headscope.widgets.base.scales import Scale, precise, short
from headscope.widgets.charts.heatmap_figure import Cell, HeatData

if TYPE_CHECKING:
    from headscope.explorer.compute.frame import Frame
    from headscope.explorer.views.probe.compute import ProbeResult

FAINT = 0.05  # where no word gets this much, the shares describe only what the head ignores
CLEARLY = 1.5  # a share is clearly larger if it is this many times the other
NOTE = (
    "“Any” is the mean, in log-odds. A place is one in this text, so it includes its neighbours: "
    "a head that wants what follows some word counts as “where”. Outlines mark the real words."
)


def order(probed: ProbeResult) -> list[int]:
    """Returns the words' indices, with the most attended first once all are tried."""
    probe = probed.probe
    if not probe.is_whole:
        return list(range(len(probe.words)))
    return [int(n) for n in np.argsort(-probe.margins[0], kind="stable")]


def heat(frame: Frame, probed: ProbeResult) -> HeatData:
    """Returns the heatmap of words by places. Its first row and last column hold the means."""
    probe, rows = probed.probe, order(probed)
    by_word, by_place = probe.margins
    values = np.full((len(rows) + 1, len(probe.places) + 1), np.nan, np.float32)
    values[0, :-1], values[1:, :-1], values[1:, -1] = by_place, probe.weights[rows], by_word[rows]
    words = ["any word", *(probed.labels[n] for n in rows)]
    places = [*(frame.tokens.labels[n] for n in probe.places), "any"]

    def describe(cell: Cell) -> str:
        place = "any place" if cell[1] == len(probe.places) else f"the place of {places[cell[1]]}"
        weight = "not known" if np.isnan(values[cell]) else precise(values[cell])
        return f"{words[cell[0]]} in {place}\nweight {weight}"

    row_of = {probe.words[n]: row for row, n in enumerate(rows, 1)}
    real = ((row_of.get(frame.tokens.ids[at]), n) for n, at in enumerate(probe.places))
    outlined = frozenset((row, column) for row, column in real if row)
    return HeatData(values, Scale(), words, places, describe, last_apart=True, outlined=outlined)


def said(frame: Frame, probed: ProbeResult) -> Statement:
    assert frame.focus
    probe, head = probed.probe, head_name(frame.state.head)
    token = quoted(frame.tokens.labels[frame.focus.position])
    who, detail = f"In head {head}, {token}", "Each cell is the weight that a word gets in a place."
    if probed.refused:
        detail += f" Not one token, so left out: {excerpt(', '.join(probed.refused), 60)}."
    if not probe.is_whole:
        if Task.VIEW in frame.stopped:
            return Statement(
                "The table waits to be started.", f"It takes about {duration(probed.seconds)}."
            )
        return Statement("Trying each word in each place…", detail)
    if (most := float(probe.weights.max())) < FAINT:
        return Statement(f"{who} gives no word here more than {short(most)}.", detail)
    what, where = round(100 * probe.what), round(100 * probe.where)
    if probe.what + probe.where == 0:
        return Statement(f"{who} gives every word the same, in every place.", detail)
    rest = max(100 - what - where, 0)
    detail += (
        f" The word explains {what}% of the differences and the place {where}%. The other "
        f"{rest}% depends on which word is in which place."
    )
    if max(what, where) < rest:
        return Statement(f"{who} looks for certain words in certain places.", detail)
    if where > CLEARLY * what:
        return Statement(f"{who} goes by a word's place more than by the word.", detail)
    if what > CLEARLY * where:
        return Statement(f"{who} goes by the word more than by its place.", detail)
    return Statement(f"{who} goes by the word and its place about equally.", detail)
