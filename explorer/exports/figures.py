"""Captioned figures for a paper or a slide."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, NamedTuple

from PySide6.QtCore import QPointF, QRectF, QSizeF
from PySide6.QtGui import (
    QPainter,
)

from headscope.explorer.compute.remarks import on_settings, remarks_on
from headscope.explorer.compute.results import ResolvedQuestion, StudyResult
from headscope.explorer.panels.grid import grid_data
from headscope.explorer.panels.mask_words import entry_words
from headscope.explorer.panels.study import SPREAD, answer_label
from headscope.explorer.panels.text import ribbon_data
from headscope.explorer.panels.words import excerpt, quoted
from headscope.explorer.registry import Pane, View
from headscope.language import Message, labelled, sentences, tr, with_semicolons
from headscope.models.heads import head_name
from headscope.widgets.base.paint import (
    CENTRE,
    LEFT,
    RIGHT,
    draw_legend,
    draw_text,
    draw_word,
    text_width,
)
from headscope.widgets.base.scales import short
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

BETWEEN = 24
AXIS = 16  # the room for an axis's name or numbers
TITLE = 40  # the room for a figure's two-line title
LARGEST_GRID = 2400


class FigurePart(NamedTuple):
    """One piece of a figure: its size, and a function that paints it."""

    size: QSizeF
    paint: Callable[[QPainter], None]


class Figure(NamedTuple):
    """A whole figure: its size, a function that paints it, and its caption."""

    size: QSizeF
    paint: Callable[[QPainter], None]
    caption: str


def grid_figure(frame: Frame, focus: Focus) -> Figure:
    data = grid_data(frame, focus)
    count = len(frame.tokens)
    side = min(count * (54 if count <= 12 else 40 if count <= 30 else 16), LARGEST_GRID)
    figure = GridFigure.with_side(data, side)
    marks = _marks(frame, focus)
    return Figure(
        figure.area.size(),
        lambda painter: figure.paint(painter, marks, vector=True),
        _head_caption(
            frame, tr("{meaning} of each key (column) for each query (row)", meaning=data.meaning)
        ),
    )


def ribbon_figure(frame: Frame, focus: Focus) -> Figure:
    figure = RibbonFigure.snug(frame.tokens.labels, widest=1000)
    data = ribbon_data(frame, focus)

    def paint(painter: QPainter) -> None:
        seen = QRectF(0, 0, figure.width, figure.height)
        figure.paint(painter, seen, data, _marks(frame, focus))
        draw_word(
            painter,
            draw_legend(painter, QRectF(0, figure.height + 8, 320, 16), data.scale),
            tr("weight"),
        )

    what = tr("what {word} attends to", word=quoted(frame.tokens.labels[focus.position]))
    return Figure(QSizeF(figure.width, figure.height + 24), paint, _head_caption(frame, what))


def _marks(frame: Frame, focus: Focus) -> Selection:
    return Selection(focus.position, second=focus.second)


def with_axes(part: FigurePart, across: str, down: str, width: float = 0) -> FigurePart:
    """Returns a picture with the name of its columns above it, and that of its rows beside it."""

    def paint(painter: QPainter) -> None:
        top = QRectF(
            AXIS, 0, max(width or part.size.width(), text_width(across, Face.SMALL) + 2), AXIS - 2
        )
        draw_text(painter, top, across, "text", Face.SMALL, CENTRE)
        painter.save()
        painter.rotate(-90)
        side = QRectF(-AXIS - part.size.height(), 0, part.size.height(), AXIS - 2)
        draw_text(painter, side, down, "text", Face.SMALL, CENTRE)
        painter.restore()
        painter.translate(AXIS, AXIS)
        part.paint(painter)

    return FigurePart(part.size + QSizeF(AXIS, AXIS), paint)


def heat_part(
    data: HeatData, meaning: str, across: str, down: str = Message("layer")
) -> FigurePart:
    figure = HeatFigure(data, QSizeF(40 * len(data.columns) + 90, 26 * len(data.rows) + 70))
    size = QSizeF(
        max(figure.size.width(), 380, 180 + text_width(meaning, Face.SMALL)),
        figure.size.height() + 22,
    )

    def paint(painter: QPainter) -> None:
        figure.paint(painter, QRectF(QPointF(), figure.size))
        line = QRectF(0, size.height() - 16, size.width(), 16)
        draw_word(painter, draw_legend(painter, line, data.scale), meaning)

    return with_axes(FigurePart(size, paint), across, down, figure.size.width())


def prose_part(data: ProseData, marks: Selection, width: int = 760) -> FigurePart:
    figure = ProseFigure(data, width)
    size = QSizeF(width, figure.height)
    return FigurePart(size, lambda painter: figure.paint(painter, QRectF(QPointF(), size), marks))


def table_part(
    columns: Sequence[Column], width: int, row: int = ROW, most: int | None = None
) -> FigurePart:
    rows = range(len(columns[0]))[:most]
    first = QRectF(0, HEADER, width, row)
    bottom = HEADER + row * len(rows)
    spans = zip(columns, column_spans(columns, width), strict=True)
    dots = [(column, span) for column, span in spans if isinstance(column, Dots)]

    def paint(painter: QPainter) -> None:
        paint_columns(painter, columns, first, rows)
        for column, (left, across) in dots:
            axis = QRectF(left, bottom, across, AXIS)
            limit = column.scale.limit
            painter.fillRect(QRectF(left, bottom, across, 1), colour("muted"))
            for value, align in ((-limit, LEFT), (0, CENTRE), (limit, RIGHT)):
                draw_text(painter, axis, short(value), "muted", Face.SMALL, align)

    return FigurePart(QSizeF(width, bottom + AXIS * bool(dots)), paint)


def beside(words: str, *parts: FigurePart) -> Figure:
    def paint(painter: QPainter) -> None:
        for part in parts:
            painter.save()
            part.paint(painter)
            painter.restore()
            painter.translate(part.size.width() + BETWEEN, 0)

    width = sum(part.size.width() + BETWEEN for part in parts) - BETWEEN
    return Figure(QSizeF(width, max(part.size.height() for part in parts)), paint, words)


def task_lines(frame: Frame, result: object) -> tuple[str, str] | None:
    """Returns a title that names the view's task, if it asks a question."""
    asked = frame.focus and frame.focus.question
    if isinstance(result, StudyResult):
        text, _, target, against = next(iter(result.rows.values()))
        task = tr("{done} texts such as “{text}”", done=result.done, text=excerpt(text, 70))
        answer = f"“{answer_label(target)}”"
        rival = tr("the average token") if against is None else f"“{answer_label(against)}”"
        answers = sentences(
            tr("In that one, {answer} against {rival}.", answer=answer, rival=rival), SPREAD
        )
    elif isinstance(asked, ResolvedQuestion) and Pane.QUESTION in frame.state.view.panes:
        task = f"“{excerpt(frame.a.text[: max(frame.a.spans[asked.position][1], 0)], 70)}”"
        rival = quoted(asked.rival_label) if asked.rival else tr("the average token")
        answers = tr("{answer} against {rival}", answer=quoted(asked.target_label), rival=rival)
        if frame.b and not frame.other:
            answers = tr("{answers}. B: “{text}”", answers=answers, text=excerpt(frame.b.text, 70))
    else:
        return None
    return labelled(_models(frame), task), answers


