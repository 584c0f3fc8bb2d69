"""Which panels fold away: those that the view or the tour does not use, or that do not fit."""

from PySide6.QtCore import QSize

from headscope.explorer.registry import Pane
from headscope.explorer.shell.tour.stops import Part

RIGHT_COLUMN = Part.GRID | Part.UNDER_GRID
# In pixels at 100% scale.
MIN_SIZE_FOR_SIDE_PANELS = QSize(1100, 600)
MIN_WIDTH_FOR_GRID = 800


def parts_in_use(panes: Pane) -> Part:
    parts = Part.VIEW
    if Pane.HEADS in panes:
        parts |= Part.HEADS
    if Pane.GRID in panes:
        parts |= RIGHT_COLUMN
    return parts


def crowded_out(panes: Pane, room: QSize) -> Part:
    """Returns the parts for which a scaled window has no room."""
    parts = Part(0)
    if room.width() < MIN_SIZE_FOR_SIDE_PANELS.width():
        parts |= Part.HEADS
    if room.height() < MIN_SIZE_FOR_SIDE_PANELS.height():
        parts |= Part.UNDER_GRID
    is_wide_view = Pane.QUESTION in panes
    if room.width() < (MIN_SIZE_FOR_SIDE_PANELS.width() if is_wide_view else MIN_WIDTH_FOR_GRID):
        parts |= RIGHT_COLUMN
    return parts
