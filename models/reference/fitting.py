"""Fits a rule to every head from the reference text, and judges it on passages held back."""

from typing import Any, NamedTuple, TypeVar

import torch
from torch import Tensor

from headscope.models.errors import HeadscopeError
from headscope.models.heads import Head
from headscope.models.reference import regression
from headscope.models.reference.cache import Cache
from headscope.models.reference.passages import visit
from headscope.models.reference.regression import Fit, Regression, Work
from headscope.models.reference.rule import Rule, overlap
from headscope.models.reference.terms import TERMS, Lexicon, Pairs, measure_terms
from headscope.models.steps import Progress, Steps
from headscope.models.transformer import (
    Transformer,
    attention_weights,
    causal_softmax,
    shared_product,
)

T = TypeVar("T")

HELD_BACK = 4  # every fourth passage
DOING = "Fitting a rule to every head"
OBSERVED, FITTED = 0.3, 0.88  # how much of the work is done after the first two stages


class Verdict(NamedTuple):
    """Each is [layers * heads]."""

    overlap: Tensor
    start_only_overlap: Tensor
    resting: Tensor
    damage: Tensor  # the mean square of the error that the rule writes into the residual stream
    stream: Tensor  # the mean square of that stream


def fit_rules(transformer: Transformer, lexicon: Lexicon, cache: Cache) -> Steps[dict[Head, Rule]]:
    """The safest to replace come first."""
    rows = yield from cache.kept("rules-1", lambda: _fit(transformer, lexicon, cache.passages))
    return {
        divmod(number, transformer.config.heads): Rule(tuple(map(tuple, weights)), *figures)
        for number, weights, *figures in rows
    }


def _fit(transformer: Transformer, lexicon: Lexicon, passages: Tensor) -> Steps[list[Any]]:
    count, length = passages.shape
    measured = torch.zeros(count, len(TERMS), length, length)
    for n, ids in enumerate(passages.tolist()):
        measured[n] = measure_terms(Pairs(lexicon.describe(ids), length))
        yield Progress(DOING, 0)
    held = torch.arange(count) % HELD_BACK == HELD_BACK - 1
    fitted_on, judged_on = measured[~held], measured[held]

    real = yield from _observe(transformer, passages[~held], fitted_on)
    if not real.isfinite().all():
        raise HeadscopeError("This model's numbers overflow on the reference text. Open another.")
    start_only, fit = yield from _regress(Regression(fitted_on, real), length)
    verdict = yield from _judge(transformer, passages[held], judged_on, fit, start_only)

    # A head is safe to replace if its rule fits well, and if what it gets wrong is small. The
    # stream grows from layer to layer, so an error's own size understates early heads, and its size
    # relative to the stream overstates them. This takes the geometric mean of the two.
    risk = (1 - verdict.overlap) * verdict.damage / verdict.stream.sqrt()
    names = [[TERMS[term].name for term in terms] for terms in fit.chosen.tolist()]
    weights = fit.weights.tolist()
    figures = torch.column_stack([*verdict[:3], start_only.weights]).tolist()
    return [
        [n, list(zip(names[n], weights[n], strict=True)), *figures[n]]
        for n in risk.argsort(stable=True).tolist()
    ]


def _observe(transformer: Transformer, passages: Tensor, measured: Tensor) -> Steps[Tensor]:
    """[layers * heads, terms] the average of each term under each head's real attention."""
    config = transformer.config
    sums = torch.zeros(config.layers, config.heads, len(TERMS))
    for rows, layer, activations, done in visit(transformer, passages):
        real = attention_weights(activations.query, activations.key).cpu()
        real[:, :, 0] = 0  # the first query has no choice
        sums[layer] += (real.flatten(2) @ measured[rows].flatten(2).mT).sum(0)
        yield Progress(DOING, done * OBSERVED)
    return sums.flatten(0, 1) / (len(passages) * (passages.shape[1] - 1))


def _regress(problem: Regression, length: int) -> Steps[tuple[Fit, Fit]]:
    """The rule with the start term alone, and the whole rule."""
    done, total = 0, regression.PASSES * (length - 1)

    def reported(work: Work[T]) -> Steps[T]:
        nonlocal done
        while True:
            try:
                next(work)
            except StopIteration as end:
                result: T = end.value
                return result
            done += 1
            yield Progress(DOING, OBSERVED + (FITTED - OBSERVED) * done / total)

    start_only = fit = yield from reported(problem.start_only())
    for _ in range(regression.MOST_TERMS - 1):
        fit = yield from reported(problem.extended(fit))
    return start_only, fit


def _judge(
    transformer: Transformer, passages: Tensor, measured: Tensor, fit: Fit, start_only: Fit
) -> Steps[Verdict]:
    config = transformer.config
    sums = torch.zeros(len(Verdict._fields), config.layers, config.heads)

    def pattern(rules: Fit, layer: int, rows: slice) -> Tensor:
        weights = rules.spread().view(config.layers, config.heads, -1)[layer]
        scores = (weights @ measured[rows].flatten(2)).unflatten(2, measured.shape[2:])
        return causal_softmax(scores).to(transformer.device)  # [passages, heads, queries, keys]

    for rows, layer, activations, done in visit(transformer, passages):
        real, rule = (
            attention_weights(activations.query, activations.key),
            pattern(fit, layer, rows),
        )
        written = shared_product(rule - real, activations.value) @ transformer.outputs(layer).mT
        stream = activations.output[:, 1:].square().sum(-1).mean(-1)
        verdict = Verdict(
            overlap=overlap(real, rule),
            start_only_overlap=overlap(real, pattern(start_only, layer, rows)),
            resting=real[:, :, 1:, 0].mean(-1),
            damage=written.square().sum(-1).mean(-1),
            stream=stream[:, None].expand(-1, config.heads),
        )
        sums[:, layer] += torch.stack(verdict).sum(1).cpu()
        yield Progress(DOING, FITTED + (1 - FITTED) * done)
    return Verdict(*sums.flatten(1) / len(passages))
