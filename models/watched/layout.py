"""Finds, in the recording of a run, where a module has its embedding, its attention and its logits.

Attention is a product of two of the text's tensors that gives [T, T], and then one whose [T, T]
factor is not negative and has rows that sum to 1 or less. So it needs no names, nor even a softmax.
The recorded text's length must be no size of the model.
"""

from collections import defaultdict
from collections.abc import Hashable, Iterator
from itertools import pairwise
from typing import NamedTuple

import torch
from torch import Tensor, nn

from headscope.language import Message
from headscope.models.core.packed import tall_linear
from headscope.models.core.parameters import Linear
from headscope.models.errors import HeadscopeError
from headscope.models.watched.products import Labels, Product
from headscope.models.watched.recording import Call, Recording
from headscope.models.watched.watching import Address

ROUNDING = 1e-4  # by which a row may sum to over 1, or logits differ, as a share of their spread


class ScoreSite(NamedTuple):
    """The product q·k, and which of its axes are which."""

    address: Address
    query_factor: int  # 0 or 1
    lead: Labels  # the batch and the heads
    tokens: tuple[Hashable, Hashable]  # in each factor
    width: Hashable

    def queries_and_keys(self, product: Product, batch_size: int) -> tuple[Tensor, Tensor]:
        query, key = (
            product.arranged(index, self.lead, (self.tokens[index], self.width), batch_size)
            for index in (self.query_factor, 1 - self.query_factor)
        )
        return query, key


class MixSite(NamedTuple):
    """The product of the weights and the values, and which of its axes are which."""

    address: Address
    weights_factor: int
    lead: Labels
    query: Hashable
    key: Hashable
    width: Hashable

    def weights_and_values(self, product: Product, batch_size: int) -> tuple[Tensor, Tensor]:
        index = self.weights_factor
        weights = product.arranged(index, self.lead, (self.query, self.key), batch_size)
        return weights, product.arranged(1 - index, self.lead, (self.key, self.width), batch_size)


class AttentionSite(NamedTuple):
    """The two products of some heads of one layer. Often that is all its heads."""

    scores: ScoreSite
    mix: MixSite
    n_heads: int
    d_head: int
    d_value: int


class VectorSite(NamedTuple):
    """A call that gives a vector for each token."""

    address: Address
    is_tokens_first: bool

    def vectors(self, result: Tensor, ids: Tensor) -> Tensor:
        """Returns [batch, tokens, width]."""
        result = result.transpose(0, 1) if self.is_tokens_first else result
        return result.reshape(*ids.shape, -1)


class Layout(NamedTuple):
    """All the calls of a module that headscope reads or changes."""

    token_embedding: Tensor  # [vocab_size or more, d_model]
    embedding: VectorSite  # what enters the first layer
    layers: tuple[tuple[AttentionSite, ...], ...]  # by the module's own layer numbers
    # If the logits are one product of a final vector, a run can stop at that vector.
    final: VectorSite | None
    unembedding: Linear | None


class _Found(NamedTuple):
    site: AttentionSite
    mix: Call


def find_layout(module: nn.Module, recording: Recording, ids: Tensor, logits: Tensor) -> Layout:
    """Reads the recording of one text."""
    n_tokens = ids.shape[1]
    calls = [call for call in recording.calls if call.depends_on_ids]
    found = list(_attention_sites(recording, calls, n_tokens))
    if not found:
        raise NoAttentionError
    table, lookup = _token_embedding(calls, n_tokens, logits.shape[-1])
    last = next(call for call in reversed(calls) if call.product)
    final, unembedding = _unembedding(recording, last, n_tokens, logits[0]) or (None, None)
    entering = _entering_first_layer(calls, lookup, last)
    layers = _with_own_numbers(module, _grouped_by_depth(found))
    final_site = _vector_site(final, n_tokens) if final else None
    return Layout(table, _vector_site(entering, n_tokens), layers, final_site, unembedding)


class NoAttentionError(HeadscopeError):
    """Raised for a module in whose run no attention is found."""

    def __init__(self) -> None:
        super().__init__(
            Message(
                "No attention was found in this model: no product of queries and keys that then "
                "weighs values. It needs one weight for each pair of the text's tokens, none "
                "below 0 and at most 100% in a row, outside TorchScript and flash or flex kernels."
            )
        )


def _attention_sites(recording: Recording, calls: list[Call], n_tokens: int) -> Iterator[_Found]:
    used: set[Call] = set()
    for call in calls:
        if not (call.product and (mix := _mix_site(call, call.product, n_tokens))):
            continue
        weights, values = mix.weights_and_values(call.product, 1)
        source = recording.source_of(call.product.factors[mix.weights_factor])
        earlier = source.ancestors(lambda x: x.product is not None) if source else []
        found = []
        for candidate in earlier:
            product = candidate.product
            if candidate in used or not (
                product and all(map(recording.source_of, product.factors))
            ):
                continue
            if scores := _score_site(candidate, product, n_tokens):
                queries, _ = scores.queries_and_keys(product, 1)
                _, n_heads, _, d_head = queries.shape
                if n_heads == weights.shape[1]:
                    site = AttentionSite(scores, mix, n_heads, d_head, values.shape[-1])
                    found.append((site, candidate))
        if found:  # of several products in a score, the widest is q·k and the rest are extras
            site, score_call = max(found, key=lambda each: each[0].d_head)
            used.add(score_call)
            yield _Found(site, call)


