"""Finds a head whose loss changes the next token, for a user whose own masks change nothing."""

from typing import NamedTuple

import torch

from headscope.language import Message
from headscope.models.analysis.attribution.slopes import context_slopes, log_odds
from headscope.models.analysis.predictions import Shift, shift_between, top_tokens
from headscope.models.heads import Head
from headscope.models.masks import Mode
from headscope.models.runs.running import run_work
from headscope.models.runs.trace import Trace
from headscope.models.work import Progress, Work, quietly

TRIED = 6  # heads, by real runs
DOING = Message("Looking for a head that matters")


class TellingHead(NamedTuple):
    """The head that changed the next token most when switched off, and what a real run gave."""

    head: Head
    shift: Shift


def telling_head(trace: Trace) -> Work[TellingHead]:
    """Estimates every head's effect on the likeliest last prediction, and tries the largest."""
    model = trace.model
    end = len(trace.tokens) - 1
    now = torch.from_numpy(trace.logits())
    favourite = (int(now.argmax()),)

    def score(resid: torch.Tensor) -> torch.Tensor:
        return log_odds(model.transformer.logits(resid), favourite)

    slopes = yield from context_slopes(trace, end, score, DOING)
    contexts = (layer.read(lambda page: page.context[0]) for layer in trace.layers)
    estimates = torch.stack([(a * b).sum((1, 2)) for a, b in zip(slopes, contexts, strict=True)])
    found: list[TellingHead] = []
    for number in top_tokens(estimates.abs().flatten(), TRIED):
        head = divmod(number, model.config.n_heads)
        masks = trace.masks.with_heads([head], Mode.ZERO)
        work = run_work(model, trace.tokens, masks, [trace.layers])
        without = yield from quietly(work, Progress(DOING, len(found) / TRIED))
        shift = shift_between(model.tokenizer, now, torch.from_numpy(without.logits()))
        found.append(TellingHead(head, shift))
    return max(found, key=lambda each: each.shift.moved)


def telling_seconds(trace: Trace) -> float:
    return (3 + TRIED) * trace.model.pace.of_pass(len(trace.tokens) + 16)
