"""Exports the Layers view as a script, a figure and a table."""

from __future__ import annotations

from typing import TYPE_CHECKING

from headscope.explorer.compute.frame import Frame
from headscope.explorer.compute.results import ResolvedQuestion
from headscope.explorer.exports import figures
from headscope.explorer.exports.numbers import Rows, guarded
from headscope.explorer.exports.script import subject
from headscope.explorer.views.layers import content

if TYPE_CHECKING:
    from headscope.explorer.views.layers.compute import LayersResult

LISTED = 3


def script(frame: Frame, reading: LayersResult) -> list[str]:
    asked = frame.focus and frame.focus.question
    assert isinstance(asked, ResolvedQuestion)
    lenses = {"lens": f"{subject(frame)}, position"}
    lenses |= {"lens_b": f"other, {reading.in_b}"} if reading.difference else {}
    lines = [f"{name} = logit_lens({where})" for name, where in lenses.items()]
    ranks = (f"({x} > {x}[:, [{asked.target}]]).sum(1) + 1" for x in lenses)
    return [
        *lines,
        *(f'print("Rank of", {asked.target_label!r}, "at each layer:", {each})' for each in ranks),
    ]


def figure(frame: Frame, reading: LayersResult) -> figures.Figure:
    note = content.ONE_TEXT if reading.own else content.TWO_TEXTS
    words = f"{content.said(frame, reading)} {note}"
    part = figures.table_part(content.columns(frame, reading), 820, content.ROW)
    return figures.beside(figures.caption(frame, words), part)


def table(frame: Frame, reading: LayersResult) -> Rows:
    if own := reading.own:
        ranks, lists = {"rank": own.ranks}, {"took in": own.sources, "would predict": own.guesses}
    else:
        assert reading.difference
        ranks = dict(zip(("rank in A", "rank in B"), reading.difference.ranks, strict=True))
        lists = dict(
            zip(("likelier in A", "likelier in B"), reading.difference.likelier, strict=True)
        )
    titles = [
        each for name in lists for n in range(LISTED) for each in (f"{name} {n + 1}", "share")
    ]
    rows: Rows = [["row", "distance", "angle", *ranks, *titles]]
    found = content.rows_of(reading)
    for row, name in enumerate(content.row_names(reading)):
        cells = [
            name,
            found.distances[row],
            found.angles[row],
            *(each[row] for each in ranks.values()),
        ]
        for listed in lists.values():
            pairs = [
                (guarded(n + 1, label), x) for n, (label, x) in enumerate(listed[row][:LISTED])
            ]
            cells += [cell for pair in pairs for cell in pair] + ["", ""] * (LISTED - len(pairs))
        rows.append(cells)
    return rows
