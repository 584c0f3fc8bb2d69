"""The next word with each head switched off in turn, for a reader who cannot run the model."""

from collections.abc import Iterator
from typing import NamedTuple

import torch

from headscope.models.analysis.predictions import top_tokens
from headscope.models.core.measures import total_variation
from headscope.models.masks import Mode
from headscope.models.runs.running import run_work
from headscope.models.runs.trace import Trace
from headscope.models.work import finish

LISTED = 5  # next tokens


class Without(NamedTuple):
    """The next token's chances in a real run without one head."""

    guesses: list[tuple[str, float, float]]  # a label, with its chance before and after
    moved: float  # total variation


def likeliest(trace: Trace) -> list[tuple[str, float]]:
    chances = torch.from_numpy(trace.logits()).softmax(0)
    label = trace.model.tokenizer.label
    return [(label(token), float(chances[token])) for token in top_tokens(chances, LISTED)]


def without_each_head(trace: Trace) -> Iterator[Without]:
    """Yields a result for every head, in order. A new favourite joins the usual guesses."""
    model = trace.model
    before = torch.from_numpy(trace.logits()).softmax(0)
    for head in model.config.all_heads:
        masks = trace.masks.with_heads([head], Mode.ZERO)
        run = finish(run_work(model, trace.tokens, masks, [trace.layers]))
        after = torch.from_numpy(run.logits()).softmax(0)
        tokens = dict.fromkeys([*top_tokens(before, LISTED), int(after.argmax())])
        guesses = [(model.tokenizer.label(n), float(before[n]), float(after[n])) for n in tokens]
        yield Without(guesses, float(total_variation(before, after)))
