"""The two ways into the forward pass. As they are here, neither changes anything."""

from torch import Tensor


class Edit:
    """Changes what a layer computes, for masks, patches and sweeps."""

    def weights(self, layer: int, weights: Tensor) -> Tensor:
        return weights  # [batch, heads, new, all]

    def context(self, layer: int, context: Tensor) -> Tensor:
        return context  # [batch, heads, new, value_width]; an edit may widen a batch of one

    def mlp_input(self, layer: int, x: Tensor) -> Tensor:
        return x  # [batch, new, width]

    def mlp_output(self, layer: int, written: Tensor) -> Tensor:
        return written  # [batch, new, width]


class Past:
    """The tokens before those being computed, which an earlier run has seen to."""

    count = 0

    def join(self, layer: int, key: Tensor, value: Tensor) -> tuple[Tensor, Tensor]:
        """The keys and the values of all tokens, from those of the new ones."""
        return key, value


NO_EDIT, NO_PAST = Edit(), Past()
