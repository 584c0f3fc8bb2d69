"""Computes the chosen head's attention grid, at one stage from scores to weights."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from headscope.explorer.compute.matters import Matters
from headscope.explorer.compute.text_run import TextRun
from headscope.explorer.document.state import GridChoices, Pattern
from headscope.models.analysis.differences import grid_difference, pairing_of
from headscope.models.analysis.one_head.walk import head_arrays
from headscope.models.analysis.pairing import UNPAIRED, Pairing
from headscope.models.core.scoring import Sight, Stage
from headscope.models.heads import Head
from headscope.models.rules.rule import Rule
from headscope.models.runs.trace import Array, Trace

FAINT = 0.01  # nothing smaller gets the full colour, or rounding would look like a finding


class GridArrays(NamedTuple):
    """The numbers of the attention grid, with what is needed to colour them."""

    values: Array  # [T, T]; 0 for the keys that the stage hides
    limit: float  # the largest value on the colour scale
    stage: Stage
    pattern: Pattern  # the one shown, which may differ from the one asked for
    sight: NDArray[np.uint8] | None  # which keys each query sees; None if no cell is hidden
    own: Array | None  # the weights that q·k gives, if any link of the head is masked


def grid_arrays(
    text_run: TextRun, head: Head, choices: GridChoices, hide_start: bool, rule: Rule | None
) -> GridArrays:
    trace = text_run.trace
    stage = choices.stage
    pattern = choices.pattern
    sight = trace.model.config.scoring(head[0]).sight(len(trace.tokens)) if stage.hides else None
    if (
        stage is not Stage.SOFTMAX
        or pattern is Pattern.MATTERS
        or (pattern is Pattern.RULE and rule is None)
    ):
        pattern = Pattern.USED
    if stage is not Stage.SOFTMAX:
        values = trace.scores(head, stage)
        if sight is not None:
            values[sight != Sight.SEEN] = 0
    elif rule and pattern is Pattern.RULE:
        values = trace.rule_attention(head[0], rule)
    else:
        values = text_run.cached(head_arrays, trace, head).attention
        if pattern is Pattern.CHANGE:
            values = values - text_run.plain.attention(head)
    hidden = text_run.hidden(hide_start)
    are_shares = stage is Stage.SOFTMAX and pattern is not Pattern.CHANGE
    limit = 1.0 if are_shares and not hidden else _peak(values[hidden:, hidden:])
    return GridArrays(values, limit, stage, pattern, sight, _own(trace, head))


def grid_of_effects(trace: Trace, head: Head, effects: Matters) -> GridArrays:
    count = len(trace.tokens)
    values = effects.of(head, range(count)) if effects.found else np.zeros((count, count), "f4")
    sight = trace.model.config.scoring(head[0]).sight(count)
    return GridArrays(
        values, effects.limit, Stage.SOFTMAX, Pattern.MATTERS, sight, _own(trace, head)
    )


def _own(trace: Trace, head: Head) -> Array | None:
    return trace.scores(head, Stage.SOFTMAX) if trace.masks.links_of(head) else None


def grid_differences(
    a: TextRun, b: TextRun, head: Head, choices: GridChoices, hide_start: bool, rule: Rule | None
) -> GridArrays:
    own, theirs = (
        each.cached(grid_arrays, each, head, choices, hide_start, rule) for each in (a, b)
    )
    pairing = pairing_of(a.trace, b.trace)
    hidden = a.hidden(hide_start)
    values = grid_difference(own.values, theirs.values, pairing)
    sight = with_unpaired(own.sight, pairing, range(len(values)))
    return own._replace(values=values, limit=_peak(values[hidden:, hidden:]), sight=sight)


def with_unpaired(
    sight: NDArray[np.uint8] | None, pairing: Pairing, span: range
) -> NDArray[np.uint8] | None:
    """Returns the sight of a span of A's queries, marking the cells that have no match in B."""
    alone = np.array([n not in pairing.partners for n in range(span.stop)], bool)
    if not alone.any():
        return sight
    seen = np.uint8(Sight.SEEN) if sight is None else sight
    return np.where(
        (alone | alone[span.start :, None]) & (seen == Sight.SEEN), np.uint8(UNPAIRED), seen
    )


def _peak(values: Array) -> float:
    """Returns the largest absolute value, adjusted to serve as the limit of a colour scale."""
    size = max(float(values.max(initial=0)), -float(values.min(initial=0)))
    return max(size, FAINT) if 0 < size < math.inf else 1.0
