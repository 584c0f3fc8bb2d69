"""Q·K space: the query and the keys in a plane, and low-rank approximations of the attention."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from headscope.explorer.views.parts import must_agree
    from headscope.explorer.views.space import compute, export, panel

    must_agree(compute.COMPUTATION, panel.PANEL, export)
