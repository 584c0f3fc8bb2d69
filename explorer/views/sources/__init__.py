"""Why there? Which parts of the model wrote the query and the key behind an attention weight."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from headscope.explorer.views.parts import check_result_types
    from headscope.explorer.views.sources import compute, export, panel

    check_result_types(compute.COMPUTATION, panel.PANEL, export)
