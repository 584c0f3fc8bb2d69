"""The next token with each head ablated in turn, for an HTML page that cannot run the model."""

from dataclasses import replace
from typing import NamedTuple

import torch
from torch import Tensor

from headscope.models.analysis.attribution.sweeps import ablations
from headscope.models.analysis.metric import Ends, Metric
from headscope.models.analysis.predictions import ProbChange, top_indices
from headscope.models.core.measures import total_variation
from headscope.models.heads import Head
from headscope.models.masks import Mode
from headscope.models.runs.trace import Trace
from headscope.models.work import Progress, Work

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


def without_each_head(trace: Trace) -> Work[list[HeadAblation]]:
    """Returns a result for every head, in order. A new top token is listed after the old ones."""
    model = trace.model
    config = model.config
    before = torch.from_numpy(trace.logits()).softmax(0)
    listed = top_indices(before, N_LISTED)
    metric = Metric.between(model, listed[0], None, len(trace.tokens) - 1)
    sweep = yield from ablations(trace, metric, Mode.ZERO, mlps=False)
    sweep = replace(sweep, columns_by_layer=[list(range(config.n_heads))] * config.n_layers)

    def ablation(after: Tensor) -> HeadAblation:
        changes = [
            ProbChange(model.tokenizer.label(token), float(before[token]), float(after[token]))
            for token in dict.fromkeys([*listed, int(after.argmax())])
        ]
        return HeadAblation(changes, float(total_variation(before, after)))

    by_head: dict[Head, HeadAblation] = {}

    def record(layer: int, heads: list[int], ends: Ends) -> None:
        probs = model.network.logits(ends[0][:, 0]).cpu().softmax(-1)
        by_head.update({(layer, n): ablation(x) for n, x in zip(heads, probs, strict=True)})

    for layer in reversed(range(config.n_layers)):
        for _ in sweep.run_layer(layer, record):
            yield Progress(sweep.progress_text)
    return [by_head[head] for head in config.all_heads]
