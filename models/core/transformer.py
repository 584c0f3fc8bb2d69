"""The forward pass of every family, from token ids to logits.

In the shapes, `new` counts the tokens being computed and `all` adds the ones before them.
"""

from collections.abc import Callable, Iterator
from functools import partial

import torch
from torch import Tensor
from torch.nn import functional

from headscope.models.core.backward import vjp
from headscope.models.core.config import Config
from headscope.models.core.heap import reuse_large_blocks
from headscope.models.core.hooks import EMPTY_KV_CACHE, NO_EDIT, Edit, KVCache
from headscope.models.core.network import FROM_SCRATCH, Activations, LayerGradient, Network, Start
from headscope.models.core.parameters import Block, Linear, Mlp, Norm, Parameters, tensors_in
from headscope.models.core.pieces import (
    Pieces,
    dot_products,
    drop_last_tokens,
    token_counts,
    weighted_sum,
)
from headscope.models.core.rotation import build_rotary_tables
from headscope.models.core.torch_defaults import gradients_enabled

QUERIES_AT_ONCE = 128  # bounds the memory for scores, and skips most of the masked half
MLP_CHUNK_SIZE = 256  # tokens; bounds the memory for the MLP's hidden activations

ACTIVATIONS: dict[str, Callable[[Tensor], Tensor]] = {
    "gelu": functional.gelu,
    "gelu_tanh": partial(functional.gelu, approximate="tanh"),
    "relu": functional.relu,
    "silu": functional.silu,
}


