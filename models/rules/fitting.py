"""Fits a rule to every head from the reference text, and judges it on passages held back."""

from collections import defaultdict
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import torch
from torch import Tensor

from headscope.language import Message
from headscope.models.core.config import Config
from headscope.models.core.scoring import Scoring
from headscope.models.core.transformer import Transformer
from headscope.models.errors import HeadscopeError
from headscope.models.heads import Head
from headscope.models.rules import regression
from headscope.models.rules.cache import MeasurementCache
from headscope.models.rules.controls import Controls
from headscope.models.rules.lexicon import Lexicon
from headscope.models.rules.pace import SpeedEstimate
from headscope.models.rules.passages import LONG, SHORT, Passages, visit
from headscope.models.rules.patterns import Patterns
from headscope.models.rules.regression import Fit, Passes, QueriesAtPosition, Regression
from headscope.models.rules.rule import Overlap, Rule, agreement
from headscope.models.rules.terms import TERMS, measure_passages
from headscope.models.work import Progress, Work

FITTED_ON = (0, 1)  # folds
JUDGED_ON = (3,)  # folds
DOING = Message("Fitting a rule to every head")
OBSERVED = 0.45  # the share of the work that is done after the first stage
FITTED = 0.75  # and after the second
SECONDS_PER_HEAD = 0.04  # of the regression, which does not depend on the model's width

# A few coefficients need few queries, and late ones have the most keys. So each query here stands
# for its neighbours. Past the short passages they count for less, since most texts are short.
QUERIES: dict[int, float] = {
    **dict.fromkeys(range(1, 12), 1),
    **dict.fromkeys(range(13, SHORT, 2), 2),
    **dict.fromkeys(range(SHORT + 3, LONG, 6), 6 * 0.3),
}


class Sample(NamedTuple):
    """The queries that are fitted, in passages of one length."""

    passages: Tensor
    queries: list[int]
    shares: Tensor  # [queries]
    measured: Tensor  # [passages, terms, queries, keys]


def fit_rules(
    transformer: Transformer,
    lexicon: Lexicon,
    cache: MeasurementCache,
    pace: SpeedEstimate,
    findings: Callable[[], Mapping[Head, str]],
) -> Work[dict[Head, Rule]]:
    passages = cache.reference.passages
    heads = transformer.config.all_heads
    tokens = passages.folds(*FITTED_ON, *JUDGED_ON).tokens
    rows = yield from cache.cached(
        "rules-4",
        lambda: _fit(transformer, lexicon, passages),
        lambda: pace.reading(tokens) + SECONDS_PER_HEAD * len(heads),
    )
    found = findings()
    return {
        head: Rule(
            tuple(map(tuple, terms)),
            Overlap(*fit),
            Overlap(*base),
            start,
            passed,
            found.get(head, ""),
        )
        for head, (terms, fit, base, start, passed) in zip(heads, rows, strict=True)
    }


def _fit(transformer: Transformer, lexicon: Lexicon, passages: Passages) -> Work[list[Any]]:
    samples = yield from _samples(lexicon, passages.folds(*FITTED_ON))
    controls = Controls(transformer.config, lexicon, passages.short.shape[1])
    real = yield from _observe(transformer, samples, controls)
    if not real.isfinite().all():
        raise HeadscopeError("This model's numbers overflow on the reference text. Open another.")
    start_only, fit = yield from _regress(transformer.config, samples, real)
    held_back = passages.folds(*JUDGED_ON)
    overlaps = yield from _judge(transformer, lexicon, held_back, controls, fit, start_only)
    terms = [
        [(TERMS[term].name, size) for term, size in zip(*each, strict=True)]
        for each in zip(fit.chosen.tolist(), fit.coefficients.tolist(), strict=True)
    ]
    confirmed = []
    for each in controls.confirm(list(map(dict, terms))):
        confirmed.append(each)
        yield Progress(DOING, 1)
    starts = start_only.coefficients[:, 0].tolist()
    return list(zip(terms, *overlaps, starts, confirmed, strict=True))


