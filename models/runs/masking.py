"""What each kind of mask does, as an edit to the forward pass. No other module knows that."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import lru_cache
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from headscope.models.core.config import Config
from headscope.models.core.hooks import Edit
from headscope.models.core.pieces import Pieces, weighted_sum
from headscope.models.core.scoring import Memory, Visibility
from headscope.models.heads import Head
from headscope.models.masks import HeadSite, LinkSite, Masks, MaskValue, MlpSite, Mode
from headscope.models.rules.means import Means
from headscope.models.rules.rule import Rule, rule_scores
from headscope.models.rules.terms import QueryKeyPairs

ALL_ROWS = slice(None)
# These two stand in for a link's weight.
FREE = -1.0  # the link has no mask
MUTED = -2.0  # the link keeps its weight, but passes on the head's mean value


class LinkValues(NamedTuple):
    """What the links of some queries are set to: FREE, MUTED, or the weight that one is held at."""

    rows: slice
    values: Tensor  # [1 or batch, n_heads, rows, all]


class _HeadMask(NamedTuple):
    """A mask on one head, with the rows of a tensor that it covers."""

    head: int
    rows: slice
    value: MaskValue


@dataclass(frozen=True, eq=False)
class Masking(Edit):
    """The edit that applies a run's masks, with the means and rules that they substitute."""

    config: Config
    masks: Masks
    means: Means | None = None
    rules: Mapping[Head, Rule] = field(default_factory=dict)
    described: Tensor | None = None  # [1 or batch, tokens, features] the text, as rules read it
    only_head: int | None = None  # if the tensors hold just this one head

    def for_head(self, head: int) -> "Masking":
        return replace(self, only_head=head)

    @property
    def memory(self) -> Memory | None:
        return self.masks.memory

    def changes_attention(self, layer: int) -> bool:
        return bool(self.memory or self.masks.in_layer(layer))

    def scores(self, layer: int, scores: Tensor, first: int) -> Tensor:
        """Substitutes the rules' scores, and takes held links out of their row's softmax."""
        masks = list(self._head_masks(layer, first, scores))
        if rule_heads := sorted({mask.head for mask in masks if mask.value is Mode.RULE}):
            per_head = self._rule_scores(layer, rule_heads, scores).unbind(1)
            scores_by_rule = dict(zip(rule_heads, per_head, strict=True))
            original = scores.clone() if any(mask.rows != ALL_ROWS for mask in masks) else scores
            for head, rows, value in masks:
                slot = self._head_slot(head)
                if value is Mode.RULE:
                    scores[:, slot, rows] = scores_by_rule[head][:, rows]
                elif rows != ALL_ROWS:  # a mask at one token overrides a rule for the whole head
                    scores[:, slot, rows] = original[:, slot, rows]
        if links := self.links(layer, first, scores):
            excluded = (links.values >= 0) & ~self._is_row_fully_held(layer, links, scores)
            scores[:, :, links.rows] = scores[:, :, links.rows].masked_fill(excluded, -torch.inf)
        return scores

    def weights(self, layer: int, weights: Tensor, first: int) -> Tensor:
        """Held links get their weights, and the row's other keys share what is left."""
        links = self.links(layer, first, weights)
        if not links:
            return weights
        held = links.values.clamp(min=0)
        total = held.sum(-1, keepdim=True)
        is_scaled = (total > 1) | self._is_row_fully_held(layer, links, weights)
        held = held / total.where(is_scaled & (total > 0), 1)
        others = weights[:, :, links.rows] * (1 - total).masked_fill(is_scaled, 0)
        weights = weights.clone()  # a softmax's gradient needs its result
        weights[:, :, links.rows] = held + others
        return weights

    def weighted_values(
        self, layer: int, context: Tensor, first: int, weights: Tensor, values: Pieces
    ) -> Tensor:
        """Applies "mean" masks on links: each keeps its weight, but passes on the mean value."""
        if self.means is not None and (links := self.links(layer, first, weights)):
            muted = weights[:, :, links.rows] * (links.values == MUTED)
            means = self.means.values[layer, self._selected_heads(None), None]
            change = muted.sum(-1, keepdim=True) * means - weighted_sum(muted, values)
            context[:, :, links.rows] += change
        return context

    def context(self, layer: int, context: Tensor, first: int) -> Tensor:
        masks = list(self._head_masks(layer, first, context))
        original = context.clone() if any(mask.rows != ALL_ROWS for mask in masks) else context
        for head, rows, value in masks:
            slot = self._head_slot(head)
            mean = self.means.heads[layer, head] if self.means else None
            context[:, slot, rows] = _apply_mask(original[:, slot, rows], value, mean)
        return context

    def mlp_output(self, layer: int, output: Tensor, first: int) -> Tensor:
        original = output
        mean = self.means.mlps[layer] if self.means else None
        for site, value in self.masks.in_layer(layer):
            if isinstance(site, MlpSite) and (rows := _masked_rows(site.position, first, original)):
                if output is original:
                    output = original.clone()
                output[:, rows] = _apply_mask(original[:, rows], value, mean)
        return output

    def masked_values(self, layer: int, weights: Tensor, query: int) -> Tensor:
        """Returns how much of each key's value reaches a query, from weights [n_heads, 1, keys]."""
        shares = weights.clone()
        if links := self.links(layer, query, weights):
            shares[links.values[0] == MUTED] = 0
        original = shares.clone()
        for head, _, value in self._head_masks(layer, query, weights):
            shares[head] = _apply_mask(original[head], value, original.new_zeros(()))
        return shares

    def links(self, layer: int, first: int, scores: Tensor) -> LinkValues | None:
        """Returns the link masks on the rows of some scores or weights, if there are any."""
        table = _link_tables(self.masks).get(layer)
        if table is None:
            return None
        n_queries, n_keys = scores.shape[-2:]
        table = table[(first <= table["query"]) & (table["query"] < first + n_queries)]
        if not len(table):
            return None
        start = table["query"].min()
        stop = table["query"].max() + 1
        heads = self._selected_heads(None)
        values = np.full((1, len(heads), stop - start, n_keys), FREE, np.float32)
        layer_wide = table[table["head"] < 0]
        values[0][:, layer_wide["query"] - start, layer_wide["key"]] = layer_wide["value"]
        per_head = table[np.isin(table["head"], heads)]
        cells = per_head["head"] - heads[0], per_head["query"] - start, per_head["key"]
        values[0][cells] = per_head["value"]
        rows = slice(int(start) - first, int(stop) - first)
        return LinkValues(rows, torch.from_numpy(values).to(scores))

    def _head_masks(self, layer: int, first: int, x: Tensor) -> Iterator[_HeadMask]:
        """Yields the masks on a layer's heads that cover any rows of `x`, narrower sites last."""
        values: dict[tuple[int, int | None], MaskValue] = {}
        for site, value in self.masks.in_layer(layer):
            if isinstance(site, HeadSite):
                values |= {(head, site.position): value for head in self._selected_heads(site.head)}
        for (head, position), value in values.items():
            if rows := _masked_rows(position, first, x):
                yield _HeadMask(head, rows, value)

    def _is_row_fully_held(self, layer: int, links: LinkValues, scores: Tensor) -> Tensor:
        """Returns [1 or batch, n_heads, rows, 1]: whether every key that a query sees is held."""
        n_queries, n_keys = scores.shape[-2:]
        codes = self.masks.scoring(self.config, layer).visibility(n_queries, n_keys)[links.rows]
        is_hidden = torch.from_numpy(codes != Visibility.SEEN).to(scores.device)
        return ((links.values >= 0) | is_hidden).all(-1, keepdim=True)

    def _rule_scores(self, layer: int, heads: list[int], scores: Tensor) -> Tensor:
        """Returns [1 or batch, heads, new, all]: the scores that these heads' rules give."""
        assert self.described is not None
        n_queries, n_keys = scores.shape[-2:]
        scoring = self.masks.scoring(self.config, layer)
        rules = [self.rules[layer, head] for head in heads]
        per_text = [
            rule_scores(rules, QueryKeyPairs(features[:n_keys], n_queries), scoring)
            for features in self.described
        ]
        return torch.stack(per_text).to(scores)

    def _selected_heads(self, site_head: int | None) -> list[int]:
        """Returns the heads that a site names, of those that the tensors hold. None names all."""
        heads = range(self.config.n_heads) if site_head is None else [site_head]
        return [head for head in heads if self.only_head in (None, head)]

    def _head_slot(self, head: int) -> int:
        """Returns a head's index along the tensors' head axis."""
        return head if self.only_head is None else 0


