"""Ablates or patches each head, MLP or token in turn, and measures the change in the metric."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

from torch import Tensor

from headscope.language import Message
from headscope.models.analysis.answer_tokens import TokenSet, format_tokens
from headscope.models.analysis.attribution.batched_runs import Sweep
from headscope.models.analysis.metric import Branch, Metric
from headscope.models.analysis.pairing import Pairing
from headscope.models.core.hooks import Edit
from headscope.models.core.torch_defaults import default_torch_settings
from headscope.models.errors import HeadscopeError, brief, check_type, warn
from headscope.models.heads import mlp_name
from headscope.models.masks import NO_MASKS, HeadSite, Masks, MlpSite, Mode, parse_mode
from headscope.models.runs.loaded import LoadedModel
from headscope.models.runs.masking import Masking
from headscope.models.runs.reuse import reusable_tokens
from headscope.models.runs.same_architecture import check_same_architecture
from headscope.models.runs.trace import Array, Trace
from headscope.models.tokenizers.base import Tokens
from headscope.models.work import Work, finish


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
    if mlps:
        trace.model.config.check_shows_blocks()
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
    each layer's MLP. `by="token"` gives [L, T], for one token's residual entering a layer.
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
    if mlps:
        trace.model.config.check_shows_blocks()
    return finish(patching_sweep(trace, donor, metric, mlps))


def ablation_mode(mode: str, mlps: bool) -> Mode:
    if mlps and parse_mode(mode) is Mode.RULE:
        raise HeadscopeError('An MLP has no rule. With mlps, use the mode "zero" or "mean".')
    return parse_mode(mode)


def check_donor(model: LoadedModel, donor: LoadedModel) -> None:
    check_same_architecture(model, donor)
    if donor.network.device != model.network.device:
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
            tokens=format_tokens(a.labels),
            other_count=len(b),
            other_tokens=format_tokens(b.labels),
        )


def unpaired_sentence(trace: Trace, donor: Trace, position: int) -> str:
    """Returns a sentence naming the tokens up to a position that patching must skip, or ""."""
    a = trace.tokens
    b = donor.tokens
    partners = Pairing(a.ids, b.ids).partners
    if len(a) == len(b) or all(partners.get(n) == n for n in range(position + 1)):
        return ""
    unpaired = tuple(a.labels[n] for n in range(position + 1) if n not in partners)
    if not unpaired:
        paired_in_b = set(partners.values())
        unpaired = tuple(label for n, label in enumerate(b.labels) if n not in paired_in_b)
    return Message(
        "The texts have {count:,} and {other_count:,} tokens, so these are unpaired and are not "
        "patched: {alone}. To patch them too, give both texts the same length.",
        count=len(a),
        other_count=len(b),
        alone=format_tokens(unpaired, 6),
    )


def ablation_sweep(trace: Trace, metric: Metric, mode: Mode, mlps: bool) -> Work[Array]:
    sweep = yield from ablations(trace, metric, mode, mlps)
    return (yield from sweep.effects())


def ablations(trace: Trace, metric: Metric, mode: Mode, mlps: bool) -> Work[Sweep]:
    model = trace.model
    changes = []
    for branch in (yield from metric.branches(trace)):
        # The sweep needs the means or rules of its own mode, and those of the trace's masks.
        all_masked = NO_MASKS.with_heads(model.config.all_heads, mode)
        with_mode = yield from model.masking(branch.trace.tokens, all_masked)
        changes.append(_ablation(branch, mode, with_mode))
    return _component_sweep(trace, metric, changes, mlps, first_changed=0)


def patching_sweep(trace: Trace, donor: Trace, metric: Metric, mlps: bool) -> Work[Array]:
    """Both texts go on with a long answer's own tokens, and those are patched too."""
    pairing = Pairing(trace.tokens.ids, donor.tokens.ids)
    partners = positions_to_patch(trace, donor, metric)
    donor_position = pairing.counterpart(metric.position)
    branches = yield from metric.branches(trace)
    if donor_position is None:
        changes = [_patching(branch, donor, partners) for branch in branches]
    else:
        in_donor = replace(metric, position=donor_position, model=donor.model)
        donors = yield from in_donor.branches(donor)
        changes = []
        for branch, (donor_run, _, donor_stop) in zip(branches, donors, strict=True):
            stem = range(metric.position + 1, branch.stop)
            stem_partners = dict(zip(stem, range(donor_position + 1, donor_stop), strict=True))
            changes.append(_patching(branch, donor_run, partners | stem_partners))
    first_changed = min(partners, default=metric.position)
    return (yield from _component_sweep(trace, metric, changes, mlps, first_changed).effects())


