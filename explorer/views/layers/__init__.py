"""Layers: what each one takes in, and how the answer grows."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from headscope.explorer.views.layers import compute, export, panel
    from headscope.explorer.views.parts import must_agree

    must_agree(compute.COMPUTATION, panel.PANEL, export)