@lru_cache(maxsize=8)  # every hook of every layer calls it with the same masks
def _link_tables(masks: Masks) -> dict[int, NDArray[np.void]]:
    """Returns each layer's link masks as a table. Head -1 is every head."""
    rows = defaultdict(list)
    for site, value in masks:
        if isinstance(site, LinkSite):
            head = -1 if site.head is None else site.head
            weight = MUTED if value is Mode.MEAN else value
            rows[site.layer].append((head, site.position, site.key, weight))
    columns = [("head", int), ("query", int), ("key", int), ("value", np.float32)]
    return {layer: np.array(layer_rows, columns) for layer, layer_rows in rows.items()}


def _masked_rows(position: int | None, first: int, x: Tensor) -> slice | None:
    """The rows of `x` that a mask at a position covers, if any. Row 0 is at position `first`."""
    if position is None:
        return ALL_ROWS
    row = position - first
    return slice(row, row + 1) if 0 <= row < x.shape[-2] else None


def _apply_mask(original: Tensor, value: MaskValue, mean: Tensor | None) -> Tensor | float:
    """Returns a head's or an MLP's output under a mask, from its output without that mask."""
    if value is Mode.MEAN:
        assert mean is not None
        return mean
    if isinstance(value, float):
        return original * value
    return 0.0 if value is Mode.ZERO else original
