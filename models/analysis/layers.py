"""What each layer makes of one token."""

from typing import NamedTuple

import numpy as np
import torch
from torch.nn import functional

from headscope.models.analysis.lens import intake, logit_lens, streams
from headscope.models.analysis.predictions import top_tokens
from headscope.models.runs.trace import Array, Trace, as_array
from headscope.models.work import Progress, Work

LISTED = 5


class Layers(NamedTuple):
    """Row 0 is the input embedding, and row n + 1 is what layer n hands on."""

    vectors: Array  # [L + 1, D]
    distances: Array  # from the input embedding
    angles: Array  # to the input embedding, in degrees
    sources: list[list[tuple[str, float]]]  # earlier tokens, and their shares of what was written
    guesses: list[list[tuple[str, float]]]  # the lens's top tokens, and their probabilities
    target: str
    ranks: list[int]


def layers(trace: Trace, position: int, skipped: int, target: int) -> Work[Layers]:
    """The first `skipped` tokens are not listed as sources."""
    model = trace.model
    sources: list[list[tuple[str, float]]] = [[]]
    for layer in range(model.config.layers):
        lengths = intake(trace, layer, position)
        shares = lengths / (lengths.sum() or 1)
        order = np.argsort(-shares[skipped:position])[:LISTED] + skipped
        sources.append([(trace.tokens.labels[n], float(shares[n])) for n in order if shares[n] > 0])
        yield Progress("Reading the layers", layer / model.config.layers)

    logits = torch.from_numpy(logit_lens(trace, position))
    vectors = streams(trace, position)
    cosines = functional.cosine_similarity(vectors.double(), vectors[:1].double())
    return Layers(
        vectors=as_array(vectors),
        distances=as_array((vectors - vectors[0]).norm(dim=1)),
        angles=as_array(cosines.clamp(-1, 1).acos().rad2deg().float()),
        sources=sources,
        guesses=[
            [(model.tokenizer.label(n), float(row[n])) for n in top_tokens(row, LISTED)]
            for row in logits.softmax(1)
        ],
        target=model.tokenizer.label(target),
        ranks=((logits > logits[:, target, None]).sum(1) + 1).tolist(),
    )
