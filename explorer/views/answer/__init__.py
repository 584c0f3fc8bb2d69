"""Why this word? The attention links between tokens that one prediction needs."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from headscope.explorer.views.answer import compute, export, panel
    from headscope.explorer.views.parts import must_agree

    must_agree(compute.COMPUTATION, panel.PANEL, export)
