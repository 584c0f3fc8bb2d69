"""Computes one link's weight and the text's loss at each step of the timeline."""

from typing import NamedTuple

import numpy as np

from headscope.explorer.compute.computation import Computation
from headscope.explorer.compute.inputs import Inputs
from headscope.explorer.compute.results import NoResult
from headscope.language import Message
from headscope.models.core.sinks import top_key
from headscope.models.runs.trace import Array
from headscope.models.work import Work


class TrainingResult(NamedTuple):
    """One link's weight and the text's loss at each step, with NaN where not yet known."""

    query: int
    key: int
    weight: Array  # [steps]
    loss: Array  # [steps]


def compute(inputs: Inputs) -> Work[TrainingResult | NoResult]:
    cursor = inputs.cursor
    if cursor is None:
        return NoResult(
            Message(
                "Choose a task and press Train, or open a folder of your own run's checkpoints."
            ),
            Message("Nobody designs a head. Watch gradient descent find one."),
        )
    tokens = inputs.text_run.trace.tokens
    position = inputs.position
    second_position = inputs.second
    query = position if second_position is None else max(position, second_position)
    course = cursor.course(tokens, query)
    timeline = cursor.seen()
    if timeline.recipe:  # a tiny model's steps are quick enough to measure at once
        yield from course.measure()
    elif course.missing:
        inputs.scheduler.want(cursor.measuring(course, len(tokens)))
    points = course.points
    attention_rows = {step: point.weights[inputs.state.head] for step, point in points.items()}
    if second_position is not None:
        key = min(position, second_position)
    elif attention_rows:
        latest_row = attention_rows[max(attention_rows)]
        layer, head_index = inputs.state.head
        key = top_key(latest_row, inputs.text_run.trace.sinks(layer)[head_index].cpu().numpy())
    else:
        key = 0
    weight = [
        attention_rows[step][key] if step in attention_rows else np.nan for step in timeline.steps
    ]
    loss = [points[step].loss if step in points else np.nan for step in timeline.steps]
    return TrainingResult(query, key, np.array(weight, np.float32), np.array(loss, np.float32))


COMPUTATION: Computation[TrainingResult] = Computation(compute)
