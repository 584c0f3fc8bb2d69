"""Step by step: one link of the chosen head, with its vectors and its table of words."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from headscope.explorer.views.parts import check_result_types
    from headscope.explorer.views.steps import compute, export, panel

    check_result_types(compute.COMPUTATION, panel.PANEL, export)
