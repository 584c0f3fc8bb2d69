"""Exports “What and where” as a script, a figure and a table."""

from __future__ import annotations

from typing import TYPE_CHECKING

from headscope.explorer.compute.frame import Frame
from headscope.explorer.exports import figures
from headscope.explorer.exports.numbers import Rows, guarded, token_names
from headscope.explorer.exports.script import subject
from headscope.explorer.panels.kinds import kind_columns
from headscope.explorer.views.probe import content

if TYPE_CHECKING:
    from headscope.explorer.views.probe.compute import ProbeResult


def script(frame: Frame, probed: ProbeResult) -> list[str]:
    return [
        f"table = what_and_where({subject(frame)}, head, position, {probed.probe.words})",
        'print(f"The word explains {table.what:.0%}, and the place {table.where:.0%}.")',
    ]


def figure(frame: Frame, probed: ProbeResult) -> figures.Figure:
    places = content.Places(frame, probed)
    assert places.trial
    taste = places.trial.taste
    (what, where) = places.titles
    charts = kind_columns(taste, [*taste.ranked], "query", what), places.columns(where)
    words = figures.caption(frame, str(content.said(frame, probed, places)))
    return figures.beside(words, *(figures.table_part(each, 340) for each in charts))


def table(frame: Frame, probed: ProbeResult) -> Rows:
    probe = probed.probe
    places = token_names(frame.tokens)
    rows: Rows = [["word \\ in place of", *(places[n] for n in probe.places)]]
    label = frame.opened.tokenizer.label
    each = zip(probe.words, probe.weights, strict=True)
    return rows + [[guarded(word, label(word)), *weights] for word, weights in each]
