"""A study of many pairs: each head's mean effect and its spread, and the pairs themselves."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from headscope.explorer.panels.base import Follower
from headscope.explorer.panels.head_map import HeadMap, head_heat
from headscope.explorer.panels.words import excerpt, percent
from headscope.explorer.session.store import Store
from headscope.models.heads import Head, head_name
from headscope.models.tokenizers.labels import visible
from headscope.widgets.base.layout import column, row
from headscope.widgets.base.scales import Scale, precise, short, signed
from headscope.widgets.charts.columns import Column, Dots, Numbers, Texts
from headscope.widgets.charts.heatmap_figure import HeatData
from headscope.widgets.charts.legend import Legend
from headscope.widgets.charts.table import Table

if TYPE_CHECKING:
    from headscope.explorer.compute.frame import Frame
    from headscope.explorer.compute.results import StudyResult


def study_heat(frame: Frame, study: StudyResult, meaning: str) -> HeatData:
    def more(head: Head) -> str:
        return f"\nstandard deviation: {precise(study.spread[head])}" if study.done else ""

    return head_heat(frame, study.mean, f"mean {meaning}", more)


def ranking_columns(study: StudyResult, meaning: str) -> list[Column]:
    if not study.ranked:
        return []
    at = tuple(np.transpose(study.ranked))
    samples = study.effects[~np.isnan(study.metrics[:, 0])][:, *at].T  # [heads, pairs]
    means, scale = study.mean[at], Scale.fitting(samples)
    return [
        Texts([head_name(head) for head in study.ranked], title="head", width=36),
        Dots(
            means, f"mean {meaning}", scale, samples=samples, title="a dot for each pair", share=1
        ),
        Numbers(means, f"mean {meaning}", signed, title="mean", width=42),
        Numbers(study.spread[at], "standard deviation", lambda x: f"±{short(x)}", True, width=42),
    ]


def progress_sentence(study: StudyResult) -> str:
    text = f"{study.done} of {study.usable} pairs are done. " if study.done < study.usable else ""
    if study.done:
        text += f"The answer's mean chance in A is {percent(float(np.nanmean(study.chances)))}. "
    if study.skipped:
        number, why = next(iter(study.skipped.items()))
        text += f"Skipped: {len(study.skipped)} of {len(study.metrics)}. Pair {number + 1}: {why}"
    return text.strip()


class StudyBoard(Follower):
    """Shows a study: a heatmap of mean effects, a ranking of the heads, and the pairs."""

    def __init__(self, store: Store, meaning: str) -> None:
        super().__init__(store)
        self._meaning, self._ranked = meaning, list[Head]()
        self.map, self.legend = HeadMap(store, f"Mean {meaning} of each head"), Legend()
        self.ranking = Table(
            "Heads by mean effect", "Click to inspect a head. Right-click or M masks it."
        )
        self.pairs = Table("Pairs", "Click a pair to open it in A and B.")
        layout = row(column(self.map, self.legend), column(self.ranking, self.pairs))
        layout.setStretch(0, 4)
        layout.setStretch(1, 5)
        self.setLayout(layout)
        self.ranking.activated.connect(lambda n: store.choose_head(self._ranked[n]))
        self.ranking.alternate.connect(lambda n: store.masks.toggle(self._ranked[n]))
        self.pairs.activated.connect(self._open)
        self.pairs.hovered.connect(lambda n: self.pairs.show_marks(None, n))

    def show_study(self, frame: Frame, study: StudyResult) -> None:
        self._ranked, heat = study.ranked, study_heat(frame, study, self._meaning)
        self.map.show_content(heat)
        self.legend.show_scale(heat.scale if study.done else None, "mean, in logits")
        self.ranking.show_columns(ranking_columns(study, self._meaning))
        pairs, head, skipped = frame.state.pairs, frame.state.head, study.skipped
        tips = [
            f"A: {excerpt(pair.text)}\nB: {excerpt(pair.other) or 'none'}\n"
            f"{skipped.get(n) or _answers(study, n)}"
            for n, pair in enumerate(pairs)
        ]
        texts = [f"{n + 1}  {excerpt(pair.text)}" for n, pair in enumerate(pairs)]
        own = f"{self._meaning} of {head_name(head)}"
        self.pairs.show_columns(
            [
                Texts(
                    texts,
                    ["danger" if n in skipped else "text" for n in range(len(pairs))],
                    tips,
                    title="pair",
                    share=1,
                ),
                Numbers(study.metrics[:, 0], "lead in A", _known, title="A", width=46),
                Numbers(study.metrics[:, 1], "lead in B", _known, title="B", width=46),
                Numbers(study.effects[:, *head], own, _known, title=head_name(head), width=38),
            ]
        )
        self.show_marks()

    def clear(self, hint: str = "") -> None:
        self._ranked, self.map.hint = [], hint
        self.map.show_content(None)
        self.legend.show_scale(None)
        for table in (self.ranking, self.pairs):
            table.show_columns([])

    def show_marks(self) -> None:
        head = self.store.shown.head
        self.map.show_marks(head)
        self.ranking.show_marks(self._ranked.index(head) if head in self._ranked else None)

    def _open(self, number: int) -> None:
        if self.store.frame and self.store.frame.state.pairs == self.store.state.pairs:
            self.store.open_pair(number)


def _answers(study: StudyResult, number: int) -> str:
    if number not in study.rows:
        return "Its answer's spelling is not chosen yet."
    (*_, target, against), chance = study.rows[number], float(study.chances[number])
    rival = "the average token" if against is None else visible(str(against))
    return (
        f"{visible(str(target))}{'' if np.isnan(chance) else f' ({percent(chance)})'}, not {rival}"
    )


def _known(value: float) -> str:
    return "–" if np.isnan(value) else signed(value)
