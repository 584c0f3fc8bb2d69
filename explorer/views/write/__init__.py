"""Write: the model continues the text, without the masks and with them."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from headscope.explorer.views.parts import must_agree
    from headscope.explorer.views.write import compute, export, panel

    must_agree(compute.COMPUTATION, panel.PANEL, export)
