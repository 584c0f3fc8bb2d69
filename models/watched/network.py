"""A module that is run by its own code, with its attention read and edited on the way."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from headscope.models.core.backward import vjp
from headscope.models.core.hooks import NO_EDIT, Edit
from headscope.models.core.network import FROM_SCRATCH, Activations, LayerGradient, Network, Start
from headscope.models.core.pieces import Pieces
from headscope.models.core.scoring import MIN_WEIGHT
from headscope.models.core.torch_defaults import gradients_enabled
from headscope.models.core.watched_config import WatchedConfig
from headscope.models.errors import HeadscopeError
from headscope.models.watched.calling import Callee, as_their_error
from headscope.models.watched.layout import AttentionSite, Layout, VectorSite
from headscope.models.watched.products import Product, permuted
from headscope.models.watched.repeats import LINEAR_LAYERS, RepeatedProducts
from headscope.models.watched.watching import Address, Watcher

MAX_BATCH_TOKENS = 128  # a run cannot pause, so a keystroke may have to wait for all of it


@dataclass(eq=False)
class WatchedNetwork(Network):
    """A module, with the places of its attention."""

    can_resume = False

    callee: Callee
    layout: Layout
    config: WatchedConfig
    takes_batches: bool = False
    behaviour: Sequence[Tensor] = ()  # its outputs on some texts, which stand for its code

    def __post_init__(self) -> None:
        self.device = self.callee.device
        self.unembedding = self.layout.unembedding
        self.repeats = RepeatedProducts(self.callee.module.parameters())

    def embed_tokens(self, ids: Tensor) -> Tensor:
        return functional.embedding(ids.to(self.device), self.layout.token_embedding)

    def embed(self, ids: Tensor, first: int = 0) -> Tensor:
        runs = [_Pass(self, rows, 0, self.layout.embedding) for rows in self._batches(ids)]
        return torch.cat([run.output() for run in runs])[:, first:]

    def run(
        self,
        ids: Tensor,
        edit: Edit = NO_EDIT,
        start: Start = FROM_SCRATCH,
        stop: int | None = None,
    ) -> Iterator[Activations]:
        n_layers = self.config.n_layers if stop is None else stop
        # Unchanged first tokens are so in every layer. Without any, only the first layers are.
        n_repeated = n_layers if start.past.count else start.layer
        if not n_repeated:
            self.repeats.forget()  # no later run is likely to need the old ones
        runs = [
            _Pass(self, rows, n_layers, self.layout.final, edit, n_repeated=n_repeated).layers()
            for rows in self._batches(ids)
        ]
        for layer in range(start.layer, n_layers):
            yield _joined([run[layer] for run in runs], 0).of_tokens(slice(start.past.count, None))

    def run_with_scaled_queries(
        self, ids: Tensor, scales: Sequence[float], edit: Edit = NO_EDIT
    ) -> list[Activations]:
        """Runs one text with each layer's q·k multiplied by a number, to see what follows."""
        return _Pass(self, ids, len(scales), self.layout.final, edit, scales).layers()

    def backward(
        self,
        ids: Tensor,
        input_of: Callable[[int], Tensor],
        output_grad: Tensor,
        edit: Edit = NO_EDIT,
    ) -> Iterator[LayerGradient]:
        n_layers = self.config.n_layers
        runs = []
        gradients: list[Tensor] = []
        batches = self._batches(ids)
        for rows, rows_grad in zip(batches, output_grad.split(len(batches[0])), strict=True):
            with gradients_enabled():
                shape = n_layers, len(rows), self.config.n_heads, ids.shape[1], self.config.d_value
                gates = torch.zeros(shape, device=self.device).requires_grad_()
                run = _Pass(self, rows, n_layers, self.layout.final, edit, gates=gates.unbind())
                layers = run.layers()
                if not layers[-1].output.requires_grad:
                    raise HeadscopeError(
                        "This needs gradients, and the model's own code switches them off. Take "
                        "no_grad, inference_mode or checkpointing off its forward."
                    )
                with as_their_error():
                    gradients += vjp(layers[-1].output, [gates], rows_grad)
            runs.append([activations.map(Tensor.detach) for activations in layers])
        context_grads = torch.cat(gradients, dim=1)
        for layer in reversed(range(n_layers)):
            yield layer, _joined([run[layer] for run in runs], 0), context_grads[layer]

    def attention_weights(
        self,
        layer: int,
        query: Tensor,
        keys: Pieces,
        edit: Edit = NO_EDIT,
        recorded: Tensor | None = None,
    ) -> Tensor:
        assert recorded is not None
        if not edit.changes_attention(layer):
            return recorded.clone()
        scoring = self.config.scoring(layer).with_memory(edit.memory)
        recorded = scoring.remembered(recorded)
        # The weights' logarithms are the scores, with whatever went into them besides q·k.
        first = recorded.shape[-1] - recorded.shape[-2]
        scores = scoring.masked(recorded.clamp(min=MIN_WEIGHT).log())
        weights = edit.scores(layer, scores, first).softmax(-1) * recorded.sum(-1, keepdim=True)
        return edit.weights(layer, weights, first)

    def tensors(self) -> Iterator[Tensor]:
        yield from self.callee.module.parameters()
        yield from self.behaviour

    def batch_size(self, max_tokens: int, n_tokens: int, n_past: int = 0) -> int:
        return max(1, min(max_tokens, MAX_BATCH_TOKENS) // n_tokens) if self.takes_batches else 1

    def without_final_vectors(self) -> "WatchedNetwork":
        """Returns the network with the logits themselves as its last layer's output."""
        return replace(self, layout=self.layout._replace(final=None, unembedding=None))

    def _batches(self, ids: Tensor) -> Sequence[Tensor]:
        return [ids] if self.takes_batches else ids.split(1)


def _joined(parts: Sequence[Activations], dim: int) -> Activations:
    return parts[0] if len(parts) == 1 else Activations.concatenate(parts, dim)


class OtherPathError(HeadscopeError):
    """Raised for a run that lacks the calls that were found when the module was opened."""


class _Leave(BaseException):
    """Leaves the module's code: when all is seen, or with an error that is not the module's."""


class _Pass(Watcher):
    """One call of the module, which ends as soon as it has given what is wanted."""

    def __init__(
        self,
        network: WatchedNetwork,
        ids: Tensor,
        n_layers: int,
        end: VectorSite | None,
        edit: Edit = NO_EDIT,
        query_scales: Sequence[float] = (),
        gates: Sequence[Tensor] = (),
        n_repeated: int = 0,
    ) -> None:
        """Plans to see `n_layers` layers, and with none or all of them the vectors at `end`.

        `gates` are zeros that are added to each layer's context vectors, to collect gradients.
        The first `n_repeated` layers are likely to have rows as in the last call.
        """
        self._network = network
        self._n_tokens = ids.shape[1]
        # Code often has a path of its own for one token. A second after it avoids that.
        self._text = ids.repeat(1, 2) if self._n_tokens == 1 else ids
        self._n_layers = n_layers
        self._edit = edit
        self._query_scales = query_scales
        self._gates = gates
        self._n_repeated = n_repeated
        self._repeated_product = network.repeats.for_call(self._text)
        self._queries_and_keys: dict[Address, tuple[Tensor, Tensor]] = {}
        self._parts: list[list[Activations]] = [[] for _ in range(n_layers)]
        self._output: Tensor | None = None
        self._pending: dict[Address, Callable[..., Tensor]] = {}
        for layer, sites in enumerate(network.layout.layers[:n_layers]):
            first = 0
            for site in sites:
                heads = slice(first, first + site.n_heads)
                self._pending[site.scores.address] = partial(self._on_scores, layer, site)
                self._pending[site.mix.address] = partial(self._on_mix, layer, site, heads)
                first = heads.stop
        has_output = n_layers in (0, network.config.n_layers)
        self._needs_logits = has_output and end is None
        if has_output and end:
            self._pending[end.address] = partial(self._on_end, end)
        super().__init__({address.func for address in self._pending})

    def output(self) -> Tensor:
        """Makes the call, and returns [batch, tokens, width]. Unless wanted, its width is 0."""
        try:
            if self._pending:
                callee = self._network.callee
                self._output = callee.logits(self._text, self, with_grad=bool(self._gates))
        except _Leave as leave:
            if leave.__cause__:
                raise leave.__cause__ from None
        if self._pending:
            raise self._another_path()
        if self._output is None:
            self._output = torch.zeros(*self._text.shape, 0, device=self._network.device)
        return self._output[:, : self._n_tokens]

    def layers(self) -> list[Activations]:
        """Makes the call, and returns each layer's activations."""
        output = self.output()
        outputs = [*[output[..., :0]] * (self._n_layers - 1), output]
        return list(map(self._whole_layer, self._parts, outputs))

    @property
    def _may_repeat(self) -> bool:
        """Whether the module has yet to pass the first attention after those layers."""
        return bool(self._n_repeated) and not any(self._parts[self._n_repeated :])

    def call(self, func: Any, args: Any, kwargs: dict[str, Any]) -> Any:
        if func in LINEAR_LAYERS and self._may_repeat and not kwargs:
            return super().call(self._repeated_product, (func, args), {})
        return super().call(func, args, kwargs)

    def seen(self, address: Address, args: Any, kwargs: dict[str, Any]) -> Any:
        result = self.call(address.func, args, kwargs)
        if handle := self._pending.pop(address, None):
            try:
                result = handle(result, address.func, args, kwargs)
            except Exception as error:
                raise _Leave from error
            if not (self._pending or self._needs_logits):
                raise _Leave
        return result

    def _on_end(self, site: VectorSite, result: Any, *_: Any) -> Any:
        first = result[0] if isinstance(result, tuple) else result
        self._output = site.vectors(first, self._text).clone()
        return result

    def _on_scores(self, layer: int, site: AttentionSite, result: Tensor, *call: Any) -> Tensor:
        product = Product.of(*call)
        assert product
        query, key = site.scores.queries_and_keys(product, len(self._text))
        self._check_shape(query, site.n_heads, site.d_head)
        self._check_shape(key, site.n_heads, site.d_head)
        # They are copied, since the module may write over them, as in a cache of its own.
        self._queries_and_keys[site.scores.address] = query.clone(), key.clone()
        if not self._query_scales:
            return result
        func, args, kwargs = call
        left, _ = product.factors

        def scaled(x: Any) -> Any:
            if isinstance(x, list | tuple):
                return [scaled(item) for item in x]
            return x * self._query_scales[layer] if x is left else x

        rescored: Tensor = func(*scaled(args), **{key: scaled(x) for key, x in kwargs.items()})
        return rescored

    def _on_mix(
        self, layer: int, site: AttentionSite, heads: slice, result: Tensor, *call: Any
    ) -> Tensor:
        product = Product.of(*call)
        assert product
        if site.scores.address not in self._queries_and_keys:
            raise self._another_path()
        query, key = self._queries_and_keys.pop(site.scores.address)
        mix = site.mix
        weights, value = mix.weights_and_values(product, len(self._text))
        self._check_shape(weights, site.n_heads, self._text.shape[1])
        self._check_shape(value, site.n_heads, site.d_value)

        order = (*mix.lead, mix.query, mix.width)
        context = permuted(result, product.result_labels, order).reshape(value.shape)
        real = slice(self._n_tokens)
        query, key, value, context = (x[:, :, real].float() for x in (query, key, value, context))
        weights = weights[:, :, real, real].to(torch.float32, copy=True)
        is_edited = self._edit.changes_attention(layer)
        if is_edited:
            context = self._edited_context(layer, heads, weights, value)
        if self._gates:
            context = context + self._gates[layer][:, heads, :, : site.d_value]
        if is_edited or self._gates:
            result = result.clone()
            in_order = permuted(result, product.result_labels, order)[..., real, :]
            in_order.copy_(context.reshape(in_order.shape))

        config = self._network.config
        query, key = (_widened(x, config.d_head) for x in (query, key))
        value, context = (_widened(x.clone(), config.d_value) for x in (value, context))
        self._parts[layer].append(Activations(query, key, value, context, query[..., :0], weights))
        return result

    def _edited_context(self, layer: int, heads: slice, weights: Tensor, value: Tensor) -> Tensor:
        """Applies the edit to some heads. It takes a whole layer, so copies stand for the rest."""
        config = self._network.config
        d_value = value.shape[-1]
        if weights.shape[1] < config.n_heads:
            nearest = (torch.arange(config.n_heads) - heads.start).clamp(0, weights.shape[1] - 1)
            weights = weights[:, nearest]
            value = value[:, nearest]
        value = _widened(value, config.d_value)
        weights = self._network.attention_weights(layer, value, [], self._edit, weights)
        context = self._edit.weighted_values(layer, weights @ value, 0, weights, [value])
        return self._edit.context(layer, context, 0)[:, heads, :, :d_value]

    def _whole_layer(self, parts: list[Activations], output: Tensor) -> Activations:
        """Joins a layer's heads, and adds blank ones for any that it lacks."""
        config = self._network.config
        batch_size, n_tokens, _ = output.shape
        if n_blank := config.n_heads - sum(part.query.shape[1] for part in parts):
            shape = batch_size, n_blank, n_tokens, -1
            key, value, weights = (
                output.new_zeros(width) for width in (config.d_head, config.d_value, n_tokens)
            )
            weights[0] = 1
            blank = Activations(key, key, value, value, key[:0], weights)
            parts = [*parts, blank.map(lambda tensor: tensor.expand(shape))]
        return _joined(parts, 1)._replace(output=output)

    def _check_shape(self, tensor: Tensor, n_heads: int, width: int) -> None:
        if tensor.shape != (len(self._text), n_heads, self._text.shape[1], width):
            raise self._another_path()

    def _another_path(self) -> HeadscopeError:
        return OtherPathError(
            "On this text of {count:,} tokens, the model's code takes another path than when it "
            "was opened, so its heads cannot be followed.",
            count=self._n_tokens,
        )


def _widened(vectors: Tensor, width: int) -> Tensor:
    n_missing = width - vectors.shape[-1]
    return functional.pad(vectors, (0, n_missing)) if n_missing else vectors
