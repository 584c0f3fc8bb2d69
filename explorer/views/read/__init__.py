"""Read: the whole text as prose, tinted by one number for each token."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from headscope.explorer.views.parts import check_result_types
    from headscope.explorer.views.read import compute, export, panel

    check_result_types(compute.COMPUTATION, panel.PANEL, export)
