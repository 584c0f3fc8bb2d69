"""By hand: every number of one head, in small tables that the user changes."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from headscope.explorer.views.hand import compute, export, panel
    from headscope.explorer.views.parts import must_agree

    must_agree(compute.COMPUTATION, panel.PANEL, export)
