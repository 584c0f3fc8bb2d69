"""What the view says and draws, on screen and in a figure."""

from __future__ import annotations

from typing import TYPE_CHECKING

from headscope.explorer.compute.results import ResolvedQuestion
from headscope.explorer.panels.finding import Statement
from headscope.explorer.panels.words import percent, quoted, read_in_b
from headscope.widgets.base.paint import RIGHT
from headscope.widgets.base.scales import precise, short
from headscope.widgets.charts.columns import Column, Texts
from headscope.widgets.charts.strips import Strips, limit_of

if TYPE_CHECKING:
    from headscope.explorer.compute.frame import Frame
    from headscope.explorer.views.layers.compute import LayersResult
    from headscope.models.analysis.attribution.layers import LayerDifferences, Layers, Listed

ROW = 36
ONE_TEXT = (
    "“Moved” is the distance and the angle from the input. “Would predict” is the logit lens: the "
    "vector read as if it left the last layer. Each vector has its own scale."
)
TWO_TEXTS = (
    "“Apart” is the distance and the angle between the two vectors. “Likelier” is by the logit "
    "lens, in points of probability. The answer's rank in A stands over that in B."
)


def rows_of(reading: LayersResult) -> Layers | LayerDifferences:
    rows = reading.own or reading.difference
    assert rows
    return rows


def row_names(reading: LayersResult) -> list[str]:
    return ["input", *(f"L{n}" for n in range(len(rows_of(reading).vectors) - 1))]


def said(frame: Frame, reading: LayersResult) -> Statement:
    count, width = len(frame.tokens), frame.opened.config.width
    token, target = quoted(frame.tokens.labels[reading.position]), quoted(rows_of(reading).target)
    detail = f"Each row shows what the model would predict after {token}, if it stopped there."
    handed = f"Each layer passes on {count:,} × {width:,} = {count * width:,} numbers."
    asked = frame.focus.question if frame.focus else None
    if (
        isinstance(asked, ResolvedQuestion)
        and not frame.state.shows_b
        and asked.position != reading.position
    ):
        detail += f" {target} is the answer after {quoted(frame.a.labels[asked.position])}."
    elif isinstance(asked, ResolvedQuestion) and not frame.state.shows_b:
        detail += f" The chance of {target} is {percent(asked.chance)}."
    if reading.difference:
        detail += read_in_b(frame, reading.position)
        in_a, in_b = (ranks[-1] for ranks in reading.difference.ranks)
        headline = f"After {token}, {target} ends at rank {in_a:,} in A, and {in_b:,} in B."
        return Statement(headline, detail, handed)
    assert reading.own
    ranks = reading.own.ranks
    since = max((row for row, rank in enumerate(ranks) if rank > 1), default=None)
    ends = f"is the top guess from {'the input' if since is None else f'layer {since}'} on"
    ends = f"ends at rank {ranks[-1]:,}" if ranks[-1] > 1 else ends
    return Statement(f"After {token}, {target} {ends}.", detail, handed)


def columns(frame: Frame, reading: LayersResult, *, numbers: bool = True) -> list[Column]:
    """Returns the table. Without `numbers` it leaves out the vectors and their distances."""
    rows, names = rows_of(reading), [frame.opened.about.dimensions.residual]
    limits = list(map(limit_of, rows.vectors))
    pairs = list(zip(rows.distances.tolist(), rows.angles.tolist(), strict=True))
    moved = [f"{short(distance, 1)}\n{angle:.0f}°" for distance, angle in pairs]
    tips = [
        f"distance {precise(distance)} and angle {precise(angle)}°" for distance, angle in pairs
    ]
    first: list[Column] = [
        Texts(row_names(reading), width=34),
        Strips(rows.vectors, limits, names, title="vector" if reading.own else "A − B", share=4),
        Texts(moved, tips=tips, title="moved" if reading.own else "apart", width=48),
    ]
    first = first if numbers else first[:1]
    if own := reading.own:
        return [
            *first,
            _ranking(own.sources, "read from", "share of what the heads wrote"),
            _ranking(own.guesses, "would predict", "probability, by the logit lens"),
            _ranks(own.target, own.ranks),
        ]
    both = reading.difference
    assert both
    return [
        *first,
        _ranking(both.likelier[0], "likelier in A", "probability in A less that in B"),
        _ranking(both.likelier[1], "likelier in B", "probability in B less that in A"),
        _ranks(both.target, *both.ranks),
    ]


def _ranks(target: str, *each_text: list[int]) -> Texts:
    rows = [[f"{rank:,}" for rank in ranks] for ranks in zip(*each_text, strict=True)]
    return Texts(
        ["\n".join(ranks) for ranks in rows],
        ["text" if rank == 1 else "muted" for rank in each_text[0]],
        [f"rank of {target}: {', '.join(ranks)}" for ranks in rows],
        title="the answer's rank",
        runs_on=90,
        width=44,
        align=RIGHT,
    )


def _ranking(rows: Listed, title: str, meaning: str) -> Texts:
    """Returns a column with each row's leader above the next two. Its tooltip lists all."""
    texts, tips = [], []
    for pairs in rows:
        said = [f"\u2068{label}\u2069 {share:.0%}" for label, share in pairs[:3]]
        texts.append(f"{said[0]}\n{'  '.join(said[1:])}" if said else "–")
        tips.append("\n".join([meaning, *(f"{label}  {precise(x)}" for label, x in pairs)]))
    return Texts(texts, tips=tips, title=title, share=6)
