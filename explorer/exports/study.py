"""Exports a study of many pairs as a script, a figure and a table."""

from __future__ import annotations

import numpy as np

from headscope.explorer.compute.frame import Frame
from headscope.explorer.compute.results import StudyResult
from headscope.explorer.exports import figures
from headscope.explorer.exports.numbers import Rows, as_safe_cell
from headscope.explorer.exports.parts import Figure
from headscope.explorer.exports.script import start_option
from headscope.explorer.panels.finding import Statement
from headscope.explorer.panels.study import SPREAD, cell_name, ranking_columns, study_heatmap
from headscope.language import join_sentences, tr
from headscope.models.analysis.studies.summary import Summary
from headscope.models.heads import head_name
from headscope.models.tokenizers.answer_syntax import as_list
from headscope.widgets.base.scales import Array
from headscope.widgets.charts.heatmap_figure import Cell

MAX_RANKED_ROWS = 16


def script(frame: Frame, study: StudyResult, *, mlps: bool) -> list[str]:
    """Returns script lines that list the pairs, and assign their study to `study`."""
    options = f"{start_option(frame.state)}, masks=masks"
    if mlps:
        options += ", mlps=True"
    if frame.other and frame.b is not None:
        options += ", other_model=other_model"
    return [
        "pairs = [",
        *(f"    {tuple(row)!r}," for row in study.rows.values()),
        "]",
        f"study = study_pairs(model, pairs{options})",
    ]


def figure(
    frame: Frame, study: StudyResult, width: float, value_name: str, unit: str, statement: Statement
) -> Figure:
    """Returns the heatmap of mean effects, beside a ranking of its largest cells."""
    x_label = tr("token, with the texts lined up at their ends") if study.places else tr("head")
    legend_text = tr("mean {meaning}, in {unit}", meaning=value_name, unit=unit)
    parts = [
        figures.heat_part(study_heatmap(frame, study, value_name), width, legend_text, x_label)
    ]
    if columns := ranking_columns(frame, study, value_name):
        parts.append(figures.table_part(columns, 400, max_rows=MAX_RANKED_ROWS))
    finding = tr(
        "{said} Cells: the mean {meaning}, over {done} pairs.",
        said=statement,
        meaning=value_name,
        done=study.done,
    )
    finding = join_sentences(finding, "" if SPREAD in finding else SPREAD)
    return Figure(parts, figures.caption(frame, finding, texts=False))


def table(frame: Frame, study: StudyResult, *, with_rest: bool = False) -> Rows:
    """Returns a row for each pair and a column for each head, and then their statistics.

    The columns of any MLPs come last. The flag adds a column, “rest”, for the part of the logit
    difference that the cells do not account for.
    """
    n_heads = frame.model_info.config.n_heads
    all_cells = [(layer, column) for layer, column in np.ndindex(*study.effect.mean.shape)]
    mlp_cells = []
    if not study.places:
        mlp_cells = [(layer, column) for layer, column in all_cells if column == n_heads]
    other_cells = [cell for cell in all_cells if cell not in mlp_cells]

    def titles_of(cells: list[Cell]) -> list[str]:
        return [
            cell_name(frame, study, cell)
            if study.places or cell in mlp_cells
            else f"head {head_name(cell)}"
            for cell in cells
        ]

    def effects_of(cells: list[Cell]) -> Array:
        layers = [layer for layer, _ in cells]
        columns = [column for _, column in cells]
        return study.effects[:, layers, columns]

    values = np.hstack(
        [study.metrics, effects_of(other_cells), study.chances, effects_of(mlp_cells)]
    )
    value_titles = [
        "lead in A",
        "lead in B",
        *titles_of(other_cells),
        "chance in A",
        "rival's chance in A",
        *titles_of(mlp_cells),
    ]
    if with_rest:
        values = np.column_stack([values, study.metrics[:, 0] - study.effects.sum((1, 2))])
        value_titles.append("rest")
    rows: Rows = [["text", "other", "target", "against", "skipped", *value_titles]]
    for index, pair in enumerate(frame.state.pairs):
        fields = study.rows.get(index) or (pair.text, pair.other, pair.target, pair.against)
        texts = [
            as_list(field) if isinstance(field, tuple) else str(field or "") for field in fields
        ]
        number = index + 1
        skip_reason = as_safe_cell(number, study.skipped[index]) if index in study.skipped else ""
        rows.append([*(as_safe_cell(number, text) for text in texts), skip_reason, *values[index]])
    statistic_names = ("mean", "standard deviation", "standard error")
    for name, statistic in zip(statistic_names, Summary.of(values), strict=True):
        rows.append([name, "", "", "", "", *statistic])
    return rows
