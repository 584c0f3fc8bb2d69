"""Change each head, MLP or token in turn, and see what the metric does.

A layer's trials run as one batch, resumed at that layer, and only the metric is read at the end.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from torch import Tensor

from headscope.language import Message
from headscope.models.analysis.metric import Metric, TokenSet, split_of
from headscope.models.analysis.pairing import Pairing
from headscope.models.core.hooks import Edit
from headscope.models.core.torch_defaults import default_torch_settings
from headscope.models.errors import HeadscopeError, brief, check_type, warn
from headscope.models.heads import mlp_name
from headscope.models.limits import BATCH_TOKENS
from headscope.models.masks import NO_MASKS, HeadSite, Masks, MlpSite, Mode, parse_mode
from headscope.models.runs.alike import check_alike
from headscope.models.runs.loaded import LoadedModel
from headscope.models.runs.masking import Masking
from headscope.models.runs.reuse import reusable_tokens
from headscope.models.runs.trace import Array, Trace, as_array
from headscope.models.tokenizers.base import Tokens
from headscope.models.work import Progress, Work, finish


@default_torch_settings()
def ablation_effects(
    trace: Trace,
    target: TokenSet,
    against: TokenSet | None = None,
    mode: str = "zero",
    position: int = -1,
    *,
    mlps: bool = False,
) -> Array:
    """Returns [L, H]: the change in the metric when each head too is masked. Masked heads give 0.

    A head that only has a strength is tried too. With `mlps`, one more column has each layer's MLP.
    """
    metric = Metric.of(trace, target, against, position)
    return finish(ablation_sweep(trace, metric, ablation_mode(mode, mlps), mlps))


@default_torch_settings()
def patching_effects(
    trace: Trace,
    donor: Trace,
    target: TokenSet,
    against: TokenSet | None = None,
    position: int = -1,
    *,
    mlps: bool = False,
    by: str = "head",
) -> Array:
    """Returns [L, H]: the change in the metric when each head's context vectors are `donor`'s.

    A head that is masked in `trace` stays masked, and gives 0. With `mlps`, one more column has
    each layer's MLP. `by="token"` gives [L, T], for one token's stream as it enters a layer.
    Only tokens that are paired with one of the donor's are patched. The donor may be a run of
    another model that has the same shape and vocabulary.
    """
    metric = Metric.of(trace, target, against, position)
    check_type("donor", donor, Trace, "model.run()")
    check_donor(trace.model, donor.model)
    check_patching_unit(by)
    check_patchable(trace.tokens, donor.tokens)
    warn(unpaired_sentence(trace, donor, metric.position))
    if by == "token":
        return finish(token_sweep(trace, donor, metric))
    return finish(patching_sweep(trace, donor, metric, mlps))


def ablation_mode(mode: str, mlps: bool) -> Mode:
    if mlps and parse_mode(mode) is Mode.RULE:
        raise HeadscopeError('An MLP has no rule. With mlps, use the mode "zero" or "mean".')
    return parse_mode(mode)


def check_donor(model: LoadedModel, donor: LoadedModel) -> None:
    check_alike(model, donor)
    if donor.transformer.device != model.transformer.device:
        raise HeadscopeError("The donor's model is on another device. Load both on one.")


def check_patching_unit(by: str) -> None:
    if by not in ("head", "token"):
        raise HeadscopeError('Patching is by "head" or by "token", not {by}.', by=brief(by))


def check_patchable(a: Tokens, b: Tokens) -> None:
    """Refuses texts of different lengths that share only their start: nothing can be patched."""
    if len(a) != len(b) and all(n == m for n, m in Pairing(a.ids, b.ids).partners.items()):
        raise HeadscopeError(
            "Patching needs two texts of the same length, or that end alike. This one has "
            "{count} tokens ({tokens}) and the other has {other_count} ({other_tokens}).",
            count=len(a),
            tokens=split_of(a.labels),
            other_count=len(b),
            other_tokens=split_of(b.labels),
        )


def unpaired_sentence(trace: Trace, donor: Trace, position: int) -> str:
    """Returns a sentence naming the tokens up to a position that patching must skip, or ""."""
    a = trace.tokens
    b = donor.tokens
    partners = Pairing(a.ids, b.ids).partners
    if len(a) == len(b) or all(partners.get(n) == n for n in range(position + 1)):
        return ""
    alone = tuple(a.labels[n] for n in range(position + 1) if n not in partners)
    alone = alone or tuple(x for n, x in enumerate(b.labels) if n not in set(partners.values()))
    return Message(
        "The texts have {count:,} and {other_count:,} tokens, so these are unpaired and are not "
        "patched: {alone}. To patch them too, give both texts the same length.",
        count=len(a),
        other_count=len(b),
        alone=split_of(alone, 6),
    )


def ablation_sweep(trace: Trace, metric: Metric, mode: Mode, mlps: bool) -> Work[Array]:
    model = trace.model
    heads = trace.model.config.all_heads
    tried = yield from model.masking(trace.tokens, NO_MASKS.with_heads(heads, mode))
    own = trace.masking
    means = tried.means or own.means
    rules = tried.rules or own.rules
    described = own.described if tried.described is None else tried.described

    def change_heads(layer: int) -> Edit:
        in_layer = NO_MASKS.with_heads([head for head in heads if head[0] == layer], mode)
        return Masking(model.config, trace.masks | in_layer, means, rules, described)

    def change_mlp(layer: int, written: Tensor) -> Tensor:
        masking = Masking(model.config, Masks.of({mlp_name(layer): mode}), means)
        return masking.mlp_output(layer, written[None], 0)[0]

    return (yield from _part_sweep(trace, metric, change_heads, change_mlp if mlps else None))


def patching_sweep(trace: Trace, donor: Trace, metric: Metric, mlps: bool) -> Work[Array]:
    own, theirs = _paired(trace, donor, metric)

    def change_heads(layer: int) -> Edit:
        return trace.masking.then(_Patch(donor, layer, own, theirs))

    def change_mlp(layer: int, written: Tensor) -> Tensor:
        written[own] = donor.mlp_output(layer)[theirs]
        return written

    return _part_sweep(trace, metric, change_heads, change_mlp if mlps else None)


def worth_patching(trace: Trace, donor: Trace, metric: Metric) -> dict[int, int]:
    """Maps each paired position to the donor's, from the point where the two runs first differ."""
    first = reusable_tokens(donor.run_key, trace.run_key)
    return {n: m for n, m in zip(*_paired(trace, donor, metric), strict=True) if n >= first}


