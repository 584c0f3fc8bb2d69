"""Exports the Layers view as a script, a figure and a table."""

from __future__ import annotations

from functools import partial
from typing import TYPE_CHECKING

from PySide6.QtCore import QSizeF

from headscope.explorer.compute.frame import Frame
from headscope.explorer.exports import figures
from headscope.explorer.exports.numbers import Rows, token_names
from headscope.explorer.exports.parts import PART_GAP, Figure, FigurePart, headed, stacked
from headscope.explorer.exports.script import shown_trace_name
from headscope.explorer.panels.mask_words import badges
from headscope.explorer.views.layers import content, inside
from headscope.language import join_sentences, tr
from headscope.widgets.charts.block_figure import BlockFigure, BlockMarks
from headscope.widgets.charts.stack_figure import StackFigure, StackMarks

if TYPE_CHECKING:
    from headscope.explorer.views.layers.compute import LayersResult


def script(frame: Frame, result: LayersResult) -> list[str]:
    # The script's variable for each logit lens, and the arguments that compute it.
    lenses = {"lens": f"{shown_trace_name(frame)}, {result.own.position}"}
    if result.in_b:
        lenses["lens_b"] = f"other, {result.in_b.position}"
    lines = [f"{lens} = logit_lens({arguments})" for lens, arguments in lenses.items()]
    target_ids = [token for (token,) in result.question.target]
    label = result.question.target_label
    for lens in lenses:
        ranks = f"({lens} > {lens}[:, {target_ids}].max(1, keepdims=True)).sum(1)[1:] + 1"
        lines.append(f'print("Rank of", {label!r}, "after each layer:", {ranks})')
    trace = shown_trace_name(frame)
    n_top = len(result.top.probs)
    return [
        *lines,
        f"block = {trace}.block({result.inside.layer})  # normed, attention, hidden and mlp",
        f"chances = np.exp((lens[-1] - lens[-1].max()) / {frame.state.temperature!r})",
        f'print("Chances at the top:", np.sort(chances / chances.sum())[::-1][:{n_top}])',
    ]


def figure(frame: Frame, result: LayersResult, width: float) -> Figure:
    config = frame.model_info.config
    head = frame.state.head
    is_column = width < 700  # the parts then go under one another, low enough for one page
    stack_size = QSizeF(width, 225) if is_column else QSizeF(460, 470)
    block_size = QSizeF(width, 0) if is_column else QSizeF(420, 450)
    table_width = (width - PART_GAP) / 2 if is_column else 250
    stack = StackFigure(content.stack_data(frame, result), stack_size)
    block = BlockFigure(inside.block_data(frame.model_info, result.inside), block_size)
    marks = StackMarks(head, badges(frame.masks, config.n_heads))
    opened = FigurePart(block.size, partial(block.paint, marks=BlockMarks(head[1])))
    top = figures.table_part(content.top_columns(result), table_width)
    sources = figures.table_part(content.source_columns(frame, result), table_width)
    temperature = tr(
        "The chances at the top are at temperature {value:g}.", value=frame.state.temperature
    )
    sentences = join_sentences(
        str(content.statement(frame, result)), temperature, content.handed_on(frame)
    )
    ends = [headed(tr("At the top"), top), headed(content.sources_title(result), sources)]
    return Figure(
        [
            FigurePart(stack.size, partial(stack.paint, marks=marks)),
            headed(tr("Inside layer {layer}", layer=result.inside.layer), opened),
            *(ends if is_column else [stacked(*ends)]),
        ],
        figures.caption(frame, sentences),
    )


def table(frame: Frame, result: LayersResult) -> Rows:
    """Returns a row for each layer: the answer, each token's share, the guess and the tints."""
    if result.in_b is None:
        layers_by_suffix = {"": result.own}
    else:
        layers_by_suffix = {" in A": result.own, " in B": result.in_b}
    shares = content.token_shares(frame, result)
    effects = content.effects(frame, result)
    n_heads = frame.model_info.config.n_heads
    titles = [f"{name}{suffix}" for suffix in layers_by_suffix for name in ("chance", "rank")]
    titles += [*token_names(frame.tokens)[: shares.shape[1]], "best guess", "its chance"]
    titles += [f"head {n}" if n < n_heads else "MLP" for n in range(effects.shape[1])]
    rows: Rows = [["layer", *titles]]
    for layer, guess in enumerate(result.own.guesses):
        answer_cells = []
        for layers in layers_by_suffix.values():
            answer_cells += [layers.probs[layer], layers.ranks[layer]]
        rows.append(
            [layer, *answer_cells, *shares[layer], guess.label, guess.prob, *effects[layer]]
        )
    return rows
