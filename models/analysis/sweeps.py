"""Change each head, MLP or token in turn, and see what the metric does.

A layer's trials run as one batch, resumed at that layer, and only the metric is read at the end.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from headscope.models.analysis.metric import Metric, Token, split_of
from headscope.models.analysis.pairing import Pairing
from headscope.models.core.hooks import Edit
from headscope.models.core.usual import usual_torch
from headscope.models.errors import HeadscopeError, brief, warn
from headscope.models.heads import Mode, parse_mode
from headscope.models.limits import BATCH_TOKENS
from headscope.models.runs.masks import Masking
from headscope.models.runs.trace import Array, Trace, as_array
from headscope.models.tokenizers.base import shared_length
from headscope.models.work import Progress, Work, finish


@usual_torch()
def ablation_effects(
    trace: Trace,
    target: Token,
    against: Token | None = None,
    mode: str = "zero",
    position: int = -1,
    *,
    mlps: bool = False,
) -> Array:
    """[L, H] the change in the metric when that head too is masked. Masked heads give 0.

    With `mlps`, one more column has each layer's MLP.
    """
    metric = Metric.of(trace, target, against, position)
    if mlps and parse_mode(mode) is Mode.RULE:
        raise HeadscopeError('An MLP has no rule. With mlps, use the mode "zero" or "mean".')
    return finish(ablation_sweep(trace, metric, parse_mode(mode), mlps))


@usual_torch()
def patching_effects(
    trace: Trace,
    donor: Trace,
    target: Token,
    against: Token | None = None,
    position: int = -1,
    *,
    mlps: bool = False,
    by: str = "head",
) -> Array:
    """[L, H] the change in the metric when that head's context vectors come from `donor`.

    A head that is masked in `trace` stays masked, and gives 0. With `mlps`, one more column has
    each layer's MLP. `by="token"` gives [L, T], for one token's stream as it enters a layer.
    Only tokens that are paired with one of the donor's are patched.
    """
    metric = Metric.of(trace, target, against, position)
    if not isinstance(donor, Trace) or donor.model is not trace.model:
        raise HeadscopeError("The donor must be a trace of the same model.")
    if by not in ("head", "token"):
        raise HeadscopeError(f'Patching is by "head" or by "token", not {brief(by)}.')
    check_patchable(trace, donor)
    warn(unpaired_sentence(trace, donor, metric.position))
    if by == "token":
        return finish(token_sweep(trace, donor, metric))
    return finish(patching_sweep(trace, donor, metric, mlps))


def check_patchable(trace: Trace, donor: Trace) -> None:
    """With only their start in common, two texts have nothing paired that differs."""
    a, b = trace.tokens, donor.tokens
    if len(a) != len(b) and all(n == m for n, m in Pairing(a.ids, b.ids).partners.items()):
        raise HeadscopeError(
            f"Patching needs two texts of the same length, or that end alike. This one has "
            f"{len(a)} tokens ({split_of(a.labels)}) and the other has {len(b)} "
            f"({split_of(b.labels)})."
        )


def unpaired_sentence(trace: Trace, donor: Trace, position: int) -> str:
    """Names the tokens up to a position that patching has to skip, if there are any."""
    a, b = trace.tokens, donor.tokens
    partners = Pairing(a.ids, b.ids).partners
    if len(a) == len(b) or all(partners.get(n) == n for n in range(position + 1)):
        return ""
    alone = tuple(a.labels[n] for n in range(position + 1) if n not in partners)
    alone = alone or tuple(x for n, x in enumerate(b.labels) if n not in set(partners.values()))
    return (
        f"The texts have {len(a):,} and {len(b):,} tokens, so these are unpaired and are not "
        f"patched: {split_of(alone, 6)}. To patch them too, give both texts the same length."
    )


def ablation_sweep(trace: Trace, metric: Metric, mode: Mode, mlps: bool) -> Work[Array]:
    model = trace.model
    masking = yield from model.masking(trace.tokens, dict.fromkeys(model.config.every_head, mode))
    means = (yield from model.means.work()).mlps if mode is Mode.MEAN else None

    def mlp(layer: int, written: Tensor) -> Tensor:
        return torch.zeros_like(written) if means is None else means[layer].expand_as(written)

    return (yield from _part_sweep(trace, metric, masking, mlp if mlps else None))


def patching_sweep(trace: Trace, donor: Trace, metric: Metric, mlps: bool) -> Work[Array]:
    patch = _Patch(donor, *_paired(trace, donor, metric))
    return _part_sweep(trace, metric, patch, patch.mlp if mlps else None)


def worth_patching(trace: Trace, donor: Trace, metric: Metric) -> dict[int, int]:
    """The paired tokens and their partners, but for those before the texts first differ."""
    same = trace.masking.masks == donor.masking.masks
    first = shared_length(trace.tokens.ids, donor.tokens.ids) if same else 0
    return {n: m for n, m in zip(*_paired(trace, donor, metric), strict=True) if n >= first}


def token_sweep(trace: Trace, donor: Trace, metric: Metric) -> Work[Array]:
    partners = worth_patching(trace, donor, metric)

    def start(layer: int, tokens: list[int]) -> tuple[Tensor, Edit]:
        x = trace.stream(layer, 0, metric.position + 1).repeat(len(tokens), 1, 1)
        x[range(len(tokens)), tokens] = donor.stream(layer)[[partners[n] for n in tokens]]
        return x, trace.masking

    trials = [list(partners)] * len(trace.layers)
    return _sweep(trace, metric, "Trying each token", len(trace.tokens), trials, start)


def sweep_seconds(trace: Trace, metric: Metric, trials: int) -> float:
    """About how long a sweep with so many trials in each layer will take."""
    layers = trace.model.config.layers
    return trace.model.pace.of_pass(metric.position + 1) * trials * (layers + 1) / 2


def _paired(trace: Trace, donor: Trace, metric: Metric) -> tuple[list[int], list[int]]:
    return Pairing(trace.tokens.ids, donor.tokens.ids).indices(range(metric.position + 1))


@dataclass(frozen=True)
class _Patch(Edit):
    donor: Trace
    own: list[int]  # the tokens to patch
    theirs: list[int]

    def context(self, layer: int, context: Tensor) -> Tensor:
        given = self.donor.layers[layer].read(lambda page: page.context)
        context[:, :, self.own] = given[:, :, self.theirs]
        return context

    def mlp(self, layer: int, written: Tensor) -> Tensor:
        written[self.own] = self.donor.mlp_output(layer)[self.theirs]
        return written


@dataclass(frozen=True)
class _OneAtATime(Edit):
    """In one layer, widens a batch of one into a copy for each part, with only that part changed.

    The block computes what the change does to all heads, and the trace knows the rest.
    """

    masking: Masking  # for the later layers
    change: Edit
    change_mlp: Callable[[int, Tensor], Tensor] | None  # if the batch's last copy is the MLP's
    layer: int
    unchanged: Tensor  # [1, heads, tokens, value_width]
    heads: list[int]

    def weights(self, layer: int, weights: Tensor) -> Tensor:
        return (self.change if layer == self.layer else self.masking).weights(layer, weights)

    def context(self, layer: int, context: Tensor) -> Tensor:
        if layer != self.layer:
            return self.masking.context(layer, context)
        batch = self.unchanged.repeat(len(self.heads) + bool(self.change_mlp), 1, 1, 1)
        changed = self.change.context(layer, context)
        batch[range(len(self.heads)), self.heads] = changed[0, self.heads]
        return batch

    def mlp_output(self, layer: int, written: Tensor) -> Tensor:
        if layer == self.layer and self.change_mlp:
            written = written.expand(len(self.heads) + 1, -1, -1).clone()
            written[-1] = self.change_mlp(layer, written[-1].clone())
        return written


def _part_sweep(
    trace: Trace, metric: Metric, change: Edit, change_mlp: Callable[[int, Tensor], Tensor] | None
) -> Work[Array]:
    config, count = trace.model.config, metric.position + 1  # later tokens cannot matter
    columns = config.heads + bool(change_mlp)
    parts = range(columns if config.mlp_width else config.heads)

    def start(layer: int, batch: list[int]) -> tuple[Tensor, Edit]:
        heads = [n for n in batch if n < config.heads]
        unchanged = trace.layers[layer].read(lambda page: page.context, 0, count)
        mlp = change_mlp if heads != batch else None
        edit = _OneAtATime(trace.masking, change, mlp, layer, unchanged, heads)
        return trace.stream(layer, 0, count)[None], edit

    masks = trace.masking.masks
    trials = [[n for n in parts if (layer, n) not in masks] for layer in range(config.layers)]
    return _sweep(trace, metric, "Trying each head", columns, trials, start)


def _sweep(
    trace: Trace,
    metric: Metric,
    doing: str,
    columns: int,
    trials: Sequence[list[int]],
    start: Callable[[int, list[int]], tuple[Tensor, Edit]],
) -> Work[Array]:
    """Fills in from the last layer, the quickest, to the first. The rest is NaN until then.

    `trials` has each layer's columns to try, and `start` gives the stream and the edit for some.
    """
    transformer, layers = trace.model.transformer, len(trials)
    effects = np.full((layers, columns), np.nan, np.float32)
    at_once, before = max(1, BATCH_TOKENS // (metric.position + 1)), metric.value(trace)
    done, total = 0, sum(len(each) * (layers - n) for n, each in enumerate(trials)) or 1
    for layer in reversed(range(layers)):
        effects[layer] = 0
        for first in range(0, len(trials[layer]), at_once):
            batch = trials[layer][first : first + at_once]
            x, edit = start(layer, batch)
            for activations in transformer.blocks(x, range(layer, layers), edit):
                x = activations.output  # [batch, tokens, width]
                done += len(batch)
                yield Progress(doing, done / total)
            effects[layer, batch] = as_array(metric.read(x[:, -1])) - before
        if layer:
            yield Progress(doing, done / total, so_far=effects.copy())
    return effects
