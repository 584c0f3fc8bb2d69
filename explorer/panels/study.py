"""A study of many pairs: each part's mean effect with its error, and the pairs themselves."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from headscope.explorer.compute.results import Summary
from headscope.explorer.panels.base import Follower
from headscope.explorer.panels.head_map import HeadMap, head_heat, window_name
from headscope.explorer.panels.words import bare, excerpt, percent
from headscope.explorer.session.store import Store
from headscope.models.heads import Head, part_name
from headscope.models.tokenizers.labels import set_label, visible
from headscope.widgets.base.layout import column, row
from headscope.widgets.base.scales import Scale, precise, short, signed
from headscope.widgets.charts.columns import Column, Dots, Numbers, Texts
from headscope.widgets.charts.heatmap import Heatmap
from headscope.widgets.charts.heatmap_figure import Cell, HeatData
from headscope.widgets.charts.legend import Legend
from headscope.widgets.charts.table import Table

if TYPE_CHECKING:
    from headscope.explorer.compute.frame import Frame
    from headscope.explorer.compute.results import StudyResult
    from headscope.models.analysis.metric import TokenSet

SPREAD = "± is the standard error of the mean."


def cell_name(frame: Frame, study: StudyResult, cell: Cell) -> str:
    if study.places is None:
        return part_name(cell, frame.opened.config.heads)
    return f"{window_name(study.places[0][cell[0]])}, {bare(study.places[1][cell[1]])}"


def with_error(summary: Summary, cell: tuple[int, ...] = ()) -> str:
    """Returns a mean as in “+1.20 ± 0.05”. One pair alone has no error."""
    error = float(summary.error[cell])
    return signed(summary.mean[cell]) + ("" if np.isnan(error) else f" ± {error:.2f}")


def answer_label(answer: TokenSet | None) -> str:
    each = answer if isinstance(answer, tuple) else () if answer is None else (answer,)
    return set_label([visible(str(x)) for x in each]) or "the average token"


def study_heat(frame: Frame, study: StudyResult, meaning: str) -> HeatData:
    mean, _, error = study.effect

    def more(cell: Cell) -> str:
        return "" if np.isnan(error[cell]) else f"\nstandard error: {precise(error[cell])}"

    def describe(cell: Cell) -> str:
        number = "not known" if np.isnan(mean[cell]) else precise(mean[cell])
        return f"{cell_name(frame, study, cell)}\nmean {meaning}: {number}{more(cell)}"

    if study.places is None:
        return head_heat(frame, mean, f"mean {meaning}", more)
    rows, columns = [*map(window_name, study.places[0])], [*map(bare, study.places[1])]
    return HeatData(mean, Scale.fitting(np.nan_to_num(mean)), rows, columns, describe)


def ranking_columns(frame: Frame, study: StudyResult, meaning: str) -> list[Column]:
    if not study.ranked:
        return []
    at = tuple(np.transpose(study.ranked))
    samples = study.effects[~np.isnan(study.metrics[:, 0])][:, *at].T  # [cells, pairs]
    means, scale = study.effect.mean[at], Scale.fitting(np.nan_to_num(samples))
    names = [cell_name(frame, study, cell) for cell in study.ranked]
    return [
        Texts(names, title="where" if study.places else "part", width=108 if study.places else 46),
        Dots(means, f"mean {meaning}", scale, samples=samples, title="a dot a pair", share=1),
        Numbers(means, f"mean {meaning}", signed, title="mean", width=44),
        Numbers(study.effect.error[at], "standard error", _error, True, title="± s.e.", width=42),
    ]


def progress_sentence(study: StudyResult) -> str:
    text = f"{study.done} of {study.usable} pairs are done. " if study.done < study.usable else ""
    if study.done:
        own, rivals = Summary.of(study.chances).mean.tolist()
        text += f"The answer's mean chance in A is {percent(own)}"
        text += f", and the rival's {percent(rivals)}. " if rivals else ". "
    if study.skipped:
        number, why = next(iter(study.skipped.items()))
        text += f"Skipped: {len(study.skipped)} of {len(study.metrics)}. Pair {number + 1}: {why}"
    return text.strip()


class StudyBoard(Follower):
    """Shows a study: a heatmap of mean effects, a ranking of its cells, and the pairs."""

    def __init__(self, store: Store) -> None:
        super().__init__(store)
        self._ranked = list[Head]()  # empty unless the cells are heads and MLPs
        self.map, self.legend = HeadMap(store, "Mean effect of each head"), Legend()
        self.tokens = Heatmap("Mean effect of each token", "The texts are lined up at their ends.")
        self.tokens.hide()
        self.ranking = Table(
            "Heads by mean effect", "Click to inspect a head. Right-click or M masks it."
        )
        self.pairs = Table("Pairs", "Click a pair to open it in A and B.")
        layout = row(column(self.map, self.tokens, self.legend), column(self.ranking, self.pairs))
        layout.setStretch(0, 1)
        layout.setStretch(1, 1)
        self.setLayout(layout)
        self.ranking.activated.connect(partial(self._act_on, self.map.choose))
        self.ranking.alternate.connect(partial(self._act_on, self.map.switch))
        self.pairs.activated.connect(self._open)
        self.pairs.hovered.connect(lambda n: self.pairs.show_marks(None, n))

    def show_study(self, frame: Frame, study: StudyResult, meaning: str, unit: str) -> None:
        self._ranked, heat = [] if study.places else study.ranked, study_heat(frame, study, meaning)
        for picture, is_wanted in ((self.map, not study.places), (self.tokens, bool(study.places))):
            picture.setVisible(is_wanted)
            picture.show_content(heat if is_wanted else None)
        self.legend.show_scale(heat.scale if study.done else None, f"mean, in {unit}")
        self.ranking.show_columns(ranking_columns(frame, study, meaning))
        pairs, skipped = frame.state.pairs, study.skipped
        cell = next(iter(study.ranked), (0, 0)) if study.places else frame.state.head
        name = "top" if study.places else cell_name(frame, study, cell)
        tips = [
            f"A: {excerpt(pair.text)}\n"
            f"B: {frame.other.title if frame.other else excerpt(pair.other) or 'none'}\n"
            f"{skipped.get(n) or _answers(study, n)}"
            for n, pair in enumerate(pairs)
        ]
        texts = [f"{n + 1}  {excerpt(pair.text)}" for n, pair in enumerate(pairs)]
        own = f"{meaning} of {cell_name(frame, study, cell)}"
        self.pairs.show_columns(
            [
                Texts(
                    texts,
                    ["danger" if n in skipped else "text" for n in range(len(pairs))],
                    tips,
                    title="pair",
                    share=1,
                ),
                Numbers(study.metrics[:, 0], "lead in A", _known, title="A", width=52),
                Numbers(study.metrics[:, 1], "lead in B", _known, title="B", width=52),
                Numbers(study.effects[:, *cell], own, _known, title=name, width=44),
            ]
        )
        self.show_marks()

    def clear(self, hint: str = "") -> None:
        self._ranked, self.map.hint = [], hint
        for picture in (self.map, self.tokens):
            picture.show_content(None)
        self.legend.show_scale(None)
        for table in (self.ranking, self.pairs):
            table.show_columns([])

    def show_marks(self) -> None:
        head = self.store.shown.head
        self.map.show_marks(head)
        self.ranking.show_marks(self._ranked.index(head) if head in self._ranked else None)

    def _act_on(self, act: Callable[[Cell], None], row: int) -> None:
        for cell in self._ranked[row : row + 1]:
            act(cell)

    def _open(self, number: int) -> None:
        if self.store.frame and self.store.frame.state.pairs == self.store.state.pairs:
            self.store.open_pair(number)


def _answers(study: StudyResult, number: int) -> str:
    if number not in study.rows:
        return "Its answer's spelling is not chosen yet."
    (*_, target, against), chance = study.rows[number], float(study.chances[number, 0])
    known = "" if np.isnan(chance) else f" ({percent(chance)})"
    return f"{answer_label(target)}{known}, not {answer_label(against)}"


def _known(value: float) -> str:
    return "–" if np.isnan(value) else signed(value)


def _error(value: float) -> str:
    return "–" if np.isnan(value) else f"±{short(value)}"
