"""Circuit: the heads that make the difference between two texts, and the links between them."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from headscope.explorer.views.circuit import compute, export, panel
    from headscope.explorer.views.parts import must_agree

    must_agree(compute.COMPUTATION, panel.PANEL, export)
