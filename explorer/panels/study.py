"""A study of many pairs: each part's mean effect with its error, and the pairs themselves."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from headscope.explorer.panels.base import StoreObserver
from headscope.explorer.panels.head_map import HeadMap, head_heat, window_name
from headscope.explorer.panels.words import bare_label, excerpt, part_name, percent
from headscope.explorer.session.store import Store
from headscope.language import Message, join_sentences, tr, translated
from headscope.models.analysis.studies.summary import Summary
from headscope.models.heads import Head
from headscope.models.tokenizers.labels import phrase_label, set_label, visible
from headscope.widgets.base.layout import column, row
from headscope.widgets.base.scales import Scale, format_precise, format_short, format_signed
from headscope.widgets.base.theme import Role
from headscope.widgets.charts.columns import Column, Dots, Numbers, Texts
from headscope.widgets.charts.heatmap import Heatmap
from headscope.widgets.charts.heatmap_figure import Cell, HeatData
from headscope.widgets.charts.legend import Legend
from headscope.widgets.charts.table import Table

if TYPE_CHECKING:
    from headscope.explorer.compute.frame import Frame
    from headscope.explorer.compute.results import StudyResult
    from headscope.models.analysis.answer_tokens import TokenSet

SPREAD = Message("± is the standard error of the mean.")


def cell_name(frame: Frame, study: StudyResult, cell: Cell) -> str:
    """Names a cell of a study's heatmap: a head, an MLP, or some layers and a token."""
    if study.places is None:
        return part_name(cell, frame.model_info.config.n_heads)
    layer_ranges, token_labels = study.places
    row_index, column_index = cell
    token = bare_label(translated(token_labels[column_index]))
    return f"{window_name(layer_ranges[row_index])}, {token}"


def with_error(summary: Summary, cell: tuple[int, ...] = ()) -> str:
    """Returns a mean as in “+1.20 ± 0.05”. One pair alone has no error."""
    error = float(summary.error[cell])
    return format_signed(summary.mean[cell]) + ("" if np.isnan(error) else f" ± {error:.2f}")


def answer_label(answer: TokenSet | None) -> str:
    """Names an answer, which is one token, a set of tokens, or None for the average token."""
    if answer is None:
        return tr("the average token")
    tokens = answer if isinstance(answer, tuple) else (answer,)
    return set_label([phrase_label(visible(str(token))) for token in tokens]) or tr(
        "the average token"
    )


def study_heatmap(frame: Frame, study: StudyResult, value_name: str) -> HeatData:
    """Returns a heatmap's data for the study's mean effects."""
    mean = study.effect.mean
    error = study.effect.error

    def error_line(cell: Cell) -> str:
        if np.isnan(error[cell]):
            return ""
        return "\n" + tr("standard error: {error}", error=format_precise(error[cell]))

    def describe(cell: Cell) -> str:
        number = tr("not known") if np.isnan(mean[cell]) else format_precise(mean[cell])
        effect = tr("mean {meaning}: {number}", meaning=value_name, number=number)
        return f"{cell_name(frame, study, cell)}\n{effect}{error_line(cell)}"

    if study.places is None:
        return head_heat(frame, mean, tr("mean {meaning}", meaning=value_name), error_line)
    layer_ranges, token_labels = study.places
    rows = [window_name(layers) for layers in layer_ranges]
    columns = [bare_label(translated(label)) for label in token_labels]
    return HeatData(mean, Scale.fitting(np.nan_to_num(mean)), rows, columns, describe)


def ranking_columns(frame: Frame, study: StudyResult, value_name: str) -> list[Column]:
    """Returns a table of the cells by mean effect, with a dot for each pair's effect."""
    if not study.ranked:
        return []
    row_indices, column_indices = np.transpose(study.ranked)
    is_done = ~np.isnan(study.metrics[:, 0])
    samples = study.effects[is_done][:, row_indices, column_indices].T  # [cells, pairs]
    means = study.effect.mean[row_indices, column_indices]
    errors = study.effect.error[row_indices, column_indices]
    scale = Scale.fitting(np.nan_to_num(samples))
    names = [cell_name(frame, study, cell) for cell in study.ranked]
    mean_name = tr("mean {meaning}", meaning=value_name)
    return [
        Texts(
            names,
            title=tr("where") if study.places else tr("part"),
            width=108 if study.places else 46,
        ),
        Dots(means, mean_name, scale, samples=samples, title=tr("a dot a pair"), share=1),
        Numbers(means, mean_name, format_signed, title=tr("mean"), width=44),
        Numbers(
            errors, tr("standard error"), _format_error, muted=True, title=tr("± s.e."), width=42
        ),
    ]


def progress_sentence(study: StudyResult) -> str:
    """Says how many pairs are done, their mean probabilities, and how many were skipped."""
    parts = []
    if study.done < study.usable:
        parts.append(tr("{done} of {usable} pairs are done.", done=study.done, usable=study.usable))
    if study.done:
        answer_prob, rival_prob = Summary.of(study.chances).mean.tolist()
        if rival_prob:
            parts.append(
                tr(
                    "The answer's mean chance in A is {own}, and the rival's {rivals}.",
                    own=percent(answer_prob),
                    rivals=percent(rival_prob),
                )
            )
        else:
            parts.append(tr("The answer's mean chance in A is {own}.", own=percent(answer_prob)))
    if study.skipped:
        first_index, reason = next(iter(study.skipped.items()))
        parts.append(
            tr(
                "Skipped: {skipped} of {total}. Pair {number}: {reason}",
                skipped=len(study.skipped),
                total=len(study.metrics),
                number=first_index + 1,
                reason=reason,
            )
        )
    return join_sentences(*parts)


