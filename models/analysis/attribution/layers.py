"""One token's way up the model: what each layer adds and reads, and the best guess so far."""

from functools import partial
from typing import NamedTuple

import numpy as np
import torch

from headscope.language import Message
from headscope.models.analysis.answer_tokens import first_tokens
from headscope.models.analysis.attribution.direct import direct_attribution
from headscope.models.analysis.attribution.lens import contribution_norms, logit_lens
from headscope.models.analysis.metric import Metric
from headscope.models.runs.block_steps import BlockSteps
from headscope.models.runs.trace import Array, Trace, as_array
from headscope.models.work import Progress, Work

# The lens reads an early vector with a matrix that was not made for it, and then often names a
# token that the finished model has no use for, or mere white space.
MAX_FINAL_RANK = 20
N_TOP_TOKENS = 5


class Guess(NamedTuple):
    """The likeliest next token after some layer, by the logit lens."""

    token: int
    label: str
    prob: float
    is_noise: bool


class LayerSummary(NamedTuple):
    """What happens at one position, with a row for each layer."""

    position: int
    embedding: Array
    effects: Array  # [L, H + 1] what each head and the MLP add to the metric
    shares: Array  # [L, position + 1] each token's share of the layer's attention output
    probs: Array  # [L] of the answer, by the logit lens; only the last is the model's own
    ranks: list[int]  # of the answer, or of a set's best member
    guesses: list[Guess]
    logits: Array  # [V] the model's own


def summarize_layers(trace: Trace, metric: Metric) -> Work[LayerSummary]:
    position = metric.position
    shares = []
    n_layers = trace.model.config.n_layers
    for layer in range(n_layers):
        norms = contribution_norms(trace, layer, position)
        shares.append(norms / (norms.sum() or 1))
        yield Progress(Message("Reading the layers"), layer / n_layers)

    target = list(first_tokens(metric.target))
    logits = torch.from_numpy(logit_lens(trace, position))[1:]
    probs = logits.softmax(1)
    ranks = (logits > logits[:, target].amax(1, keepdim=True)).sum(1) + 1
    best_probs, best = probs.max(1)
    final_ranks = (logits[-1] > logits[-1, best, None]).sum(1) + 1
    guesses = list(
        map(partial(_guess, trace), best.tolist(), best_probs.tolist(), final_ranks.tolist())
    )
    return LayerSummary(
        position,
        embedding=as_array(trace.resid(0, position, position + 1)[0]),
        effects=direct_attribution(trace, metric),
        shares=np.stack(shares),
        probs=as_array(probs[:, target].sum(1)),
        ranks=ranks.tolist(),
        guesses=guesses,
        logits=as_array(logits[-1].clone()),
    )


def _guess(trace: Trace, token: int, prob: float, final_rank: int) -> Guess:
    tokenizer = trace.model.tokenizer
    max_rank = 1 if (tokenizer.text_of(token) or "").isspace() else MAX_FINAL_RANK
    return Guess(token, tokenizer.label(token), prob, final_rank > max_rank)


class Inside(NamedTuple):
    """One token's vectors in one block."""

    layer: int
    entering: Array
    heads: Array  # [H, d_value] their context vectors
    steps: BlockSteps[Array]
    leaving: Array
    has_output_norms: bool  # on what the heads and the MLP add


def inside_layer(trace: Trace, layer: int, position: int) -> Inside:
    span = position, position + 1
    return Inside(
        layer,
        entering=as_array(trace.resid(layer, *span)[0]),
        heads=as_array(trace.layers[layer].read(lambda page: page.context[0], *span)[:, 0]),
        steps=BlockSteps(*(as_array(x[0]) for x in trace.block_steps(layer, *span))),
        leaving=as_array(trace.resid(layer + 1, *span)[0]),
        has_output_norms=trace.model.transformer.parameters.blocks[layer].output_norm is not None,
    )


class TopTokens(NamedTuple):
    """The tokens with the largest logits, and their probabilities at a temperature."""

    labels: list[str]
    logits: Array
    probs: Array


def top_tokens(trace: Trace, summary: LayerSummary, temperature: float) -> TopTokens:
    logits = torch.from_numpy(summary.logits)
    top = logits.topk(min(N_TOP_TOKENS, len(logits)))
    labels = list(map(trace.model.tokenizer.label, top.indices.tolist()))
    probs = (logits / temperature).softmax(0)[top.indices]
    return TopTokens(labels, as_array(top.values), as_array(probs))
