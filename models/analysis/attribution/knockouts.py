"""Hides tokens from the one that gives the answer, in one window of layers after another.

This is attention knockout (Geva, Bastings, Filippova and Globerson 2023). Only that one token and
a long answer's own have to be run again, so a window's runs are one batch.
"""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from headscope.language import Message
from headscope.models.analysis.answer_tokens import TokenSet
from headscope.models.analysis.metric import Metric
from headscope.models.analysis.prefix import SharedPrefix
from headscope.models.core.network import Start
from headscope.models.core.torch_defaults import default_torch_settings
from headscope.models.errors import HeadscopeError, brief, is_integer
from headscope.models.runs.loaded import LoadedModel
from headscope.models.runs.masking import FREE, LinkValues, Masking
from headscope.models.runs.trace import Array, Trace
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
    branches = yield from metric.branches(trace)
    n_keys = max(branch.stop for branch in branches)
    is_hidden = torch.zeros(len(groups), 1, n_keys, dtype=torch.bool, device=network.device)
    for n, group in enumerate(groups):
        is_hidden[n, ..., list(group)] = True
    result = Knockouts.unknown(n_layers, groups, width)
    result.before[:] = metric.probs([branch.end for branch in branches]).numpy()
    batch_size = network.batch_size(MAX_BATCH_KEYS, n_keys)
    for n, window in reversed(list(enumerate(result.windows))):
        progress = Progress(Message("Hiding each token"), 1 - (n + 1) / len(result.windows))
        for first in range(0, len(groups), batch_size):
            batch = slice(first, first + batch_size)
            ends = []
            for run, _, stop in branches:
                hidden = is_hidden[batch, :, :stop]
                edit = _KnockoutMasking(
                    **vars(run.masking), window=window, query=position, is_hidden=hidden
                )
                x = run.resid(window.start, position, stop)
                start = Start(window.start, x.expand(len(hidden), -1, -1), past)
                for activations in network.run(run.id_batch(stop, len(hidden)), edit, start):
                    x = activations.output
                    yield progress
                ends.append(x)
            result.after[n, batch] = metric.probs(ends).numpy()
        if n > 0:
            yield progress._replace(partial_result=result._replace(after=result.after.copy()))
    return result


def knockout_seconds(model: LoadedModel, n_groups: int) -> float:
    """Estimates the seconds for a sweep, in a text that has about a token for each group."""
    per_run = model.speed.of_rerun(n_groups + 1, n_past=n_groups)
    return per_run * (n_groups + 16) * model.config.n_layers


@dataclass(frozen=True, eq=False)
class _KnockoutMasking(Masking):
    """A run's masks, with more links of one query cut. The run's own link masks win."""

    window: range = field(kw_only=True)
    query: int = field(kw_only=True)
    is_hidden: Tensor = field(kw_only=True)  # [batch, 1, all]

    def changes_attention(self, layer: int) -> bool:
        return layer in self.window or super().changes_attention(layer)

    def links(self, layer: int, first: int, scores: Tensor) -> LinkValues | None:
        link_masks = super().links(layer, first, scores)
        if layer not in self.window:
            return link_masks
        values = scores.new_full((len(self.is_hidden), *scores.shape[1:]), FREE)
        if link_masks:
            values[:, :, link_masks.rows] = link_masks.values
        row = values[:, :, self.query - first]
        row.masked_fill_(self.is_hidden & (row == FREE), 0)
        return LinkValues(slice(None), values)
