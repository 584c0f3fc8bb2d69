"""Which bytes a file's extension asks for."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

from headscope.explorer.document.disk import write_whole
from headscope.explorer.exports import figures, numbers
from headscope.models.errors import HeadscopeError
from headscope.widgets import theme

if TYPE_CHECKING:
    from headscope.explorer.compute.frame import Focus, Frame

NUMBERS = {".csv": numbers.grid_csv, ".npz": numbers.head_npz}


def focus_of(frame: Frame | None) -> tuple[Frame, Focus]:
    if frame is None or frame.focus is None:
        raise HeadscopeError("There is nothing to export yet. It needs a model and some text.")
    if frame.waiting:
        raise HeadscopeError("Some masks are not applied yet. Export once the status bar is clear.")
    return frame, frame.focus


def export(
    shown: Frame | None, path: Path, *, ribbon: bool = False, look: theme.Theme = theme.LIGHT
) -> None:
    """Write the grid or the ribbon as .svg, .pdf or .png, the grid as .csv, or the head as .npz."""
    frame, focus = focus_of(shown)
    suffix = path.suffix.lower()
    if suffix in NUMBERS:
        write_whole(path, NUMBERS[suffix](frame, focus))
        return
    with theme.using(look):
        figure = (figures.ribbon_figure if ribbon else figures.grid_figure)(frame, focus)
        data = figures.render(figure, suffix)
    write_whole(path, data)
