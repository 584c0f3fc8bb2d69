"""Checks the hand-made head on its task. Its products are the chosen head's own arrays."""

from dataclasses import replace
from typing import NamedTuple

import torch

from headscope.explorer.compute.computation import Computation
from headscope.explorer.compute.inputs import Inputs
from headscope.explorer.compute.results import NoResult
from headscope.explorer.views.hand.choices import HandChoices
from headscope.language import Message
from headscope.models.core.scoring import Stage
from headscope.models.designs.design import Design, words_of
from headscope.models.designs.tasks import HandTask
from headscope.models.errors import HeadscopeError
from headscope.models.runs.trace import Trace
from headscope.models.training.hand_tasks import Attempt, attempts, check_fits


class TaskResult(NamedTuple):
    """How the head does on a task, with no masks."""

    task: HandTask
    own: Attempt | None  # on the text on show, if the task asks anything of it
    others: list[Attempt]  # on sentences that it was not made on
    problem: str = ""  # why it cannot be tried

    @property
    def misses(self) -> list[Attempt]:
        return [each for each in self.others if not each.passes]


class HandResult(NamedTuple):
    """The chosen head's design, the words of the text on show, and the result of any task."""

    design: Design
    words: list[str]
    tried: TaskResult | None
    divided: float  # the chosen token's largest weight, were its scores divided by √d


def compute(inputs: Inputs) -> HandResult | NoResult:
    trace = inputs.text_run.trace
    state = inputs.state
    if not trace.model.about.designs:
        return NoResult(
            Message("Choose a head under Start from, or take a task. Undo brings this model back."),
            Message("One head is simple enough to wire by hand."),
        )
    task = state.of(HandChoices).task
    return inputs.text_run.cached(_result, trace, state.head[1], inputs.position, task)


def _result(trace: Trace, head: int, position: int, task: HandTask | None) -> HandResult:
    design = trace.model.about.designs[head]
    words = words_of(trace.tokens)
    scoring = replace(trace.model.config, divisor=None).scoring(0)
    divided = scoring.staged(torch.from_numpy(trace.scores((0, head))), Stage.SOFTMAX)[position]
    tried = task and _tried(trace, design, head, task)
    return HandResult(design, words, tried or None, float(divided.max()))


def _tried(trace: Trace, design: Design, head: int, task: HandTask) -> TaskResult:
    try:
        check_fits(design, task)
    except HeadscopeError as error:
        return TaskResult(task, None, [], str(error))
    room = trace.model.max_tokens - (trace.model.config.start_id is not None)
    text = tuple(x.lower() for x in words_of(trace.tokens)[trace.tokens.has_start :][:room])
    is_usual = text and trace.model.tokenize(" ".join(text), None).ids == trace.tokens.ids
    own = attempts(trace.model, head, task, [text] if is_usual else [])
    return TaskResult(
        task, own[0] if own else None, attempts(trace.model, head, task, task.checked)
    )


COMPUTATION: Computation[HandResult] = Computation.at_once(compute)
