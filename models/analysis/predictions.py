"""What the model expects next, with the masks and without, or in two texts."""

from dataclasses import dataclass
from functools import cached_property
from itertools import product
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from headscope.models.core.measures import total_variation
from headscope.models.masks import Masks
from headscope.models.runs.running import run_work
from headscope.models.runs.trace import Array, Trace, as_array
from headscope.models.tokenizers.base import Tokenizer
from headscope.models.work import Work

N_PREDICTIONS = 10


class FinalLogits(NamedTuple):
    """The next-token logits after a text's last token, each [V]."""

    unmasked: Tensor
    masked: Tensor


@dataclass(frozen=True, eq=False)
class Logits:
    """The next-token logits at one position: with the masks and without them."""

    masked: Tensor  # [V] with the masks
    unmasked: Tensor  # without the masks; the same tensor if there are none
    at_end: FinalLogits | None  # None if there are no masks

    @cached_property
    def probs(self) -> Tensor:
        """The next-token probabilities, with the masks."""
        return self.masked.softmax(0)


class ProbChange(NamedTuple):
    """A token's probability before and after a change to a run."""

    label: str
    before: float
    after: float


class PredictionShift(NamedTuple):
    """How a change to a run moves the next-token probabilities."""

    total_variation: float  # between the distributions before and after
    tokens: list[ProbChange]


class Perplexity(NamedTuple):
    """A text's perplexity with no masks, with its masks, and with means for comparison."""

    unmasked: float
    masked: float
    means: float  # with the slider's heads given their means instead


class Predictions(NamedTuple):
    """The likeliest next tokens, with their probabilities in two runs side by side."""

    labels: list[str]
    ids: list[int]
    probs: Array
    baseline_probs: Array  # the probabilities without the masks, or in the other text
    total_variation: float  # between the two distributions
    divergence: float  # KL(other_probs ‖ probs), in nats
    other_text: bool


def read_logits(trace: Trace, unmasked: Trace, position: int) -> Logits:
    """Computes every set of logits in one product, since reading the output matrix is slow."""
    network = trace.model.network
    last = len(trace.tokens) - 1
    positions = [position] if trace is unmasked else [position, last]
    requests = dict.fromkeys(product((trace, unmasked), positions))
    rows = [network.final_norm(run.final_resid(n))[0] for run, n in requests]
    logits = dict(zip(requests, network.unembed(torch.stack(rows)), strict=True))
    at_end = None if trace is unmasked else FinalLogits(logits[unmasked, last], logits[trace, last])
    return Logits(logits[trace, position], logits[unmasked, position], at_end)


def shift_at_end(tokenizer: Tokenizer, logits: Logits) -> PredictionShift:
    """Returns how the masks change the prediction after the text's last token."""
    assert logits.at_end
    return shift_between(tokenizer, logits.at_end.unmasked, logits.at_end.masked)


def shift_between(
    tokenizer: Tokenizer, logits_before: Tensor, logits_after: Tensor
) -> PredictionShift:
    """Compares two sets of logits, by the top token and the one that most goes the other way."""
    before = logits_before.softmax(0)
    after = logits_after.softmax(0)
    top_token = int(before.argmax())
    change = after - before
    opposite_token = int((change * -change[top_token].sign()).argmax())
    changes = [
        ProbChange(tokenizer.label(token), float(before[token]), float(after[token]))
        for token in dict.fromkeys([top_token, opposite_token])
    ]
    return PredictionShift(float(total_variation(before, after)), changes)


def predictions(tokenizer: Tokenizer, logits: Logits) -> Predictions:
    """Returns the likeliest next tokens, beside their probabilities without the masks."""
    return _side_by_side(tokenizer, logits, logits.unmasked, is_other_text=False)


def compared_predictions(logits: Logits, other: Trace, position: int) -> Predictions:
    """Returns the likeliest next tokens, beside their probabilities at a position of `other`."""
    other_logits = torch.from_numpy(other.logits(position)).to(logits.masked)
    return _side_by_side(other.model.tokenizer, logits, other_logits, is_other_text=True)


def _side_by_side(
    tokenizer: Tokenizer, logits: Logits, other_logits: Tensor, is_other_text: bool
) -> Predictions:
    half = N_PREDICTIONS // 2
    probs = logits.probs
    if other_logits is logits.masked:
        other_probs = probs
        other_top = []
        variation = 0.0
        divergence = 0.0
    else:
        other_probs = other_logits.softmax(0)
        other_top = top_indices(other_probs, half)
        variation = float(total_variation(probs, other_probs))
        log_ratios = other_logits.log_softmax(0) - logits.masked.log_softmax(0)
        divergence = float(other_probs @ log_ratios)
    # A token that is likely only in the other distribution stays in the list.
    top = top_indices(probs, N_PREDICTIONS)
    ids = list(dict.fromkeys(top[:half] + other_top + top[half:]))[:N_PREDICTIONS]
    sort_probs = torch.maximum(probs[ids], other_probs[ids]) if is_other_text else probs[ids]
    prob_by_id = dict(zip(ids, sort_probs.tolist(), strict=True))
    ids.sort(key=lambda token: -prob_by_id[token])
    if other_top and ids.index(other_top[0]) > 1:  # moved up, so that it shows without scrolling
        ids.remove(other_top[0])
        ids.insert(1, other_top[0])
    return Predictions(
        labels=[tokenizer.label(token) for token in ids],
        ids=ids,
        probs=as_array(probs[ids]),
        baseline_probs=as_array(other_probs[ids]),
        total_variation=variation,
        divergence=max(divergence, 0.0),
        other_text=is_other_text,
    )


def perplexity_from_losses(losses: Array) -> float:
    return float(np.exp(min(float(losses.mean()), 700)))  # a float overflows soon after


def perplexity(trace: Trace, unmasked: Trace, mean_masks: Masks) -> Work[Perplexity]:
    """Returns the text's perplexity with no masks, with its masks, and with `mean_masks`."""
    mean_ablated = yield from run_work(trace.model, trace.tokens, mean_masks, [trace.layers])
    perplexities = []
    for run in (unmasked, trace, mean_ablated):
        losses = yield from run.loss_work()
        perplexities.append(perplexity_from_losses(losses))
    return Perplexity(*perplexities)


def top_indices(scores: Tensor, count: int) -> list[int]:
    """Returns the indices of the `count` highest scores, the highest first."""
    return scores.topk(min(count, len(scores))).indices.tolist()
