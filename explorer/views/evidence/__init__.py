"""Evidence: what the chosen head does in many sentences."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from headscope.explorer.views.evidence import compute, export, panel
    from headscope.explorer.views.parts import must_agree

    must_agree(compute.COMPUTATION, panel.PANEL, export)
