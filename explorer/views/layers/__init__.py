"""Layers: what each one takes in, and how the answer grows."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from headscope.explorer.views.layers import compute, export, panel
    from headscope.explorer.views.parts import check_result_types

    check_result_types(compute.COMPUTATION, panel.PANEL, export)
