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
Steps: TypeAlias = Generator[None, None, T]
"""A computation that yields after each step, so that its caller can report progress."""

MAX_TERMS = 4
RIDGE = 1e-5  # keeps the coefficient of a term that decides everything finite
MAX_STEP_SIZE = 4.0
NEWTON_STEPS = 5
N_SHORTLISTED = 2  # terms that are fitted each time that one is to be added
N_PASSES = NEWTON_STEPS + (MAX_TERMS - 1) * (1 + N_SHORTLISTED * NEWTON_STEPS)  # over the text


class Fit(NamedTuple):
    """Every head's chosen terms, their coefficients, and the loss that they reach."""

    term_indices: Tensor  # [heads, n] into TERMS, the start token's first
    coefficients: Tensor  # [heads, n]
    loss: Tensor  # [heads]

    def spread(self) -> Tensor:
        """Returns [heads, terms]: the coefficients, with 0 for the terms not chosen."""
        return _to_dense(self.term_indices, self.coefficients)


class Moments(NamedTuple):
    """The loss and the terms' moments, averaged over the queries under the rules' own weights."""

    loss: Tensor  # [heads]
    mean: Tensor  # [heads, terms]
    covariance: Tensor  # [heads, n, terms] of the chosen terms with every term
    variance: Tensor  # [heads, terms]


class QueriesAtPosition(NamedTuple):
    """The queries at one position, with only the keys that they see."""

    term_values: Tensor  # [passages, terms, keys]
    share: float  # of each query in the loss; over all queries they sum to 1


class Regression:
    """Fits rules to many heads at once, adding one term at a time."""

    def __init__(self, positions: Sequence[QueriesAtPosition], real_means: Tensor) -> None:
        """Sets up a fit. `real_means` is [heads, terms], averaged under the real attention."""
        self._positions = positions
        self._real_means = real_means

    def start_only(self) -> Steps[Fit]:
        """Fits rules that have only the start token's term."""
        n_heads = len(self._real_means)
        sink_share = self._real_means[:, :1].clamp(1e-6, 1 - 1e-6)
        initial = (sink_share.logit() + 3).clamp(-8, 12)
        return (yield from self._newton(torch.zeros(n_heads, 1, dtype=torch.long), initial))

    def extended(self, fit: Fit) -> Steps[Fit]:
        """Adds one term to each rule: of the few most promising, the one that fits best."""
        moments = yield from self._moments(fit.term_indices, fit.coefficients)
        gains, initial = self._estimate_gains(fit, moments)
        best: Fit | None = None
        for term in gains.topk(N_SHORTLISTED).indices.split(1, dim=1):
            term_indices = torch.cat([fit.term_indices, term], dim=1)
            coefficients = torch.cat([fit.coefficients, initial.gather(1, term)], dim=1)
            candidate = yield from self._newton(term_indices, coefficients)
            best = _best_per_head(candidate, best or candidate)
        assert best
        return best

    def _estimate_gains(self, fit: Fit, moments: Moments) -> tuple[Tensor, Tensor]:
        """Estimates how much each term lowers the loss, and its coefficient: [heads, terms]."""
        betas = torch.linalg.solve(_hessian(fit.term_indices, moments), moments.covariance)
        explained_variance = (moments.covariance * betas).sum(1)  # by the terms already chosen
        unexplained_variance = (moments.variance - explained_variance).clamp(min=0) + RIDGE
        real = self._real_means + 1e-7
        mean = moments.mean + 1e-7
        # Newton's own estimate, gap² / 2 variance, overrates a rare term that draws much weight.
        # Poisson's deviance agrees with it for small gaps, and does not.
        gains = (real * (real / mean).log() - real + mean) * mean / unexplained_variance
        coefficients = ((real / mean).log() * mean / unexplained_variance).clamp(-2, 5)
        return gains.scatter(1, fit.term_indices, -1.0), coefficients

    def _newton(self, term_indices: Tensor, coefficients: Tensor) -> Steps[Fit]:
        best: Fit | None = None
        for _ in range(NEWTON_STEPS):
            moments = yield from self._moments(term_indices, coefficients)
            gaps = (moments.mean - self._real_means).gather(1, term_indices)
            gradient = gaps + RIDGE * coefficients
            step = torch.linalg.solve(_hessian(term_indices, moments), gradient)
            step /= (step.abs().amax(1, keepdim=True) / MAX_STEP_SIZE).clamp(min=1)
            current = Fit(term_indices, coefficients, moments.loss)
            best = _best_per_head(current, best or current)
            has_overshot = (current.loss > best.loss)[:, None]
            coefficients = torch.where(
                has_overshot, (coefficients + best.coefficients) / 2, coefficients - step
            )
        assert best
        return best

    def _moments(self, term_indices: Tensor, coefficients: Tensor) -> Steps[Moments]:
        n_heads, n_chosen = term_indices.shape
        n_terms = len(TERMS)
        dense = _to_dense(term_indices, coefficients)
        loss = torch.zeros(n_heads)
        mean = torch.zeros(n_heads, n_terms)
        variance = torch.zeros(n_heads, n_terms)
        covariance = torch.zeros(n_heads, n_chosen, n_terms)
        for term_values, share in self._positions:
            n_passages = len(term_values)
            flat = term_values.transpose(0, 1).flatten(1)  # [terms, passages * keys]
            scores = (dense @ flat).view(n_heads, n_passages, -1)
            weights = scores.softmax(-1)  # [heads, passages, keys]
            loss += share * scores.logsumexp(-1).sum(1)
            # [heads, passages, terms]
            query_means = (weights.transpose(0, 1) @ term_values.mT).transpose(0, 1)
            mean += share * query_means.sum(1)
            variance += share * (weights.flatten(1) @ flat.square().T - query_means.square().sum(1))
            # [heads, n, passages * keys]
            weighted_chosen = flat[term_indices] * weights.flatten(1)[:, None]
            chosen_means = query_means.gather(2, term_indices[:, None].expand(-1, n_passages, -1))
            covariance += share * (weighted_chosen @ flat.T - chosen_means.mT @ query_means)
            yield
        loss += RIDGE / 2 * coefficients.square().sum(1) - (dense * self._real_means).sum(1)
        return Moments(loss, mean, covariance, variance)


def _to_dense(term_indices: Tensor, coefficients: Tensor) -> Tensor:
    return torch.zeros(len(term_indices), len(TERMS)).scatter_(1, term_indices, coefficients)


def _hessian(term_indices: Tensor, moments: Moments) -> Tensor:
    n_chosen = term_indices.shape[1]
    covariance = moments.covariance.gather(2, term_indices[:, None].expand(-1, n_chosen, -1))
    return covariance + RIDGE * torch.eye(n_chosen)


def _best_per_head(a: Fit, b: Fit) -> Fit:
    a_is_better = (a.loss <= b.loss)[:, None]
    return Fit(
        torch.where(a_is_better, a.term_indices, b.term_indices),
        torch.where(a_is_better, a.coefficients, b.coefficients),
        torch.minimum(a.loss, b.loss),
    )
