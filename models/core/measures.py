"""The measures that several analyses share, each defined once."""

from torch import Tensor
from torch.nn import functional

LOGITS_AT_ONCE = 32  # rows, each as long as the vocabulary


def total_variation(a: Tensor, b: Tensor) -> Tensor:
    """[...] the share of the probability that differs, from two distributions of [..., choices]."""
    return (a - b).abs_().sum(-1) / 2


def token_losses(logits: Tensor, next_ids: Tensor) -> Tensor:
    """[tokens] how surprising each next token is, in nats, from logits of [tokens, vocabulary]."""
    return functional.cross_entropy(logits, next_ids.to(logits.device), reduction="none")
