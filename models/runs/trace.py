"""The record of one run, which never changes."""

import html
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from headscope.language import Message, join_sentences
from headscope.models.core.hooks import Edit
from headscope.models.core.measures import LOGITS_AT_ONCE, sinks_of_heads, token_losses
from headscope.models.core.network import Activations
from headscope.models.core.scoring import Scoring, Stage
from headscope.models.core.torch_defaults import default_torch_settings
from headscope.models.errors import HeadscopeError, brief, check_type, is_integer
from headscope.models.heads import Head
from headscope.models.limits import check_page
from headscope.models.masks import Masks
from headscope.models.rules.rule import Rule, rule_weights
from headscope.models.rules.terms import QueryKeyPairs
from headscope.models.runs.block_steps import BlockSteps, block_steps
from headscope.models.runs.loaded import LoadedModel, Unpicklable
from headscope.models.runs.masking import Masking
from headscope.models.runs.pages import Layer
from headscope.models.runs.reuse import RunKey
from headscope.models.runs.web import HtmlPage, encode_text, page
from headscope.models.tokenizers.base import Tokens
from headscope.models.work import Progress, Work, finish

Array: TypeAlias = NDArray[np.float32]


def as_array(tensor: Tensor) -> Array:
    return tensor.cpu().numpy()


