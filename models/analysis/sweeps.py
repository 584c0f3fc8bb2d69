"""Change each head in turn, and see what the metric does.

A layer's heads run as one batch, resumed at that layer, and only the metric is read at the end.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from torch import Tensor

from headscope.models.analysis.metric import Metric, Token, split_of
from headscope.models.errors import HeadscopeError
from headscope.models.heads import Mode, parse_mode
from headscope.models.masks import LayerMasks
from headscope.models.steps import Job, Progress, Steps, finish
from headscope.models.tokenizers.base import Tokens
from headscope.models.trace import Array, Trace, as_array
from headscope.models.transformer import Edit

BATCH_TOKENS = 256  # bounds a batch's memory, and how long a keystroke waits behind its block


class Sweep(NamedTuple):
    effects: Array  # fills in from the last layer, the quickest, to the first; NaN until then
    job: Job[Array]


def ablation_effects(
    trace: Trace,
    target: Token,
    against: Token | None = None,
    mode: str = "zero",
    position: int = -1,
) -> Array:
    """[L, H] the change in the metric when that head too is masked. Masked heads give 0."""
    metric = Metric.of(trace, target, against, position)
    return finish(ablation_sweep(trace, metric, parse_mode(mode)).job.steps())


def patching_effects(
    trace: Trace, donor: Trace, target: Token, against: Token | None = None, position: int = -1
) -> Array:
    """[L, H] the change in the metric when that head's context vectors come from `donor`.

    A head that is masked in `trace` stays masked, and gives 0.
    """
    metric = Metric.of(trace, target, against, position)
    return finish(patching_sweep(trace, donor, metric).job.steps())


def ablation_sweep(trace: Trace, metric: Metric, mode: Mode) -> Sweep:
    effects = _unknown(trace)

    def steps() -> Steps[Array]:
        every = dict.fromkeys(np.ndindex(effects.shape), mode)
        masking = yield from trace.model.masking(trace.tokens, every)
        return (yield from _sweep(trace, metric, effects, lambda n: LayerMasks(masking, n)))

    return Sweep(effects, Job(steps))


def patching_sweep(trace: Trace, donor: Trace, metric: Metric) -> Sweep:
    if not isinstance(donor, Trace) or donor.model is not trace.model:
        raise HeadscopeError("The donor must be a trace of the same model.")
    check_same_length(trace.tokens, donor.tokens)
    effects = _unknown(trace)
    return Sweep(effects, Job(lambda: _sweep(trace, metric, effects, lambda n: _Patch(donor, n))))


def check_same_length(tokens: Tokens, donor: Tokens) -> None:
    ours, theirs = (len(each) + each.left_out for each in (tokens, donor))
    if ours != theirs:
        raise HeadscopeError(
            f"Patching needs two texts of the same length. This one has {ours} tokens "
            f"({split_of(tokens.labels)}) and the other has {theirs} ({split_of(donor.labels)})."
        )


def sweep_seconds(trace: Trace, metric: Metric) -> float:
    """About how long a sweep will take."""
    config, count = trace.model.config, metric.position + 1
    blocks = config.heads * config.layers * (config.layers + 1) / 2
    attention = count / (6 * config.width)  # its cost, as a share of the matrices'
    return blocks * count * (1 + attention) * trace.model.seconds_per_token


@dataclass(frozen=True)
class _Patch(Edit):
    donor: Trace
    layer: int

    def context(self, context: Tensor) -> Tensor:
        return self.donor.layers[self.layer].read(lambda page: page.context, 0, context.shape[-2])


@dataclass(frozen=True)
class _OneAtATime(Edit):
    """Widens a batch of one into a copy for each head, with only that head changed.

    The block computes what the change does to all heads, and the trace knows the rest.
    """

    change: Edit
    unchanged: Tensor  # [1, heads, tokens, value_width]
    heads: list[int]

    def weights(self, weights: Tensor) -> Tensor:
        return self.change.weights(weights)

    def context(self, context: Tensor) -> Tensor:
        batch = self.unchanged.repeat(len(self.heads), 1, 1, 1)
        batch[range(len(self.heads)), self.heads] = self.change.context(context)[0, self.heads]
        return batch


def _unknown(trace: Trace) -> Array:
    return np.full((trace.model.config.layers, trace.model.config.heads), np.nan, np.float32)


def _sweep(
    trace: Trace, metric: Metric, effects: Array, change: Callable[[int], Edit]
) -> Steps[Array]:
    transformer, (layers, heads) = trace.model.transformer, effects.shape
    count = metric.position + 1  # later tokens cannot matter
    at_once, before = max(1, BATCH_TOKENS // count), metric.value(trace)
    done, total = 0, heads * layers * (layers + 1) // 2
    for layer in reversed(range(layers)):
        unchanged = trace.layers[layer].read(lambda page: page.context, 0, count)
        row = np.zeros(heads, np.float32)
        live = [head for head in range(heads) if (layer, head) not in trace.masking.masks]
        done += (heads - len(live)) * (layers - layer)
        for first in range(0, len(live), at_once):
            batch = live[first : first + at_once]
            x = trace.stream(layer, 0, count)[None]
            edit: Edit = _OneAtATime(change(layer), unchanged, batch)
            for number in range(layer, layers):
                x = transformer.block(number, x, edit=edit).output  # [batch, tokens, width]
                edit = LayerMasks(trace.masking, number + 1)
                done += len(batch)
                yield Progress("Trying each head", done / total)
            row[batch] = as_array(metric.read(x[:, -1])) - before
        effects[layer] = row
    return effects
