"""What and where: the attention that other words would get at each earlier position."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from headscope.explorer.views.parts import must_agree
    from headscope.explorer.views.probe import compute, export, panel

    must_agree(compute.COMPUTATION, panel.PANEL, export)
