"""Read: the whole text as prose, tinted by one number for each token."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from headscope.explorer.views.parts import must_agree
    from headscope.explorer.views.read import compute, export, panel

    must_agree(compute.COMPUTATION, panel.PANEL, export)
