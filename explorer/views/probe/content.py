"""The fold's text and heatmap, for the screen and for figures."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from headscope.explorer.compute.scheduler import Task
from headscope.explorer.panels.finding import Statement
from headscope.explorer.panels.link_words import word_name
from headscope.explorer.panels.words import as_words, excerpt, quoted, quoted_at
from headscope.explorer.views.probe.choices import ProbeChoices
from headscope.language import join_sentences, tr
from headscope.models.analysis.one_head.tried_words import MIN_WEIGHT
from headscope.widgets.base.scales import Scale, format_precise, whole_percent
from headscope.widgets.charts.heatmap_figure import Cell, HeatData

if TYPE_CHECKING:
    from headscope.explorer.compute.frame import Frame
    from headscope.explorer.views.probe.compute import ProbeResult

CLEAR_RATIO = 2  # what explains this many times more of the variance “matters more”


def word_names(frame: Frame, result: ProbeResult) -> list[str]:
    return [word_name(frame, [token], result.link.key) for token in result.probe.words]


def heatmap_data(frame: Frame, result: ProbeResult) -> HeatData | None:
    """Returns every word's weight at every position, or None until the words are known."""
    probe = result.probe
    if not probe.words:
        return None
    weights = probe.weights
    names = word_names(frame, result)

    def describe(cell: Cell) -> str:
        row, column = cell
        return tr(
            "{other} in the place of {word}\nweight {weight}",
            other=quoted(names[row]),
            word=quoted_at(frame.tokens, probe.places[column]),
            weight=tr("not known yet")
            if np.isnan(weights[cell])
            else format_precise(weights[cell]),
        )

    labels = [as_words(frame.tokens)[position] for position in probe.places]
    return HeatData(weights, Scale(), names, labels, describe, rises=False, in_percent=True)


def marked_cell(frame: Frame, result: ProbeResult) -> Cell | None:
    """Returns the strongest cell: of the chosen position's column, or else of all."""
    probe = result.probe
    if not (probe.words and probe.is_whole):
        return None
    chosen = result.link.query - frame.state.of(ProbeChoices).back
    if chosen in probe.places:
        column = probe.places.index(chosen)
    else:
        column = int(probe.weights.max(0).argmax())
    return int(probe.weights[:, column].argmax()), column


def statement(frame: Frame, result: ProbeResult) -> Statement:
    probe = result.probe
    rejected = ""
    if result.rejected_words:
        names = excerpt(", ".join(result.rejected_words), 60)
        rejected = tr("Not one token, so left out: {names}.", names=names)
    cell = marked_cell(frame, result)
    if cell is None:
        is_stopped = Task.VIEW in frame.stopped
        return Statement(
            tr("Stopped trying words.") if is_stopped else tr("Trying each word in each place…"),
            rejected,
        )
    row, column = cell
    detail = tr(
        "Rows are words, and columns places. In the place of {word}, {best} gets most: {share}.",
        word=quoted_at(frame.tokens, probe.places[column]),
        best=quoted(word_names(frame, result)[row]),
        share=whole_percent(probe.weights[cell]),
    )
    statistics = tr(
        "Of the differences in the weights' log-odds, the word explains {what:.0%} and the place "
        "{where:.0%}. A place includes its neighbours, so a head that wants what follows some "
        "word counts as “where”.",
        what=probe.what,
        where=probe.where,
    )
    return Statement(_headline(frame, result), join_sentences(detail, rejected), statistics)


def _headline(frame: Frame, result: ProbeResult) -> str:
    probe = result.probe
    query = quoted_at(frame.tokens, result.link.query)
    if probe.weights.max() < MIN_WEIGHT:
        return tr("{query} hardly looks at these words, in the places just before it.", query=query)
    if len(probe.places) == 1:
        return tr("{query} sees only one place before it.", query=query)
    if probe.what >= CLEAR_RATIO * probe.where:
        return tr("Just before {query}, the word matters more than its place.", query=query)
    if probe.where >= CLEAR_RATIO * probe.what:
        return tr("Just before {query}, the place matters more than the word.", query=query)
    return tr("Just before {query}, both the word and its place matter.", query=query)
