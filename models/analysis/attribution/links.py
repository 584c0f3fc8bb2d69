"""Finds the links that a prediction needs.

Give every link a gate, which passes on the link's own value when open and the head's mean value
when shut. The gradient at the gates estimates all their effects at once. Other heads take over
when one is muted, so links are chosen in rounds, each with the earlier ones muted.
"""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from headscope.language import Message
from headscope.models.analysis.answer_tokens import TokenSet
from headscope.models.analysis.attribution.context_gradients import context_gradients
from headscope.models.analysis.metric import Metric, probability_of
from headscope.models.core.scoring import Visibility
from headscope.models.core.torch_defaults import default_torch_settings
from headscope.models.errors import HeadscopeError, brief, is_integer
from headscope.models.heads import Link
from headscope.models.limits import MAX_EXPLAINED_TOKENS
from headscope.models.masks import with_muted
from headscope.models.runs.masking import MUTED
from headscope.models.runs.running import run_work
from headscope.models.runs.trace import Array, Trace, as_array, check_trace
from headscope.models.work import Work, finish

FIRST_ROUND_SIZES = (2, 3, 5)  # links; each later round doubles how many there are
PROGRESS_TEXT = Message("Following the answer back")


class LinkSearch:
    """Chooses links a round at a time: those that help an answer most, or those that hinder it."""

    def __init__(self, trace: Trace, metric: Metric, *, against: bool = False) -> None:
        self.trace = trace
        self.metric = metric
        self._sign = -1 if against else 1
        self.chosen: dict[Link, float] = {}  # each with its estimate, in the round that chose it
        self._last_run = trace
        self._n_rounds = 0

    @property
    def is_exhausted(self) -> bool:
        """Whether every link that could be chosen has been."""
        return len(self.chosen) >= int(candidate_links(self.trace, self.metric.position).sum())

    def run_round(self, effects: Tensor | None = None) -> Work[None]:
        """Adds the next round's links. The first round may be given its `effects`."""
        if effects is None:
            self._last_run = yield from run_with_muted(
                self.trace, self.metric, list(self.chosen), self._last_run
            )
            effects = yield from link_effects(self._last_run, self.metric)
        if self._n_rounds < len(FIRST_ROUND_SIZES):
            size = FIRST_ROUND_SIZES[self._n_rounds]
        else:
            size = len(self.chosen)
        candidates = candidate_links(self._last_run, self.metric.position)
        self.chosen |= top_links(self._sign * effects, candidates, size)
        self._n_rounds += 1


class NeededLinks:
    """The links that an answer needs. Later rounds are run when their links are first asked for."""

    def __init__(self, trace: Trace, metric: Metric) -> None:
        self._search = LinkSearch(trace, metric)
        effects = finish(link_effects(trace, metric))
        finish(self._search.run_round(effects))
        n_later = len(trace.tokens) - metric.position - 1
        padding = [(0, 0), (0, 0), (0, n_later), (0, n_later)]
        self.effects: Array = np.pad(as_array(effects), padding)

    def __repr__(self) -> str:
        metric = self._search.metric
        return f"<The links behind {metric.model.tokenizer.answers_label(metric.target)}>"

    @default_torch_settings()
    def links(self, n: int) -> list[Link]:
        """Returns n links as (layer, head, query, key), the most needed first."""
        if not is_integer(n) or n < 0:
            raise HeadscopeError(
                "{number} is not a number of links. Give 0 or more.", number=brief(n)
            )
        while len(self._search.chosen) < n and not self._search.is_exhausted:
            finish(self._search.run_round())
        return list(self._search.chosen)[:n]

    @default_torch_settings()
    def probability(self, n: int) -> float:
        """Returns the target's probability in a real run with the first n links muted."""
        trace = self._search.trace
        metric = self._search.metric
        muted_run = finish(run_with_muted(trace, metric, self.links(n)))
        return finish(probability_of(muted_run, metric.position, metric.target))


@default_torch_settings()
def find_links(
    trace: Trace,
    target: TokenSet | None = None,
    against: TokenSet | None = None,
    position: int = -1,
) -> NeededLinks:
    """Finds the links that the prediction after a position needs. By default that is the top one.

    With `against`, they are the links that the target's logit difference to that token needs.
    """
    check_trace(trace)
    if target is None:
        target = int(trace.logits(position).argmax())
    metric = Metric.of(trace, target, against, position)
    if set(metric.target) == set(metric.against):
        raise HeadscopeError("The target and its rival are the same. Change one of them.")
    check_explainable(metric.position)
    return NeededLinks(trace, metric)


