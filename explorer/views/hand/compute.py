"""Checks the hand-made head on its task.

The queries, keys and values in the tables are not computed here: every Frame has them.
"""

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
    on_text: Attempt | None  # on the text that is shown, if the task asks anything of it
    others: list[Attempt]  # on held-out sentences
    problem: str = ""  # why the head cannot be checked, if it cannot

    @property
    def misses(self) -> list[Attempt]:
        return [attempt for attempt in self.others if not attempt.passes]


class HandResult(NamedTuple):
    """The chosen head's design, the words of the text that is shown, and the result of any task."""

    design: Design
    words: list[str]
    task_result: TaskResult | None
    top_weight_if_scaled: float  # the chosen token's largest weight, with scores divided by √d


def compute(inputs: Inputs) -> HandResult | NoResult:
    trace = inputs.text_run.trace
    state = inputs.state
    if not trace.model.metadata.designs:
        return NoResult(
            Message("Choose a head under Start from, or take a task. Undo brings this model back."),
            Message("One head is simple enough to wire by hand."),
        )
    task = state.of(HandChoices).task
    _, head = state.head
    return inputs.text_run.cached(_hand_result, trace, head, inputs.position, task)


def _hand_result(trace: Trace, head: int, position: int, task: HandTask | None) -> HandResult:
    design = trace.model.metadata.designs[head]
    words = words_of(trace.tokens)
    scoring = replace(trace.model.config, divisor=None).scoring(0)
    scores = torch.from_numpy(trace.scores((0, head)))
    scaled_weights = scoring.at_stage(scores, Stage.SOFTMAX)[position]
    task_result = _check_task(trace, design, head, task) if task else None
    return HandResult(design, words, task_result, float(scaled_weights.max()))


def _check_task(trace: Trace, design: Design, head: int, task: HandTask) -> TaskResult:
    try:
        check_fits(design, task)
    except HeadscopeError as error:
        return TaskResult(task, None, [], str(error))
    model = trace.model
    max_words = model.max_tokens if model.config.start_id is None else model.max_tokens - 1
    words = words_of(trace.tokens)
    if trace.tokens.has_start:
        words = words[1:]
    sentence = tuple(word.lower() for word in words[:max_words])
    # A task tokenizes its sentences in the default way, which must give the tokens that are shown.
    can_check_text = sentence and model.tokenize(" ".join(sentence), None).ids == trace.tokens.ids
    on_text = attempts(model, head, task, [sentence] if can_check_text else [])
    held_out = attempts(model, head, task, task.test_sentences)
    return TaskResult(task, on_text[0] if on_text else None, held_out)


COMPUTATION: Computation[HandResult] = Computation.at_once(compute)