@dataclass(frozen=True, eq=False, repr=False)
class Trace(Unpicklable):
    """The record of one run of a model on a text, from which every activation can be read.

    Every array is a float32 copy that the caller may change. T is the number of tokens, counting
    the start token.
    """

    model: LoadedModel
    tokens: Tokens
    masking: Masking
    layers: tuple[Layer, ...]  # none for an empty text

    def __repr__(self) -> str:
        return f"<Trace of {len(self.tokens)} tokens, {len(self.masking.masks)} masks>"

    @property
    def ids(self) -> list[int]:
        return list(self.tokens.ids)

    @property
    def labels(self) -> list[str]:
        return list(self.tokens.labels)

    @property
    def text(self) -> str:
        return str(self.tokens.text)

    def residual(self, layer: int) -> Array:
        """Returns [T, d_model]: the residual stream entering a layer.

        Layer 0 gives the embedding, and `n_layers` the output of the last layer.
        """
        config = self.model.config
        _check_layer(layer, config.n_layers)
        if layer:
            config.check_shows_blocks()
        if not self.layers:
            return np.zeros((0, config.d_model), np.float32)
        return as_array(self.resid(layer))

    @default_torch_settings()
    def block(self, layer: int) -> BlockSteps[Array]:
        """Computes the steps inside a layer: `normed`, `attention`, `hidden` and `mlp`.

        `residual(layer) + attention + mlp` is `residual(layer + 1)`.
        """
        config = self.model.config
        _check_layer(layer, config.n_layers - 1)
        config.check_shows_blocks()
        if not self.layers:
            widths = config.d_model, config.d_model, config.d_mlp, config.d_model
            return BlockSteps(*(np.zeros((0, width), np.float32) for width in widths))
        return BlockSteps(*map(as_array, self.block_steps(layer)))

    def query(self, head: Head) -> Array:
        """Returns [T, d_head]: a head's queries as they enter q·k, after any rotation."""
        return self._vectors(head, lambda page: page.query, self.model.config.d_head)

    def key(self, head: Head) -> Array:
        """Returns [T, d_head]: a head's keys as they enter q·k, after any rotation."""
        return self._vectors(head, lambda page: page.key, self.model.config.d_head)

    def value(self, head: Head) -> Array:
        """Returns [T, d_value]: a head's value vectors."""
        return self._vectors(head, lambda page: page.value, self.model.config.d_value)

    def context(self, head: Head) -> Array:
        """Returns [T, d_value]: a head's context vectors (its weighted values), after any mask."""
        return self._vectors(head, lambda page: page.context, self.model.config.d_value)

    @default_torch_settings()
    def scores(self, head: Head, stage: str = "raw") -> Array:
        """Returns [T, T]: a head's q·k, by default unscaled and unmasked. Rows are queries.

        The later stages are "scaled", "causal" and "softmax". The last two also have whatever the
        model's own code puts into a score besides q·k, and hide what a memory forgets.
        """
        layer, head_index = self.model.config.check_head(head)
        if not isinstance(stage, str) or stage not in tuple(Stage):
            raise HeadscopeError(
                "{stage} is not a stage. Use one of: {names}.",
                stage=brief(stage),
                names=", ".join(Stage),
            )
        raw = torch.from_numpy(self.query(head)) @ torch.from_numpy(self.key(head)).T
        scoring = self.scoring(layer)
        weights = self.layers[layer].pages[0].weights if self.layers else None
        recorded = None if weights is None else weights[0, head_index].cpu()
        return as_array(scoring.at_stage(raw, Stage(stage), recorded))

    @default_torch_settings()
    def attention(self, head: Head) -> Array:
        """Returns [T, T]: the attention weights that the head used. Rows are queries."""
        layer, head_index = self.model.config.check_head(head)
        if not self.layers:
            return np.zeros((0, 0), np.float32)
        masking = self.masking.for_head(head_index)
        return as_array(self.head_attention(layer, head_index, 0, masking))

    def resting(self, head: Head) -> Array:
        """Returns [T]: each query's attention on the start token and on nearly empty values."""
        layer, head_index = self.model.config.check_head(head)
        if not self.layers:
            return np.zeros(0, np.float32)
        is_sink = self.sinks(layer)[head_index].cpu().numpy()
        return np.asarray(self.attention(head)[:, is_sink].sum(1))

    @default_torch_settings()
    def logits(self, position: int = -1) -> Array:
        """Returns [vocab_size]: the logits for the token after `position`."""
        return as_array(self.model.network.logits(self.final_resid(position))[0])

    @default_torch_settings()
    def losses(self) -> Array:
        """Returns [T - 1]: the cross-entropy loss on each next token, in nats."""
        self.model.check_causal()
        return finish(self.loss_work())

    # The rest serves the analyses and the window, and is not part of the public interface.

    @property
    def masks(self) -> Masks:
        return self.masking.masks

    @property
    def run_key(self) -> RunKey:
        return RunKey(self.model, self.tokens.ids, self.masks)

    def scoring(self, layer: int) -> Scoring:
        return self.masks.scoring(self.model.config, layer)

    def sinks(self, layer: int) -> Tensor:
        """Returns [n_heads, T] of bool: the keys on which each of a layer's heads only rests."""
        return self.sinks_in([layer])[0]

    def sinks_in(self, layers: Iterable[int]) -> Tensor:
        norms = torch.stack([self.layers[layer].value_norms() for layer in layers])
        return sinks_of_heads(self.model.config, norms, self.tokens.has_start)

    def rule_attention(self, layer: int, rule: Rule) -> Array:
        """Returns [T, T]: the weights that a rule gives on this text."""
        pairs = QueryKeyPairs(self.model.lexicon.describe(self.tokens.ids), len(self.tokens))
        return as_array(rule_weights([rule], pairs, self.model.config.scoring(layer))[0])

    def loss_work(self) -> Work[Array]:
        losses = np.zeros(max(len(self.tokens) - 1, 0), np.float32)
        for start, logits, next_ids in self.predictions_from(0):
            losses[start : start + len(logits)] = as_array(token_losses(logits, next_ids))
            yield Progress(Message("Scoring the text"), (start + len(logits)) / len(losses))
        return losses

    def predictions_from(self, first: int) -> Iterator[tuple[int, Tensor, Tensor]]:
        """Yields, a few tokens at a time, the first one's position, the logits and the next ids."""
        network = self.model.network
        ids = self.tokens.ids
        for start in range(first, len(ids) - 1, LOGITS_AT_ONCE):
            stop = min(start + LOGITS_AT_ONCE, len(ids) - 1)
            normed = network.final_norm(self.resid(len(self.layers), start, stop))
            yield start, network.unembed(normed), torch.tensor(ids[start + 1 : stop + 1])

    def resid(self, layer: int, start: int = 0, stop: int | None = None) -> Tensor:
        """Returns [tokens, d_model]: the residual stream entering a layer."""
        if layer:
            return self.layers[layer - 1].read(lambda page: page.output[0], start, stop)
        return self.model.network.embed(self.id_batch(stop), start)[0]

    def id_batch(self, stop: int | None, n_copies: int = 1) -> Tensor:
        """Returns [n_copies, tokens]: the ids before `stop`, to run again."""
        return torch.tensor([self.tokens.ids[:stop]] * n_copies, device=self.model.network.device)

    def final_resid(self, position: int) -> Tensor:
        """Returns [1, d_model]: one token's residual stream as it leaves the last layer."""
        position = self.tokens.position(position)
        return self.resid(len(self.layers), position, position + 1)

    def block_steps(
        self, layer: int, start: int = 0, stop: int | None = None
    ) -> BlockSteps[Tensor]:
        resid = self.resid(layer, start, stop)
        context = self.layers[layer].read(lambda page: page.context[0], start, stop)
        return block_steps(self.model.transformer, layer, resid, context, self.masking, start)

    def mlp_output(self, layer: int) -> Tensor:
        """Returns [T, d_model]: a layer's MLP output, as what the block added beside attention."""
        transformer = self.model.transformer
        norm = transformer.parameters.blocks[layer].output_norm
        return (
            self.resid(layer + 1)
            - self.resid(layer)
            - transformer.normalize(self.attention_output(layer), norm)
        )

    def attention_output(self, layer: int, start: int = 0, stop: int | None = None) -> Tensor:
        """Returns [tokens, d_model]: the output of a layer's attention, before any norm on it."""
        context = self.layers[layer].read(lambda page: page.context[0], start, stop)
        return self.model.transformer.project_out(layer, context)

    @default_torch_settings()
    def page(self, head: Head = (0, 0), token: int = -1, title: str = "") -> HtmlPage:
        """Returns an HTML page of the tokens, all heads and the attention grid."""
        metadata = self.model.metadata
        masks = self.masks
        caption = [
            Message("{sentence}.", sentence=title or metadata.title),
            Message("Masked: {masks}.", masks=masks) if masks else Message("No heads masked."),
            *metadata.assumed,
        ]
        return page(self.model.config, [self.for_page(token)], join_sentences(*caption), head)

    def for_page(self, token: int) -> dict[str, object]:
        """Returns this text's JSON data for the HTML page, with one token selected."""
        config = self.model.config
        n_tokens = len(self.tokens)
        check_page(n_tokens)
        selection = {"token": self.tokens.position(token)}
        weights = (
            as_array(self.layer_attention(layer, 0, n_tokens)) for layer in range(config.n_layers)
        )
        sinks = [
            row.nonzero()[:, 0].tolist() for n in range(config.n_layers) for row in self.sinks(n)
        ]
        text = encode_text(config, self.tokens.labels, weights, self.masks)
        return text | selection | {"sinks": sinks}

    def _repr_html_(self) -> str:
        try:
            return self.page()._repr_html_()
        except HeadscopeError as error:
            return f"<p>{html.escape(f'{self!r} {error}')}</p>"

    def layer_attention(self, layer: int, start: int, stop: int) -> Tensor:
        """Returns [n_heads, stop - start, stop]: a layer's weights for a range of queries."""
        if stop < len(self.tokens):
            self.model.check_causal()
        query = self.layers[layer].read(lambda page: page.query, start, stop)
        keys = self.layers[layer].pieces(lambda page: page.key, 0, stop)
        recorded = self.layers[layer].recorded_weights(slice(None), start, stop)
        return self.model.network.attention_weights(layer, query, keys, self.masking, recorded)[0]

    def head_attention(self, layer: int, head_index: int, start: int, edit: Edit) -> Tensor:
        """Returns [queries, T]: one head's weights under an edit, for the queries from `start`."""
        record = self.layers[layer]
        heads = slice(head_index, head_index + 1)
        kv_index = head_index // self.model.config.heads_per_kv
        query = record.read(lambda page: page.query[:, heads], start)
        keys = record.read(lambda page: page.key[:, kv_index : kv_index + 1])
        recorded = record.recorded_weights(heads, start, len(self.tokens))
        return self.model.network.attention_weights(layer, query, [keys], edit, recorded)[0, 0]

    def _vectors(self, head: Head, part: Callable[[Activations], Tensor], width: int) -> Array:
        layer, head_index = self.model.config.check_head(head)
        if not self.layers:
            return np.zeros((0, width), np.float32)
        n_stored = part(self.layers[layer].pages[0]).shape[1]  # n_kv_heads for keys and values
        stored_index = head_index * n_stored // self.model.config.n_heads
        return as_array(self.layers[layer].read(lambda page: part(page)[0, stored_index]))


def _check_layer(layer: int, last: int) -> None:
    if not is_integer(layer) or not 0 <= layer <= last:
        raise HeadscopeError(
            "No layer {layer}. Choose from 0 to {layers}.", layer=brief(layer), layers=last
        )


def check_trace(trace: Trace) -> None:
    """Raises unless an analysis can take this as its trace."""
    check_type("trace", trace, Trace, "model.run()")
    trace.model.check_causal()
