"""A study of many pairs: each part's mean effect with its error, and the pairs themselves."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from headscope.explorer.panels.base import Follower
from headscope.explorer.panels.head_map import HeadMap, head_heat, window_name
from headscope.explorer.panels.words import bare, excerpt, percent
from headscope.explorer.session.store import Store
from headscope.language import Message, sentences, tr, translated
from headscope.models.analysis.studies.summary import Summary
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

SPREAD = Message("± is the standard error of the mean.")


def cell_name(frame: Frame, study: StudyResult, cell: Cell) -> str:
    if study.places is None:
        return part_name(cell, frame.opened.config.n_heads)
    return f"{window_name(study.places[0][cell[0]])}, {bare(translated(study.places[1][cell[1]]))}"


def with_error(summary: Summary, cell: tuple[int, ...] = ()) -> str:
    """Returns a mean as in “+1.20 ± 0.05”. One pair alone has no error."""
    error = float(summary.error[cell])
    return signed(summary.mean[cell]) + ("" if np.isnan(error) else f" ± {error:.2f}")


def answer_label(answer: TokenSet | None) -> str:
    each = answer if isinstance(answer, tuple) else () if answer is None else (answer,)
    return set_label([visible(str(x)) for x in each]) or tr("the average token")


def study_heat(frame: Frame, study: StudyResult, meaning: str) -> HeatData:
    mean, _, error = study.effect

    def more(cell: Cell) -> str:
        spread = tr("standard error: {error}", error=precise(error[cell]))
        return "" if np.isnan(error[cell]) else f"\n{spread}"

    def describe(cell: Cell) -> str:
        number = tr("not known") if np.isnan(mean[cell]) else precise(mean[cell])
        effect = tr("mean {meaning}: {number}", meaning=meaning, number=number)
        return f"{cell_name(frame, study, cell)}\n{effect}{more(cell)}"

    if study.places is None:
        return head_heat(frame, mean, tr("mean {meaning}", meaning=meaning), more)
    rows = [*map(window_name, study.places[0])]
    columns = [bare(translated(x)) for x in study.places[1]]
    return HeatData(mean, Scale.fitting(np.nan_to_num(mean)), rows, columns, describe)


def ranking_columns(frame: Frame, study: StudyResult, meaning: str) -> list[Column]:
    if not study.ranked:
        return []
    at = tuple(np.transpose(study.ranked))
    samples = study.effects[~np.isnan(study.metrics[:, 0])][:, *at].T  # [cells, pairs]
    means = study.effect.mean[at]
    scale = Scale.fitting(np.nan_to_num(samples))
    names = [cell_name(frame, study, cell) for cell in study.ranked]
    return [
        Texts(
            names,
            title=tr("where") if study.places else tr("part"),
            width=108 if study.places else 46,
        ),
        Dots(
            means,
            tr("mean {meaning}", meaning=meaning),
            scale,
            samples=samples,
            title=tr("a dot a pair"),
            share=1,
        ),
        Numbers(means, tr("mean {meaning}", meaning=meaning), signed, title=tr("mean"), width=44),
        Numbers(
            study.effect.error[at], tr("standard error"), _error, True, title=tr("± s.e."), width=42
        ),
    ]


def progress_sentence(study: StudyResult) -> str:
    found = (
        [tr("{done} of {usable} pairs are done.", done=study.done, usable=study.usable)]
        if study.done < study.usable
        else []
    )
    if study.done:
        own, rivals = Summary.of(study.chances).mean.tolist()
        found.append(
            tr(
                "The answer's mean chance in A is {own}, and the rival's {rivals}.",
                own=percent(own),
                rivals=percent(rivals),
            )
            if rivals
            else tr("The answer's mean chance in A is {own}.", own=percent(own))
        )
    if study.skipped:
        number, why = next(iter(study.skipped.items()))
        skipped = len(study.skipped)
        total = len(study.metrics)
        found.append(
            tr(
                "Skipped: {skipped} of {total}. Pair {number}: {reason}",
                skipped=skipped,
                total=total,
                number=number + 1,
                reason=why,
            )
        )
    return sentences(*found)


class StudyBoard(Follower):
    """Shows a study: a heatmap of mean effects, a ranking of its cells, and the pairs."""

    def __init__(self, store: Store) -> None:
        super().__init__(store)
        self._ranked = list[Head]()  # empty unless the cells are heads and MLPs
        self.map = HeadMap(store, tr("Mean effect of each head"))
        self.legend = Legend()
        self.tokens = Heatmap(
            tr("Mean effect of each token"), tr("The texts are lined up at their ends.")
        )
        self.tokens.hide()
        self.ranking = Table(
            tr("Heads by mean effect"), tr("Click to inspect a head. Right-click or M masks it.")
        )
        self.pairs = Table(tr("Pairs"), tr("Click a pair to open it in A and B."))
        layout = row(column(self.map, self.tokens, self.legend), column(self.ranking, self.pairs))
        layout.setStretch(0, 1)
        layout.setStretch(1, 1)
        self.setLayout(layout)
        self.ranking.activated.connect(partial(self._act_on, self.map.choose))
        self.ranking.alternate.connect(partial(self._act_on, self.map.switch))
        self.pairs.activated.connect(self._open)
        self.pairs.hovered.connect(self._mark_pairs)

    def show_study(self, frame: Frame, study: StudyResult, meaning: str, unit: str) -> None:
        self._ranked = [] if study.places else study.ranked
        heat = study_heat(frame, study, meaning)
        for picture, is_wanted in ((self.map, not study.places), (self.tokens, bool(study.places))):
            picture.setVisible(is_wanted)
            picture.show_content(heat if is_wanted else None)
        self.legend.show_scale(heat.scale if study.done else None, tr("mean, in {unit}", unit=unit))
        self.ranking.show_columns(ranking_columns(frame, study, meaning))
        pairs = frame.state.pairs
        skipped = study.skipped
        cell = next(iter(study.ranked), (0, 0)) if study.places else frame.state.head
        name = tr("top") if study.places else cell_name(frame, study, cell)
        model_b = translated(frame.other.title) if frame.other else ""
        tips = [
            f"A: {excerpt(pair.text)}\n"
            f"B: {model_b or excerpt(pair.other) or tr('none')}\n"
            f"{translated(skipped.get(n) or _answers(study, n))}"
            for n, pair in enumerate(pairs)
        ]
        texts = [f"{n + 1}  {excerpt(pair.text)}" for n, pair in enumerate(pairs)]
        own = tr("{meaning} of {part}", meaning=meaning, part=cell_name(frame, study, cell))
        self.pairs.show_columns(
            [
                Texts(
                    texts,
                    ["danger" if n in skipped else "text" for n in range(len(pairs))],
                    tips,
                    title=tr("pair"),
                    share=1,
                ),
                Numbers(study.metrics[:, 0], tr("lead in A"), _known, title="A", width=52),
                Numbers(study.metrics[:, 1], tr("lead in B"), _known, title="B", width=52),
                Numbers(study.effects[:, *cell], own, _known, title=name, width=44),
            ]
        )
        self.show_marks()

    def clear(self, hint: str = "") -> None:
        self._ranked = []
        self.map.hint = hint
        for picture in (self.map, self.tokens):
            picture.show_content(None)
        self.legend.show_scale(None)
        for table in (self.ranking, self.pairs):
            table.show_columns([])

    def show_marks(self) -> None:
        head = self.store.shown.head
        self.map.show_marks(head)
        self.ranking.show_marks(self._ranked.index(head) if head in self._ranked else None)
        self._mark_pairs()

    def _mark_pairs(self, hovered: int | None = None) -> None:
        self.pairs.show_marks(self.store.state.pair if self.pairs.columns else None, hovered)

    def _act_on(self, act: Callable[[Cell], None], row: int) -> None:
        for cell in self._ranked[row : row + 1]:
            act(cell)

    def _open(self, number: int) -> None:
        if self.store.frame and self.store.frame.state.pairs == self.store.state.pairs:
            self.store.open_pair(number)


def _answers(study: StudyResult, number: int) -> str:
    if number not in study.rows:
        return tr("Its answer's spelling is not chosen yet.")
    (*_, target, against) = study.rows[number]
    chance = float(study.chances[number, 0])
    answer = answer_label(target) + ("" if np.isnan(chance) else f" ({percent(chance)})")
    rival = answer_label(against)
    return tr("{answer}, not {rival}", answer=answer, rival=rival)


def _known(value: float) -> str:
    return "–" if np.isnan(value) else signed(value)


def _error(value: float) -> str:
    return "–" if np.isnan(value) else f"±{short(value)}"
