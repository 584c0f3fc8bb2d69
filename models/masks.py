"""Masks, as edits to a block."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from torch import Tensor

from headscope.models.heads import Head, Masks, Mode
from headscope.models.reference.rule import Rule, rule_weights
from headscope.models.reference.terms import Pairs
from headscope.models.transformer import Edit


@dataclass(frozen=True, eq=False)
class Masking:
    """A run's masks, with whatever they put in a head's place."""

    masks: Masks = field(default_factory=dict)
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


@dataclass(frozen=True)
class LayerMasks(Edit):
    masking: Masking
    layer: int

    def weights(self, weights: Tensor) -> Tensor:
        if heads := self.masking.heads(self.layer, Mode.RULE):
            assert self.masking.described is not None
            new, total = weights.shape[-2:]
            rules = [self.masking.rules[self.layer, head] for head in heads]
            pairs = Pairs(self.masking.described[:total], new)
            weights[:, heads] = rule_weights(rules, pairs).to(weights.device)
        return weights

    def context(self, context: Tensor) -> Tensor:
        if heads := self.masking.heads(self.layer, Mode.ZERO):
            context[:, heads] = 0
        if heads := self.masking.heads(self.layer, Mode.MEAN):
            assert self.masking.means is not None
            context[:, heads] = self.masking.means[self.layer, heads, None]
        return context
