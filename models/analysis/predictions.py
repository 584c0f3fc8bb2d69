"""What the model expects next, with the masks and without, or in two texts."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from headscope.models.core import frozen
from headscope.models.core.measures import total_variation
from headscope.models.masks import Masks
from headscope.models.runs.running import run_work
from headscope.models.runs.trace import Array, Trace, as_array
from headscope.models.tokenizers.base import Tokenizer
from headscope.models.work import Work

SHOWN = 10


@dataclass(frozen=True, eq=False)
class Logits:
    """The next-token logits at one position: with the masks and without them."""

    masked: Tensor  # [V] with the masks
    plain: Tensor  # without the masks; the same tensor if there are none
    at_end: tuple[Tensor, Tensor] | None  # after the last token: without the masks, and with any

    @cached_property
    def probabilities(self) -> Tensor:
        """The next-token probabilities, with the masks."""
        return self.masked.softmax(0)


class Shift(NamedTuple):
    """How a change to a run moves the next token's chances."""

    moved: float  # total variation
    tokens: list[tuple[str, float, float]]  # each with its chance before and after


class Perplexity(NamedTuple):
    """A text's perplexity with no masks, with its masks, and with means for comparison."""

    untouched: float
    masked: float
    means: float  # with the slider's heads given their means instead


class Predictions(NamedTuple):
    """The likeliest next tokens, with their probabilities in two runs side by side."""

    labels: list[str]
    ids: list[int]
    shown: Array  # probabilities
    beside: Array  # those that they are compared with: without the masks, or in the other text
    moved: float  # total variation between the two distributions
    divergence: float  # KL(beside ‖ shown), in nats
    other_text: bool


def read_logits(trace: Trace, plain: Trace, position: int) -> Logits:
    """Computes every set of logits in one product, since reading the output matrix is slow."""
    transformer = trace.model.transformer
    end = len(trace.tokens) - 1
    places = [position] if trace is plain else [position, end]
    wanted = dict.fromkeys((each, at) for each in (trace, plain) for at in places)
    rows = [transformer.final_norm(each.final_resid(at))[0] for each, at in wanted]
    logits = dict(zip(wanted, transformer.unembed(torch.stack(rows)), strict=True))
    at_end = None if trace is plain else (logits[plain, end], logits[trace, end])
    return Logits(logits[trace, position], logits[plain, position], at_end)


def shift_at_end(tokenizer: Tokenizer, logits: Logits) -> Shift:
    assert logits.at_end
    return shift_between(tokenizer, *logits.at_end)


def shift_between(tokenizer: Tokenizer, before: Tensor, after: Tensor) -> Shift:
    """Compares two sets of logits, by the favourite and the token that most goes the other way."""
    before = before.softmax(0)
    after = after.softmax(0)
    favourite = int(before.argmax())
    change = after - before
    leaders = dict.fromkeys([favourite, int((change * -change[favourite].sign()).argmax())])
    tokens = [(tokenizer.label(n), float(before[n]), float(after[n])) for n in leaders]
    return Shift(float(total_variation(before, after)), tokens)


def head_output(
    trace: Trace, layer: int, head: int, position: int, part: Tensor | None = None
) -> Tensor:
    """Returns [width]: what one head adds to the stream, as the output matrix would read it.

    With `part`, it is what that part of the head's context vector adds.
    """
    transformer = trace.model.transformer
    context = trace.layers[layer].read(lambda page: page.context[0], position, position + 1)
    alone = context.new_zeros(2, *context.shape)  # with this head, and with none: the bias
    alone[0, head] = context[head] if part is None else part
    written = torch.sub(*transformer.project_out(layer, alone))[0]
    if norm := transformer.parameters.blocks[layer].output_norm:
        joined = trace.attention_output(layer, position, position + 1)[0]
        written = frozen.through(transformer.config, norm, written, joined)
    norm = transformer.parameters.final_norm
    whole = trace.final_resid(position)[0]
    return frozen.through(transformer.config, norm, written, whole)


def predictions(tokenizer: Tokenizer, logits: Logits) -> Predictions:
    return _side_by_side(tokenizer, logits, logits.plain, other_text=False)


def compared_predictions(logits: Logits, other: Trace, position: int) -> Predictions:
    theirs = torch.from_numpy(other.logits(position)).to(logits.masked)
    return _side_by_side(other.model.tokenizer, logits, theirs, other_text=True)


def _side_by_side(
    tokenizer: Tokenizer, logits: Logits, theirs: Tensor, other_text: bool
) -> Predictions:
    own = logits.masked
    shown = beside = logits.probabilities
    moved = divergence = 0.0
    if own is not theirs:
        beside = theirs.softmax(0)
        moved = float(total_variation(shown, beside))
        divergence = float(beside @ (theirs.log_softmax(0) - own.log_softmax(0)))
    # A token that leads only in the other distribution stays in the list.
    leaders = top_tokens(shown, SHOWN)
    half = SHOWN // 2
    former = [] if beside is shown else top_tokens(beside, half)
    top = list(dict.fromkeys(leaders[:half] + former + leaders[half:]))[:SHOWN]
    sizes = torch.maximum(shown[top], beside[top] * other_text).tolist()
    top = [token for _, token in sorted(zip(sizes, top, strict=True), key=lambda x: -x[0])]
    if former and top.index(former[0]) > 1:  # so that it shows without scrolling
        top.insert(1, top.pop(top.index(former[0])))
    return Predictions(
        labels=[tokenizer.label(token) for token in top],
        ids=top,
        shown=as_array(shown[top]),
        beside=as_array(beside[top]),
        moved=moved,
        divergence=max(divergence, 0.0),
        other_text=other_text,
    )


def perplexity_of(losses: Array) -> float:
    return float(np.exp(min(float(losses.mean()), 700)))  # a float overflows soon after


def perplexity(trace: Trace, plain: Trace, rivals: Masks) -> Work[Perplexity]:
    """Returns the text's perplexity with no masks, with its masks, and with the `rivals` masks."""
    rival = yield from run_work(trace.model, trace.tokens, rivals, [trace.layers])
    scores = []
    for each in (plain, trace, rival):
        losses = yield from each.loss_work()
        scores.append(perplexity_of(losses))
    return Perplexity(*scores)


def top_tokens(scores: Tensor, count: int) -> list[int]:
    return scores.topk(min(count, len(scores))).indices.tolist()
