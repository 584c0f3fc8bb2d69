"""Makes the content of an export, in the format that the file's extension names."""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple

from headscope.explorer.compute.frame import SEES_FUTURE
from headscope.explorer.compute.results import NoResult, StudyResult
from headscope.explorer.document.disk import Content
from headscope.explorer.exports import figures, numbers, wall
from headscope.explorer.exports.figure_size import FigureSize
from headscope.explorer.exports.parts import Figure, Title
from headscope.explorer.exports.render import part_width, render
from headscope.explorer.panels.grid import grid_data, why_no_grid
from headscope.language import in_english, join_sentences, tr
from headscope.models.errors import HeadscopeError
from headscope.widgets.base import theme

if TYPE_CHECKING:
    from headscope.explorer.compute.frame import Focus, Frame


class Style(NamedTuple):
    """How a figure is drawn."""

    colour_theme: theme.Theme = theme.LIGHT
    has_caption: bool = True
    size: FigureSize | None = None


DEFAULT_STYLE = Style()
NUMBERS = {".csv": numbers.grid_csv, ".npz": numbers.head_npz}


def focus_of(frame: Frame | None) -> tuple[Frame, Focus]:
    """Returns the Frame and its Focus, or raises to say why nothing can be exported yet."""
    if frame and frame.needs_hidden_future:
        raise HeadscopeError(SEES_FUTURE)
    if frame is None or frame.focus is None:
        raise HeadscopeError("There is nothing to export yet. It needs a model and some text.")
    if frame.waiting:
        raise HeadscopeError("Some masks are not applied yet. Export once the status bar is clear.")
    if frame.other and not (frame.other.metadata or frame.other.refusal):
        raise HeadscopeError("Model B is not open yet. Export once it is, or close B.")
    return frame, frame.focus


def export(
    frame: Frame | None, suffix: str, *, ribbon: bool = False, style: Style = DEFAULT_STYLE
) -> Content:
    """Exports the grid or ribbon as .svg, .pdf or .png, the grid as .csv or the head as .npz."""
    frame, focus = focus_of(frame)
    reason = why_no_grid(frame, focus)
    if reason and not ribbon and suffix != ".npz":
        raise HeadscopeError("The grid shows no numbers. {reason}", reason=reason)
    if ribbon and not frame.scoring.causal:
        raise HeadscopeError("Arcs go only to earlier tokens. Hide the future, or export the grid.")
    if suffix in NUMBERS:
        return NUMBERS[suffix](frame, focus)
    with theme.using(style.colour_theme):
        make_figure = figures.ribbon_figure if ribbon else figures.grid_figure
        figure = make_figure(frame, focus, part_width(style.size))
        subtitle = tr("weight") if ribbon else grid_data(frame, focus).meaning
        return _render(figure, figures.head_title(frame, subtitle), suffix, style)


def result_of(frame: Frame | None) -> tuple[Frame, object]:
    """Returns the Frame and the view's result, or raises if that is missing or unfinished."""
    frame, focus = focus_of(frame)
    if isinstance(focus.view, NoResult):
        raise HeadscopeError(join_sentences(focus.view.headline, focus.view.problem))
    if frame.view_is_busy:
        raise HeadscopeError("This view is not finished. Export it once it is.")
    if isinstance(focus.view, StudyResult) and not focus.view.done:
        raise HeadscopeError("No pair can be used. Pair 1: {reason}", reason=focus.view.skipped[0])
    return frame, focus.view


def export_view(frame: Frame | None, suffix: str, *, style: Style = DEFAULT_STYLE) -> Content:
    """Exports the view as .svg, .pdf, .png or .csv."""
    frame, result = result_of(frame)
    view_exports = frame.state.view.part("export")
    if suffix == ".csv":
        with in_english():
            return numbers.table_csv(view_exports.table(frame, result))
    with theme.using(style.colour_theme):
        figure = view_exports.figure(frame, result, part_width(style.size))
        figure = figure._replace(title=figures.task_title(frame, result))
        return _render(figure, figures.head_title(frame, frame.state.view.caption), suffix, style)


def export_wall(frame: Frame | None, suffix: str, *, style: Style = DEFAULT_STYLE) -> Content:
    """Exports All heads as .svg, .pdf, .png or .csv."""
    frame, _ = focus_of(frame)
    if suffix == ".csv":
        with in_english():
            return numbers.table_csv(wall.wall_table(frame))
    with theme.using(style.colour_theme):
        figure = wall.wall_figure(frame, part_width(style.size))
        title = Title(frame.model_info.metadata.title, tr("All heads"))
        return _render(figure, title, suffix, style)


def _render(figure: Figure, short_title: Title, suffix: str, style: Style) -> bytes:
    """A figure without its caption says what it is by a title: its own, or else the short one."""
    if not style.has_caption:
        figure = figure._replace(caption="", title=figure.title or short_title)
    return render(figure, suffix, style.size)
