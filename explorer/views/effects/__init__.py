"""Which heads matter for one prediction."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from headscope.explorer.views.effects import compute, export, panel
    from headscope.explorer.views.parts import check_result_types

    check_result_types(compute.COMPUTATION, panel.PANEL, export)