def _samples(lexicon: Lexicon, passages: Passages) -> Work[list[Sample]]:
    samples = []
    for ids in filter(len, passages):
        queries = [n for n in QUERIES if n < ids.shape[1]]
        measured = []
        for one in ids.split(1):
            measured.append(measure_passages(lexicon, one)[:, :, queries])
            yield Progress(DOING, 0)
        shares = torch.tensor([float(QUERIES[n]) for n in queries])
        samples.append(Sample(ids, queries, shares, torch.cat(measured)))
    total = sum(len(each.passages) * each.shares.sum() for each in samples)
    return [each._replace(shares=each.shares / total) for each in samples]


def _observe(transformer: Transformer, samples: list[Sample], controls: Controls) -> Work[Tensor]:
    """Returns [layers * heads, terms]: each term's average under each head's real attention."""
    config = transformer.config
    sums = torch.zeros(config.n_layers, config.n_heads, len(TERMS))
    for n, (passages, queries, shares, measured) in enumerate(samples):
        for rows, layer, activations, done in visit(transformer, passages):
            real = config.scoring(layer).weights(activations.query, activations.key).cpu()
            controls.watch(passages[rows], layer, real)
            real = real[:, :, queries] * shares[:, None]
            sums[layer] += (real.flatten(2) @ measured[rows].flatten(2).mT).sum(0)
            yield Progress(DOING, (n + done) / len(samples) * OBSERVED)
    return sums.flatten(0, 1)


def _tables(samples: list[Sample], scoring: Scoring) -> list[QueriesAtPosition]:
    parts = defaultdict(list)
    share = {}
    for sample in samples:
        for n, query in enumerate(sample.queries):
            parts[query].append(sample.measured[:, :, n, scoring.seen(query).start : query + 1])
            share[query] = float(sample.shares[n])
    return [QueriesAtPosition(torch.cat(parts[query]), share[query]) for query in parts]


def _regress(config: Config, samples: list[Sample], real: Tensor) -> Work[tuple[Fit, Fit]]:
    """Fits every head twice: with the start term alone, and with the whole rule."""
    alike: dict[Scoring, list[int]] = defaultdict(list)  # heads that see the same keys fit together
    for number in range(len(real)):
        alike[config.scoring(number // config.n_heads)].append(number)
    done = 0
    total = len(alike) * regression.PASSES * len(samples[-1].queries)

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

    starts = []
    fits = []
    for scoring, heads in alike.items():
        problem = Regression(_tables(samples, scoring), real[heads])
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
    transformer: Transformer, lexicon: Lexicon, passages: Passages, controls: Controls, *fits: Fit
) -> Work[list[list[Overlap]]]:
    """Returns, for each fit, every head's overlap with its real attention on these passages."""
    config = transformer.config
    seen = 0
    queries = 0
    sizes = [fit.spread().view(config.n_layers, config.n_heads, -1) for fit in fits]
    sums = torch.zeros(len(fits), config.n_layers, config.n_heads, 3)
    for ids in passages.batches():
        measured = measure_passages(lexicon, ids)
        for _, layer, activations, done in visit(transformer, ids):
            real = config.scoring(layer).weights(activations.query, activations.key).cpu()
            controls.watch(ids, layer, real)
            for n, each in enumerate(sizes):
                rule = Patterns(config, each, measured).like(layer, real)
                sums[n, layer] += agreement(real[:, :, 1:], rule[:, :, 1:]).sum(0)
            share = (seen + done * ids.numel()) / passages.tokens
            yield Progress(DOING, FITTED + (1 - FITTED) * share)
        seen = seen + ids.numel()
        queries = queries + ids[:, 1:].numel()
    return [[Overlap.of(head, queries) for head in each.flatten(0, 1)] for each in sums]
