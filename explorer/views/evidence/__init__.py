"""Where it matters: the passages in which the chosen head moves a word, and its strongest links."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from headscope.explorer.views.evidence import compute, export, panel
    from headscope.explorer.views.parts import check_result_types

    check_result_types(compute.COMPUTATION, panel.PANEL, export)
