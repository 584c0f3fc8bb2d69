"""The figures that views share, and every figure's title and caption."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING

from PySide6.QtCore import QPointF, QRectF, QSizeF
from PySide6.QtGui import QPainter

from headscope.explorer.compute.remarks import remarks_on, settings_remarks
from headscope.explorer.compute.results import ResolvedQuestion, StudyResult
from headscope.explorer.exports.parts import Figure, FigurePart, Title, stacked
from headscope.explorer.exports.render import part_height
from headscope.explorer.panels.grid import grid_data
from headscope.explorer.panels.mask_words import describe_mask
from headscope.explorer.panels.study import SPREAD, answer_label
from headscope.explorer.panels.text import ribbon_data
from headscope.explorer.panels.words import excerpt, head_words, quoted
from headscope.explorer.registry import Pane, View
from headscope.language import (
    Message,
    capitalised,
    join_sentences,
    join_with_commas,
    join_with_semicolons,
    labelled,
    tr,
)
from headscope.widgets.base.paint import (
    CENTRE,
    LEFT,
    RIGHT,
    draw_legend,
    draw_text,
    draw_word,
    text_width,
)
from headscope.widgets.base.scales import format_short
from headscope.widgets.base.selection import Selection
from headscope.widgets.base.theme import ROW, Face, colour
from headscope.widgets.charts.columns import Column, Dots
from headscope.widgets.charts.grid_figure import GridFigure
from headscope.widgets.charts.heatmap_figure import HeatData, HeatFigure
from headscope.widgets.charts.prose_figure import ProseData, ProseFigure
from headscope.widgets.charts.ribbon_figure import RibbonFigure
from headscope.widgets.charts.table import HEADER, column_spans, paint_columns

if TYPE_CHECKING:
    from headscope.explorer.compute.frame import Focus, Frame

AXIS_SIZE = 16  # the space for an axis's label or tick labels
MAX_GRID_SIDE = 2400
MAX_SHRUNK_WIDTH = 1000  # with more room than this, a grid keeps its cells' size


def grid_figure(frame: Frame, focus: Focus, width: float) -> Figure:
    data = grid_data(frame, focus)
    n_tokens = len(frame.tokens)
    if n_tokens <= 12:
        cell_size = 54
    elif n_tokens <= 30:
        cell_size = 40
    else:
        cell_size = 16
    side: float = min(n_tokens * cell_size, MAX_GRID_SIDE)
    figure = GridFigure.with_side(data, side)
    room = QSizeF(width if width < MAX_SHRUNK_WIDTH else math.inf, part_height(width))
    for _ in range(2):  # its labels take other room once it has shrunk
        excess = figure.area.size() - room
        side -= max(excess.width(), excess.height(), 0)
        figure = GridFigure.with_side(data, side)
    selection = _selection(frame, focus)
    description = tr("{meaning} of each key (column) for each query (row)", meaning=data.meaning)
    part = FigurePart(
        figure.area.size(), lambda painter: figure.paint(painter, selection, vector=True)
    )
    return Figure([part], _head_caption(frame, description))


def ribbon_figure(frame: Frame, focus: Focus, width: float) -> Figure:
    figure = RibbonFigure.snug(frame.tokens.labels, widest=min(width - 4, 1000))
    data = ribbon_data(frame, focus)

    def paint(painter: QPainter) -> None:
        visible_rect = QRectF(0, 0, figure.width, figure.height)
        figure.paint(painter, visible_rect, data, _selection(frame, focus))
        text_rect = draw_legend(painter, QRectF(0, figure.height + 8, 320, 16), data.scale)
        draw_word(painter, text_rect, tr("weight"))

    description = tr("what {word} attends to", word=quoted(frame.tokens.labels[focus.position]))
    size = QSizeF(figure.width, figure.height + 24)
    return Figure([FigurePart(size, paint)], _head_caption(frame, description))


def _selection(frame: Frame, focus: Focus) -> Selection:
    return Selection(focus.position, second=focus.second)


def with_axes(part: FigurePart, x_label: str, y_label: str, width: float = 0) -> FigurePart:
    """Returns a part with `x_label` above it and `y_label` on its left.

    `x_label` is centred over `width`, which is by default the part's own.
    """

    def paint(painter: QPainter) -> None:
        x_label_width = max(width or part.size.width(), text_width(x_label, Face.SMALL) + 2)
        x_label_rect = QRectF(AXIS_SIZE, 0, x_label_width, AXIS_SIZE - 2)
        draw_text(painter, x_label_rect, x_label, "text", Face.SMALL, CENTRE)
        painter.save()
        painter.rotate(-90)
        height = part.size.height()
        y_label_rect = QRectF(-AXIS_SIZE - height, 0, height, AXIS_SIZE - 2)
        draw_text(painter, y_label_rect, y_label, "text", Face.SMALL, CENTRE)
        painter.restore()
        painter.translate(AXIS_SIZE, AXIS_SIZE)
        part.paint(painter)

    return FigurePart(part.size + QSizeF(AXIS_SIZE, AXIS_SIZE), paint)


def heat_part(
    data: HeatData, width: float, value_name: str, x_label: str, y_label: str = Message("layer")
) -> FigurePart:
    """Returns a heatmap with its axis labels, and a legend that `value_name` labels.

    Columns that do not fit the width go on underneath.
    """
    width -= AXIS_SIZE
    n_columns = len(data.columns)
    room = QSizeF(min(40 * n_columns + 90, width), 26 * len(data.rows) + 70)
    n_bands = 1
    while len(bands := _heat_bands(data, room, n_bands)) < n_columns:
        if max(band.size.width() for band in bands) <= width:
            break
        n_bands += 1
    maps = stacked(*bands)
    legend_width = min(max(maps.size.width(), 380, 180 + text_width(value_name, Face.SMALL)), width)

    def paint_legend(painter: QPainter) -> None:
        draw_word(
            painter, draw_legend(painter, QRectF(0, 0, legend_width, 16), data.scale), value_name
        )

    whole = stacked(maps, FigurePart(QSizeF(legend_width, 16), paint_legend), gap=6)
    return with_axes(whole, x_label, y_label, maps.size.width())


def _heat_bands(data: HeatData, room: QSizeF, count: int) -> list[FigurePart]:
    n_columns = len(data.columns)
    step = math.ceil(n_columns / count)
    bands = []
    for first in range(0, n_columns, step):
        band = replace(
            data,
            values=data.values[:, first : first + step],
            columns=data.columns[first : first + step],
            last_apart=data.last_apart and first + step >= n_columns,
            absent=frozenset(column - first for column in data.absent),
            badges={(row, column - first): x for (row, column), x in data.badges.items()},
        )
        figure = HeatFigure(band, room)
        bands.append(
            FigurePart(figure.size, partial(figure.paint, visible=QRectF(QPointF(), figure.size)))
        )
    return bands


def prose_part(data: ProseData, selection: Selection, width: float) -> FigurePart:
    figure = ProseFigure(data, min(width, 760))
    size = QSizeF(figure.width, figure.height)

    def paint(painter: QPainter) -> None:
        figure.paint(painter, QRectF(QPointF(), size), selection)

    return FigurePart(size, paint)


def table_part(
    columns: Sequence[Column], width: float, row_height: int = ROW, max_rows: int | None = None
) -> FigurePart:
    """Returns a table, with an axis under each column of dots."""
    rows = range(len(columns[0]))[:max_rows]
    first_row_rect = QRectF(0, HEADER, width, row_height)
    bottom = HEADER + row_height * len(rows)
    spans = zip(columns, column_spans(columns, width), strict=True)
    dot_columns = [(column, span) for column, span in spans if isinstance(column, Dots)]

    def paint(painter: QPainter) -> None:
        paint_columns(painter, columns, first_row_rect, rows)
        for column, (left, column_width) in dot_columns:
            axis_rect = QRectF(left, bottom, column_width, AXIS_SIZE)
            limit = column.scale.limit
            painter.fillRect(QRectF(left, bottom, column_width, 1), colour("muted"))
            for value, align in ((-limit, LEFT), (0, CENTRE), (limit, RIGHT)):
                draw_text(painter, axis_rect, format_short(value), "muted", Face.SMALL, align)

    height = bottom + AXIS_SIZE if dot_columns else bottom
    return FigurePart(QSizeF(width, height), paint)


def task_title(frame: Frame, result: object) -> Title | None:
    """Returns a title that names the view's text and answers, if the view asks a question."""
    question = frame.focus.question if frame.focus else None
    if isinstance(result, StudyResult):
        text, _, target, against = next(iter(result.rows.values()))
        task = tr("{done} texts such as “{text}”", done=result.done, text=excerpt(text, 70))
        answer = f"“{answer_label(target)}”"
        rival = tr("the average token") if against is None else f"“{answer_label(against)}”"
        answers = join_sentences(
            tr("In that one, {answer} against {rival}.", answer=answer, rival=rival), SPREAD
        )
    elif isinstance(question, ResolvedQuestion) and Pane.QUESTION in frame.state.view.panes:
        _, prompt_end = frame.a.spans[question.position]
        prompt = frame.a.text[: max(prompt_end, 0)]
        task = f"“{excerpt(prompt, 70)}”"
        answer = quoted(question.target_label)
        rival = quoted(question.rival_label) if question.rival else tr("the average token")
        answers = tr("{answer} against {rival}", answer=answer, rival=rival)
        if frame.b and not frame.other:
            answers = tr("{answers}. B: “{text}”", answers=answers, text=excerpt(frame.b.text, 70))
    else:
        return None
    return Title(labelled(_model_names(frame), task), answers)


