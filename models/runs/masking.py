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
from headscope.models.core.pieces import Pieces, mix
from headscope.models.core.scoring import Sight
from headscope.models.heads import Head
from headscope.models.masks import HeadSite, LinkSite, Masks, MaskValue, MlpSite, Mode
from headscope.models.rules.means import Means
from headscope.models.rules.rule import Rule, rule_scores
from headscope.models.rules.terms import QueryKeyPairs

EVERY_ROW = slice(None)
FREE = -1.0  # in place of a link's weight: it is not held
MUTED = -2.0  # in place of a link's weight: it passes on the mean value


class LinkValues(NamedTuple):
    """What the links of some queries are set to: FREE, MUTED, or the weight that one is held at."""

    rows: slice
    values: Tensor  # [1 or batch, heads, rows, all]


@dataclass(frozen=True, eq=False)
class Masking(Edit):
    """A run's masks, with whatever they put in the place of a masked part."""

    config: Config
    masks: Masks
    means: Means | None = None
    rules: Mapping[Head, Rule] = field(default_factory=dict)
    described: Tensor | None = None  # [1 or batch, tokens, features] the text, as rules read it
    only_head: int | None = None  # if the tensors hold just this one head

    def for_head(self, head: int) -> "Masking":
        return replace(self, only_head=head)

    def scores(self, layer: int, scores: Tensor, first: int) -> Tensor:
        """Puts in the rules' scores, and takes held links out of their row's softmax."""
        masks = list(self._of_heads(layer, first, scores))
        if ruled := sorted({head for head, _, value in masks if value is Mode.RULE}):
            by_rule = dict(
                zip(ruled, self._rule_scores(layer, ruled, scores).unbind(1), strict=True)
            )
            own = scores.clone() if any(rows != EVERY_ROW for _, rows, _ in masks) else scores
            for head, rows, value in masks:
                at = self._index(head)
                if value is Mode.RULE or rows != EVERY_ROW:
                    scores[:, at, rows] = (by_rule[head] if value is Mode.RULE else own[:, at])[
                        :, rows
                    ]
        if links := self.links(layer, first, scores):
            taken_out = (links.values >= 0) & ~self._fills_row(layer, links, scores)
            scores[:, :, links.rows] = scores[:, :, links.rows].masked_fill(taken_out, -torch.inf)
        return scores

    def weights(self, layer: int, weights: Tensor, first: int) -> Tensor:
        """Held links get their weights, and the row's other keys share what is left."""
        if not (links := self.links(layer, first, weights)):
            return weights
        held = links.values.clamp(min=0)
        total = held.sum(-1, keepdim=True)
        is_scaled = (total > 1) | self._fills_row(layer, links, weights)
        held = held / total.where(is_scaled & (total > 0), 1)
        others = weights[:, :, links.rows] * (1 - total).masked_fill(is_scaled, 0)
        weights = weights.clone()  # a softmax's gradient needs its result
        weights[:, :, links.rows] = held + others
        return weights

    def mixed(
        self, layer: int, mixed: Tensor, first: int, weights: Tensor, values: Pieces
    ) -> Tensor:
        """Applies "mean" masks on links: each keeps its weight, but passes on the mean value."""
        if self.means is not None and (links := self.links(layer, first, weights)):
            muted = weights[:, :, links.rows] * (links.values == MUTED)
            means = self.means.values[layer, self._heads(None), None]
            change = muted.sum(-1, keepdim=True) * means - mix(muted, values)
            mixed[:, :, links.rows] += change
        return mixed

    def context(self, layer: int, context: Tensor, first: int) -> Tensor:
        masks = list(self._of_heads(layer, first, context))
        own = context.clone() if any(rows != EVERY_ROW for _, rows, _ in masks) else context
        for head, rows, value in masks:
            at = self._index(head)
            mean = self.means.heads[layer, head] if self.means else None
            context[:, at, rows] = _masked(own[:, at, rows], value, mean)
        return context

    def mlp_output(self, layer: int, written: Tensor, first: int) -> Tensor:
        own = written
        mean = self.means.mlps[layer] if self.means else None
        for site, value in self.masks.in_layer(layer):
            if isinstance(site, MlpSite) and (rows := _rows(site.position, first, own)):
                written = written.clone() if written is own else written
                written[:, rows] = _masked(own[:, rows], value, mean)
        return written

    def passed_on(self, layer: int, weights: Tensor, query: int) -> Tensor:
        """How much of each key's own value a query gets, from its weights of [heads, 1, keys]."""
        shares = weights.clone()
        if links := self.links(layer, query, weights):
            shares[links.values[0] == MUTED] = 0
        own = shares.clone()
        for head, _, value in self._of_heads(layer, query, weights):
            shares[head] = _masked(own[head], value, own.new_zeros(()))
        return shares

    def links(self, layer: int, first: int, scores: Tensor) -> LinkValues | None:
        """Returns the link masks on the rows of some scores or weights, if there are any."""
        if (table := _link_tables(self.masks).get(layer)) is None:
            return None
        new, total = scores.shape[-2:]
        table = table[(first <= table["query"]) & (table["query"] < first + new)]
        if not len(table):
            return None
        start = table["query"].min()
        stop = table["query"].max() + 1
        heads = self._heads(None)
        values = np.full((1, len(heads), stop - start, total), FREE, np.float32)
        wide = table[table["head"] < 0]
        narrow = table[np.isin(table["head"], heads)]
        values[0][:, wide["query"] - start, wide["key"]] = wide["value"]
        at = narrow["head"] - heads[0], narrow["query"] - start, narrow["key"]
        values[0][at] = narrow["value"]
        rows = slice(int(start) - first, int(stop) - first)
        return LinkValues(rows, torch.from_numpy(values).to(scores))

    def _of_heads(
        self, layer: int, first: int, x: Tensor
    ) -> Iterator[tuple[int, slice, MaskValue]]:
        """Yields each masked head, its rows of `x` and the mask's value, narrower sites last."""
        found: dict[tuple[int, int | None], MaskValue] = {}
        for site, value in self.masks.in_layer(layer):
            if isinstance(site, HeadSite):
                found |= {(head, site.position): value for head in self._heads(site.head)}
        for (head, position), value in found.items():
            if rows := _rows(position, first, x):
                yield head, rows, value

    def _fills_row(self, layer: int, links: LinkValues, scores: Tensor) -> Tensor:
        """Returns [1 or batch, heads, rows, 1]: whether every key that a query sees is held."""
        sight = self.config.scoring(layer).sight(*scores.shape[-2:])[links.rows]
        unseen = torch.from_numpy(sight != Sight.SEEN).to(scores.device)
        return ((links.values >= 0) | unseen).all(-1, keepdim=True)

    def _rule_scores(self, layer: int, heads: list[int], scores: Tensor) -> Tensor:
        """Returns [1 or batch, heads, new, all]: the scores that these heads' rules give."""
        assert self.described is not None
        (new, total) = scores.shape[-2:]
        scoring = self.config.scoring(layer)
        rules = [self.rules[layer, head] for head in heads]
        each = [
            rule_scores(rules, QueryKeyPairs(text[:total], new), scoring) for text in self.described
        ]
        return torch.stack(each).to(scores)

    def _heads(self, head: int | None) -> list[int]:
        """The heads that a site names, of those that the tensors hold."""
        named = range(self.config.n_heads) if head is None else [head]
        return [each for each in named if self.only_head in (None, each)]

    def _index(self, head: int) -> int:
        return head if self.only_head is None else 0


@lru_cache(maxsize=8)  # every hook of every layer asks the same
def _link_tables(masks: Masks) -> dict[int, NDArray[np.void]]:
    """Returns each layer's link masks as a table. Head -1 is every head."""
    rows = defaultdict(list)
    for site, value in masks:
        if isinstance(site, LinkSite):
            head = -1 if site.head is None else site.head
            number = MUTED if value is Mode.MEAN else value
            rows[site.layer].append((head, site.position, site.key, number))
    columns = [("head", int), ("query", int), ("key", int), ("value", np.float32)]
    return {layer: np.array(each, columns) for layer, each in rows.items()}


def _rows(position: int | None, first: int, x: Tensor) -> slice | None:
    """The rows of `x` that a mask at a position covers, if any. Row 0 is at position `first`."""
    if position is None:
        return EVERY_ROW
    row = position - first
    return slice(row, row + 1) if 0 <= row < x.shape[-2] else None


def _masked(own: Tensor, value: MaskValue, mean: Tensor | None) -> Tensor | float:
    """What a head or an MLP writes under a mask, from what it would have written."""
    if value is Mode.MEAN:
        assert mean is not None
        return mean
    if isinstance(value, float):
        return own * value
    return 0.0 if value is Mode.ZERO else own