def check_explainable(position: int) -> None:
    if position >= MAX_EXPLAINED_TOKENS:
        raise HeadscopeError(
            "An answer can be explained from up to {max_explained_tokens} tokens, and this "
            "one follows {count:,}. Shorten the text.",
            max_explained_tokens=MAX_EXPLAINED_TOKENS,
            count=position + 1,
        )


def link_effects(trace: Trace, metric: Metric) -> Work[Tensor]:
    """Returns [L, H, n, n] up to the metric's token: what muting each link would take away.

    It is an estimate, in the target's log-odds, or in the logit difference if it has a rival.
    """
    means = yield from trace.model.means.work()
    n_tokens = metric.position + 1
    config = trace.model.config
    score = metric.read_out if metric.against else metric.log_odds
    branches = yield from metric.branches(trace)
    gradients = yield from context_gradients(branches, score, PROGRESS_TEXT)
    effects = gradients[0].new_empty(config.n_layers, config.n_heads, n_tokens, n_tokens)
    for layer, gradient in enumerate(gradients):
        # A head's own mask scales or replaces whatever its links pass on.
        masked_ones = trace.masking.context(layer, torch.ones_like(gradient[None]), 0)
        masked_zeros = trace.masking.context(layer, torch.zeros_like(gradient[None]), 0)
        mask_scale = (masked_ones - masked_zeros)[0]
        values = trace.layers[layer].read(lambda page: page.value[0], 0, n_tokens)
        values = values.repeat_interleave(config.heads_per_kv, dim=0)
        weights = trace.layer_attention(layer, 0, n_tokens)
        effects[layer] = muting_effects(weights, values, means.values[layer], gradient * mask_scale)
    return effects.masked_fill_(_already_muted(trace, n_tokens), 0)


def muting_effects(
    weights: Tensor, values: Tensor, mean_values: Tensor, context_grad: Tensor
) -> Tensor:
    """Returns [..., heads, queries, keys]: the gradient at the gate of each of a layer's links."""
    return weights * (context_grad @ (values - mean_values[:, None]).mT)


def candidate_links(trace: Trace, position: int) -> Tensor:
    """Returns [L, H, n, n] of bool: the links that may be chosen.

    Those to the first token, which is the attention sink, and from a token to itself are left out,
    since they join no two words.
    """
    config = trace.model.config
    n_tokens = position + 1
    visibility = [trace.scoring(layer).visibility(n_tokens) for layer in range(config.n_layers)]
    is_allowed = np.stack(visibility) == Visibility.SEEN
    is_allowed[..., 0] = False
    is_allowed[:, range(n_tokens), range(n_tokens)] = False
    is_muted = _already_muted(trace, n_tokens)
    is_head = torch.tensor(list(map(config.has_head, config.all_heads))).view(config.n_layers, -1)
    is_link = torch.from_numpy(is_allowed)[:, None] & is_head[..., None, None]
    return is_link.to(is_muted.device) & ~is_muted


def top_links(values: Tensor, candidates: Tensor, count: int) -> dict[Link, float]:
    """Returns the links among `candidates` that have the largest values, with those values.

    Of equal ones the earlier comes first, where `topk` alone would differ from device to device.
    """
    count = min(count, int(candidates.sum()))
    if not count:
        return {}
    least = values[candidates].topk(count).values[-1]
    is_top = candidates & ~(values < least)  # which keeps NaN, as `topk` does
    top, order = values[is_top].sort(descending=True, stable=True)
    links = map(tuple, is_top.nonzero()[order[:count]].tolist())
    return dict(zip(links, top[:count].tolist(), strict=True))


def run_with_muted(
    trace: Trace, metric: Metric, links: Sequence[Link], *similar: Trace
) -> Work[Trace]:
    """Runs the text as far as the metric's token with more links muted, reusing `similar` runs."""
    model = trace.model
    tokens = model.tokens_of(trace.tokens.ids[: metric.position + 1])
    reusable = [run.layers for run in (trace, *similar)]
    return run_work(model, tokens, with_muted(trace.masks, links), reusable)


def _already_muted(trace: Trace, n_tokens: int) -> Tensor:
    """Returns [L, H, n, n] of bool: the links that the trace's own masks mute."""
    config = trace.model.config
    device = trace.model.network.device
    is_muted = torch.zeros(
        config.n_layers, config.n_heads, n_tokens, n_tokens, dtype=torch.bool, device=device
    )
    for layer in range(config.n_layers):
        if links := trace.masking.links(layer, 0, torch.empty(n_tokens, n_tokens, device=device)):
            is_muted[layer, :, links.rows] = links.values[0] == MUTED
    return is_muted
