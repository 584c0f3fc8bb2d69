"""Where a circuit's parts go: a band for each token that has heads, and the layers across.

Layers with no head get no column. Where there are still too many, neighbours share one.
"""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from PySide6.QtCore import QPointF, QRectF, QSizeF

from headscope.widgets.base.scales import Scale
from headscope.widgets.base.theme import Role
from headscope.widgets.charts.circuit_untangle import untangled

LEFT = 74  # room for the tokens
RIGHT = 72  # room for the answer
AXIS = 16  # room for the layers' names
NARROWEST = 42  # of a box
WIDEST = 60
BETWEEN = 14  # the least gap between two boxes
ONE_LINE = 21  # this and the next three are heights of a row of boxes
TWO_LINES = 32
ROOMY = 34
TALLEST = 44
BAND_GAP = 3
SKIPPED = 15


class Box(NamedTuple):
    """A box of the circuit picture, which stands for one head or MLP at one token."""

    layer: int
    token: int
    name: str
    looks: str  # empty for an MLP
    effect: float
    tip: str
    through_mlps: bool
    badge: str = ""


class Wire(NamedTuple):
    """A wire of the circuit picture, from a box to another box or to the answer."""

    sender: int  # an index into the boxes
    receiver: int | None  # none for the answer
    port: Role
    effect: float


@dataclass(frozen=True, eq=False)
class CircuitData:
    """All that the picture of a circuit shows: its tokens, boxes, wires and answer."""

    labels: Sequence[str]  # the tokens, up to the one that the answer follows
    differing: frozenset[int]
    boxes: Sequence[Box]
    wires: Sequence[Wire]  # the strongest first
    scale: Scale
    answer: Sequence[str]  # the lines of text in the answer's box
    has_mlps: bool = False  # they can be boxes, so none is marked as feeding hidden ones


class Band(NamedTuple):
    """A horizontal strip of the circuit picture, for one token or for tokens that are skipped."""

    rect: QRectF
    token: int | None
    text: str  # the token's label or, if `token` is None, those of the skipped tokens


class CircuitLayout:
    """Computes the positions of a circuit's bands, columns, boxes and answer."""

    def __init__(self, data: CircuitData, room: QSizeF) -> None:
        across = max(room.width() - LEFT - RIGHT, 2 * (NARROWEST + BETWEEN))
        groups = _grouped(data, int(across // (NARROWEST + BETWEEN)))
        pitch = across / max(len(groups), 1)
        self.width = LEFT + across + RIGHT
        self.columns = [
            (LEFT + (n + 0.5) * pitch, f"L{g[0]}" if len(g) == 1 else f"L{g[0]}–{g[-1]}")
            for n, g in enumerate(groups)
        ]
        stacks = _stacks(data, groups)
        depths = _depths(data, stacks)
        tokens = sorted(depths)
        gaps = {t: range(before + 1, t) for before, t in zip([-1, *tokens], tokens, strict=False)}
        spare = room.height() - AXIS - BAND_GAP * len(tokens)
        rows = sum(depths.values())
        skips = SKIPPED * sum(map(bool, gaps.values()))
        name_gaps = spare - skips >= TWO_LINES * rows  # the boxes' second lines matter more
        spare -= skips * name_gaps
        free = int(spare // ROOMY - rows)  # rows to spare give the wires somewhere to pass
        for token in sorted(depths, key=lambda token: -depths[token])[: max(free, 0)]:
            depths[token] += depths[token] > 1
        row = min(max(spare // sum(depths.values()), ONE_LINE), TALLEST)
        self.two_lines = row >= TWO_LINES

        self.bands: list[Band] = []
        places: dict[int, list[float]] = {}  # the middles of each token's rows
        top = 0.0
        for token in tokens:
            if gaps[token] and name_gaps:
                passed = _joined([data.labels[n] for n in gaps[token][-40:]])
                self.bands.append(Band(QRectF(0, top, self.width, SKIPPED), None, passed))
                top += SKIPPED
            band = QRectF(0, top, self.width, depths[token] * row)
            self.bands.append(Band(band, token, data.labels[token]))
            places[token] = [top / row + n + 0.5 for n in range(depths[token])]
            top = band.bottom() + BAND_GAP
        self.height = top + AXIS

        *middles, last = _placed(data, stacks, places, len(groups))
        size = QSizeF(min(pitch - BETWEEN, WIDEST), min(row - 6, 34))
        self.rects = [_around(self.columns[column][0], y * row, size) for column, y in middles]
        size = QSizeF(RIGHT - 14, 14 * len(data.answer) + 8)
        self.answer = _around(self.width - size.width() / 2 - 2, last[1] * row, size)


def _around(x: float, y: float, size: QSizeF) -> QRectF:
    return QRectF(QPointF(x - size.width() / 2, y - size.height() / 2), size)


def _joined(labels: list[str]) -> str:
    return "".join(labels).replace("·", " ").replace("⟩", "⟩ ").strip()


def _placed(
    data: CircuitData,
    stacks: dict[tuple[int, int], list[int]],
    places: dict[int, list[float]],
    columns: int,
) -> list[tuple[int, float]]:
    """Returns the column and the row of each box, followed by those of the answer."""
    count = len(data.boxes)
    last = places[len(data.labels) - 1]
    x = [columns] * (count + 1)
    y = [(last[0] + last[-1]) / 2] * (count + 1)
    for (token, column), stack in stacks.items():
        first = (len(places[token]) - len(stack)) // 2
        for box, row in zip(stack, places[token][first:], strict=False):
            x[box] = column
            y[box] = row
    wires = [
        (wire.sender, count if wire.receiver is None else wire.receiver, abs(wire.effect))
        for wire in data.wires
    ]
    choices = [*(places[box.token] for box in data.boxes), last[1:-1]]
    return list(zip(x, untangled(x, y, choices, wires), strict=True))


def _stacks(data: CircuitData, groups: list[list[int]]) -> dict[tuple[int, int], list[int]]:
    """The boxes of each token and column, from the top."""
    column = {layer: n for n, group in enumerate(groups) for layer in group}
    stacks = defaultdict(list)
    for n in sorted(
        range(len(data.boxes)), key=lambda n: (data.boxes[n].layer, data.boxes[n].effect)
    ):
        stacks[data.boxes[n].token, column[data.boxes[n].layer]].append(n)
    return stacks


def _depths(data: CircuitData, stacks: dict[tuple[int, int], list[int]]) -> dict[int, int]:
    """How many rows each token's band needs. The last one holds the answer too."""
    depths = {len(data.labels) - 1: 2}
    for (token, _), stack in stacks.items():
        depths[token] = max(depths.get(token, 0), len(stack))
    return depths


def _grouped(data: CircuitData, most: int) -> list[list[int]]:
    """Groups the layers into at most `most` columns.

    It joins the neighbours that add the fewest rows, and have the fewest wires between them.
    """
    groups = [[layer] for layer in sorted({box.layer for box in data.boxes})]
    wired = Counter(
        (data.boxes[wire.sender].layer, data.boxes[wire.receiver].layer)
        for wire in data.wires
        if wire.receiver is not None
    )

    def joined(n: int) -> list[list[int]]:
        return [*groups[:n], groups[n] + groups[n + 1], *groups[n + 2 :]]

    def cost(n: int) -> float:
        rows = sum(_depths(data, _stacks(data, joined(n))).values())
        inside = sum(wired[a, b] for a in groups[n] for b in groups[n + 1])
        return 2 * rows + inside + (groups[n + 1][-1] - groups[n][0]) / 10

    while len(groups) > most:
        groups = joined(min(range(len(groups) - 1), key=cost))
    return groups
