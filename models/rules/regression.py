"""Softmax regression of every head's attention on the terms, all heads at once.

The loss is cross-entropy. It is convex, and it depends on the real attention only through the
average of each term under it, so Newton's method needs a few steps and no stored patterns.
"""

from collections.abc import Generator, Sequence
from typing import NamedTuple, TypeAlias, TypeVar

import torch
from torch import Tensor

from headscope.models.rules.terms import TERMS

T = TypeVar("T")
Passes: TypeAlias = Generator[None, None, T]

MOST_TERMS = 4
RIDGE = 1e-5  # keeps the coefficient of a term that decides everything finite
LONGEST_STEP = 4.0
NEWTON_STEPS = 5
SHORTLIST = 2
PASSES = NEWTON_STEPS + (MOST_TERMS - 1) * (1 + SHORTLIST * NEWTON_STEPS)  # over the text, in all


class Fit(NamedTuple):
    """Every head's chosen terms, their coefficients, and the loss that they reach."""

    chosen: Tensor  # [heads, n] term numbers, the start token's first
    coefficients: Tensor  # [heads, n]
    loss: Tensor  # [heads]

    def spread(self) -> Tensor:
        """Returns [heads, terms]: the coefficients, with 0 for the terms not chosen."""
        return _spread(self.chosen, self.coefficients)


class Moments(NamedTuple):
    """The loss and the terms' moments, averaged over the queries under the rules' own weights."""

    loss: Tensor  # [heads]
    mean: Tensor  # [heads, terms]
    covariance: Tensor  # [heads, n, terms] of the chosen terms with every term
    variance: Tensor  # [heads, terms]


class QueriesAtPosition(NamedTuple):
    """The queries at one position, with only the keys that they see."""

    measured: Tensor  # [passages, terms, keys]
    share: float  # of each query in the loss; over all queries they sum to 1


class Regression:
    """Fits rules to many heads at once, adding one term at a time."""

    def __init__(self, tables: Sequence[QueriesAtPosition], real: Tensor) -> None:
        """Sets up a fit. `real` is [heads, terms]: each term's average under the real attention."""
        self._tables = tables
        self._real = real

    def start_only(self) -> Passes[Fit]:
        heads = len(self._real)
        share = self._real[:, :1].clamp(1e-6, 1 - 1e-6)
        guess = (share.logit() + 3).clamp(-8, 12)
        return (yield from self._newton(torch.zeros(heads, 1, dtype=torch.long), guess))

    def extended(self, fit: Fit) -> Passes[Fit]:
        """Adds one term to each rule: of the few most promising, the one that fits best."""
        gains, guesses = self._promise(
            fit, (yield from self._moments(fit.chosen, fit.coefficients))
        )
        best: Fit | None = None
        for term in gains.topk(SHORTLIST).indices.split(1, dim=1):
            chosen = torch.cat([fit.chosen, term], dim=1)
            coefficients = torch.cat([fit.coefficients, guesses.gather(1, term)], dim=1)
            trial = yield from self._newton(chosen, coefficients)
            best = _better(trial, best or trial)
        assert best
        return best

    def _promise(self, fit: Fit, moments: Moments) -> tuple[Tensor, Tensor]:
        """Estimates how much each term lowers the loss, and its coefficient: [heads, terms]."""
        explained = torch.linalg.solve(_hessian(fit.chosen, moments), moments.covariance)
        fresh = (moments.variance - (moments.covariance * explained).sum(1)).clamp(min=0) + RIDGE
        real = self._real + 1e-7
        mean = moments.mean + 1e-7
        # Newton's own estimate, gap² / 2 variance, overrates a rare term that draws much weight.
        # Poisson's deviance agrees with it for small gaps, and does not.
        gains = (real * (real / mean).log() - real + mean) * mean / fresh
        guesses = ((real / mean).log() * mean / fresh).clamp(-2, 5)
        return gains.scatter(1, fit.chosen, -1.0), guesses

    def _newton(self, chosen: Tensor, coefficients: Tensor) -> Passes[Fit]:
        best: Fit | None = None
        for _ in range(NEWTON_STEPS):
            moments = yield from self._moments(chosen, coefficients)
            gradient = (moments.mean - self._real).gather(1, chosen) + RIDGE * coefficients
            step = torch.linalg.solve(_hessian(chosen, moments), gradient)
            step /= (step.abs().amax(1, keepdim=True) / LONGEST_STEP).clamp(min=1)
            trial = Fit(chosen, coefficients, moments.loss)
            best = _better(trial, best or trial)
            overshot = (trial.loss > best.loss)[:, None]
            coefficients = torch.where(
                overshot, (coefficients + best.coefficients) / 2, coefficients - step
            )
        assert best
        return best

    def _moments(self, chosen: Tensor, coefficients: Tensor) -> Passes[Moments]:
        (heads, count) = chosen.shape
        terms = len(TERMS)
        spread = _spread(chosen, coefficients)
        loss = torch.zeros(heads)
        mean = torch.zeros(heads, terms)
        variance = torch.zeros(heads, terms)
        covariance = torch.zeros(heads, count, terms)
        for table, share in self._tables:
            flat = table.transpose(0, 1).flatten(1)  # [terms, passages * keys]
            scores = (spread @ flat).view(heads, len(table), -1)
            rule = scores.softmax(-1)  # [heads, passages, keys]
            loss += share * scores.logsumexp(-1).sum(1)
            each = (rule.transpose(0, 1) @ table.mT).transpose(0, 1)  # [heads, passages, terms]
            mean += share * each.sum(1)
            variance += share * (rule.flatten(1) @ flat.square().T - each.square().sum(1))
            own = flat[chosen] * rule.flatten(1)[:, None]  # [heads, n, passages * keys]
            own_means = each.gather(2, chosen[:, None].expand(-1, len(table), -1))
            covariance += share * (own @ flat.T - own_means.mT @ each)
            yield
        loss += RIDGE / 2 * coefficients.square().sum(1) - (spread * self._real).sum(1)
        return Moments(loss, mean, covariance, variance)


def _spread(chosen: Tensor, coefficients: Tensor) -> Tensor:
    return torch.zeros(len(chosen), len(TERMS)).scatter_(1, chosen, coefficients)


def _hessian(chosen: Tensor, moments: Moments) -> Tensor:
    count = chosen.shape[1]
    own = moments.covariance.gather(2, chosen[:, None].expand(-1, count, -1))
    return own + RIDGE * torch.eye(count)


def _better(a: Fit, b: Fit) -> Fit:
    wins = a.loss <= b.loss
    return Fit(
        torch.where(wins[:, None], a.chosen, b.chosen),
        torch.where(wins[:, None], a.coefficients, b.coefficients),
        torch.minimum(a.loss, b.loss),
    )
