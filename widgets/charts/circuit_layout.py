"""The layout of a circuit: a horizontal band for each token that has heads, and layers as columns.

Layers with no head get no column. Where there are still too many, neighbours share one.
"""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

from PySide6.QtCore import QPointF, QRectF, QSizeF

from headscope.widgets.base.paint import text_width
from headscope.widgets.base.scales import Scale
from headscope.widgets.base.theme import Face, Role
from headscope.widgets.charts.circuit_untangle import Edge, untangle_rows

LEFT_MARGIN = 74  # room for the tokens
MIN_RIGHT_MARGIN = 72  # room for the answer
MAX_RIGHT_MARGIN = 120
AXIS_HEIGHT = 16  # room for the layers' names
MIN_BOX_WIDTH = 50
MAX_BOX_WIDTH = 60
MIN_BOX_GAP = 12
MIN_ROW_HEIGHT = 21  # a row of boxes with one line of text
TWO_LINE_BOX_HEIGHT = 24
TWO_LINE_ROW_HEIGHT = 28
PREFERRED_ROW_HEIGHT = 34
MAX_ROW_HEIGHT = 44
BAND_GAP = 3
SKIPPED_BAND_HEIGHT = 15


class Box(NamedTuple):
    """A box of the circuit picture, which stands for one head or MLP at one token."""

    layer: int
    token: int  # the token's position
    name: str
    looks: str  # the box's second line: what the head attends to; empty for an MLP
    effect: float
    tip: str
    through_mlps: bool  # its effect is mainly through MLPs
    badge: str = ""


class Wire(NamedTuple):
    """A wire of the circuit picture, from a box to another box or to the answer."""

    sender: int  # an index into the boxes
    receiver: int | None  # None for the answer
    port: Role
    effect: float


@dataclass(frozen=True, eq=False)
class CircuitData:
    """All that the picture of a circuit shows: its tokens, boxes, wires and answer."""

    labels: Sequence[str]  # the tokens, up to the one that the answer follows
    differing: frozenset[int]  # the positions at which texts A and B differ
    boxes: Sequence[Box]
    wires: Sequence[Wire]  # the strongest first
    scale: Scale
    answer: Sequence[str]  # the lines of text in the answer's box
    has_mlps: bool = False  # MLPs can be boxes, so no box is marked as acting through them


class Band(NamedTuple):
    """A horizontal strip of the circuit picture, for one token or for tokens that are skipped."""

    rect: QRectF
    token: int | None
    text: str  # the token's label or, if `token` is None, those of the skipped tokens


class LayerColumn(NamedTuple):
    """A column of the circuit picture, for one layer or for several neighbouring ones."""

    x: float  # its centre
    label: str


class _Slot(NamedTuple):
    """Where the centre of a box is, counted in columns and in rows."""

    column: int
    row: float


