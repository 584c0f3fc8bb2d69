"""The measures that several analyses share, each defined once."""

from torch import Tensor
from torch.nn import functional

LOGITS_AT_ONCE = 32  # rows, each as long as the vocabulary


def total_variation(a: Tensor, b: Tensor) -> Tensor:
    """Returns [...]: the share of probability that differs between two [..., choices] tensors."""
    return (a - b).abs_().sum(-1) / 2


def token_losses(logits: Tensor, next_ids: Tensor) -> Tensor:
    """Returns [tokens]: the loss on each next token, in nats, from [tokens, vocab_size] logits."""
    return functional.cross_entropy(logits, next_ids.to(logits.device), reduction="none")
