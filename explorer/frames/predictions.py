"""What the model expects next, with the masks and without."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from headscope.explorer.frames.scene import Scene
from headscope.models.analysis.direct import head_output
from headscope.models.heads import Head
from headscope.models.runs.trace import Array, as_array

SHOWN = 10


class Logits(NamedTuple):
    masked: Tensor  # [V]
    plain: Tensor
    head: Tensor  # what the chosen head adds


class Predictions(NamedTuple):
    labels: list[str]
    texts: list[str | None]  # what to type for each
    masked: Array  # probabilities
    plain: Array
    favourite: int  # the unmasked model's top token
    moved: float  # total variation between the two distributions
    divergence: float  # KL(unmasked ‖ masked), in nats


def read_logits(scene: Scene, head: Head, position: int) -> Logits:
    """In one product, since most of its time goes on reading the output matrix."""
    transformer = scene.trace.model.transformer
    traces = {scene.trace: None, scene.plain: None}
    rows = [transformer.final(trace.last_stream(position))[0] for trace in traces]
    logits = transformer.unembed(torch.stack([*rows, head_output(scene.trace, *head, position)]))
    return Logits(logits[0], logits[-2], logits[-1])


def predictions(scene: Scene, logits: Logits) -> Predictions:
    masked = plain = logits.masked.softmax(0)
    moved = divergence = 0.0
    if scene.trace is not scene.plain:
        plain = logits.plain.softmax(0)
        moved = float((masked - plain).abs().sum()) / 2
        divergence = float(plain @ (logits.plain.log_softmax(0) - logits.masked.log_softmax(0)))
    # A token that the masks knocked out of the lead stays in the list.
    leaders = top_tokens(masked, SHOWN)
    half = SHOWN // 2
    former = [] if plain is masked else top_tokens(plain, half)
    top = list(dict.fromkeys(leaders[:half] + former + leaders[half:]))[:SHOWN]
    top.sort(key=lambda token: -float(masked[token]))
    tokenizer = scene.trace.model.tokenizer
    return Predictions(
        labels=[tokenizer.label(token) for token in top],
        texts=[tokenizer.text_of(token) for token in top],
        masked=as_array(masked[top]),
        plain=as_array(plain[top]),
        favourite=int(np.argmax(as_array(logits.plain))),
        moved=moved,
        divergence=max(divergence, 0.0),
    )


def top_tokens(scores: Tensor, count: int) -> list[int]:
    return scores.topk(min(count, len(scores))).indices.tolist()
