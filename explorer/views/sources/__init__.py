"""Why there? Which parts of the model wrote the query and the key behind an attention weight."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from headscope.explorer.views.parts import must_agree
    from headscope.explorer.views.sources import compute, export, panel

    must_agree(compute.COMPUTATION, panel.PANEL, export)
