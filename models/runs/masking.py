"""What each kind of mask does, as an edit to the forward pass. No other module knows that."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace

import torch
from torch import Tensor

from headscope.models.core.config import Config
from headscope.models.core.hooks import Edit
from headscope.models.heads import Head
from headscope.models.masks import HeadSite, LinkSite, Masks, MaskValue, MlpSite, Mode
from headscope.models.rules.means import Means
from headscope.models.rules.rule import Rule, rule_scores
from headscope.models.rules.terms import QueryKeyPairs

EVERY_ROW = slice(None)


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
        for head, row, held in self._held_links(layer, first, scores):
            if not self._fills_row(layer, first + row, held):
                scores[:, self._index(head), row, list(held)] = -torch.inf
        return scores

    def weights(self, layer: int, weights: Tensor, first: int) -> Tensor:
        """Held links get their weights, and the row's other keys share what is left."""
        rows = list(self._held_links(layer, first, weights))
        weights = weights.clone() if rows else weights  # a softmax's gradient needs its result
        for head, row, held in rows:
            at, total = self._index(head), sum(held.values())
            is_scaled = total > 1 or self._fills_row(layer, first + row, held)
            scale = 1 / total if is_scaled and total else 1
            weights[:, at, row] *= 0 if is_scaled else 1 - total
            weights[:, at, row, list(held)] = weights.new_tensor(list(held.values())) * scale
        return weights

    def mixed(
        self, layer: int, mixed: Tensor, first: int, weights: Tensor, values: Tensor
    ) -> Tensor:
        """Applies "mean" masks on links: each keeps its weight, but passes on the mean value."""
        for (head, row, key), value in self._of_links(layer, first, mixed).items():
            if value is Mode.MEAN:
                assert self.means is not None
                at = self._index(head)
                change = self.means.values[layer, head] - values[:, at // self.config.group, key]
                mixed[:, at, row] += weights[:, at, row, key, None] * change
        return mixed

    def context(self, layer: int, context: Tensor, first: int) -> Tensor:
        masks = list(self._of_heads(layer, first, context))
        own = context.clone() if any(rows != EVERY_ROW for _, rows, _ in masks) else context
        for head, rows, value in masks:
            at, mean = self._index(head), self.means.heads[layer, head] if self.means else None
            context[:, at, rows] = _masked(own[:, at, rows], value, mean)
        return context

    def mlp_output(self, layer: int, written: Tensor, first: int) -> Tensor:
        own, mean = written, self.means.mlps[layer] if self.means else None
        for site, value in self.masks.in_layer(layer):
            if isinstance(site, MlpSite) and (rows := _rows(site.position, first, own)):
                written = written.clone() if written is own else written
                written[:, rows] = _masked(own[:, rows], value, mean)
        return written

    def passed_on(self, layer: int, weights: Tensor, query: int) -> Tensor:
        """How much of each key's own value a query gets, from its weights of [heads, 1, keys]."""
        shares = weights.clone()
        for (head, _, key), value in self._of_links(layer, query, weights).items():
            if value is Mode.MEAN:
                shares[head, 0, key] = 0
        own = shares.clone()
        for head, _, value in self._of_heads(layer, query, weights):
            shares[head] = _masked(own[head], value, own.new_zeros(()))
        return shares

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

    def _of_links(self, layer: int, first: int, x: Tensor) -> dict[tuple[int, int, int], MaskValue]:
        """Returns the values of a layer's link masks, by head, row of `x` and key."""
        return {
            (head, site.position - first, site.key): value
            for site, value in self.masks.in_layer(layer)
            if isinstance(site, LinkSite) and _rows(site.position, first, x)
            for head in self._heads(site.head)
        }

    def _held_links(
        self, layer: int, first: int, x: Tensor
    ) -> Iterator[tuple[int, int, dict[int, float]]]:
        """Each head and row of `x` that has held links, with their weights by key."""
        rows: dict[tuple[int, int], dict[int, float]] = defaultdict(dict)
        for (head, row, key), value in self._of_links(layer, first, x).items():
            if isinstance(value, float):
                rows[head, row][key] = value
        return ((head, row, held) for (head, row), held in rows.items())

    def _fills_row(self, layer: int, query: int, held: Mapping[int, float]) -> bool:
        return len(held) == len(self.config.scoring(layer).seen(query))

    def _rule_scores(self, layer: int, heads: list[int], scores: Tensor) -> Tensor:
        """Returns [1 or batch, heads, new, all]: the scores that these heads' rules give."""
        assert self.described is not None
        (new, total), scoring = scores.shape[-2:], self.config.scoring(layer)
        rules = [self.rules[layer, head] for head in heads]
        each = [
            rule_scores(rules, QueryKeyPairs(text[:total], new), scoring) for text in self.described
        ]
        return torch.stack(each).to(scores)

    def _heads(self, head: int | None) -> list[int]:
        """The heads that a site names, of those that the tensors hold."""
        named = range(self.config.heads) if head is None else [head]
        return [each for each in named if self.only_head in (None, each)]

    def _index(self, head: int) -> int:
        return head if self.only_head is None else 0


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
