"""Why this word? The attention links between tokens that one prediction needs."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from headscope.explorer.views.answer import compute, export, panel
    from headscope.explorer.views.parts import check_result_types

    check_result_types(compute.COMPUTATION, panel.PANEL, export)
