"""Training: a tiny model learns a head, or a run of the user's own goes by."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from headscope.explorer.views.parts import must_agree
    from headscope.explorer.views.training import compute, export, panel

    must_agree(compute.COMPUTATION, panel.PANEL, export)
