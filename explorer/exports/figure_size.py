"""The sizes that a figure can be made for. Imports neither torch nor Qt."""

from enum import StrEnum


class FigureSize(StrEnum):
    """The page that a figure is laid out on. With none, it is as large as it needs."""

    SLIDE = "slide"  # 16:9
    COLUMN = "column"  # of a paper
