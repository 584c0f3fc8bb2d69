"""The next token with each head ablated in turn, for an HTML page that cannot run the model."""

from collections.abc import Iterator
from typing import NamedTuple

import torch

from headscope.models.analysis.predictions import ProbChange, top_indices
from headscope.models.core.measures import total_variation
from headscope.models.masks import Mode
from headscope.models.runs.running import run_work
from headscope.models.runs.trace import Trace
from headscope.models.work import finish

N_LISTED = 5  # next tokens


class TokenProb(NamedTuple):
    """A token's label, and the probability that it comes next."""

    label: str
    prob: float


class HeadAblation(NamedTuple):
    """The next-token probabilities with one head zeroed. `web.html` reads the fields by name."""

    guesses: list[ProbChange]
    moved: float  # total variation


def top_token_probs(trace: Trace) -> list[TokenProb]:
    """Returns the likeliest tokens to follow the text."""
    probs = torch.from_numpy(trace.logits()).softmax(0)
    label = trace.model.tokenizer.label
    return [TokenProb(label(token), float(probs[token])) for token in top_indices(probs, N_LISTED)]


def without_each_head(trace: Trace) -> Iterator[HeadAblation]:
    """Yields a result for every head, in order. A new top token is listed after the old ones."""
    model = trace.model
    before = torch.from_numpy(trace.logits()).softmax(0)
    for head in model.config.all_heads:
        masks = trace.masks.with_heads([head], Mode.ZERO)
        ablated = finish(run_work(model, trace.tokens, masks, [trace.layers]))
        after = torch.from_numpy(ablated.logits()).softmax(0)
        tokens = dict.fromkeys([*top_indices(before, N_LISTED), int(after.argmax())])
        changes = [
            ProbChange(model.tokenizer.label(token), float(before[token]), float(after[token]))
            for token in tokens
        ]
        yield HeadAblation(changes, float(total_variation(before, after)))
