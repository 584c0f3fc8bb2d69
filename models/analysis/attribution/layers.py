"""How one token's vector, and the prediction read from it, change from layer to layer."""

from typing import NamedTuple, TypeAlias

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from headscope.models.analysis.attribution.lens import intake, logit_lens, streams
from headscope.models.analysis.predictions import top_tokens
from headscope.models.runs.trace import Array, Trace, as_array
from headscope.models.work import Progress, Work

LISTED = 5
SLIGHT = 0.005  # a smaller difference in probability is not listed

Listed: TypeAlias = list[list[tuple[str, float]]]
"""For each row, some tokens' labels with a share for each."""


class Layers(NamedTuple):
    """One token through the layers. Row 0 is the input embedding, row n + 1 layer n's output."""

    vectors: Array  # [L + 1, D]
    distances: Array  # from the input embedding
    angles: Array  # to the input embedding, in degrees
    sources: Listed  # earlier tokens, and their shares of what was written
    guesses: Listed  # the lens's top tokens, and their probabilities
    target: str
    ranks: list[int]


class LayerDifferences(NamedTuple):
    """How one token differs between texts A and B at each layer, with the rows of `Layers`."""

    vectors: Array  # A's vectors minus B's
    distances: Array  # between A's vector and B's
    angles: Array
    likelier: tuple[Listed, Listed]  # what the lens gives more probability in A, and in B
    target: str
    ranks: tuple[list[int], list[int]]


def layers(trace: Trace, position: int, skipped: int, target: int) -> Work[Layers]:
    """Follows a token through the layers. The first `skipped` tokens are not listed as sources."""
    model = trace.model
    sources: Listed = [[]]
    for layer in range(model.config.layers):
        lengths = intake(trace, layer, position)
        shares = lengths / (lengths.sum() or 1)
        order = np.argsort(-shares[skipped:position])[:LISTED] + skipped
        sources.append([(trace.tokens.labels[n], float(shares[n])) for n in order if shares[n] > 0])
        yield Progress("Reading the layers", layer / model.config.layers)

    logits, vectors = torch.from_numpy(logit_lens(trace, position)), streams(trace, position)
    return Layers(
        as_array(vectors),
        *_apart(vectors, vectors[:1]),
        sources=sources,
        guesses=_leaders(trace, logits.softmax(1)),
        target=model.tokenizer.label(target),
        ranks=_ranks(logits, target),
    )


def layer_differences(a: Trace, b: Trace, in_a: int, in_b: int, target: int) -> LayerDifferences:
    ours, theirs = (torch.from_numpy(logit_lens(*each)) for each in ((a, in_a), (b, in_b)))
    vectors, gained = (streams(a, in_a), streams(b, in_b)), ours.softmax(1) - theirs.softmax(1)
    return LayerDifferences(
        as_array(vectors[0] - vectors[1]),
        *_apart(*vectors),
        likelier=(_leaders(a, gained, SLIGHT), _leaders(a, -gained, SLIGHT)),
        target=a.model.tokenizer.label(target),
        ranks=(_ranks(ours, target), _ranks(theirs, target)),
    )


def _apart(vectors: Tensor, others: Tensor) -> tuple[Array, Array]:
    """Returns the distances between vectors, and their angles in degrees.

    The angles are computed on the CPU, because some devices have no float64.
    """
    cosines = functional.cosine_similarity(vectors.cpu().double(), others.cpu().double())
    angles = cosines.clamp(-1, 1).acos().rad2deg().float()
    return as_array((vectors - others).norm(dim=1)), as_array(angles)


def _leaders(trace: Trace, shares: Tensor, least: float = 0) -> Listed:
    label = trace.model.tokenizer.label
    return [
        [(label(n), float(row[n])) for n in top_tokens(row, LISTED) if row[n] > least]
        for row in shares
    ]


def _ranks(logits: Tensor, target: int) -> list[int]:
    ranks: list[int] = ((logits > logits[:, target, None]).sum(1) + 1).tolist()
    return ranks
