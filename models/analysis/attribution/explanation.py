"""The links behind an answer as the window shows them, and the real runs that check them."""

from collections import defaultdict
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import torch

from headscope.language import Message
from headscope.models.analysis.answer_tokens import TokenSet
from headscope.models.analysis.attribution.links import (
    PROGRESS_TEXT,
    LinkSearch,
    candidate_links,
    link_effects,
    run_with_muted,
    top_links,
)
from headscope.models.analysis.metric import Metric
from headscope.models.core.torch_defaults import default_torch_settings
from headscope.models.heads import Link
from headscope.models.runs.trace import Array, Trace, as_array
from headscope.models.work import Progress, Work, finish, with_fixed_progress

CLEAR_RISE = 1.02  # of the answer's probability, when a link that works against it is muted
LINKS_PER_REPORT = 3
MIN_LEADING_LINKS = 6
EFFECT_SHARE = 0.9  # of the largest change in probability that any number of the links makes
MIN_CONTRIBUTION = 0.01  # of the answer's probability; a link that takes away less adds nothing


class Explanation(NamedTuple):
    """The links that were found, the most needed first."""

    links: tuple[Link, ...]
    weights: tuple[float, ...]
    choices: int  # how many links there were to choose from


class LinkAblations(NamedTuple):
    """The answer's `target_prob` in real runs. Each entry is NaN until it is measured."""

    alone: Array  # [links] with only link n muted
    together: Array  # [links + 1] with the first n muted
    highest_attention: Array  # [links + 1] a control, with the n links of the highest weight muted

    def n_leading(self, *, against: bool) -> int:
        """Returns how many of the first links make most of the effect, or a few if fewer do."""
        changes = self.together - self.together[0]
        effects = changes if against else -changes
        return max(MIN_LEADING_LINKS, int(np.argmax(effects >= EFFECT_SHARE * effects.max())))

    @property
    def contributions(self) -> Array:
        """[links]: the probability that muting each link takes away, or 0 if that is negligible.

        Other links may stand in for one, so it is the more of alone and after those before it.
        """
        baseline = self.together[0]
        drops: Array = np.fmax(baseline - self.alone, -np.diff(self.together))
        return np.where(drops >= MIN_CONTRIBUTION * baseline, drops, 0)


class Source(NamedTuple):
    """The key token whose links give an answer most, and its `target_prob` with them all muted."""

    key: int
    links: tuple[Link, ...]
    prob: float


@dataclass(frozen=True, eq=False)
class LinkEstimates:
    """Every link's estimated effect on an answer."""

    effects: Array  # [L, H, n, n], up to the token that gives the answer
    largest: float  # among the links that could be chosen


@default_torch_settings()
def answer_chance(
    trace: Trace, target: TokenSet, against: TokenSet | None = None, position: int = -1
) -> float:
    """Returns the target's probability. With `against`, it is that among those two alone."""
    return finish(target_prob(trace, Metric.of(trace, target, against, position)))


def target_prob(trace: Trace, metric: Metric) -> Work[float]:
    """Returns the target's probability. With a rival, it is normalised over just those two."""
    ends = yield from metric.ends(trace)
    return float(metric.read_out(ends).sigmoid() if metric.against else metric.probs(ends)[0])


def explain_answer(
    trace: Trace, metric: Metric, max_links: int, against: bool
) -> Work[Explanation]:
    """Finds the links that help the answer most, or with `against` those that hinder it most.

    It leaves out any link that is estimated to act the other way.
    """
    search = LinkSearch(trace, metric, against=against)
    n_candidates = int(candidate_links(trace, metric.position).sum())

    def snapshot() -> Explanation:
        links = tuple(link for link, effect in search.chosen.items() if effect > 0)[:max_links]
        weights = tuple(
            float(trace.layer_attention(layer, query, query + 1)[head, 0, key])
            for layer, head, query, key in links
        )
        return Explanation(links, weights, n_candidates)

    while len(search.chosen) < min(max_links, n_candidates):
        progress = Progress(PROGRESS_TEXT, len(search.chosen) / max_links)
        yield from with_fixed_progress(search.run_round(), progress)
        yield Progress(PROGRESS_TEXT, len(search.chosen) / max_links, snapshot())
    return snapshot()


def ablate_links(trace: Trace, metric: Metric, links: tuple[Link, ...]) -> Work[LinkAblations]:
    """Mutes each link alone, then the first n together, and as a control the n heaviest links."""
    n_tokens = metric.position + 1
    weights = torch.stack(
        [trace.layer_attention(layer, 0, n_tokens) for layer in range(len(trace.layers))]
    )
    heaviest = list(top_links(weights, candidate_links(trace, metric.position), len(links)))
    del weights
    probs = np.full((3, len(links) + 1), np.nan, np.float32)  # a row for each field of the result
    probs[:, 0] = yield from target_prob(trace, metric)
    last_runs = [trace] * 3  # each row's next run reuses its last

    def snapshot() -> LinkAblations:
        alone, together, control = probs.copy()
        return LinkAblations(alone[1:], together, control)

    for n in range(1, len(links) + 1):
        progress = Progress(Message("Muting the links, to check them"), n / len(links))
        for row, muted_links in enumerate((links[n - 1 : n], links[:n], heaviest[:n])):
            work = run_with_muted(trace, metric, muted_links, last_runs[row])
            last_runs[row] = yield from with_fixed_progress(work, progress)
            probs[row, n] = yield from with_fixed_progress(
                target_prob(last_runs[row], metric), progress
            )
        if n % LINKS_PER_REPORT == 0:
            yield progress._replace(partial_result=snapshot())
    return snapshot()


def source_links(links: tuple[Link, ...], ablations: LinkAblations) -> tuple[Link, ...]:
    """Returns those of the leading links that read the key token which contributes most."""
    by_key: dict[int, dict[Link, float]] = defaultdict(dict)
    leading = links[: ablations.n_leading(against=False)]
    works_against = ablations.alone > CLEAR_RISE * ablations.together[0]
    contributions = ablations.contributions * ~works_against
    for link, contribution in zip(leading, contributions.tolist(), strict=False):
        if contribution:
            by_key[link[3]][link] = contribution
    return tuple(max(by_key.values(), key=lambda each: sum(each.values()), default={}))


def ablate_source(trace: Trace, metric: Metric, links: tuple[Link, ...]) -> Work[Source]:
    muted_run = yield from run_with_muted(trace, metric, links)
    _, _, _, key = links[0]
    return Source(key, links, (yield from target_prob(muted_run, metric)))


def estimate_links(trace: Trace, metric: Metric) -> Work[LinkEstimates]:
    effects = yield from link_effects(trace, metric)
    max_abs_effect = float((effects.abs() * candidate_links(trace, metric.position)).max())
    return LinkEstimates(as_array(effects), max_abs_effect)


def round_seconds(trace: Trace, metric: Metric) -> float:
    """Estimates the seconds for one round: a run, and a backward pass that reruns each block."""
    return 3 * trace.model.speed.of_pass(metric.n_tokens_run + 15)


def check_seconds(trace: Trace, metric: Metric, n_links: int) -> float:
    """Estimates the seconds for the checks. A run starts at its link, so does about a quarter."""
    return 3 * n_links * trace.model.speed.of_rerun(metric.n_tokens_run + 15, 0, 1 / 4)
