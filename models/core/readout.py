"""The logit difference between two sets of tokens, read from the last residual stream.

It takes only the rows of the unembedding that it needs, and makes their logits through
`Network.unembed`, so it holds for whatever a family does there.
"""

from collections.abc import Callable
from functools import cached_property, lru_cache, partial
from typing import TypeAlias

import torch
from torch import Tensor
from torch.nn import functional

from headscope.models.core.network import Network
from headscope.models.core.parameters import Linear
from headscope.models.core.torch_defaults import gradients_enabled

Ids: TypeAlias = tuple[int, ...]

CACHED_ROW_SETS = 8  # an unembedding in half precision is slow to unpack


class Readout:
    """One network's logit differences, and their gradients."""

    def __init__(self, network: Network) -> None:
        self._network = network
        self._partial_unembedding = lru_cache(CACHED_ROW_SETS)(
            partial(_partial_unembedding, network.unembedding)
        )

    def logit_diff(self, resid: Tensor, target: Ids, against: Ids) -> Tensor:
        """Returns [...] from [..., d_model]: the target's logit, minus that of `against`.

        A set's logit is the logsumexp of its members'. With no `against`, it is the mean logit.
        """
        return self._logit_diff(self._network.final_norm(resid), target, against)

    def direction(self, resid: Tensor, target: Ids, against: Ids) -> Tensor:
        """Returns [..., d_model]: the gradient of `logit_diff` at the final norm's output."""
        with gradients_enabled():
            normed = self._network.final_norm(resid.clone()).detach().requires_grad_()
            logit_diff = self._logit_diff(normed, target, against)
            (gradient,) = torch.autograd.grad(logit_diff.sum(), normed)
        return gradient

    def _logit_diff(self, normed: Tensor, target: Ids, against: Ids) -> Tensor:
        difference = self._set_logit(normed, target) - self._set_logit(normed, against)
        return difference.float().to(normed.device)

    def _set_logit(self, normed: Tensor, tokens: Ids) -> Tensor:
        unembed = self._network.unembed
        if tokens or self._is_linear:
            return unembed(normed, self._partial_unembedding(tokens)).logsumexp(-1)
        return unembed(normed).cpu().double().mean(-1)

    @cached_property
    def _is_linear(self) -> bool:
        """Whether `unembed` is its product and nothing more, so the mean row gives the mean logit.

        That saves reading the whole unembedding. It is probed, so no family has to declare it.
        """
        products = torch.tensor([-1e4, -1.0, 1.0, 1e4])
        return torch.equal(self._network.unembed(products, torch.clone), products)


def _partial_unembedding(unembedding: Linear | None, tokens: Ids) -> Callable[[Tensor], Tensor]:
    """Returns the product with some tokens' rows of an unembedding, or for () with its mean row.

    Logits may share a large offset, whose rounding would swamp their difference in float32. So the
    product is in float64, which only the CPU is sure to have.
    """
    if unembedding is None and tokens:
        return lambda logits: logits[..., list(tokens)].cpu().double()
    if unembedding is None:
        return lambda logits: logits.cpu().double().mean(-1, keepdim=True)
    with torch.inference_mode(False):  # a gradient may pass through it later
        rows = unembedding.rows(torch.tensor(tokens)) if tokens else unembedding.mean_row()[None]
        matrix = rows.cpu().double()
        bias = unembedding.bias
        if bias is not None:
            bias = bias.cpu().double()
            bias = bias[list(tokens)] if tokens else bias.mean(0, keepdim=True)
    return lambda normed: functional.linear(normed.cpu().double(), matrix, bias)