class _Change(NamedTuple):
    """How a sweep changes the heads and the MLPs of one branch."""

    branch: Branch
    heads: Callable[[int], Edit]  # gives the branch's masks, with every head of a layer changed too
    mlp: Callable[[int, Tensor, int], Tensor]  # as `Edit.mlp_output`, for a single text


def _ablation(branch: Branch, mode: Mode, with_mode: Masking) -> _Change:
    own = branch.trace.masking
    config = own.config
    means = with_mode.means or own.means
    rules = with_mode.rules or own.rules
    features = own.described if with_mode.described is None else with_mode.described

    def change_heads(layer: int) -> Edit:
        heads = [head for head in config.all_heads if head[0] == layer]
        return Masking(config, own.masks.with_heads(heads, mode), means, rules, features)

    def change_mlp(layer: int, output: Tensor, first: int) -> Tensor:
        masking = Masking(config, Masks.of({mlp_name(layer): mode}), means)
        return masking.mlp_output(layer, output[None], first)[0]

    return _Change(branch, change_heads, change_mlp)


def _patching(branch: Branch, donor: Trace, partners: dict[int, int]) -> _Change:
    def change_heads(layer: int) -> Edit:
        return branch.trace.masking.then(_Patch(donor, layer, partners))

    def change_mlp(layer: int, output: Tensor, first: int) -> Tensor:
        rows, donor_positions = _rows_to_patch(partners, first)
        output[rows] = donor.mlp_output(layer)[donor_positions]
        return output

    return _Change(branch, change_heads, change_mlp)


def _rows_to_patch(partners: dict[int, int], first: int) -> tuple[list[int], list[int]]:
    """Returns the paired rows of a tensor that begins at token `first`, and their partners."""
    positions = [position for position in partners if position >= first]
    return [position - first for position in positions], [partners[x] for x in positions]


def positions_to_patch(trace: Trace, donor: Trace, metric: Metric) -> dict[int, int]:
    """Maps each paired position to the donor's, from the point where the two runs first differ."""
    first = reusable_tokens(donor.run_key, trace.run_key)
    pairs = zip(*_paired_positions(trace, donor, metric), strict=True)
    return {position: partner for position, partner in pairs if position >= first}


def token_sweep(trace: Trace, donor: Trace, metric: Metric) -> Work[Array]:
    for model in (trace.model, donor.model):
        model.config.check_shows_blocks()
    partners = positions_to_patch(trace, donor, metric)

    def start_batch(branch: Branch, layer: int, positions: list[int]) -> tuple[Tensor, Edit]:
        donor_positions = [partners[position] for position in positions]
        x = branch.input_of(layer).repeat(len(positions), 1, 1)
        x[range(len(positions)), positions] = donor.resid(layer)[donor_positions]
        return x, branch.trace.masking

    columns_by_layer = [list(partners)] * len(trace.layers)
    progress_text = Message("Trying each token")
    starts = {
        branch: partial(start_batch, branch) for branch in (yield from metric.branches(trace))
    }
    first_changed = range(len(trace.tokens))
    return (
        yield from Sweep(metric, progress_text, first_changed, columns_by_layer, starts).effects()
    )