class CircuitLayout:
    """Computes the positions of a circuit's bands, columns, boxes and answer."""

    def __init__(self, data: CircuitData, available: QSizeF) -> None:
        min_pitch = MIN_BOX_WIDTH + MIN_BOX_GAP
        answer_width = max((text_width(line, Face.SMALL_BOLD) for line in data.answer), default=0)
        right_margin = min(max(answer_width + 22, MIN_RIGHT_MARGIN), MAX_RIGHT_MARGIN)
        plot_width = max(available.width() - LEFT_MARGIN - right_margin, 2 * min_pitch)
        groups = _group_layers(data, int(plot_width // min_pitch))
        pitch = plot_width / max(len(groups), 1)
        self.width = LEFT_MARGIN + plot_width + right_margin
        self.columns = [
            LayerColumn(LEFT_MARGIN + (n + 0.5) * pitch, _group_label(group))
            for n, group in enumerate(groups)
        ]
        stacks = _stack_boxes(data, groups)
        band_rows = _rows_per_band(data, stacks)
        positions = sorted(band_rows)
        skipped_before = {
            position: range(previous + 1, position)
            for previous, position in pairwise([-1, *positions])
        }
        free_height = available.height() - AXIS_HEIGHT - BAND_GAP * len(positions)
        n_rows = sum(band_rows.values())
        skipped_height = SKIPPED_BAND_HEIGHT * sum(map(bool, skipped_before.values()))
        # The boxes' second lines matter more than the text of the skipped tokens.
        shows_skipped = free_height - skipped_height >= TWO_LINE_ROW_HEIGHT * n_rows
        if shows_skipped:
            free_height -= skipped_height
        # Spare rows go to the tallest bands, to give the wires somewhere to pass.
        n_spare_rows = max(int(free_height // PREFERRED_ROW_HEIGHT - n_rows), 0)
        tallest_first = sorted(band_rows, key=lambda position: -band_rows[position])
        for position in tallest_first[:n_spare_rows]:
            if band_rows[position] > 1:
                band_rows[position] += 1
        row_height = free_height // sum(band_rows.values())
        row_height = min(max(row_height, MIN_ROW_HEIGHT), MAX_ROW_HEIGHT)
        self.two_lines = row_height >= TWO_LINE_ROW_HEIGHT

        self.bands: list[Band] = []
        row_centres: dict[int, list[float]] = {}  # by position, in units of rows
        top = 0.0
        for position in positions:
            if skipped_before[position] and shows_skipped:
                text = _join_labels([data.labels[n] for n in skipped_before[position][-40:]])
                self.bands.append(Band(QRectF(0, top, self.width, SKIPPED_BAND_HEIGHT), None, text))
                top += SKIPPED_BAND_HEIGHT
            band = QRectF(0, top, self.width, band_rows[position] * row_height)
            self.bands.append(Band(band, position, data.labels[position]))
            row_centres[position] = [top / row_height + n + 0.5 for n in range(band_rows[position])]
            top = band.bottom() + BAND_GAP
        self.height = top + AXIS_HEIGHT

        *box_slots, answer_slot = _place_boxes(data, stacks, row_centres, len(groups))
        box_height = min(max(row_height - 6, TWO_LINE_BOX_HEIGHT if self.two_lines else 0), 34)
        box_size = QSizeF(min(pitch - MIN_BOX_GAP, MAX_BOX_WIDTH), box_height)
        self.rects = [
            _centred_rect(self.columns[slot.column].x, slot.row * row_height, box_size)
            for slot in box_slots
        ]
        answer_size = QSizeF(right_margin - 14, 14 * len(data.answer) + 8)
        answer_x = self.width - answer_size.width() / 2 - 2
        self.answer = _centred_rect(answer_x, answer_slot.row * row_height, answer_size)


def _centred_rect(x: float, y: float, size: QSizeF) -> QRectF:
    return QRectF(QPointF(x - size.width() / 2, y - size.height() / 2), size)


def _group_label(layers: list[int]) -> str:
    return f"L{layers[0]}" if len(layers) == 1 else f"L{layers[0]}–{layers[-1]}"


def _join_labels(labels: list[str]) -> str:
    return "".join(labels).replace("·", " ").replace("⟩", "⟩ ").strip()


def _place_boxes(
    data: CircuitData,
    stacks: dict[tuple[int, int], list[int]],
    row_centres: dict[int, list[float]],
    n_columns: int,
) -> list[_Slot]:
    """Returns the column and the row of each box, followed by those of the answer."""
    n_boxes = len(data.boxes)  # which is also the answer's index
    last_band = row_centres[len(data.labels) - 1]
    columns = [n_columns] * (n_boxes + 1)
    rows = [(last_band[0] + last_band[-1]) / 2] * (n_boxes + 1)
    for (position, column), stack in stacks.items():
        first = (len(row_centres[position]) - len(stack)) // 2
        for index, row in zip(stack, row_centres[position][first:], strict=False):
            columns[index] = column
            rows[index] = row
    edges = [
        Edge(wire.sender, n_boxes if wire.receiver is None else wire.receiver, abs(wire.effect))
        for wire in data.wires
    ]
    candidate_rows = [row_centres[box.token] for box in data.boxes]
    candidate_rows.append(last_band[1:-1])  # for the answer
    rows = untangle_rows(columns, rows, candidate_rows, edges)
    return [_Slot(column, row) for column, row in zip(columns, rows, strict=True)]


def _stack_boxes(data: CircuitData, groups: list[list[int]]) -> dict[tuple[int, int], list[int]]:
    """Returns the indices of the boxes at each (position, column), from the top down."""
    column_by_layer = {layer: n for n, group in enumerate(groups) for layer in group}
    boxes = data.boxes
    stacks = defaultdict(list)
    for index in sorted(range(len(boxes)), key=lambda n: (boxes[n].layer, boxes[n].effect)):
        box = boxes[index]
        stacks[box.token, column_by_layer[box.layer]].append(index)
    return stacks


def _rows_per_band(data: CircuitData, stacks: dict[tuple[int, int], list[int]]) -> dict[int, int]:
    """Returns how many rows each position's band needs. The last one holds the answer too."""
    band_rows = {len(data.labels) - 1: 2}
    for (position, _), stack in stacks.items():
        band_rows[position] = max(band_rows.get(position, 0), len(stack))
    return band_rows


def _group_layers(data: CircuitData, max_columns: int) -> list[list[int]]:
    """Groups the layers into at most `max_columns` columns.

    It joins the neighbours that add the fewest rows, and have the fewest wires between them.
    """
    groups = [[layer] for layer in sorted({box.layer for box in data.boxes})]
    wire_counts = Counter(
        (data.boxes[wire.sender].layer, data.boxes[wire.receiver].layer)
        for wire in data.wires
        if wire.receiver is not None
    )

    def merged_at(n: int) -> list[list[int]]:
        return [*groups[:n], groups[n] + groups[n + 1], *groups[n + 2 :]]

    def cost(n: int) -> float:
        n_rows = sum(_rows_per_band(data, _stack_boxes(data, merged_at(n))).values())
        n_inner_wires = sum(wire_counts[a, b] for a in groups[n] for b in groups[n + 1])
        return 2 * n_rows + n_inner_wires + (groups[n + 1][-1] - groups[n][0]) / 10

    while len(groups) > max_columns:
        groups = merged_at(min(range(len(groups) - 1), key=cost))
    return groups