def _score_site(call: Call, product: Product, n_tokens: int) -> ScoreSite | None:
    sizes = product.sizes
    left, right = product.labels
    summed = [label for label in sizes if label not in product.result_labels]
    tokens = [
        [x for x in own if x not in other and x not in summed and sizes[x] == n_tokens]
        for own, other in ((left, right), (right, left))
    ]
    if not len(summed) == len(tokens[0]) == len(tokens[1]) == 1:
        return None
    (first,), (second,) = tokens
    lead = tuple(label for label in product.result_labels if label not in (first, second))
    return ScoreSite(call.address, 0, lead, (first, second), summed[0])


def _mix_site(call: Call, product: Product, n_tokens: int) -> MixSite | None:
    sizes = product.sizes
    summed = [label for label in sizes if label not in product.result_labels]
    if len(summed) != 1 or sizes[summed[0]] != n_tokens:
        return None
    for index in (0, 1):
        own = product.labels[index]
        other = product.labels[1 - index]
        queries = [x for x in own if x not in other and sizes[x] == n_tokens]
        widths = [x for x in other if x not in own and isinstance(x, str)]
        if len(queries) == len(widths) == 1 and summed[0] in own:
            # The heads keep the order that they have in the weights, which is that of the scores.
            labels = dict.fromkeys((*own, *other))
            lead = tuple(x for x in labels if x not in (*queries, *widths, *summed))
            site = MixSite(call.address, index, lead, queries[0], summed[0], widths[0])
            weights, _ = site.weights_and_values(product, 1)
            if weights.min() >= 0 and weights.sum(-1).max() <= 1 + ROUNDING:
                return site
    return None


def _grouped_by_depth(found: list[_Found]) -> list[list[_Found]]:
    """Makes layers of the sites. Heads that do not depend on each other are one layer."""
    depths: dict[Call, int] = {}
    layers = defaultdict(list)
    for each in found:
        earlier = each.mix.ancestors(depths.__contains__)
        depths[each.mix] = max((depths[x] + 1 for x in earlier if x in depths), default=0)
        layers[depths[each.mix]].append(each)
    return [layers[depth] for depth in sorted(layers)]


def _with_own_numbers(
    module: nn.Module, layers: list[list[_Found]]
) -> tuple[tuple[AttentionSite, ...], ...]:
    """Numbers the layers by their places in the module's list of blocks, if it has one."""
    sites = [tuple(each.site for each in layer) for layer in layers]
    for blocks in module.modules():
        is_stack = isinstance(blocks, nn.Sequential) and all(any(x.children()) for x in blocks)
        if not (is_stack or isinstance(blocks, nn.ModuleList)):
            continue
        places = [
            [
                n
                for n, block in enumerate(blocks.children())
                if all(block in each.mix.modules for each in layer)
            ]
            for layer in layers
        ]
        if all(len(x) == 1 for x in places) and all(a < b for a, b in pairwise(places)):
            by_number = {n: layer for (n,), layer in zip(places, sites, strict=True)}
            return tuple(by_number.get(n, ()) for n, _ in enumerate(blocks.children()))
    return tuple(sites)


def _token_embedding(calls: list[Call], n_tokens: int, vocab_size: int) -> tuple[Tensor, Call]:
    """Returns the first table with a row for each token that the ids meet, and that call."""
    for call in calls:
        for table in call.arguments:
            if table.ndim != 2 or not table.is_floating_point():
                continue
            if call.product and table.shape[1] == vocab_size != len(table):  # of one-hot vectors
                table = table.T
            if len(table) >= vocab_size and call.result.numel() == n_tokens * table.shape[1]:
                return table, call
    raise HeadscopeError(
        "This model has no table with a vector for each of its {count:,} tokens. Give the whole "
        "language model, from ids to logits.",
        count=vocab_size,
    )


def _entering_first_layer(calls: list[Call], lookup: Call, last: Call) -> Call:
    """Returns the last call before any product that still leads straight to the last product."""
    first_product = next(call for call in calls if call.product and call.order > lookup.order)
    residual_stream = last.ancestors(lambda call: call.product is not None)
    candidates = (
        call
        for call in first_product.ancestors()
        if call in residual_stream and call.result.numel() == lookup.result.numel()
    )
    return next(candidates, lookup)


def _unembedding(
    recording: Recording, last: Call, n_tokens: int, logits: Tensor
) -> tuple[Call, Linear] | None:
    """Returns the final vectors' call and their linear map to the logits, if there is one."""
    assert last.product
    vocab_size = logits.shape[-1]
    for matrix, labels in zip(last.product.factors, last.product.labels, strict=True):
        if recording.source_of(matrix) or matrix.ndim != 2:
            continue
        matrix = matrix if labels[0] in last.product.result_labels else matrix.T
        size = n_tokens * matrix.shape[1]
        final = next((x for x in last.ancestors() if x.result.numel() == size), None)
        if final is None or len(matrix) < vocab_size:
            continue
        matrix = matrix[:vocab_size]
        vectors = final.result.reshape(n_tokens, -1)[-len(logits) :]
        rest = logits - vectors @ matrix.T
        tolerance = ROUNDING * logits.std() + 1e-5 * logits.abs().max()
        if rest.abs().max() <= tolerance:
            return final, tall_linear(matrix)
        if torch.allclose(rest, rest[-1], 0, float(tolerance)):
            return final, Linear(matrix, rest.mean(0))
    return None


def _vector_site(call: Call, n_tokens: int) -> VectorSite:
    return VectorSite(call.address, call.result.ndim == 3 and len(call.result) == n_tokens)
