"""Moves boxes up and down in their bands, so that few strong wires have to go around one."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

N_ROUNDS = 2
SAMPLE_OFFSETS = np.array([-0.35, 0, 0.35])  # in columns from a box's centre: where to test a wire
CLIMB_COST = 0.03  # for each row that a wire climbs, where passing behind a box costs 1


class Edge(NamedTuple):
    """A wire between two boxes, which are given by their indices."""

    sender: int
    receiver: int
    strength: float


def untangle_rows(
    columns: Sequence[int],
    rows: Sequence[float],
    candidate_rows: Sequence[Sequence[float]],
    edges: Sequence[Edge],
) -> list[float]:
    """Picks each box's row from its candidates, by a greedy search that starts from `rows`."""
    x = np.array(columns)
    y = np.array(rows, float)
    if not edges:
        return list(rows)
    senders = np.array([edge.sender for edge in edges])
    receivers = np.array([edge.receiver for edge in edges])
    strengths = np.array([edge.strength for edge in edges])
    # Every pair of a wire and a box whose column lies between the wire's ends.
    wire, box = np.nonzero((x[senders, None] < x) & (x < x[receivers, None]))
    start = senders[wire]
    end = receivers[wire]
    span = x[end, None] - x[start, None] - 0.8
    progress = (x[box, None] + SAMPLE_OFFSETS - x[start, None] - 0.4) / span
    rise = progress**2 * (3 - 2 * progress)  # smoothstep, which is about how a wire curves

    def cost(y: NDArray[np.float64]) -> float:
        offsets = y[start, None] + (y[end] - y[start])[:, None] * rise - y[box, None]
        is_behind_box = (offsets.min(1) < 0.45) & (offsets.max(1) > -0.45)
        climbs = abs(y[senders] - y[receivers])
        return float(strengths[wire] @ is_behind_box + CLIMB_COST * strengths @ climbs)

    best_cost = cost(y)
    for _ in range(N_ROUNDS):
        for index in range(len(x)):
            for row in candidate_rows[index]:
                new_y = np.where((x == x[index]) & (y == row), y[index], y)  # swap with a box there
                new_y[index] = row
                new_cost = cost(new_y)
                if new_cost < best_cost - 1e-9:
                    y = new_y
                    best_cost = new_cost
    return [float(row) for row in y]
