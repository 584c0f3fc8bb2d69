"""Hides tokens from the one that gives the answer, in one window of layers after another.

This is attention knockout (Geva, Bastings, Filippova and Globerson 2023). Only that one token has
to be run again, so a window's runs are one batch.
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
from headscope.models.core.network import Start
from headscope.models.core.torch_defaults import default_torch_settings
from headscope.models.errors import HeadscopeError, brief, is_integer
from headscope.models.runs.loaded import LoadedModel
from headscope.models.runs.masking import FREE, LinkValues, Masking
from headscope.models.runs.trace import Array, Trace, as_array
from headscope.models.work import Progress, Work, finish

MAX_BATCH_KEYS = 4096  # each run of a batch has its own copy of the earlier keys


class Knockouts(NamedTuple):
    """The probabilities of the answer and of its rival, with each group of tokens hidden."""

    windows: list[range]  # of layers
    groups: tuple[tuple[int, ...], ...]
    before: Array  # [2]; with no rival, the rival's is 0
    after: Array  # [windows, groups, 2]; NaN where the sweep has not been yet

    @classmethod
    def unknown(cls, n_layers: int, groups: tuple[tuple[int, ...], ...], width: int) -> "Knockouts":
        """Returns a result that is all NaN, for windows that are `width` layers wide."""
        width = min(width, n_layers)
        windows = [range(first, first + width) for first in range(n_layers - width + 1)]
        after = np.full((len(windows), len(groups), 2), np.nan, np.float32)
        return cls(windows, groups, np.full(2, np.nan, np.float32), after)

    @property
    def changes(self) -> Array:
        """Returns [windows, groups]: the change in the answer's probability, minus the rival's."""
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
    network = trace.model.network
    position = metric.position
    n_layers = len(trace.layers)
    past = SharedPrefix(trace, position)
    is_hidden = torch.zeros(
        len(groups), 1, 1, position + 1, dtype=torch.bool, device=network.device
    )
    for n, group in enumerate(groups):
        is_hidden[n, ..., list(group)] = True

    def target_and_rival_probs(residual: Tensor) -> Array:
        probs = network.logits(residual).softmax(-1)
        sides = [probs[:, list(ids)].sum(-1) for ids in (metric.target, metric.against)]
        return as_array(torch.stack(sides, dim=-1))

    result = Knockouts.unknown(n_layers, groups, width)
    result.before[:] = target_and_rival_probs(trace.final_resid(position))[0]
    batch_size = network.batch_size(MAX_BATCH_KEYS, position + 1)
    for n, window in reversed(list(enumerate(result.windows))):
        progress = Progress(Message("Hiding each token"), 1 - (n + 1) / len(result.windows))
        for first in range(0, len(groups), batch_size):
            batch = slice(first, first + batch_size)
            edit = _KnockoutMasking(
                **vars(trace.masking), window=window, is_hidden=is_hidden[batch]
            )
            x = trace.resid(window.start, position, position + 1)
            n_runs = len(edit.is_hidden)
            start = Start(window.start, x.expand(n_runs, 1, -1), past)
            for activations in network.run(trace.id_batch(position + 1, n_runs), edit, start):
                x = activations.output
                yield progress
            result.after[n, batch] = target_and_rival_probs(x[:, 0])
        if n > 0:
            yield progress._replace(partial_result=result._replace(after=result.after.copy()))
    return result


def knockout_seconds(model: LoadedModel, n_groups: int) -> float:
    """Estimates the seconds for a sweep, in a text that has about a token for each group."""
    per_run = model.speed.of_rerun(n_groups + 1, n_past=n_groups)
    return per_run * (n_groups + 16) * model.config.n_layers


@dataclass(frozen=True, eq=False)
class _KnockoutMasking(Masking):
    """A run's masks, with more links of the last query cut. The run's own link masks win."""

    window: range = field(kw_only=True)
    is_hidden: Tensor = field(kw_only=True)  # [batch, 1, 1, all]

    def changes_attention(self, layer: int) -> bool:
        return layer in self.window or super().changes_attention(layer)

    def links(self, layer: int, first: int, scores: Tensor) -> LinkValues | None:
        link_masks = super().links(layer, first, scores)
        if layer not in self.window:
            return link_masks
        values = scores.new_full((len(self.is_hidden), *scores.shape[1:]), FREE)
        if link_masks:
            values[:, :, link_masks.rows] = link_masks.values
        last_row = values[:, :, -1:]
        last_row.masked_fill_(self.is_hidden & (last_row == FREE), 0)
        return LinkValues(slice(None), values)
