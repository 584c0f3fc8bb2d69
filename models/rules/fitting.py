"""Fits a rule to every head from the reference text, and judges it on passages held back."""

from collections import defaultdict
from typing import Any, NamedTuple

import torch
from torch import Tensor

from headscope.models.core import frozen
from headscope.models.core.config import Config
from headscope.models.core.scoring import Scoring, shared_product
from headscope.models.core.transformer import Transformer
from headscope.models.errors import HeadscopeError
from headscope.models.heads import Head
from headscope.models.rules import regression
from headscope.models.rules.cache import Cache
from headscope.models.rules.passages import visit
from headscope.models.rules.regression import Fit, Passes, Regression
from headscope.models.rules.rule import Rule, overlap
from headscope.models.rules.terms import TERMS, Lexicon, Pairs, measure_terms
from headscope.models.work import Progress, Work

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


def fit_rules(transformer: Transformer, lexicon: Lexicon, cache: Cache) -> Work[dict[Head, Rule]]:
    """The safest to replace come first."""
    rows = yield from cache.kept("rules-1", lambda: _fit(transformer, lexicon, cache.passages))
    return {
        divmod(number, transformer.config.heads): Rule(tuple(map(tuple, terms)), *figures)
        for number, terms, *figures in rows
    }


def _fit(transformer: Transformer, lexicon: Lexicon, passages: Tensor) -> Work[list[Any]]:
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
    start_only, fit = yield from _regress(transformer.config, fitted_on, real)
    verdict = yield from _judge(transformer, passages[held], judged_on, fit, start_only)

    # A head is safe to replace if its rule fits well, and if what it gets wrong is small. The
    # stream grows from layer to layer, so an error's own size understates early heads, and its size
    # relative to the stream overstates them. This takes the geometric mean of the two.
    risk = (1 - verdict.overlap) * verdict.damage / verdict.stream.sqrt()
    names = [[TERMS[term].name for term in terms] for terms in fit.chosen.tolist()]
    sizes = fit.coefficients.tolist()
    figures = torch.column_stack([*verdict[:3], start_only.coefficients]).tolist()
    return [
        [n, list(zip(names[n], sizes[n], strict=True)), *figures[n]]
        for n in risk.argsort(stable=True).tolist()
    ]


def _observe(transformer: Transformer, passages: Tensor, measured: Tensor) -> Work[Tensor]:
    """[layers * heads, terms] the average of each term under each head's real attention."""
    config = transformer.config
    sums = torch.zeros(config.layers, config.heads, len(TERMS))
    for rows, layer, activations, done in visit(transformer, passages):
        real = config.scoring(layer).weights(activations.query, activations.key).cpu()
        real[:, :, 0] = 0  # the first query has no choice
        sums[layer] += (real.flatten(2) @ measured[rows].flatten(2).mT).sum(0)
        yield Progress(DOING, done * OBSERVED)
    return sums.flatten(0, 1) / (len(passages) * (passages.shape[1] - 1))


def _regress(config: Config, measured: Tensor, real: Tensor) -> Work[tuple[Fit, Fit]]:
    """The rules with the start term alone, and the whole rules."""
    alike: dict[Scoring, list[int]] = defaultdict(list)  # heads that see the same keys fit together
    for number in range(len(real)):
        alike[config.scoring(number // config.heads)].append(number)
    done, total = 0, len(alike) * regression.PASSES * (measured.shape[-1] - 1)

    def reported(passes: Passes[Fit]) -> Work[Fit]:
        nonlocal done
        while True:
            try:
                next(passes)
            except StopIteration as end:
                result: Fit = end.value
                return result
            done += 1
            yield Progress(DOING, OBSERVED + (FITTED - OBSERVED) * done / total)

    starts, fits = [], []
    for scoring, heads in alike.items():
        problem = Regression(measured, real[heads], scoring)
        fit = yield from reported(problem.start_only())
        starts.append(fit)
        for _ in range(regression.MOST_TERMS - 1):
            fit = yield from reported(problem.extended(fit))
        fits.append(fit)
    order = torch.tensor([number for heads in alike.values() for number in heads]).argsort()
    return _joined(starts, order), _joined(fits, order)


def _joined(fits: list[Fit], order: Tensor) -> Fit:
    return Fit(*(torch.cat(parts)[order] for parts in zip(*fits, strict=True)))


def _judge(
    transformer: Transformer, passages: Tensor, measured: Tensor, fit: Fit, start_only: Fit
) -> Work[Verdict]:
    config = transformer.config
    sums = torch.zeros(len(Verdict._fields), config.layers, config.heads)

    def pattern(rules: Fit, layer: int, rows: slice) -> Tensor:
        sizes = rules.spread().view(config.layers, config.heads, -1)[layer]
        scores = (sizes @ measured[rows].flatten(2)).unflatten(2, measured.shape[2:])
        weights = config.scoring(layer).softmax(scores)  # [passages, heads, queries, keys]
        return weights.to(transformer.device)

    for rows, layer, activations, done in visit(transformer, passages):
        real = config.scoring(layer).weights(activations.query, activations.key)
        rule = pattern(fit, layer, rows)
        written = shared_product(rule - real, activations.value) @ transformer.outputs(layer).mT
        if norm := transformer.parameters.blocks[layer].output_norm:
            together = transformer.joined(layer, activations.context)[:, None]
            written = frozen.through(config, norm, written, together)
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
