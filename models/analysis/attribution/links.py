"""Finds the links that a prediction needs.

Give every link a gate, which passes on the link's own value when open and the head's mean value
when shut. The gradient at the gates estimates all their effects at once. Other heads take over
when one is muted, so links are chosen in rounds, each with the earlier ones muted.
"""

from collections.abc import Sequence
from functools import partial

import numpy as np
import torch
from torch import Tensor

from headscope.language import Message
from headscope.models.analysis.answers import chance_of
from headscope.models.analysis.attribution.slopes import context_slopes, log_odds
from headscope.models.analysis.metric import Metric, TokenSet
from headscope.models.core.torch_defaults import default_torch_settings
from headscope.models.errors import HeadscopeError, brief, is_integer
from headscope.models.heads import Link
from headscope.models.limits import MAX_EXPLAINED_TOKENS
from headscope.models.masks import LinkSite, Masks, Mode
from headscope.models.runs.masking import MUTED
from headscope.models.runs.running import run_work
from headscope.models.runs.trace import Array, Trace, as_array, check_trace
from headscope.models.work import Work, finish

FIRST_ROUNDS = 2, 3, 5  # links; each later round doubles how many there are
DOING = Message("Following the answer back")


class LinkSearch:
    """Chooses links a round at a time: those that help an answer most, or those that hinder it."""

    def __init__(self, trace: Trace, metric: Metric, *, against: bool = False) -> None:
        self.trace = trace
        self.metric = metric
        self._sign = -1 if against else 1
        self.found: dict[Link, float] = {}  # each with its estimate, in the round that chose it
        self._latest = trace
        self._rounds = 0

    @property
    def is_spent(self) -> bool:
        """Whether every link that could be chosen has been."""
        return len(self.found) >= int(open_links(self.trace, self.metric.position).sum())

    def round(self, effects: Tensor | None = None) -> Work[None]:
        """Adds the next round's links. The first round may be given its `effects`."""
        if effects is None:
            self._latest = yield from muted(self.trace, self.metric, list(self.found), self._latest)
            effects = yield from link_effects(self._latest, self.metric)
        size = FIRST_ROUNDS[self._rounds] if self._rounds < len(FIRST_ROUNDS) else len(self.found)
        choices = open_links(self._latest, self.metric.position)
        self.found |= strongest(self._sign * effects, choices, size)
        self._rounds += 1


class NeededLinks:
    """The links that an answer needs. Later rounds are run when their links are first asked for."""

    def __init__(self, trace: Trace, metric: Metric) -> None:
        self._search = LinkSearch(trace, metric)
        effects = finish(link_effects(trace, metric))
        finish(self._search.round(effects))
        later = len(trace.tokens) - metric.position - 1
        self.effects: Array = np.pad(as_array(effects), [(0, 0), (0, 0), (0, later), (0, later)])

    def __repr__(self) -> str:
        metric = self._search.metric
        return f"<The links behind {', '.join(map(metric.model.tokenizer.label, metric.target))}>"

    @default_torch_settings()
    def links(self, n: int) -> list[Link]:
        """Returns n links as (layer, head, query, key), the most needed first."""
        if not is_integer(n) or n < 0:
            raise HeadscopeError(
                "{number} is not a number of links. Give 0 or more.", number=brief(n)
            )
        while len(self._search.found) < n and not self._search.is_spent:
            finish(self._search.round())
        return list(self._search.found)[:n]

    @default_torch_settings()
    def probability(self, n: int) -> float:
        """Returns the target's chance in a real run with the first n links muted."""
        trace = self._search.trace
        metric = self._search.metric
        return chance_of(
            finish(muted(trace, metric, self.links(n))), metric.position, metric.target
        )


@default_torch_settings()
def find_links(
    trace: Trace,
    target: TokenSet | None = None,
    against: TokenSet | None = None,
    position: int = -1,
) -> NeededLinks:
    """Finds the links that the prediction after a position needs. By default that is the top one.

    With `against`, they are the links that the target's lead over that token needs.
    """
    check_trace(trace)
    target = int(trace.logits(position).argmax()) if target is None else target
    metric = Metric.of(trace, target, against, position)
    if set(metric.target) == set(metric.against):
        raise HeadscopeError("The target and its rival are the same token. Change one of them.")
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

    It is an estimate, in the target's log-odds, or in its lead if it has a rival.
    """
    means = yield from trace.model.means.work()
    count = metric.position + 1
    config = trace.model.config
    masking = trace.masking
    slopes = yield from context_slopes(trace, metric.position, partial(_score, metric), DOING)
    effects = slopes[0].new_empty(config.n_layers, config.n_heads, count, count)
    for layer, slope in enumerate(slopes):
        # A head's own mask scales or replaces whatever its links pass on.
        on, off = (masking.context(layer, torch.full_like(slope[None], x), 0) for x in (1, 0))
        values = trace.layers[layer].read(lambda page: page.value[0], 0, count)
        news = values.repeat_interleave(config.heads_per_kv, dim=0) - means.values[layer, :, None]
        effects[layer] = trace.layer_attention(layer, 0, count) * (slope * (on - off)[0] @ news.mT)
    return effects.masked_fill_(_muted_already(trace, count), 0)


def open_links(trace: Trace, position: int) -> Tensor:
    """Returns [L, H, n, n] of bool: the links that may be chosen.

    Those to the first token, where heads rest, and from a token to itself join no two words.
    """
    config = trace.model.config
    count = position + 1
    seen = np.stack([config.scoring(layer).sight(count) == 0 for layer in range(config.n_layers)])
    seen[..., 0] = seen[:, range(count), range(count)] = False
    is_muted = _muted_already(trace, count)
    return torch.from_numpy(seen).to(is_muted.device)[:, None] & ~is_muted


def strongest(values: Tensor, choices: Tensor, count: int) -> dict[Link, float]:
    """Returns the links among `choices` that have the largest values, with those values."""
    best = values.masked_fill(~choices, -torch.inf).flatten().topk(min(count, int(choices.sum())))
    places = np.column_stack(
        np.unravel_index(best.indices.tolist() or np.zeros(0, int), values.shape)
    )
    return dict(zip(map(tuple, places.tolist()), best.values.tolist(), strict=True))


def muted(trace: Trace, metric: Metric, links: Sequence[Link], *similar: Trace) -> Work[Trace]:
    """Runs the text as far as the metric's token with more links muted, reusing `similar` runs."""
    model = trace.model
    more = Masks(frozenset((LinkSite(*link), Mode.MEAN) for link in links))
    tokens = model.tokens_of(trace.tokens.ids[: metric.position + 1])
    return run_work(model, tokens, trace.masks | more, [each.layers for each in (trace, *similar)])


def _score(metric: Metric, resid: Tensor) -> Tensor:
    if metric.against:
        return metric.read(resid)
    return log_odds(metric.model.transformer.logits(resid), metric.target)


def _muted_already(trace: Trace, count: int) -> Tensor:
    config = trace.model.config
    device = trace.model.transformer.device
    found = torch.zeros(
        config.n_layers, config.n_heads, count, count, dtype=torch.bool, device=device
    )
    for layer in range(config.n_layers):
        if links := trace.masking.links(layer, 0, torch.empty(count, count, device=device)):
            found[layer, :, links.rows] = links.values[0] == MUTED
    return found
