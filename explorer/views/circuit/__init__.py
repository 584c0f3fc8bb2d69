"""Circuit: the heads that make the difference between two texts, and the links between them."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from headscope.explorer.views.circuit import compute, export, panel
    from headscope.explorer.views.parts import check_result_types

    check_result_types(compute.COMPUTATION, panel.PANEL, export)
