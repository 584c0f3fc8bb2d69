"""The two hooks into the forward pass, `Edit` and `KVCache`. The base classes change nothing."""

from collections.abc import Callable
from functools import partial

from torch import Tensor

from headscope.models.core.pieces import Pieces
from headscope.models.core.scoring import Memory

ATTENTION_HOOKS = "scores", "weights", "weighted_values", "context"


class Edit:
    """Changes what a layer computes, for masks, patches and sweeps. The hooks run in this order.

    Each gets the layer, a tensor with one row per token, and `first`, the position in the text of
    its first row. It may change the tensor in place, unless that is the attention weights.
    In the shapes, `new` counts the tokens being computed and `all` adds the ones before them.
    """

    @property
    def memory(self) -> Memory | None:
        """Which keys every head may see. It is no hook, so that the others need not be read."""
        return None

    def scores(self, layer: int, scores: Tensor, first: int) -> Tensor:
        return scores  # [batch, n_heads, new, all], with minus infinity for hidden keys

    def weights(self, layer: int, weights: Tensor, first: int) -> Tensor:
        return weights  # [batch, n_heads, new, all]

    def weighted_values(
        self, layer: int, context: Tensor, first: int, weights: Tensor, values: Pieces
    ) -> Tensor:
        """Gets the context vectors of a chunk of queries, and the two factors that gave them."""
        return context  # [batch, n_heads, new, d_value]

    def context(self, layer: int, context: Tensor, first: int) -> Tensor:
        """Gets the context vectors of all new tokens at once. It may expand a batch of one."""
        return context  # [batch, n_heads, new, d_value]

    def mlp_input(self, layer: int, x: Tensor, first: int) -> Tensor:
        return x  # [batch, new, d_model]

    def mlp_output(self, layer: int, output: Tensor, first: int) -> Tensor:
        return output  # [batch, new, d_model]

    def changes_attention(self, layer: int) -> bool:
        """Whether this may change what a layer's heads give. If not, they need not be redone."""
        return any(getattr(type(self), hook) is not getattr(Edit, hook) for hook in ATTENTION_HOOKS)

    def then(self, later: "Edit") -> "Edit":
        """Returns an edit that applies this one and then `later`, at each hook."""
        return _ChainedEdit(self, later)


class _ChainedEdit(Edit):
    def __init__(self, earlier: Edit, later: Edit) -> None:
        self._edits = earlier, later
        for hook in (*ATTENTION_HOOKS, "mlp_input", "mlp_output"):
            setattr(self, hook, partial(_chain, getattr(earlier, hook), getattr(later, hook)))

    @property
    def memory(self) -> Memory | None:
        earlier, later = self._edits
        return earlier.memory or later.memory

    def changes_attention(self, layer: int) -> bool:
        return any(edit.changes_attention(layer) for edit in self._edits)


def _chain(
    earlier: Callable[..., Tensor],
    later: Callable[..., Tensor],
    layer: int,
    x: Tensor,
    *rest: object,
) -> Tensor:
    return later(layer, earlier(layer, x, *rest), *rest)


class WeightsRecorder(Edit):
    """Changes nothing, and records the attention weights of the latest chunk of queries."""

    last: Tensor | None = None  # [batch, n_heads, new, all]

    def weights(self, layer: int, weights: Tensor, first: int) -> Tensor:
        self.last = weights
        return weights


class KVCache:
    """The keys and values of the tokens before those being computed. This base class is empty."""

    count = 0  # of the cached tokens

    def join(self, layer: int, key: Tensor, value: Tensor) -> tuple[Pieces, Pieces]:
        """Returns the keys and the values of all tokens. The new ones are in the last chunk."""
        return [key], [value]


NO_EDIT = Edit()
EMPTY_KV_CACHE = KVCache()