class Transformer(Network):
    """A causal transformer: a config, its parameters, and each step of the forward pass."""

    can_resume = True
    unembedding: Linear

    def __init__(self, config: Config, parameters: Parameters) -> None:
        self.config = config
        self.parameters = parameters
        self.unembedding = parameters.unembedding
        self.device = parameters.token_embedding.device
        rotaries = filter(None, (config.rotary, config.local_rotary))
        self._rotary_tables = {
            rotary: build_rotary_tables(rotary, config, self.device) for rotary in rotaries
        }
        reuse_large_blocks()

    def forward(self, ids: Tensor) -> Tensor:
        """Runs the whole model, from ids [batch, tokens] to logits [batch, tokens, vocab_size]."""
        *_, last = self.run(ids)
        return self.logits(last.output)

    def run(
        self,
        ids: Tensor,
        edit: Edit = NO_EDIT,
        start: Start = FROM_SCRATCH,
        stop: int | None = None,
    ) -> Iterator[Activations]:
        x = self.embed(ids, start.past.count) if start.resid is None else start.resid
        layers = range(start.layer, self.config.n_layers if stop is None else stop)
        return self.blocks(x, layers, edit, start.past)

    def outputs(self, ids: Tensor, edit: Edit, start: Start, first_read: int) -> Iterator[Tensor]:
        """In the last block, the tokens that are not read give only their keys and values."""
        last = self.config.n_layers - 1
        past = start.past
        x = self.embed(ids, past.count) if start.resid is None else start.resid
        for activations in self.blocks(x, range(start.layer, last), edit, past):
            yield (x := activations.output)
        query, key, value = self.head_inputs(last, x, past.count)
        read = slice(first_read - past.count, None)
        context = self.attend(last, query[:, :, read], *past.join(last, key, value), edit)
        yield self.add_to_resid(last, x[:, read], context, edit, first_read)

    def embed(self, ids: Tensor, first: int = 0) -> Tensor:
        """Embeds the tokens from `first` on: each token's vector, plus its position's if any."""
        x = self.embed_tokens(ids[..., first:])  # [batch, new, d_model]
        positions = self.parameters.position_embedding
        return x if positions is None else x + positions[first : ids.shape[-1]]

    def blocks(
        self,
        x: Tensor,
        layers: range | None = None,
        edit: Edit = NO_EDIT,
        past: KVCache = EMPTY_KV_CACHE,
    ) -> Iterator[Activations]:
        """Runs the blocks in turn, each on the output of the last, and yields their activations."""
        for layer in range(self.config.n_layers) if layers is None else layers:
            activations = self.block(layer, x, edit, past)
            x = activations.output
            yield activations

    def block(
        self, layer: int, x: Tensor, edit: Edit = NO_EDIT, past: KVCache = EMPTY_KV_CACHE
    ) -> Activations:
        """Runs one block: attention and then the MLP add to the residual stream `x`."""
        query, key, value = self.head_inputs(layer, x, past.count)
        context = self.attend(layer, query, *past.join(layer, key, value), edit)
        output = self.add_to_resid(layer, x, context, edit, past.count)
        return Activations(query, key, value, context, output)

    def head_inputs(self, layer: int, x: Tensor, first: int) -> tuple[Tensor, Tensor, Tensor]:
        """Returns the queries, keys and values of the tokens from `first` on."""
        block = self.parameters.blocks[layer]
        query, key, value = self.project_qkv(block, self.normalize(x, block.norm))
        return self.apply_rotary(layer, query, first), self.apply_rotary(layer, key, first), value

    def add_to_resid(
        self, layer: int, x: Tensor, context: Tensor, edit: Edit, first: int
    ) -> Tensor:
        """Adds what the heads write to the residual stream, and then what the MLP does."""
        block = self.parameters.blocks[layer]
        attn_out = self.project_out(layer, context)  # [batch, new, d_model]
        output = x + self.normalize(attn_out, block.output_norm)
        if not block.mlp:
            return output
        mlp_in = edit.mlp_input(layer, x if self.config.parallel else output, first)
        chunks = [self.mlp(block.mlp, chunk) for chunk in mlp_in.split(MLP_CHUNK_SIZE, dim=-2)]
        return output + edit.mlp_output(layer, torch.cat(chunks, dim=-2), first)

    def embed_tokens(self, ids: Tensor) -> Tensor:
        vectors = functional.embedding(ids.to(self.device), self.parameters.token_embedding)
        return vectors.float() * self.config.embedding_scale

    def project_out(self, layer: int, context: Tensor) -> Tensor:
        """Concatenates the heads' context vectors, and applies the output projection."""
        return self.parameters.blocks[layer].output(context.transpose(-3, -2).flatten(-2))

    def project_qkv(self, block: Block, x: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Each token's query (what I look for), key (what I am) and value (what I pass on)."""
        config = self.config
        query, key, value = block.qkv(x).split_with_sizes(config.qkv_sizes, dim=-1)
        # Split each into its heads: [batch, heads, new, d_head], or d_value for the values.
        query = query.unflatten(-1, (config.n_heads, -1)).transpose(1, 2)
        key = key.unflatten(-1, (config.n_kv_heads, -1)).transpose(1, 2)
        value = value.unflatten(-1, (config.n_kv_heads, -1)).transpose(1, 2)
        return self.normalize(query, block.query_norm), self.normalize(key, block.key_norm), value

    def apply_rotary(self, layer: int, x: Tensor, first: int, direction: int = 1) -> Tensor:
        """Rotates pairs of dimensions by angles that grow with position, if the model is rotary."""
        rotary = self.config.rotary_of(layer)
        if rotary is None:
            return x
        cos, sin, partner = self._rotary_tables[rotary]
        positions = slice(first, first + x.shape[-2])
        swapped = x.index_select(-1, partner)
        return torch.addcmul(x * cos[positions], swapped, sin[positions], value=direction)

    def attend(
        self, layer: int, queries: Tensor, keys: Pieces, values: Pieces, edit: Edit
    ) -> Tensor:
        """Returns [batch, n_heads, new, d_value]: each query's weighted sum of the values."""
        n_tokens = sum(token_counts(keys))
        n_past = n_tokens - queries.shape[-2]
        chunk_size = QUERIES_AT_ONCE if self.config.causal else n_tokens
        contexts = []
        first = n_past
        for query in queries.split(chunk_size, dim=-2):
            n_future = n_tokens - first - query.shape[-2]  # no query of this chunk sees these
            weights = self.attention_weights(layer, query, drop_last_tokens(keys, n_future), edit)
            visible_values = drop_last_tokens(values, n_future)
            forgotten = edit.memory and edit.memory.forgotten(*weights.shape[-2:])
            context = weighted_sum(weights, visible_values, forgotten)
            contexts.append(edit.weighted_values(layer, context, first, weights, visible_values))
            first += query.shape[-2]
        return edit.context(layer, torch.cat(contexts, dim=-2), n_past)

    def attention_weights(
        self,
        layer: int,
        query: Tensor,
        keys: Pieces,
        edit: Edit = NO_EDIT,
        recorded: Tensor | None = None,
    ) -> Tensor:
        scoring = self.config.scoring(layer).with_memory(edit.memory)
        scores = scoring.masked(scoring.scaled(dot_products(query, keys)))
        first = scores.shape[-1] - scores.shape[-2]
        weights = edit.scores(layer, scores, first).softmax(dim=-1)
        return edit.weights(layer, weights, first)

    def mlp(self, mlp: Mlp, x: Tensor) -> Tensor:
        return self.mlp_from_hidden(mlp, self.mlp_hidden(mlp, x))

    def mlp_hidden(self, mlp: Mlp, x: Tensor) -> Tensor:
        """Returns [batch, new, d_mlp]: the MLP's middle, after its activation."""
        activation = ACTIVATIONS[self.config.activation]
        hidden = mlp.up(self.normalize(x, mlp.norm))  # twice as wide if gated
        if self.config.gated:
            gate, hidden = hidden.chunk(2, dim=-1)
            return activation(gate) * hidden
        return activation(hidden)

    def mlp_from_hidden(self, mlp: Mlp, hidden: Tensor) -> Tensor:
        return self.normalize(mlp.down(hidden), mlp.output_norm)

    def normalize(self, x: Tensor, norm: Norm | None) -> Tensor:
        if norm is None:
            return x
        if self.config.norm == "rms":
            return functional.rms_norm(x, x.shape[-1:], norm.scale, self.config.epsilon)
        return functional.layer_norm(x, x.shape[-1:], norm.scale, norm.shift, self.config.epsilon)

    def final_norm(self, x: Tensor) -> Tensor:
        return self.normalize(x, self.parameters.final_norm)

    def backward(
        self,
        ids: Tensor,
        input_of: Callable[[int], Tensor],
        output_grad: Tensor,
        edit: Edit = NO_EDIT,
    ) -> Iterator[LayerGradient]:
        """Runs each block again, so one layer's graph is held, and a keystroke waits for one."""
        for layer in reversed(range(self.config.n_layers)):
            with gradients_enabled():
                x = input_of(layer).clone().requires_grad_()
                activations = self.block(layer, x, edit)
                output_grad, context_grad = vjp(
                    activations.output, [x, activations.context], output_grad
                )
            yield layer, activations.map(Tensor.detach), context_grad

    def tensors(self) -> Iterator[Tensor]:
        return tensors_in(self.parameters)

    def batch_size(self, max_tokens: int, n_tokens: int, n_past: int = 0) -> int:
        return max(1, max_tokens // (n_tokens - n_past))

    def output_matrices(self, layer: int) -> Tensor:
        """Returns [n_heads, d_model, d_value]: each head's part of a layer's output projection."""
        matrix = self.parameters.blocks[layer].output.matrix
        return matrix.view(len(matrix), self.config.n_heads, -1).transpose(0, 1)