def head_title(frame: Frame, subtitle: str) -> Title:
    """Returns a title that names the model and the head, for a figure with no task or caption."""
    models = _model_names(frame)
    if frame.state.view is View.WRITE:
        return Title(models, subtitle)
    heading = join_with_commas([models, head_words(frame.state.head)])
    return Title(heading, subtitle)


def _model_names(frame: Frame) -> str:
    model_a = frame.model_info.metadata.title
    model_b = frame.other.title if frame.other and frame.b else ""
    if not model_b:
        return model_a
    return tr("{first} (A) and {second} (B)", first=model_a, second=model_b)


def with_head_name(frame: Frame, finding: str) -> str:
    return labelled(capitalised(head_words(frame.state.head)), finding)


def caption(frame: Frame, finding: str, *, texts: bool = True) -> str:
    """Returns a caption that gives the model, the finding, the texts and the masks."""
    quotes = _compared_texts(frame) or tr("Text: “{text}”.", text=excerpt(frame.a.text))
    title = tr("{sentence}.", sentence=frame.model_info.metadata.title)
    return join_sentences(title, finding, quotes if texts else "", _run_conditions(frame))


def _head_caption(frame: Frame, description: str) -> str:
    title = frame.model_info.metadata.title
    head = head_words(frame.state.head)
    return join_sentences(
        tr("{model}, {head}: {what}.", model=title, head=head, what=description),
        _compared_texts(frame),
        _run_conditions(frame),
    )


