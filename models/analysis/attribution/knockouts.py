"""Hides tokens from the one that gives the answer, in one window of layers after another.

This is attention knockout (Geva, Bastings, Filippova and Globerson 2023). Only that one token has
to be run again, so a window's trials are one batch.
"""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from headscope.language import Message
from headscope.models.analysis.metric import Metric, TokenSet
from headscope.models.analysis.prefix import SharedPrefix
from headscope.models.core.torch_defaults import default_torch_settings
from headscope.models.errors import HeadscopeError, brief, is_integer
from headscope.models.runs.loaded import LoadedModel
from headscope.models.runs.masking import FREE, LinkValues, Masking
from headscope.models.runs.trace import Array, Trace, as_array
from headscope.models.work import Progress, Work, finish

KEYS_AT_ONCE = 4096  # each trial of a batch has its own copy of the earlier keys


class Knockouts(NamedTuple):
    """The chances of the answer and of its rival, with each group of tokens hidden."""

    windows: list[range]  # of layers
    groups: tuple[tuple[int, ...], ...]
    before: Array  # [2]; with no rival, its chance is 0
    after: Array  # [windows, groups, 2]; NaN where the sweep has not been yet

    @classmethod
    def unknown(cls, layers: int, groups: tuple[tuple[int, ...], ...], width: int) -> "Knockouts":
        """Returns the result before any trial, for windows of `width` of so many layers."""
        width = min(width, layers)
        windows = [range(first, first + width) for first in range(layers - width + 1)]
        after = np.full((len(windows), len(groups), 2), np.nan, np.float32)
        return cls(windows, groups, np.full(2, np.nan, np.float32), after)

    @property
    def changes(self) -> Array:
        """Returns [windows, groups]: the change in the answer's chance, less the rival's."""
        change = self.after - self.before
        return change[..., 0] - change[..., 1]


@default_torch_settings()
def knockout_chances(
    trace: Trace,
    target: TokenSet,
    groups: Iterable[Iterable[int]],
    position: int = -1,
    *,
    layers: int = 3,
) -> Array:
    """Returns [windows, groups]: the target's probability with each group of positions hidden.

    They are hidden from the token at `position` alone. In row n, that is in every head of the
    `layers` layers from layer n on.
    """
    metric = Metric.of(trace, target, None, position)
    check_window(layers)
    try:
        hidden = tuple(tuple(map(trace.tokens.position, group)) for group in groups)
    except TypeError:
        raise HeadscopeError(
            "Give the groups as lists of positions, such as [[1], [2, 3]]."
        ) from None
    if any(key >= metric.position for group in hidden for key in group):
        raise HeadscopeError("Only tokens before the one that answers can be hidden.")
    return finish(knockout_sweep(trace, metric, hidden, layers)).after[..., 0].copy()


def check_window(layers: int) -> None:
    if not is_integer(layers) or layers < 1:
        raise HeadscopeError("layers must be 1 or more, not {layers}.", layers=brief(layers))


def knockout_sweep(
    trace: Trace, metric: Metric, groups: tuple[tuple[int, ...], ...], width: int
) -> Work[Knockouts]:
    """Cuts, in every head of `width` layers, the links from the metric's token to each group."""
    transformer = trace.model.transformer
    at = metric.position
    layers = len(trace.layers)
    past = SharedPrefix(trace, at)
    hidden = torch.zeros(len(groups), 1, 1, at + 1, dtype=torch.bool, device=transformer.device)
    for n, group in enumerate(groups):
        hidden[n, ..., list(group)] = True

    def chances(stream: Tensor) -> Array:
        every = transformer.logits(stream).softmax(-1)
        sides = [every[:, list(ids)].sum(-1) for ids in (metric.target, metric.against)]
        return as_array(torch.stack(sides, dim=-1))

    found = Knockouts.unknown(layers, groups, width)
    found.before[:] = chances(trace.final_resid(at))[0]
    windows = found.windows
    after = found.after
    at_once = max(1, KEYS_AT_ONCE // (at + 1))
    for n, window in reversed(list(enumerate(windows))):
        progress = Progress(Message("Hiding each token"), 1 - (n + 1) / len(windows))
        for first in range(0, len(groups), at_once):
            some = hidden[first : first + at_once]
            edit = _Hiding(**vars(trace.masking), window=window, hidden=some)
            x = trace.resid(window.start, at, at + 1).expand(len(some), 1, -1)
            for activations in transformer.blocks(x, range(window.start, layers), edit, past):
                x = activations.output
                yield progress
            after[n, first : first + at_once] = chances(x[:, 0])
        if n:
            yield progress._replace(so_far=found._replace(after=after.copy()))
    return found


def knockout_seconds(model: LoadedModel, groups: int) -> float:
    return model.pace.of_pass(1) * (groups + 16) * model.config.n_layers


@dataclass(frozen=True, eq=False)
class _Hiding(Masking):
    """A run's masks, with more links of its one query cut. Those that it masks itself win."""

    window: range = field(kw_only=True)
    hidden: Tensor = field(kw_only=True)  # [batch, 1, 1, all]

    def links(self, layer: int, first: int, scores: Tensor) -> LinkValues | None:
        own = super().links(layer, first, scores)
        if layer not in self.window:
            return own
        values = own.values if own else scores.new_full((1, 1, 1, 1), FREE)
        return LinkValues(slice(0, 1), values.where(~self.hidden | (values != FREE), 0))
