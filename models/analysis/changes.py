"""How much of each head's attention goes elsewhere, under masks or in another text."""

from bisect import bisect_left
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from headscope.models.analysis.differences import paired_weights, pairing_of
from headscope.models.core.transformer import QUERIES_AT_ONCE
from headscope.models.heads import Head, Mode
from headscope.models.runs.trace import Array, Trace, as_array
from headscope.models.tokenizers.base import shared_length
from headscope.models.work import Progress, Work


class _Side(NamedTuple):
    """All that one trace's weights in a layer depend on, and which of its tokens are paired."""

    ids: tuple[int, ...]
    masks: frozenset[tuple[Head, Mode]]
    paired: tuple[int, ...]

    def shared_with(self, old: "_Side") -> int:
        """How many of the paired queries have the weights that they had."""
        if self.masks != old.masks:
            return 0
        untouched = bisect_left(self.paired, shared_length(self.ids, old.ids))
        return min(untouched, shared_length(self.paired, old.paired))


class Changes:
    """Keeps each query's share, since a keystroke changes only those from its token on."""

    def __init__(self) -> None:
        self._known: dict[int, tuple[list[_Side], Array]] = {}  # by layer; [heads, queries]

    def between(self, a: Trace, b: Trace, depth: int) -> Work[Array]:
        """[L, H] total variation, over the paired queries, and NaN from the layer `depth` on."""
        config, paired = a.model.config, [tuple(each) for each in pairing_of(a, b).indices()]
        shares = np.full((config.layers, config.heads), np.nan, np.float32)
        idle = int(paired[0][:1] == paired[1][:1] == (0,))  # a text's first query has no choice
        for layer in range(depth):
            traces = zip((a, b), paired, strict=True)
            sides = [_Side(x.tokens.ids, x.layers[layer].masks, its) for x, its in traces]
            rows = np.zeros((config.heads, len(paired[0])), np.float32)
            first = idle
            if sides[0] == sides[1]:
                first = rows.shape[1]
            elif layer in self._known:
                before, old = self._known[layer]
                first = max(idle, kept := min(map(_Side.shared_with, sides, before)))
                rows[:, :kept] = old[:, :kept]
            for start in range(first, rows.shape[1], QUERIES_AT_ONCE):
                some = slice(start, start + QUERIES_AT_ONCE)
                rows[:, some] = as_array(_moved(a, b, layer, paired, some))
                yield Progress("Comparing the patterns", layer / config.layers)
            self._known[layer] = sides, rows
            shares[layer] = rows.sum(1) / max(rows.shape[1] - idle, 1)
        return shares


def _moved(a: Trace, b: Trace, layer: int, paired: list[tuple[int, ...]], some: slice) -> Tensor:
    """[heads, queries]"""
    own, theirs = paired
    if len(a.tokens) == len(b.tokens):  # so that a head that has not changed gives exactly 0
        rows = layer, own[some][0], own[some][-1] + 1
        return a.weights(*rows).sub_(b.weights(*rows)).abs_().sum(-1) / 2
    both = (
        paired_weights(a, layer, list(own[some]), list(own)),
        paired_weights(b, layer, list(theirs[some]), list(theirs)),
    )
    return (1 - torch.minimum(*both).sum(-1)).clamp(min=0)
