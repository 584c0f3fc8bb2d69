"""Attention cells that hold no number, such as those whose key is hidden from their query.

Widgets are given an array of codes that says which those are, and never compute it.
"""

from typing import NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from headscope.language import Message
from headscope.widgets.base.scales import Pixels, bin_starts
from headscope.widgets.base.theme import Role, colour

SightCodes: TypeAlias = NDArray[np.uint8]
"""[..., queries, keys]: 0 where the key is visible, and otherwise a key of HIDDEN_CELL_KINDS."""


class HiddenCellStyle(NamedTuple):
    """How one kind of cell with no number is coloured, named in the legend and explained."""

    fill: Role
    legend: str
    why: str


UNPAIRED = HiddenCellStyle("differs", Message("unpaired"), Message("B has no such token"))
UNSEEN = {
    1: HiddenCellStyle("future", Message("future"), Message("in the future")),
    2: HiddenCellStyle(
        "distant", Message("too far back"), Message("further back than this head may look")
    ),
    3: UNPAIRED,
}


def downsample_visibility(codes: SightCodes, rows: int, columns: int) -> SightCodes:
    """Shrinks the codes to fewer pixels than cells. A pixel is hidden only if all its cells are."""
    tops = bin_starts(codes.shape[-2], rows)
    lefts = bin_starts(codes.shape[-1], columns)
    bottoms = np.append(tops[1:], codes.shape[-2]) - 1
    rights = np.append(lefts[1:], codes.shape[-1]) - 1
    # Each code fills a diagonal band, so two opposite corners of a pixel decide.
    bottom_left = codes[..., bottoms, :].take(lefts, -1)
    top_right = codes[..., tops, :].take(rights, -1)
    return np.where(bottom_left == top_right, bottom_left, np.uint8(0))


def colour_hidden_cells(pixels: Pixels, codes: SightCodes) -> None:
    """Gives the pixels of hidden cells the colour of their kind, in place."""
    for code, kind in UNSEEN.items():
        pixels[codes == code] = colour(kind.fill).rgb()