def head_lines(frame: Frame, what: str) -> tuple[str, str]:
    """Returns a title for a figure that has no task, and goes without its caption."""
    if frame.state.view is View.WRITE:
        return _models(frame), what
    models = _models(frame)
    return tr("{models}, head {head}", models=models, head=head_name(frame.state.head)), what


def _models(frame: Frame) -> str:
    first = frame.opened.about.title
    second = frame.other.title if frame.other and frame.b else ""
    return tr("{first} (A) and {second} (B)", first=first, second=second) if second else first


def titled(figure: Figure, title: tuple[str, str]) -> Figure:
    lines = [*zip(title, (Face.SMALL_BOLD, Face.SMALL), strict=True)]
    width = max(figure.size.width(), *(text_width(*line) + 2 for line in lines))

    def paint(painter: QPainter) -> None:
        for n, (line, face) in enumerate(lines):
            draw_text(painter, QRectF(0, n * AXIS, width, AXIS), line, "text", face)
        painter.translate(0, TITLE)
        figure.paint(painter)

    return Figure(QSizeF(width, figure.size.height() + TITLE), paint, figure.caption)


def caption(frame: Frame, words: str, *, texts: bool = True) -> str:
    """Returns a caption: the finding in `words`, with the model, the texts and the masks."""
    quotes = _texts(frame) or tr("Text: “{text}”.", text=excerpt(frame.a.text))
    title = tr("{sentence}.", sentence=frame.opened.about.title)
    return sentences(title, words, quotes if texts else "", _conditions(frame))


def _head_caption(frame: Frame, what: str) -> str:
    title = frame.opened.about.title
    head = head_name(frame.state.head)
    return sentences(
        tr("{model}, head {head}: {what}.", model=title, head=head, what=what),
        _texts(frame),
        _conditions(frame),
    )


def _texts(frame: Frame) -> str:
    if frame.b is None or frame.other:
        return ""
    shown = tr("The chosen head and token are B's.") if frame.state.shows_b else ""
    a = excerpt(frame.a.text)
    b = excerpt(frame.b.text)
    return sentences(tr("A: “{a}”. B: “{b}”.", a=a, b=b), shown)


def _conditions(frame: Frame) -> str:
    state = frame.state
    own = frame.placed[0]
    at_tokens = (x for x in state.a.masks if x.on and x.names_tokens and x not in own.misfits)
    masks = [*filter(None, [str(own.masks.at_every_token())])]
    masks += [entry_words(entry, frame.a) for entry in at_tokens]
    if state.rule_heads:
        masks.append(tr("the {count} safest heads (rule)", count=state.rule_heads))
    masked = (
        tr("Masked: {masks}.", masks=with_semicolons(masks)) if masks else tr("No heads masked.")
    )
    b = (
        [tr("B is {model}, on the same tokens.", model=frame.other.title)]
        if frame.other and frame.b
        else []
    )
    hidden = ""
    if state.hide_start and frame.tokens.has_start:
        hidden = tr("The start token is hidden.")
    assumed = frame.opened.about.assumed
    return sentences(*b, masked, *on_settings(frame), hidden, *remarks_on(frame), *assumed)
