"""The view's text and charts, for the screen and for figures."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from headscope.explorer.compute.scheduler import Task
from headscope.explorer.panels.finding import Statement, format_duration
from headscope.explorer.panels.kinds import LinkProbe, favourites, weight_columns
from headscope.explorer.panels.words import (
    bare_label,
    excerpt,
    head_words,
    quoted_at,
)
from headscope.explorer.views.probe.choices import ProbeChoices
from headscope.language import join_sentences, tr
from headscope.models.analysis.one_head.preference import Selectivity, WordPreference
from headscope.models.word_kinds import plural
from headscope.widgets.base.scales import Scale, format_precise, whole_percent
from headscope.widgets.charts.columns import Column
from headscope.widgets.charts.heatmap_figure import Cell, HeatData

if TYPE_CHECKING:
    from headscope.explorer.compute.frame import Frame
    from headscope.explorer.views.probe.compute import ProbeResult


class ChartTitles(NamedTuple):
    """The titles of the chart of kinds and the chart of positions."""

    kinds: str
    positions: str


class PositionSummary:
    """The weights of each kind of word at each position, and which of them stand out."""

    def __init__(self, frame: Frame, result: ProbeResult) -> None:
        assert frame.focus
        probe = result.probe
        self._frame = frame
        self.query = frame.focus.position
        self.positions = probe.places
        self.preferences = {  # of the positions that are measured so far
            position: WordPreference.of(result.kinds, probe.words, weights)
            for position, weights in zip(probe.places, probe.weights.T, strict=True)
            if not np.isnan(weights).any()
        }
        top_weights = {
            position: max(preference.medians.values())
            for position, preference in self.preferences.items()
        }
        self.best_position = max(
            top_weights, key=top_weights.__getitem__, default=self.positions[-1]
        )
        requested = self.query - frame.state.of(ProbeChoices).back
        self.shown_position = requested if requested in self.positions else self.best_position
        best_preference = self.preferences.get(self.best_position)
        self.top_kinds: Sequence[str] = []
        if best_preference and best_preference.verdict is Selectivity.KINDS:
            self.top_kinds = best_preference.favourites

    @property
    def shown_probe(self) -> LinkProbe | None:
        """Returns the weights at the position that is shown, or None until they are measured."""
        position = self.shown_position
        preference = self.preferences.get(position)
        return LinkProbe(preference, position, self.query, position) if preference else None

    @property
    def titles(self) -> ChartTitles:
        kinds_text = (
            favourites(self.preferences[self.best_position]) if self.top_kinds else tr("all words")
        )
        return ChartTitles(
            tr(
                "What: kinds of word in place of {word}", word=self.token_label(self.shown_position)
            ),
            tr("Where: {which}, in each place", which=kinds_text),
        )

    def token_label(self, position: int) -> str:
        return quoted_at(self._frame.tokens, position)

    def median_weight(self, position: int) -> float:
        """Returns a position's median weight: of the kinds that stand out, or else of all words."""
        preference = self.preferences.get(position)
        if preference is None:
            return np.nan
        kinds = self.top_kinds or preference.words
        return float(np.median(np.concatenate([preference.weights[kind] for kind in kinds])))

    def columns(self, title: str = "") -> list[Column]:
        names = [
            tr(
                "{count} back: {word}",
                count=self.query - position,
                word=bare_label(self._frame.tokens.labels[position]),
            )
            for position in self.positions
        ]
        weights = [self.median_weight(position) for position in self.positions]
        is_shown = [position == self.shown_position for position in self.positions]
        return weight_columns(names, weights, is_shown, "attention", title)

    def heatmap_data(self) -> HeatData | None:
        """Returns every kind's median weight at every position, or None until one is measured."""
        if self.best_position not in self.preferences:
            return None
        kinds = self.preferences[self.best_position].ranked
        values = np.full((len(kinds), len(self.positions)), np.nan, np.float32)
        for position, preference in self.preferences.items():
            values[:, self.positions.index(position)] = [preference.medians[kind] for kind in kinds]

        def describe(cell: Cell) -> str:
            weight = tr("not known yet") if np.isnan(values[cell]) else format_precise(values[cell])
            row, column = cell
            return tr(
                "{kind} in the place of {word}\nmedian weight {weight}",
                kind=plural(kinds[row]),
                word=self.token_label(self.positions[column]),
                weight=weight,
            )

        labels = [bare_label(self._frame.tokens.labels[position]) for position in self.positions]
        return HeatData(values, Scale(), [plural(kind) for kind in kinds], labels, describe)


def statement(frame: Frame, result: ProbeResult, summary: PositionSummary) -> Statement:
    probe = result.probe
    source_text = tr("English words") if result.is_english else tr("the model's own words")
    detail = tr(
        "We tried {words} in each place before it, in {head}.",
        words=source_text,
        head=head_words(frame.state.head),
    )
    if result.rejected_words:
        detail = join_sentences(
            detail,
            tr(
                "Not one token, so left out: {names}.",
                names=excerpt(", ".join(result.rejected_words), 60),
            ),
        )
    if Task.VIEW in frame.stopped and not probe.is_whole:
        time_text = tr("It takes about {duration}.", duration=format_duration(result.seconds))
        return Statement(tr("Press Start to try other words in each place."), time_text)
    if not probe.is_whole:
        return Statement(tr("Trying each word in each place…"), detail)
    statistics = tr(
        "Of the differences in the weights' log-odds, the word explains {what:.0%} and the place "
        "{where:.0%}. A place includes its neighbours, so a head that wants what follows some "
        "word counts as “where”.",
        what=probe.what,
        where=probe.where,
    )
    return Statement(_headline(summary), detail, statistics)


def _headline(summary: PositionSummary) -> str:
    query_label = summary.token_label(summary.query)
    preference = summary.preferences[summary.best_position]
    if preference.verdict is Selectivity.HARDLY_ANY:
        top_weight = whole_percent(max(*preference.medians.values(), 0.01))
        return tr(
            "{who} gives no kind of word more than {most}, in any place that we tried.",
            who=query_label,
            most=top_weight,
        )
    weights = {position: summary.median_weight(position) for position in summary.positions}
    best_position = max(weights, key=weights.__getitem__)
    if len(weights) == 1:
        position_text = tr("in the place of {word}", word=summary.token_label(best_position))
    elif min(weights.values()) >= weights[best_position] / 2:
        position_text = tr("in any of the {count} places before it", count=len(weights))
    else:
        position_text = tr("most in the place of {word}", word=summary.token_label(best_position))
    if preference.verdict is Selectivity.ANY:
        return tr("{who} looks at any word, {where}.", who=query_label, where=position_text)
    if preference.verdict is Selectivity.NO_KIND:
        return tr(
            "{who} looks for no one kind of word, and looks {where}.",
            who=query_label,
            where=position_text,
        )
    if preference.is_broad:
        return tr(
            "{who} looks at many words, above all {kinds}, and {where}.",
            who=query_label,
            kinds=favourites(preference),
            where=position_text,
        )
    return tr(
        "{who} looks for {kinds}, {where}.",
        who=query_label,
        kinds=favourites(preference),
        where=position_text,
    )
