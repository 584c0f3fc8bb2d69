"""What the view says and draws, on screen and in a figure."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from headscope.explorer.compute.scheduler import Task
from headscope.explorer.panels.finding import Statement, duration
from headscope.explorer.panels.kinds import Trial, favourites, weight_columns
from headscope.explorer.panels.words import (
    bare,
    excerpt,
    head_words,
    quoted_at,
)
from headscope.explorer.views.probe.choices import ProbeChoices
from headscope.language import sentences, tr
from headscope.models.analysis.one_head.taste import Taste, Verdict
from headscope.models.word_kinds import plural
from headscope.widgets.base.scales import Scale, precise, whole_percent
from headscope.widgets.charts.columns import Column
from headscope.widgets.charts.heatmap_figure import Cell, HeatData

if TYPE_CHECKING:
    from headscope.explorer.compute.frame import Frame
    from headscope.explorer.views.probe.compute import ProbeResult


class Places:
    """The kinds' weights in each place, and the place and the kinds that stand out."""

    def __init__(self, frame: Frame, probed: ProbeResult) -> None:
        assert frame.focus
        probe = probed.probe
        self._frame = frame
        self.query = frame.focus.position
        self.all = probe.places
        self.tastes = {  # of the places that are measured so far
            place: Taste.of(probed.kinds, probe.words, weights)
            for place, weights in zip(probe.places, probe.weights.T, strict=True)
            if not np.isnan(weights).any()
        }
        tops = {place: max(taste.medians.values()) for place, taste in self.tastes.items()}
        self.best = max(tops, key=tops.__getitem__, default=self.all[-1])
        asked = self.query - frame.state.of(ProbeChoices).back
        self.shown = asked if asked in self.all else self.best
        best = self.tastes.get(self.best)
        self.kinds = best.favourites if best and best.verdict is Verdict.KINDS else []

    @property
    def trial(self) -> Trial | None:
        taste = self.tastes.get(self.shown)
        return Trial(taste, self.shown, self.query, self.shown) if taste else None

    @property
    def titles(self) -> tuple[str, str]:
        which = favourites(self.tastes[self.best]) if self.kinds else tr("all words")
        return (
            tr("What: kinds of word in place of {word}", word=self.name(self.shown)),
            tr("Where: {which}, in each place", which=which),
        )

    def name(self, place: int) -> str:
        return quoted_at(self._frame.tokens, place)

    def weight(self, place: int) -> float:
        """Returns a place's median weight: of the kinds that stand out, or else of all words."""
        if (taste := self.tastes.get(place)) is None:
            return np.nan
        return float(
            np.median(np.concatenate([taste.weights[x] for x in self.kinds or taste.words]))
        )

    def columns(self, title: str = "") -> list[Column]:
        names = [
            tr(
                "{count} back: {word}",
                count=self.query - n,
                word=bare(self._frame.tokens.labels[n]),
            )
            for n in self.all
        ]
        weights = list(map(self.weight, self.all))
        return weight_columns(
            names, weights, [n == self.shown for n in self.all], "attention", title
        )

    def heat(self) -> HeatData | None:
        """Returns every kind in every place."""
        if self.best not in self.tastes:
            return None
        kinds = self.tastes[self.best].ranked
        values = np.full((len(kinds), len(self.all)), np.nan, np.float32)
        for place, taste in self.tastes.items():
            values[:, self.all.index(place)] = [taste.medians[kind] for kind in kinds]

        def describe(cell: Cell) -> str:
            weight = tr("not known yet") if np.isnan(values[cell]) else precise(values[cell])
            kinds_of_word = plural(kinds[cell[0]])
            word = self.name(self.all[cell[1]])
            return tr(
                "{kind} in the place of {word}\nmedian weight {weight}",
                kind=kinds_of_word,
                word=word,
                weight=weight,
            )

        labels = [bare(self._frame.tokens.labels[n]) for n in self.all]
        return HeatData(values, Scale(), list(map(plural, kinds)), labels, describe)


def said(frame: Frame, probed: ProbeResult, places: Places) -> Statement:
    probe = probed.probe
    words = tr("English words") if probed.is_english else tr("the model's own words")
    detail = tr(
        "We tried {words} in each place before it, in {head}.",
        words=words,
        head=head_words(frame.state.head),
    )
    if probed.refused:
        detail = sentences(
            detail,
            tr(
                "Not one token, so left out: {names}.", names=excerpt(", ".join(probed.refused), 60)
            ),
        )
    if Task.VIEW in frame.stopped and not probe.is_whole:
        takes = tr("It takes about {duration}.", duration=duration(probed.seconds))
        return Statement(tr("Press Start to try other words in each place."), takes)
    if not probe.is_whole:
        return Statement(tr("Trying each word in each place…"), detail)
    statistics = tr(
        "Of the differences in the weights' log-odds, the word explains {what:.0%} and the place "
        "{where:.0%}. A place includes its neighbours, so a head that wants what follows some "
        "word counts as “where”.",
        what=probe.what,
        where=probe.where,
    )
    return Statement(_headline(places), detail, statistics)


def _headline(places: Places) -> str:
    who = places.name(places.query)
    taste = places.tastes[places.best]
    if taste.verdict is Verdict.HARDLY_ANY:
        most = whole_percent(max(*taste.medians.values(), 0.01))
        return tr(
            "{who} gives no kind of word more than {most}, in any place that we tried.",
            who=who,
            most=most,
        )
    weights = {place: places.weight(place) for place in places.all}
    best = max(weights, key=weights.__getitem__)
    where = tr("most in the place of {word}", word=places.name(best))
    if len(weights) == 1:
        where = tr("in the place of {word}", word=places.name(best))
    elif min(weights.values()) >= weights[best] / 2:
        where = tr("in any of the {count} places before it", count=len(weights))
    if taste.verdict is Verdict.ANY:
        return tr("{who} looks at any word, {where}.", who=who, where=where)
    if taste.verdict is Verdict.NO_KIND:
        return tr("{who} looks for no one kind of word, and looks {where}.", who=who, where=where)
    if taste.is_broad:
        return tr(
            "{who} looks at many words, above all {kinds}, and {where}.",
            who=who,
            kinds=favourites(taste),
            where=where,
        )
    return tr("{who} looks for {kinds}, {where}.", who=who, kinds=favourites(taste), where=where)
