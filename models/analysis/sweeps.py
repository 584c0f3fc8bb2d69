"""Change each head in turn, and see what the metric does.

A layer's heads run as one batch, resumed at that layer, and only the metric is read at the end.
"""

from dataclasses import dataclass

import numpy as np
from torch import Tensor

from headscope.models.analysis.metric import Metric, Token, split_of
from headscope.models.core.hooks import Edit
from headscope.models.errors import HeadscopeError
from headscope.models.heads import Mode, parse_mode
from headscope.models.runs.masks import Masking
from headscope.models.runs.trace import Array, Trace, as_array
from headscope.models.tokenizers.base import Tokens
from headscope.models.work import Progress, Work, finish

DOING = "Trying each head"
BATCH_TOKENS = 256  # bounds a batch's memory, and how long a keystroke waits behind its block


def ablation_effects(
    trace: Trace,
    target: Token,
    against: Token | None = None,
    mode: str = "zero",
    position: int = -1,
) -> Array:
    """[L, H] the change in the metric when that head too is masked. Masked heads give 0."""
    metric = Metric.of(trace, target, against, position)
    return finish(ablation_sweep(trace, metric, parse_mode(mode)))


def patching_effects(
    trace: Trace, donor: Trace, target: Token, against: Token | None = None, position: int = -1
) -> Array:
    """[L, H] the change in the metric when that head's context vectors come from `donor`.

    A head that is masked in `trace` stays masked, and gives 0.
    """
    metric = Metric.of(trace, target, against, position)
    return finish(patching_sweep(trace, donor, metric))


def ablation_sweep(trace: Trace, metric: Metric, mode: Mode) -> Work[Array]:
    every = dict.fromkeys(trace.model.config.every_head, mode)
    masking = yield from trace.model.masking(trace.tokens, every)
    return (yield from _sweep(trace, metric, masking))


def patching_sweep(trace: Trace, donor: Trace, metric: Metric) -> Work[Array]:
    if not isinstance(donor, Trace) or donor.model is not trace.model:
        raise HeadscopeError("The donor must be a trace of the same model.")
    check_same_length(trace.tokens, donor.tokens)
    return _sweep(trace, metric, _Patch(donor))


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

    def context(self, layer: int, context: Tensor) -> Tensor:
        return self.donor.layers[layer].read(lambda page: page.context, 0, context.shape[-2])


@dataclass(frozen=True)
class _OneAtATime(Edit):
    """In one layer, widens a batch of one into a copy for each head, with only that head changed.

    The block computes what the change does to all heads, and the trace knows the rest.
    """

    masking: Masking  # for the later layers
    change: Edit
    layer: int
    unchanged: Tensor  # [1, heads, tokens, value_width]
    heads: list[int]

    def weights(self, layer: int, weights: Tensor) -> Tensor:
        return (self.change if layer == self.layer else self.masking).weights(layer, weights)

    def context(self, layer: int, context: Tensor) -> Tensor:
        if layer != self.layer:
            return self.masking.context(layer, context)
        batch = self.unchanged.repeat(len(self.heads), 1, 1, 1)
        changed = self.change.context(layer, context)
        batch[range(len(self.heads)), self.heads] = changed[0, self.heads]
        return batch


def _sweep(trace: Trace, metric: Metric, change: Edit) -> Work[Array]:
    """Fills in from the last layer, the quickest, to the first. The rest is NaN until then."""
    transformer, config = trace.model.transformer, trace.model.config
    layers, heads = config.layers, config.heads
    effects = np.full((layers, heads), np.nan, np.float32)
    count = metric.position + 1  # later tokens cannot matter
    at_once, before = max(1, BATCH_TOKENS // count), metric.value(trace)
    done, total = 0, heads * layers * (layers + 1) // 2
    for layer in reversed(range(layers)):
        unchanged = trace.layers[layer].read(lambda page: page.context, 0, count)
        effects[layer] = 0
        live = [head for head in range(heads) if (layer, head) not in trace.masking.masks]
        done += (heads - len(live)) * (layers - layer)
        for first in range(0, len(live), at_once):
            batch = live[first : first + at_once]
            x = trace.stream(layer, 0, count)[None]
            edit = _OneAtATime(trace.masking, change, layer, unchanged, batch)
            for activations in transformer.blocks(x, range(layer, layers), edit):
                x = activations.output  # [batch, tokens, width]
                done += len(batch)
                yield Progress(DOING, done / total)
            effects[layer, batch] = as_array(metric.read(x[:, -1])) - before
        if layer:
            yield Progress(DOING, done / total, so_far=effects.copy())
    return effects
