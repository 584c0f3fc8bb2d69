"""The links behind an answer as the window shows them, and the real runs that check them."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import torch

from headscope.language import Message
from headscope.models.analysis.answers import chance_of
from headscope.models.analysis.attribution import links as search
from headscope.models.analysis.metric import Metric, TokenSet
from headscope.models.core.torch_defaults import default_torch_settings
from headscope.models.heads import Link
from headscope.models.runs.trace import Array, Trace, as_array
from headscope.models.work import Progress, Work, quietly

REPORT_EVERY = 3  # links


class Explanation(NamedTuple):
    """The links that were found, the most needed first."""

    links: tuple[Link, ...]
    weights: tuple[float, ...]
    choices: int  # how many links there were to choose from


class Checks(NamedTuple):
    """The answer's `standing` in real runs. Entry n of each is NaN until it is measured."""

    alone: Array  # [links] with only link n muted
    together: Array  # [links + 1] with the first n muted
    brightest: Array  # [links + 1] with the n links of the highest weight muted instead


@dataclass(frozen=True, eq=False)
class Estimates:
    """Every link's estimated effect on an answer."""

    effects: Array  # [L, H, n, n], up to the token that gives the answer
    largest: float  # in size, among the links between two words


@default_torch_settings()
def answer_chance(
    trace: Trace, target: TokenSet, against: TokenSet | None = None, position: int = -1
) -> float:
    """Returns the target's probability. With `against`, it is that among those two alone."""
    return standing(trace, Metric.of(trace, target, against, position))


def standing(trace: Trace, metric: Metric) -> float:
    """Returns the answer's chance. With a rival, it is its chance if only those two could come."""
    if not metric.against:
        return chance_of(trace, metric.position, metric.target)
    return float(torch.tensor(metric.value(trace)).sigmoid())


def explain(trace: Trace, metric: Metric, most: int, against: bool) -> Work[Explanation]:
    """Finds up to `most` links, and leaves out any that is estimated to act the other way."""
    found = search.LinkSearch(trace, metric, against=against)
    choices = int(search.open_links(trace, metric.position).sum())

    def so_far() -> Explanation:
        links = tuple(link for link, estimate in found.found.items() if estimate > 0)[:most]
        weights = (trace.layer_attention(n, at, at + 1)[head, 0, key] for n, head, at, key in links)
        return Explanation(links, tuple(map(float, weights)), choices)

    while len(found.found) < min(most, choices):
        yield from quietly(found.round(), Progress(search.DOING, len(found.found) / most))
        yield Progress(search.DOING, len(found.found) / most, so_far())
    return so_far()


def check(trace: Trace, metric: Metric, links: tuple[Link, ...]) -> Work[Checks]:
    """Mutes each link alone, more and more of them, and as many of the brightest as a control."""
    count = metric.position + 1
    weights = torch.stack(
        [trace.layer_attention(layer, 0, count) for layer in range(len(trace.layers))]
    )
    brightest = list(search.strongest(weights, search.open_links(trace, count - 1), len(links)))
    del weights
    chances = np.full((3, len(links) + 1), np.nan, np.float32)
    chances[:, 0] = standing(trace, metric)
    latest = [trace] * 3

    def so_far() -> Checks:
        alone, together, control = chances.copy()
        return Checks(alone[1:], together, control)

    for n in range(1, len(links) + 1):
        progress = Progress(Message("Muting the links, to check them"), n / len(links))
        for row, some in enumerate((links[n - 1 : n], links[:n], brightest[:n])):
            latest[row] = yield from quietly(
                search.muted(trace, metric, some, latest[row]), progress
            )
            chances[row, n] = standing(latest[row], metric)
        if n % REPORT_EVERY == 0:
            yield progress._replace(so_far=so_far())
    return so_far()


def estimates(trace: Trace, metric: Metric) -> Work[Estimates]:
    effects = yield from search.link_effects(trace, metric)
    largest = float((effects.abs() * search.open_links(trace, metric.position)).max())
    return Estimates(as_array(effects), largest)


def round_seconds(trace: Trace, metric: Metric) -> float:
    """Estimates the seconds for one round: a run, and a way back that runs each block again."""
    return 3 * trace.model.pace.of_pass(metric.position + 16)


def check_seconds(trace: Trace, metric: Metric, links: int) -> float:
    """Estimates the seconds for the checks. A run starts at its link, so does about a quarter."""
    return 3 * links * trace.model.pace.of_pass(metric.position + 16) / 4