def token_sweep(trace: Trace, donor: Trace, metric: Metric) -> Work[Array]:
    partners = worth_patching(trace, donor, metric)

    def start(layer: int, tokens: list[int]) -> tuple[Tensor, Edit]:
        x = trace.resid(layer, 0, metric.position + 1).repeat(len(tokens), 1, 1)
        x[range(len(tokens)), tokens] = donor.resid(layer)[[partners[n] for n in tokens]]
        return x, trace.masking

    trials = [list(partners)] * len(trace.layers)
    return _sweep(trace, metric, Message("Trying each token"), len(trace.tokens), trials, start)


def sweep_seconds(metric: Metric, trials: int) -> float:
    """Estimates the seconds that a sweep takes with this many trials in each layer."""
    layers = metric.model.config.n_layers
    return metric.model.pace.of_pass(metric.position + 1) * trials * (layers + 1) / 2


def _paired(trace: Trace, donor: Trace, metric: Metric) -> tuple[list[int], list[int]]:
    return Pairing(trace.tokens.ids, donor.tokens.ids).indices(range(metric.position + 1))


@dataclass(frozen=True)
class _Patch(Edit):
    """Takes the context vectors of one layer's heads from the donor."""

    donor: Trace
    layer: int
    own: list[int]  # the tokens to patch
    theirs: list[int]

    def context(self, layer: int, context: Tensor, first: int) -> Tensor:
        if layer == self.layer:
            given = self.donor.layers[layer].read(lambda page: page.context)
            context[:, :, self.own] = given[:, :, self.theirs]
        return context


@dataclass(frozen=True)
class _OneAtATime(Edit):
    """An edit that widens a batch of one into a copy for each part, with only that part changed.

    It acts in one layer, after an edit that changes all of that layer's heads. The unchanged values
    come from the trace.
    """

    change_mlp: Callable[[int, Tensor], Tensor] | None  # if the batch's last copy is the MLP's
    layer: int
    unchanged: Tensor  # [1, heads, tokens, value_width]
    heads: list[int]

    def context(self, layer: int, context: Tensor, first: int) -> Tensor:
        if layer != self.layer:
            return context
        batch = self.unchanged.repeat(len(self.heads) + bool(self.change_mlp), 1, 1, 1)
        batch[range(len(self.heads)), self.heads] = context[0, self.heads]
        return batch

    def mlp_output(self, layer: int, written: Tensor, first: int) -> Tensor:
        if layer == self.layer and self.change_mlp:
            written = written.expand(len(self.heads) + 1, -1, -1).clone()
            written[-1] = self.change_mlp(layer, written[-1].clone())
        return written


def _part_sweep(
    trace: Trace,
    metric: Metric,
    change_heads: Callable[[int], Edit],
    change_mlp: Callable[[int, Tensor], Tensor] | None,
) -> Work[Array]:
    """Measures the change in the metric when each head, and perhaps each MLP, is changed alone.

    `change_heads` gives the trace's masks, with every head of one layer changed too.
    """
    config = trace.model.config
    count = metric.position + 1  # later tokens cannot matter
    columns = config.n_heads + bool(change_mlp)
    parts = range(columns if config.d_mlp else config.n_heads)

    def start(layer: int, batch: list[int]) -> tuple[Tensor, Edit]:
        heads = [n for n in batch if n < config.n_heads]
        unchanged = trace.layers[layer].read(lambda page: page.context, 0, count)
        mlp = change_mlp if heads != batch else None
        edit = change_heads(layer).then(_OneAtATime(mlp, layer, unchanged, heads))
        return trace.resid(layer, 0, count)[None], edit

    def is_masked(layer: int, part: int) -> bool:
        return trace.masks.replaces(
            HeadSite(layer, part) if part < config.n_heads else MlpSite(layer)
        )

    trials = [[n for n in parts if not is_masked(layer, n)] for layer in range(config.n_layers)]
    return _sweep(trace, metric, Message("Trying each head"), columns, trials, start)


def _sweep(
    trace: Trace,
    metric: Metric,
    doing: str,
    columns: int,
    trials: Sequence[list[int]],
    start: Callable[[int, list[int]], tuple[Tensor, Edit]],
) -> Work[Array]:
    """Runs the trials, and returns [layers, columns]: the change in the metric for each.

    It goes from the last layer, the quickest, to the first. Layers not yet reached are NaN.
    `trials` has each layer's columns to try, and `start` gives the stream and the edit for some.
    """
    transformer = trace.model.transformer
    layers = len(trials)
    effects = np.full((layers, columns), np.nan, np.float32)
    at_once = max(1, BATCH_TOKENS // (metric.position + 1))
    before = metric.value(trace)
    done = 0
    total = sum(len(each) * (layers - n) for n, each in enumerate(trials)) or 1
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
