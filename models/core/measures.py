"""The measures that several analyses share, each defined once."""

import torch
from torch import Tensor
from torch.nn import functional

from headscope.models.core.config import Config
from headscope.models.core.sinks import sinks_by_norm

LOGITS_AT_ONCE = 32  # rows, each as long as the vocabulary


def total_variation(a: Tensor, b: Tensor) -> Tensor:
    """Returns [...]: the share of probability that differs between two [..., choices] tensors."""
    return (a - b).abs_().sum(-1) / 2


def token_losses(logits: Tensor, next_ids: Tensor) -> Tensor:
    """Returns [tokens]: the loss on each next token, in nats, from [tokens, vocab_size] logits."""
    return functional.cross_entropy(logits, next_ids.to(logits.device), reduction="none")


def logit_error(logits: Tensor, expected: Tensor) -> float:
    """Returns the distance between two sets of centred logits, relative to the expected ones."""
    logits = logits - logits.mean(-1, keepdim=True)
    expected = expected - expected.mean(-1, keepdim=True)
    return float((logits - expected).norm() / expected.norm().clamp(min=1e-12))


def sinks_of_heads(config: Config, value_norms: Tensor, has_start: bool) -> Tensor:
    """Returns [..., n_heads, T] of bool, from a layer's values' norms [..., n_kv_heads, T]."""
    is_sink = sinks_by_norm(value_norms.cpu().numpy(), has_start=has_start)
    return torch.from_numpy(is_sink.repeat(config.heads_per_kv, axis=-2)).to(value_norms.device)
