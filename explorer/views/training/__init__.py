"""Training: how a head forms, in a tiny model or over the checkpoints of the user's own run."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from headscope.explorer.views.parts import check_result_types
    from headscope.explorer.views.training import compute, export, panel

    check_result_types(compute.COMPUTATION, panel.PANEL, export)