class StudyBoard(StoreObserver):
    """Shows a study: a heatmap of mean effects, a ranking of its cells, and the pairs."""

    def __init__(self, store: Store) -> None:
        super().__init__(store)
        self._ranked_cells: list[Head] = []  # empty unless the cells are heads and MLPs
        self.map = HeadMap(store, tr("Mean effect of each head"))
        self.legend = Legend()
        self.tokens = Heatmap(
            tr("Mean effect of each token"), tr("The texts are lined up at their ends.")
        )
        self.tokens.hide()
        self.ranking = Table(
            tr("Heads by mean effect"),
            tr("Click to inspect a head. Right-click or M switches it off."),
        )
        self.pairs = Table(tr("Pairs"), tr("Click a pair to open it in A and B."))
        layout = row(column(self.map, self.tokens, self.legend), column(self.ranking, self.pairs))
        layout.setStretch(0, 1)
        layout.setStretch(1, 1)
        self.setLayout(layout)
        self.ranking.activated.connect(partial(self._act_on, self.map.choose))
        self.ranking.alternate.connect(partial(self._act_on, self.map.switch))
        self.pairs.activated.connect(self._open_pair)
        self.pairs.hovered.connect(self._mark_pairs)

    def show_study(self, frame: Frame, study: StudyResult, value_name: str, unit: str) -> None:
        is_by_token = bool(study.places)
        self._ranked_cells = [] if is_by_token else study.ranked
        data = study_heatmap(frame, study, value_name)
        for heatmap, is_shown in ((self.map, not is_by_token), (self.tokens, is_by_token)):
            heatmap.setVisible(is_shown)
            heatmap.show_content(data if is_shown else None)
        self.legend.show_scale(data.scale if study.done else None, tr("mean, in {unit}", unit=unit))
        self.ranking.show_columns(ranking_columns(frame, study, value_name))
        self.pairs.show_columns(_pair_columns(frame, study, value_name))
        self.show_marks()

    def clear(self, hint: str = "") -> None:
        self._ranked_cells = []
        self.map.hint = hint
        for heatmap in (self.map, self.tokens):
            heatmap.show_content(None)
        self.legend.show_scale(None)
        for table in (self.ranking, self.pairs):
            table.show_columns([])

    def show_marks(self) -> None:
        head = self.store.shown.head
        self.map.show_marks(head)
        self.ranking.show_marks(
            self._ranked_cells.index(head) if head in self._ranked_cells else None
        )
        self._mark_pairs()

    def _mark_pairs(self, hovered: int | None = None) -> None:
        self.pairs.show_marks(self.store.state.pair if self.pairs.columns else None, hovered)

    def _act_on(self, action: Callable[[Cell], None], row: int) -> None:
        """Calls `action` with the head or MLP in a row of the ranking, if the row has one."""
        if row < len(self._ranked_cells):
            action(self._ranked_cells[row])

    def _open_pair(self, index: int) -> None:
        if self.store.frame and self.store.frame.state.pairs == self.store.state.pairs:
            self.store.open_pair(index)


def _pair_columns(frame: Frame, study: StudyResult, value_name: str) -> list[Column]:
    """Returns a table of the pairs, with their logit differences and one cell's effect.

    That cell is the chosen head or, in a study by token, the one with the largest mean effect.
    """
    pairs = frame.state.pairs
    if study.places:
        cell = study.ranked[0] if study.ranked else (0, 0)
        cell_title = tr("top")
    else:
        cell = frame.state.head
        cell_title = cell_name(frame, study, cell)
    model_b = translated(frame.other.title) if frame.other else ""
    tips = [
        f"A: {excerpt(pair.text)}\n"
        f"B: {model_b or excerpt(pair.other) or tr('none')}\n"
        f"{translated(study.skipped.get(index) or _describe_answers(study, index))}"
        for index, pair in enumerate(pairs)
    ]
    texts = [f"{number}  {excerpt(pair.text)}" for number, pair in enumerate(pairs, 1)]
    inks: list[Role] = [
        "danger" if index in study.skipped else "text" for index in range(len(pairs))
    ]
    effect_name = tr("{meaning} of {part}", meaning=value_name, part=cell_name(frame, study, cell))
    return [
        Texts(texts, inks, tips, title=tr("pair"), share=1),
        Numbers(study.metrics[:, 0], tr("lead in A"), _format_value, title="A", width=52),
        Numbers(study.metrics[:, 1], tr("lead in B"), _format_value, title="B", width=52),
        Numbers(study.effects[:, *cell], effect_name, _format_value, title=cell_title, width=44),
    ]


def _describe_answers(study: StudyResult, index: int) -> str:
    """Names one pair's answer, with its probability, and its rival."""
    if index not in study.rows:
        return tr("Its answer's spelling is not chosen yet.")
    _, _, target, against = study.rows[index]
    prob = float(study.chances[index, 0])
    answer = answer_label(target) + ("" if np.isnan(prob) else f" ({percent(prob)})")
    return tr("{answer}, not {rival}", answer=answer, rival=answer_label(against))


def _format_value(value: float) -> str:
    return "–" if np.isnan(value) else format_signed(value)


def _format_error(value: float) -> str:
    return "–" if np.isnan(value) else f"±{format_short(value)}"
