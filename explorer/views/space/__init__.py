"""Q·K space: the query and the keys in a plane, and low-rank approximations of the attention."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from headscope.explorer.views.parts import check_result_types
    from headscope.explorer.views.space import compute, export, panel

    check_result_types(compute.COMPUTATION, panel.PANEL, export)
