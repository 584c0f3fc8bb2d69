"""By hand: every number of one head, in small tables that the user changes."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from headscope.explorer.views.hand import compute, export, panel
    from headscope.explorer.views.parts import check_result_types

    check_result_types(compute.COMPUTATION, panel.PANEL, export)
