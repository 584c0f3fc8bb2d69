"""The interface of the two ways to run a model: our own pass, and watching the model's own code.

A `Transformer` can resume in the middle of a run, and shows all that is inside its blocks. A
`WatchedNetwork` can do neither, and says so in `can_resume` and `config.shows_blocks`.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from typing import ClassVar, NamedTuple, TypeAlias

import torch
from torch import Tensor

from headscope.models.core.config import Config
from headscope.models.core.hooks import EMPTY_KV_CACHE, NO_EDIT, Edit, KVCache
from headscope.models.core.parameters import Linear
from headscope.models.core.pieces import Pieces


class Activations(NamedTuple):
    """The tensors that one block computes for some tokens. Tokens are the second axis from last.

    Without `config.shows_blocks`, only the last layer has an output: whatever `logits` takes.
    """

    query: Tensor  # [batch, n_heads, new, d_head]
    key: Tensor  # [batch, n_kv_heads, new, d_head]
    value: Tensor  # [batch, n_kv_heads, new, d_value]
    context: Tensor  # [batch, n_heads, new, d_value]
    output: Tensor  # [batch, new, d_model] the residual stream after the block
    # [batch, n_heads, new, all] before any edit, where they cannot be had again from q and k
    weights: Tensor | None = None

    def map(self, change: Callable[[Tensor], Tensor]) -> "Activations":
        weights = None if self.weights is None else change(self.weights)
        query, key, value, context, output = map(change, self[:-1])
        return Activations(query, key, value, context, output, weights)

    def of_tokens(self, rows: slice) -> "Activations":
        return self.map(lambda tensor: tensor[..., rows, :])

    @staticmethod
    def concatenate(parts: Sequence["Activations"], dim: int = -2) -> "Activations":
        """Copies some activations into one, by default along the tokens."""
        columns = (column for column in zip(*parts, strict=True) if column[0] is not None)
        return Activations(*(torch.cat(column, dim) for column in columns))


class Start(NamedTuple):
    """Where a run starts to differ from an earlier one, with what that one had by then."""

    layer: int = 0
    resid: Tensor | None = None  # [1 or batch, new, d_model] entering it; by default the embedding
    past: KVCache = EMPTY_KV_CACHE


FROM_SCRATCH = Start()

LayerGradient: TypeAlias = tuple[int, Activations, Tensor]
"""A layer, its activations, and the gradient at its context vectors."""


class Network(ABC):
    """A causal model that runs on ids, and lets its attention be read and edited."""

    can_resume: ClassVar[bool]  # if not, every run computes all tokens, from the first layer

    config: Config
    device: torch.device
    unembedding: Linear | None  # None if the last layer's output is the logits already

    @abstractmethod
    def embed_tokens(self, ids: Tensor) -> Tensor:
        """Returns [..., d_model]: each token's own vector."""

    @abstractmethod
    def embed(self, ids: Tensor, first: int = 0) -> Tensor:
        """Returns [batch, new, d_model]: what enters the first layer, from token `first` on."""

    @abstractmethod
    def run(
        self,
        ids: Tensor,
        edit: Edit = NO_EDIT,
        start: Start = FROM_SCRATCH,
        stop: int | None = None,
    ) -> Iterator[Activations]:
        """Yields the activations after `start`, for each layer before `stop`.

        `ids` is [batch, all]. The edit must also be right for the tokens and layers before `start`.
        """

    @abstractmethod
    def backward(
        self,
        ids: Tensor,
        input_of: Callable[[int], Tensor],
        output_grad: Tensor,
        edit: Edit = NO_EDIT,
    ) -> Iterator[LayerGradient]:
        """Takes a gradient at the last layer's output back through each layer, from the last.

        `input_of` gives what entered a layer in a run of the same ids.
        """

    @abstractmethod
    def attention_weights(
        self,
        layer: int,
        query: Tensor,
        keys: Pieces,
        edit: Edit = NO_EDIT,
        recorded: Tensor | None = None,
    ) -> Tensor:
        """Returns [batch, n_heads, new, all]: the attention weights of the last tokens' queries.

        `recorded` is the same part of `Activations.weights`.
        """

    @abstractmethod
    def tensors(self) -> Iterator[Tensor]:
        """Yields tensors that, with the config, tell this network from any other."""

    @abstractmethod
    def batch_size(self, max_tokens: int, n_tokens: int, n_past: int = 0) -> int:
        """Returns how many texts of a length to run at once, to compute about `max_tokens`."""

    def outputs(self, ids: Tensor, edit: Edit, start: Start, first_read: int) -> Iterator[Tensor]:
        """Yields each layer's output. The last may leave out the tokens before `first_read`."""
        return (activations.output for activations in self.run(ids, edit, start))

    def unedited_weights(self, layer: int, activations: Activations) -> Tensor:
        query, key, *_ = activations
        return self.attention_weights(layer, query, [key], recorded=activations.weights)

    def logits(self, x: Tensor) -> Tensor:
        """Returns [..., vocab_size] from the last layer's output."""
        return self.unembed(self.final_norm(x))

    def final_norm(self, x: Tensor) -> Tensor:
        return x

    def unembed(self, x: Tensor, rows: Callable[[Tensor], Tensor] | None = None) -> Tensor:
        """Returns the logits of every token, or of those whose `rows` of the unembedding are given.

        Every logit is made here, so a family that caps or scales its logits does so here alone.
        """
        product = rows or self.unembedding
        return product(x) if product else x
