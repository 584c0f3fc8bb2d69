"""Exports a study of many pairs as a script, a figure and a table."""

import numpy as np

from headscope.explorer.compute.frame import Frame
from headscope.explorer.compute.results import StudyResult
from headscope.explorer.exports import figures
from headscope.explorer.exports.numbers import Rows, guarded
from headscope.explorer.panels.finding import Statement
from headscope.explorer.panels.study import ranking_columns, study_heat
from headscope.models.heads import head_name

LISTED = 16


def script(frame: Frame, study: StudyResult) -> list[str]:
    rows = study.rows.values()
    return [
        "pairs = [",
        *(f"    {row!r}," for row in rows),
        "]",
    ]


def figure(frame: Frame, study: StudyResult, meaning: str, said: Statement) -> figures.Figure:
    heat = figures.heat_part(study_heat(frame, study, meaning), f"mean {meaning}, in logits")
    ranking = figures.table_part(ranking_columns(study, meaning), 380, most=LISTED)
    return figures.beside(figures.caption(frame, str(said), texts=False), heat, ranking)


def table(frame: Frame, study: StudyResult) -> Rows:
    """Returns a row for each pair and a column for each head, then the mean and the spread."""
    heads = [f"head {head_name(head)}" for head in frame.opened.config.every_head]
    rows: Rows = [
        [
            "text",
            "other",
            "target",
            "against",
            "skipped",
            "lead in A",
            "lead in B",
            *heads,
            "chance in A",
        ]
    ]
    for n, pair in enumerate(frame.state.pairs):
        row = study.rows.get(n) or (pair.text, pair.other, pair.target, pair.against)
        words = [guarded(n + 1, str(text or "")) for text in row]
        why = guarded(n + 1, study.skipped[n]) if n in study.skipped else ""
        rows.append([*words, why, *study.metrics[n], *study.effects[n].flat, study.chances[n]])
    done = study.metrics[~np.isnan(study.metrics[:, 0])]
    rows.append(["mean", *[""] * 4, *done.mean(0), *study.mean.flat, np.nanmean(study.chances)])
    rows.append(
        [
            "standard deviation",
            *[""] * 4,
            *done.std(0),
            *study.spread.flat,
            np.nanstd(study.chances),
        ]
    )
    return rows
