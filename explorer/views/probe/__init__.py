"""What and where: the attention that other words would get at each earlier position."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from headscope.explorer.views.parts import check_result_types
    from headscope.explorer.views.probe import compute, export, panel

    check_result_types(compute.COMPUTATION, panel.PANEL, export)
