"""Computes the chosen head's attention grid, at one stage from scores to weights."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from headscope.explorer.compute.link_effects import LinkEffects
from headscope.explorer.compute.text_run import TextRun
from headscope.explorer.document.state import GridChoices, Pattern
from headscope.models.analysis.differences import grid_difference, pairing_of
from headscope.models.analysis.pairing import UNPAIRED, Pairing
from headscope.models.core.scoring import Stage, Visibility
from headscope.models.heads import Head
from headscope.models.rules.rule import Rule
from headscope.models.runs.trace import Array, Trace

MIN_COLOUR_LIMIT = (
    0.01  # nothing smaller gets the full colour, or rounding would look like a finding
)


class GridArrays(NamedTuple):
    """The numbers of the attention grid, with what is needed to colour them."""

    values: Array  # [T, T]; 0 for the keys that the stage hides
    limit: float  # the largest value on the colour scale
    stage: Stage
    pattern: Pattern  # the one shown, which may differ from the one asked for
    visibility: NDArray[np.uint8] | None  # which keys each query sees; None if no cell is hidden
    own: Array | None  # the weights that q·k gives, if any link of the head is masked


def grid_arrays(
    text_run: TextRun, head: Head, choices: GridChoices, hide_start: bool, rule: Rule | None
) -> GridArrays:
    """Returns a head's grid at the chosen stage, with the chosen pattern if that can be shown."""
    trace = text_run.trace
    stage = choices.stage
    pattern = choices.pattern
    if (
        stage is not Stage.SOFTMAX
        or pattern is Pattern.MATTERS
        or (pattern is Pattern.RULE and rule is None)
    ):
        pattern = Pattern.USED
    # A rule's weights, and the change that the masks make, have numbers for forgotten keys too.
    scoring = (trace if pattern is Pattern.USED else text_run.unmasked).scoring(head[0])
    visibility = scoring.visibility(len(trace.tokens)) if stage.hides else None
    if stage is not Stage.SOFTMAX:
        values = trace.scores(head, stage)
        if visibility is not None:
            values[visibility != Visibility.SEEN] = 0
    elif rule and pattern is Pattern.RULE:
        values = trace.rule_attention(head[0], rule)
    else:
        values = text_run.head_arrays(head).attention
        if pattern is Pattern.CHANGE:
            values = values - text_run.unmasked.attention(head)
    n_hidden = text_run.n_hidden_tokens(hide_start)
    are_probs = stage is Stage.SOFTMAX and pattern is not Pattern.CHANGE
    limit = 1.0 if are_probs and not n_hidden else _colour_limit(values[n_hidden:, n_hidden:])
    return GridArrays(values, limit, stage, pattern, visibility, _unmasked_weights(trace, head))


def effects_grid(trace: Trace, head: Head, effects: LinkEffects) -> GridArrays:
    """Returns the grid of a head's link effects, which is all zeros until they are estimated."""
    n_tokens = len(trace.tokens)
    if effects.estimates:
        values = effects.rows(range(n_tokens), head)
    else:
        values = np.zeros((n_tokens, n_tokens), np.float32)
    visibility = trace.scoring(head[0]).visibility(n_tokens)
    weights = _unmasked_weights(trace, head)
    return GridArrays(values, effects.limit, Stage.SOFTMAX, Pattern.MATTERS, visibility, weights)


def _unmasked_weights(trace: Trace, head: Head) -> Array | None:
    return trace.scores(head, Stage.SOFTMAX) if trace.masks.links_of(head) else None


def difference_grid(
    a: TextRun, b: TextRun, head: Head, choices: GridChoices, hide_start: bool, rule: Rule | None
) -> GridArrays:
    """Returns A's grid minus B's, on A's tokens."""
    grid_a = a.cached(grid_arrays, a, head, choices, hide_start, rule)
    if grid_a.pattern is Pattern.RULE and b.trace.model is not a.trace.model:
        grid_b = grid_a  # the rule is model A's, word classes included, and the tokens are the same
    else:
        grid_b = b.cached(grid_arrays, b, head, choices, hide_start, rule)
    pairing = pairing_of(a.trace, b.trace)
    n_hidden = a.n_hidden_tokens(hide_start)
    values = grid_difference(grid_a.values, grid_b.values, pairing)
    visibility = mark_unpaired(grid_a.visibility, pairing, range(len(values)))
    limit = _colour_limit(values[n_hidden:, n_hidden:])
    return grid_a._replace(values=values, limit=limit, visibility=visibility)


def mark_unpaired(
    visibility: NDArray[np.uint8] | None, pairing: Pairing, span: range
) -> NDArray[np.uint8] | None:
    """Returns the visibility of a span of A's queries, marking the cells with no match in B."""
    is_unpaired = np.array([n not in pairing.partners for n in range(span.stop)], bool)  # [keys]
    if not is_unpaired.any():
        return visibility
    codes = np.uint8(Visibility.SEEN) if visibility is None else visibility
    has_unpaired_end = is_unpaired | is_unpaired[span.start :, None]  # [queries, keys]
    return np.where(has_unpaired_end & (codes == Visibility.SEEN), np.uint8(UNPAIRED), codes)


def _colour_limit(values: Array) -> float:
    """Returns the largest absolute value, adjusted to serve as the limit of a colour scale."""
    size = max(float(values.max(initial=0)), -float(values.min(initial=0)))
    return max(size, MIN_COLOUR_LIMIT) if 0 < size < math.inf else 1.0
