"""The chosen head's grid, at one stage."""

import math
from typing import NamedTuple

from headscope.explorer.compute.scene import Scene
from headscope.explorer.document.state import GridChoices, Pattern
from headscope.models.analysis.walk import head_arrays
from headscope.models.core.scoring import Sight, Stage
from headscope.models.heads import Head
from headscope.models.rules.rule import Rule
from headscope.models.runs.trace import Array


class GridArrays(NamedTuple):
    values: Array  # [T, T]; 0 for the keys that the stage hides
    limit: float  # of the colour scale
    stage: Stage
    pattern: Pattern  # as shown, which is not as asked while there is no rule yet


def grid_arrays(
    scene: Scene, head: Head, choices: GridChoices, hide_start: bool, rule: Rule | None
) -> GridArrays:
    trace, stage, pattern = scene.trace, choices.stage, choices.pattern
    if stage is not Stage.SOFTMAX or (pattern is Pattern.RULE and rule is None):
        pattern = Pattern.USED
    if stage is not Stage.SOFTMAX:
        values = trace.scores(head, stage)
        if stage.hides:
            values[trace.model.config.scoring(head[0]).sight(len(values)) != Sight.SEEN] = 0
    elif rule and pattern is Pattern.RULE:
        values = trace.rule_attention(head[0], rule)
    else:
        values = scene.keep(head_arrays, trace, head).attention
        if pattern is Pattern.CHANGE:
            values = values - scene.plain.attention(head)
    hidden = scene.hidden(hide_start)
    weights = stage is Stage.SOFTMAX and pattern is not Pattern.CHANGE
    limit = 1.0 if weights and not hidden else _peak(values[hidden:, hidden:])
    return GridArrays(values, limit, stage, pattern)


def _peak(values: Array) -> float:
    """The largest size, as the limit of a colour scale."""
    size = max(float(values.max(initial=0)), -float(values.min(initial=0)))
    return size if 0 < size < math.inf else 1.0
