"""Exports a study of many pairs as a script, a figure and a table."""

from __future__ import annotations

import numpy as np

from headscope.explorer.compute.frame import Frame
from headscope.explorer.compute.results import StudyResult
from headscope.explorer.exports import figures
from headscope.explorer.exports.numbers import Rows, guarded
from headscope.explorer.exports.script import start_option
from headscope.explorer.panels.finding import Statement
from headscope.explorer.panels.study import SPREAD, cell_name, ranking_columns, study_heat
from headscope.language import sentences, tr
from headscope.models.analysis.studies.summary import Summary
from headscope.models.tokenizers.spacing import as_list
from headscope.widgets.base.scales import Array

LISTED = 16


def script(frame: Frame, study: StudyResult, *, mlps: bool) -> list[str]:
    """Returns lines that list the pairs, and make `study` of them."""
    options = f"{start_option(frame.state)}, masks=masks"
    if mlps:
        options += ", mlps=True"
    if frame.other and frame.b is not None:
        options += ", other_model=other_model"
    return [
        "pairs = [",
        *(f"    {row!r}," for row in study.rows.values()),
        "]",
        f"study = study_pairs(model, pairs{options})",
    ]


def figure(
    frame: Frame, study: StudyResult, meaning: str, unit: str, said: Statement
) -> figures.Figure:
    across = tr("token, with the texts lined up at their ends") if study.places else tr("head")
    heat = figures.heat_part(
        study_heat(frame, study, meaning),
        tr("mean {meaning}, in {unit}", meaning=meaning, unit=unit),
        across,
    )
    columns = ranking_columns(frame, study, meaning)
    ranking = [figures.table_part(columns, 400, most=LISTED)] if columns else []
    words = tr(
        "{said} Cells: the mean {meaning}, over {done} pairs.",
        said=said,
        meaning=meaning,
        done=study.done,
    )
    words = sentences(words, SPREAD if SPREAD not in words else "")
    return figures.beside(figures.caption(frame, words, texts=False), heat, *ranking)


def table(frame: Frame, study: StudyResult, *, with_rest: bool = False) -> Rows:
    """Returns a row for each pair and a column for each head, and then their statistics.

    The columns of any MLPs come last, and then `with_rest` what the cells leave of the lead.
    """
    heads = frame.opened.config.n_heads
    cells = list(np.ndindex(*study.effect.mean.shape))
    mlps = [] if study.places else [cell for cell in cells if cell[1] == heads]
    cells = [cell for cell in cells if cell not in mlps]

    def named(some: list[tuple[int, ...]]) -> list[str]:
        names = [cell_name(frame, study, (layer, column)) for layer, column in some]
        return [f"head {name}" if name[0].isdigit() else name for name in names]

    def columns(some: list[tuple[int, ...]]) -> Array:
        return study.effects[:, [cell[0] for cell in some], [cell[1] for cell in some]]

    numbers = np.hstack([study.metrics, columns(cells), study.chances, columns(mlps)])
    titles = ["lead in A", "lead in B", *named(cells), "chance in A", "rival's chance in A"]
    titles += named(mlps)
    if with_rest:
        numbers = np.column_stack([numbers, study.metrics[:, 0] - study.effects.sum((1, 2))])
        titles.append("rest")
    rows: Rows = [["text", "other", "target", "against", "skipped", *titles]]
    for n, pair in enumerate(frame.state.pairs):
        row = study.rows.get(n) or (pair.text, pair.other, pair.target, pair.against)
        words = [as_list(x) if isinstance(x, tuple) else str(x or "") for x in row]
        why = guarded(n + 1, study.skipped[n]) if n in study.skipped else ""
        rows.append([*(guarded(n + 1, word) for word in words), why, *numbers[n]])
    statistics = "mean", "standard deviation", "standard error"
    each = zip(statistics, Summary.of(numbers), strict=True)
    return [*rows, *([name, *[""] * 4, *values] for name, values in each)]
