"""The attention patterns of every head's rule at once, on a batch of passages."""

from collections.abc import Mapping
from dataclasses import dataclass

import torch
from torch import Tensor

from headscope.models.core.config import Config
from headscope.models.core.hooks import Edit
from headscope.models.heads import Head
from headscope.models.rules.rule import Rule
from headscope.models.rules.terms import TERMS


def coefficients_of(config: Config, rules: Mapping[Head, Rule]) -> Tensor:
    """Returns [layers, heads, terms]: every rule's coefficients, with 0 for unused terms."""
    rows = [[rules[head].terms.get(term.name, 0.0) for term in TERMS] for head in config.all_heads]
    return torch.tensor(rows).view(config.n_layers, config.n_heads, -1)


@dataclass(frozen=True, eq=False)
class RulePatterns:
    """Computes the attention weights that every head's rule gives on a batch of passages."""

    config: Config
    coefficients: Tensor  # [layers, heads, terms]
    measured: Tensor  # [passages, terms, queries, keys]

    def like(self, layer: int, weights: Tensor) -> Tensor:
        """Returns the rules' weights for a layer, like `weights`: [passages, heads, new, all]."""
        n_queries, n_keys = weights.shape[-2:]
        term_values = self.measured[:, :, n_keys - n_queries : n_keys, :n_keys].flatten(2)
        scores = (self.coefficients[layer] @ term_values).view(weights.shape)
        return self.config.scoring(layer).softmax(scores).to(weights)


@dataclass(frozen=True, eq=False)
class ReplaceWithRules(Edit):
    """An edit that replaces some heads' attention weights by those of their rules."""

    patterns: RulePatterns
    is_replaced: Tensor  # [layers, heads] of bool

    def changes_attention(self, layer: int) -> bool:
        return bool(self.is_replaced[layer].any())

    def weights(self, layer: int, weights: Tensor, first: int) -> Tensor:
        if not self.changes_attention(layer):
            return weights
        is_replaced = self.is_replaced[layer, :, None, None].to(weights.device)
        return torch.where(is_replaced, self.patterns.like(layer, weights), weights)
