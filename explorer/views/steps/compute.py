"""Computes the chosen token's vectors at each step through the chosen head."""

from headscope.explorer.compute.computation import Computation
from headscope.explorer.compute.inputs import Inputs
from headscope.explorer.compute.text_run import TextRun
from headscope.explorer.views.steps.choices import StepsChoices
from headscope.models.analysis.one_head.walk import Walk, head_arrays, walk
from headscope.models.analysis.predictions import Logits
from headscope.models.heads import Head


def compute(inputs: Inputs) -> Walk:
    text_run, state = inputs.text_run, inputs.state
    centre = state.of(StepsChoices).centre_keys
    return text_run.cached(
        _walk, text_run, state.head, inputs.position, inputs.hidden, centre, inputs.logits
    )


def _walk(
    text_run: TextRun, head: Head, position: int, hidden: int, centre: bool, logits: Logits | None
) -> Walk:
    arrays = text_run.cached(head_arrays, text_run.trace, head)
    return walk(text_run.trace, head, arrays, position, hidden, centre, logits)


COMPUTATION: Computation[Walk] = Computation.at_once(compute, is_early=True)
