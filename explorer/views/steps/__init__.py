"""Step by step: the chosen token's way through the chosen head."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from headscope.explorer.views.parts import must_agree
    from headscope.explorer.views.steps import compute, export, panel

    must_agree(compute.COMPUTATION, panel.PANEL, export)