def _compared_texts(frame: Frame) -> str:
    """Returns sentences that quote texts A and B, or "" if there is only one text."""
    if frame.b is None or frame.other:
        return ""
    side_note = tr("The chosen head and token are B's.") if frame.state.shows_b else ""
    text_a = excerpt(frame.a.text)
    text_b = excerpt(frame.b.text)
    return join_sentences(tr("A: “{a}”. B: “{b}”.", a=text_a, b=text_b), side_note)


def _run_conditions(frame: Frame) -> str:
    """Returns sentences on all else that affects the numbers: model B, masks and settings."""
    model_b_note = ""
    if frame.other and frame.b:
        model_b_note = tr("B is {model}, on the same tokens.", model=frame.other.title)
    start_token_note = ""
    if frame.state.hide_start and frame.tokens.has_start:
        start_token_note = tr("The start token is hidden.")
    return join_sentences(
        model_b_note,
        _masks_sentence(frame),
        *settings_remarks(frame),
        start_token_note,
        *remarks_on(frame),
        *frame.model_info.metadata.assumed,
    )


def _masks_sentence(frame: Frame) -> str:
    state = frame.state
    placed_on_a = frame.placed[0]
    descriptions = []
    if whole_text_masks := str(placed_on_a.masks.at_every_token()):
        descriptions.append(whole_text_masks)
    descriptions += [
        describe_mask(entry, frame.a)
        for entry in state.a.masks
        if entry.on and entry.names_tokens and entry not in placed_on_a.problems
    ]
    if state.rule_heads:
        descriptions.append(tr("the {count} safest heads (rule)", count=state.rule_heads))
    if not descriptions:
        return tr("No heads masked.")
    return tr("Masked: {masks}.", masks=join_with_semicolons(descriptions))
