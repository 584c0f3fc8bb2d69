"""Step by step: what the chosen head computes for the chosen token."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from headscope.explorer.views.parts import must_agree
    from headscope.explorer.views.steps import compute, export, panel

    must_agree(compute.COMPUTATION, panel.PANEL, export)
