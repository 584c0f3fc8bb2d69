"""Why there? Who wrote the query and the key that make a head look where it does."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from headscope.explorer.views.parts import must_agree
    from headscope.explorer.views.sources import compute, export, panel

    must_agree(compute.COMPUTATION, panel.PANEL, export)
