"""Masks, as an edit to the forward pass."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from torch import Tensor

from headscope.models.core.config import Config
from headscope.models.core.hooks import Edit
from headscope.models.heads import Head, Masks, Mode
from headscope.models.rules.rule import Rule, rule_weights
from headscope.models.rules.terms import Pairs


@dataclass(frozen=True, eq=False)
class Masking(Edit):
    """A run's masks, with whatever they put in a head's place."""

    config: Config
    masks: Masks
    means: Tensor | None = None  # [layers, heads, value_width]
    rules: Mapping[Head, Rule] = field(default_factory=dict)
    described: Tensor | None = None  # the text's tokens, as rules read them

    def up_to(self, layer: int) -> frozenset[tuple[Head, Mode]]:
        return frozenset(mask for mask in self.masks.items() if mask[0][0] <= layer)

    def heads(self, layer: int, mode: Mode) -> list[int]:
        return [h for (at, h), its in self.masks.items() if at == layer and its is mode]

    def overwritten(self, layer: int) -> list[int]:
        """The heads whose context vectors owe nothing to their weights."""
        return self.heads(layer, Mode.ZERO) + self.heads(layer, Mode.MEAN)

    def weights(self, layer: int, weights: Tensor) -> Tensor:
        if heads := self.heads(layer, Mode.RULE):
            assert self.described is not None
            new, total = weights.shape[-2:]
            rules, pairs = [self.rules[layer, h] for h in heads], Pairs(self.described[:total], new)
            weights = _writable(weights)
            weights[:, heads] = rule_weights(rules, pairs, self.config.scoring(layer)).to(weights)
        return weights

    def context(self, layer: int, context: Tensor) -> Tensor:
        if heads := self.heads(layer, Mode.ZERO):
            context[:, heads] = 0
        if heads := self.heads(layer, Mode.MEAN):
            assert self.means is not None
            context[:, heads] = self.means[layer, heads, None]
        return context


def _writable(weights: Tensor) -> Tensor:
    """The gradient of a softmax is worked out from its result, which must then stay as it was."""
    return weights.clone() if weights.requires_grad else weights
