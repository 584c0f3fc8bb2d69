"""Cells that hold no number. Widgets are told which those are, and never work it out."""

from typing import NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from headscope.language import Message
from headscope.widgets.base.scales import Pixels, bin_starts
from headscope.widgets.base.theme import Role, colour

SightCodes: TypeAlias = NDArray[np.uint8]
"""[..., queries, keys]: 0 where the key is seen, and otherwise a key of UNSEEN."""


class Unseen(NamedTuple):
    """How one kind of cell with no number is coloured, named in the legend and explained."""

    fill: Role
    legend: str
    why: str


UNPAIRED = Unseen("differs", Message("unpaired"), Message("B has no such token"))
UNSEEN = {
    1: Unseen("future", Message("future"), Message("in the future")),
    2: Unseen("distant", Message("too far back"), Message("before this layer's window")),
    3: UNPAIRED,
}


def binned(sight: SightCodes, rows: int, columns: int) -> SightCodes:
    """Shrinks sight codes to fewer pixels than cells. A pixel is unseen only if all of it is."""
    tops = bin_starts(sight.shape[-2], rows)
    lefts = bin_starts(sight.shape[-1], columns)
    bottoms = np.append(tops[1:], sight.shape[-2]) - 1
    rights = np.append(lefts[1:], sight.shape[-1]) - 1
    # What is seen lies in bands, so two corners of a pixel decide.
    oldest = sight[..., bottoms, :].take(lefts, -1)
    newest = sight[..., tops, :].take(rights, -1)
    return np.where(oldest == newest, oldest, np.uint8(0))


def veil(pixels: Pixels, sight: SightCodes) -> None:
    for code, unseen in UNSEEN.items():
        pixels[sight == code] = colour(unseen.fill).rgb()
