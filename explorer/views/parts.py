"""Lets mypy check that the parts of a view agree on the type of its result.

The parts are imported by name, and only when they are needed, so no running code joins them.
"""

from collections.abc import Callable
from typing import Protocol, TypeVar

from headscope.explorer.compute.computation import Computation
from headscope.explorer.compute.frame import Frame
from headscope.explorer.exports.numbers import Rows
from headscope.explorer.exports.parts import Figure
from headscope.explorer.panels.view import ResultView, ViewContext

R = TypeVar("R")
R_contra = TypeVar("R_contra", contravariant=True)


class ExportModule(Protocol[R_contra]):
    """What a view's export.py defines."""

    def script(self, frame: Frame, result: R_contra, /) -> list[str]:
        """Returns the lines that Copy as Python adds for this view."""

    def figure(self, frame: Frame, result: R_contra, width: float, /) -> Figure:
        """Returns the picture that is written as SVG, PDF or PNG, in parts of up to a width."""

    def table(self, frame: Frame, result: R_contra, /) -> Rows:
        """Returns the rows of the CSV file."""


def check_result_types(
    computation: Computation[R],
    panel: Callable[[ViewContext], ResultView[R]],
    export: ExportModule[R],
) -> None:
    """Makes mypy check that a view's computation, panel and exports share one result type.

    Each view's __init__.py calls this under TYPE_CHECKING. Its signature is the check.
    """