def sweep_seconds(metric: Metric, runs_per_layer: int) -> float:
    """Estimates the seconds that a sweep takes."""
    n_layers = metric.model.config.n_layers
    per_run = metric.model.speed.of_rerun(metric.n_tokens_run, 0, (1 + 1 / n_layers) / 2)
    return per_run * runs_per_layer * n_layers


def _paired_positions(trace: Trace, donor: Trace, metric: Metric) -> tuple[list[int], list[int]]:
    """Returns the trace's paired positions up to the metric's, and their partners in the donor."""
    return Pairing(trace.tokens.ids, donor.tokens.ids).indices(range(metric.position + 1))


@dataclass(frozen=True)
class _Patch(Edit):
    """Takes the context vectors of one layer's heads from the donor."""

    donor: Trace
    layer: int
    partners: dict[int, int]  # each position to patch, with the donor's

    def changes_attention(self, layer: int) -> bool:
        return layer == self.layer

    def context(self, layer: int, context: Tensor, first: int) -> Tensor:
        if layer == self.layer:
            donor_context = self.donor.layers[layer].read(lambda page: page.context)
            rows, donor_positions = _rows_to_patch(self.partners, first)
            context[:, :, rows] = donor_context[:, :, donor_positions]
        return context


@dataclass(frozen=True)
class _OneAtATime(Edit):
    """Widens a batch of one into a copy for each head or MLP, with only that one changed.

    It acts in one layer, after an edit that changes all of that layer's heads. The unchanged values
    come from the trace.
    """

    change_mlp: Callable[[int, Tensor, int], Tensor] | None  # if the batch's last copy is the MLP's
    layer: int
    unchanged: Tensor  # [1, heads, tokens, d_value]
    heads: list[int]

    def changes_attention(self, layer: int) -> bool:
        return layer == self.layer

    def context(self, layer: int, context: Tensor, first: int) -> Tensor:
        if layer != self.layer:
            return context
        n_copies = len(self.heads) + 1 if self.change_mlp else len(self.heads)
        batch = self.unchanged[:, :, first:].repeat(n_copies, 1, 1, 1)
        batch[range(len(self.heads)), self.heads] = context[0, self.heads]
        return batch

    def mlp_output(self, layer: int, output: Tensor, first: int) -> Tensor:
        if layer == self.layer and self.change_mlp:
            output = output.expand(len(self.heads) + 1, -1, -1).clone()
            output[-1] = self.change_mlp(layer, output[-1].clone(), first)
        return output


def _component_sweep(
    trace: Trace, metric: Metric, changes: list[_Change], mlps: bool, first_changed: int
) -> Sweep:
    """Returns the runs in which each head, and perhaps each MLP, is changed alone."""
    config = trace.model.config
    n_columns = config.n_heads + 1 if mlps else config.n_heads
    columns = range(n_columns if config.d_mlp else config.n_heads)

    def start_batch(change: _Change, layer: int, batch: list[int]) -> tuple[Tensor, Edit]:
        run, _, stop = change.branch
        heads = [column for column in batch if column < config.n_heads]
        has_mlp = heads != batch
        unchanged = run.layers[layer].read(lambda page: page.context, 0, stop)
        widen = _OneAtATime(change.mlp if has_mlp else None, layer, unchanged, heads)
        return change.branch.input_of(layer), change.heads(layer).then(widen)

    def is_idle(layer: int, column: int) -> bool:
        if column == config.n_heads:
            return trace.masks.replaces(MlpSite(layer))
        return trace.masks.replaces(HeadSite(layer, column)) or not config.has_head((layer, column))

    columns_by_layer = [
        [column for column in columns if not is_idle(layer, column)]
        for layer in range(config.n_layers)
    ]
    progress_text = Message("Trying each head")
    starts = {change.branch: partial(start_batch, change) for change in changes}
    return Sweep(metric, progress_text, [first_changed] * n_columns, columns_by_layer, starts)
