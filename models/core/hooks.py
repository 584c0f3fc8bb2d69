"""The two hooks into the forward pass, `Edit` and `KVCache`. The base classes change nothing."""

from collections.abc import Callable
from functools import partial

from torch import Tensor

from headscope.models.core.pieces import Pieces


class Edit:
    """Changes what a layer computes, for masks, patches and sweeps. The hooks run in this order.

    Each gets the layer, a tensor with a row for each of some tokens, and the position in the text
    of the first of those. It may change the tensor in place, unless that is the weights.
    """

    def scores(self, layer: int, scores: Tensor, first: int) -> Tensor:
        return scores  # [batch, heads, new, all], with minus infinity for keys that are not seen

    def weights(self, layer: int, weights: Tensor, first: int) -> Tensor:
        return weights  # [batch, heads, new, all]

    def mixed(
        self, layer: int, mixed: Tensor, first: int, weights: Tensor, values: Pieces
    ) -> Tensor:
        return mixed  # [batch, heads, new, value_width] the values, mixed by the weights

    def context(self, layer: int, context: Tensor, first: int) -> Tensor:
        return context  # [batch, heads, new, value_width] all at once; may widen a batch of one

    def mlp_input(self, layer: int, x: Tensor, first: int) -> Tensor:
        return x  # [batch, new, width]

    def mlp_output(self, layer: int, written: Tensor, first: int) -> Tensor:
        return written  # [batch, new, width]

    def then(self, later: "Edit") -> "Edit":
        """Returns an edit that applies this one and then `later`, at each hook."""
        return _Both(self, later)


class _Both(Edit):
    def __init__(self, earlier: Edit, later: Edit) -> None:
        for hook in ("scores", "weights", "mixed", "context", "mlp_input", "mlp_output"):
            setattr(self, hook, partial(_in_turn, getattr(earlier, hook), getattr(later, hook)))


def _in_turn(
    earlier: Callable[..., Tensor],
    later: Callable[..., Tensor],
    layer: int,
    x: Tensor,
    *rest: object,
) -> Tensor:
    return later(layer, earlier(layer, x, *rest), *rest)


class LastWeights(Edit):
    """Changes nothing, and keeps the weights of the last queries that passed."""

    last: Tensor | None = None  # [batch, heads, new, all]

    def weights(self, layer: int, weights: Tensor, first: int) -> Tensor:
        self.last = weights
        return weights


class KVCache:
    """The keys and values of the tokens before those being computed. This base class is empty."""

    count = 0

    def join(self, layer: int, key: Tensor, value: Tensor) -> tuple[Pieces, Pieces]:
        """Returns the keys and the values of all tokens. The new ones are in the last piece."""
        return [key], [value]


NO_EDIT = Edit()
EMPTY_KV_CACHE = KVCache()
