"""Finds a head whose ablation changes the next token, for a user whose masks change nothing."""

from typing import NamedTuple

import torch

from headscope.language import Message
from headscope.models.analysis.attribution.context_gradients import context_gradients
from headscope.models.analysis.metric import Metric
from headscope.models.analysis.predictions import PredictionShift, shift_between, top_indices
from headscope.models.heads import Head
from headscope.models.masks import Mode
from headscope.models.runs.running import run_work
from headscope.models.runs.trace import Trace
from headscope.models.work import Progress, Work, with_fixed_progress

N_CANDIDATES = 6  # heads that are ablated in real runs
PROGRESS_TEXT = Message("Looking for a head that matters")


class InfluentialHead(NamedTuple):
    """The head whose ablation changed the next token most, and what that real run gave."""

    head: Head
    shift: PredictionShift


def most_influential_head(trace: Trace) -> Work[InfluentialHead]:
    """Estimates every head's effect on the top next token, and ablates those with the largest."""
    model = trace.model
    logits = torch.from_numpy(trace.logits())
    metric = Metric(((int(logits.argmax()),),), (), len(trace.tokens) - 1, model)
    branches = yield from metric.branches(trace)
    gradients = yield from context_gradients(branches, metric.log_odds, PROGRESS_TEXT)
    contexts = (layer.read(lambda page: page.context[0]) for layer in trace.layers)
    effects = torch.stack(
        [
            (gradient * context).sum((1, 2))
            for gradient, context in zip(gradients, contexts, strict=True)
        ]
    )
    results: list[InfluentialHead] = []
    for index in top_indices(effects.abs().flatten(), N_CANDIDATES):
        head = divmod(index, model.config.n_heads)
        masks = trace.masks.with_heads([head], Mode.ZERO)
        work = run_work(model, trace.tokens, masks, [trace.layers])
        ablated = yield from with_fixed_progress(
            work, Progress(PROGRESS_TEXT, len(results) / N_CANDIDATES)
        )
        shift = shift_between(model.tokenizer, logits, torch.from_numpy(ablated.logits()))
        results.append(InfluentialHead(head, shift))
    return max(results, key=lambda result: result.shift.total_variation)


def influential_head_seconds(trace: Trace) -> float:
    """Estimates the seconds for the search: the gradients, and a run for each candidate."""
    return (3 + N_CANDIDATES) * trace.model.speed.of_pass(len(trace.tokens) + 16)
