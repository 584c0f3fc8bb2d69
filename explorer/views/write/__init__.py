"""Write: the model continues the text, without the masks and with them."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from headscope.explorer.views.parts import check_result_types
    from headscope.explorer.views.write import compute, export, panel

    check_result_types(compute.COMPUTATION, panel.PANEL, export)
