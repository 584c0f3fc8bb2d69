"""Moves boxes up and down in their bands, so that few strong wires have to go around one."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

ROUNDS = 2
EDGES = np.array([-0.35, 0, 0.35])  # where a wire is looked for across a box, in columns
LENGTH = 0.03  # what a row's climb costs a wire, beside passing behind a box


def untangled(
    columns: Sequence[int],
    rows: Sequence[float],
    places: Sequence[Sequence[float]],
    wires: Sequence[tuple[int, int, float]],
) -> list[float]:
    """Picks each box's row from its `places`. A wire is a sender, a receiver and a strength."""
    x = np.array(columns)
    y = np.array(rows, float)
    if not wires:
        return list(rows)
    senders, receivers, strengths = (np.array(each) for each in zip(*wires, strict=True))
    wire, box = np.nonzero((x[senders, None] < x) & (x < x[receivers, None]))
    start = senders[wire]
    end = receivers[wire]
    along = (x[box, None] + EDGES - x[start, None] - 0.4) / (x[end, None] - x[start, None] - 0.8)
    climbed = along**2 * (3 - 2 * along)  # about how a wire curves

    def cost(y: NDArray[np.float64]) -> float:
        passes = y[start, None] + (y[end] - y[start])[:, None] * climbed - y[box, None]
        behind = (passes.min(1) < 0.45) & (passes.max(1) > -0.45)
        return float(strengths[wire] @ behind + LENGTH * strengths @ abs(y[senders] - y[receivers]))

    least = cost(y)
    for n in [*range(len(x))] * ROUNDS:
        for place in places[n]:
            trial = np.where((x == x[n]) & (y == place), y[n], y)  # swap with any box there
            trial[n] = place
            if (value := cost(trial)) < least - 1e-9:
                y = trial
                least = value
    return [float(row) for row in y]
