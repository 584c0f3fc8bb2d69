"""Fits a rule to every head from the reference text, and evaluates it on held-out passages."""

from collections import defaultdict
from collections.abc import Callable, Mapping
from typing import NamedTuple

import torch
from torch import Tensor

from headscope.language import Message
from headscope.models.core.config import Config
from headscope.models.core.network import Network
from headscope.models.core.scoring import Scoring
from headscope.models.errors import HeadscopeError
from headscope.models.heads import Head
from headscope.models.rules import regression
from headscope.models.rules.cache import MeasurementCache
from headscope.models.rules.controls import Confirmed, TermControls
from headscope.models.rules.lexicon import Lexicon
from headscope.models.rules.passages import LONG_LENGTH, SHORT, Passages, run_passages
from headscope.models.rules.patterns import RulePatterns
from headscope.models.rules.regression import Fit, QueriesAtPosition, Regression, Steps
from headscope.models.rules.rule import Overlap, Rule, overlap_sums
from headscope.models.rules.speed import SpeedEstimate
from headscope.models.rules.terms import TERMS, measure_passages
from headscope.models.work import Progress, Work

RULES_NAME = "rules-4"  # of the measurement
TRAIN_FOLDS = (0, 1)
TEST_FOLDS = (3,)
PROGRESS_TEXT = Message("Fitting a rule to every head")
PROGRESS_AFTER_PASS = 0.45  # the share of the work that is done once the training folds have run
PROGRESS_AFTER_REGRESSION = 0.75
SECONDS_PER_HEAD = 0.04  # of the regression, which does not depend on d_model

# A few coefficients need few queries, and late ones have the most keys. So each query here stands
# for its neighbours. Past the short passages they count for less, since most texts are short.
QUERY_WEIGHTS: dict[int, float] = {
    **dict.fromkeys(range(1, 12), 1),
    **dict.fromkeys(range(13, SHORT, 2), 2),
    **dict.fromkeys(range(SHORT + 3, LONG_LENGTH, 6), 6 * 0.3),
}


class Sample(NamedTuple):
    """The queries that are fitted, in passages of one length."""

    passages: Tensor
    queries: list[int]
    shares: Tensor  # [queries] of the loss
    term_values: Tensor  # [passages, terms, queries, keys]


class _CachedRule(NamedTuple):
    """One head's rule as it is cached. In JSON it is a list, so the fields keep this order."""

    coefficients: list[tuple[str, float]]
    fit: Overlap
    baseline: Overlap
    start_only_coefficient: float
    confirmed: Confirmed


def fit_rules(
    network: Network,
    lexicon: Lexicon,
    cache: MeasurementCache,
    speed: SpeedEstimate,
    findings: Callable[[], Mapping[Head, str]],
) -> Work[dict[Head, Rule]]:
    passages = cache.reference.passages
    heads = network.config.all_heads
    n_tokens = passages.folds(*TRAIN_FOLDS, *TEST_FOLDS).n_tokens
    rows = yield from cache.cached(
        RULES_NAME,
        lambda: _fit(network, lexicon, passages),
        lambda: speed.corpus_seconds(n_tokens) + SECONDS_PER_HEAD * len(heads),
    )
    finding_by_head = findings()
    rules = {}
    for head, row in zip(heads, rows, strict=True):
        cached = _CachedRule(*row)  # its tuples may have become lists
        rules[head] = Rule(
            tuple((name, coefficient) for name, coefficient in cached.coefficients),
            Overlap(*cached.fit),
            Overlap(*cached.baseline),
            cached.start_only_coefficient,
            cached.confirmed,
            finding_by_head.get(head, ""),
        )
    return rules


def _fit(network: Network, lexicon: Lexicon, passages: Passages) -> Work[list[_CachedRule]]:
    samples = yield from _samples(lexicon, passages.folds(*TRAIN_FOLDS))
    controls = TermControls(network.config, lexicon, passages.short.shape[1])
    real_means = yield from _real_term_means(network, samples, controls)
    if not real_means.isfinite().all():
        raise HeadscopeError("This model's numbers overflow on the reference text. Open another.")
    start_only, fit = yield from _regress(network.config, samples, real_means)
    held_out = passages.folds(*TEST_FOLDS)
    overlaps, baselines = yield from _evaluate(
        network, lexicon, held_out, controls, fit, start_only
    )
    named_coefficients = [
        [(TERMS[term].name, value) for term, value in zip(terms, values, strict=True)]
        for terms, values in zip(fit.term_indices.tolist(), fit.coefficients.tolist(), strict=True)
    ]
    confirmed = []
    for head_confirmed in controls.confirm([dict(pairs) for pairs in named_coefficients]):
        confirmed.append(head_confirmed)
        yield Progress(PROGRESS_TEXT, 1)
    start_coefficients = start_only.coefficients[:, 0].tolist()
    rows = zip(named_coefficients, overlaps, baselines, start_coefficients, confirmed, strict=True)
    return [_CachedRule(*row) for row in rows]


def _samples(lexicon: Lexicon, passages: Passages) -> Work[list[Sample]]:
    """Returns a sample of the short passages, and one of the long ones if there are any."""
    samples = []
    for ids in (passages.short, passages.long):
        if len(ids) == 0:
            continue
        queries = [query for query in QUERY_WEIGHTS if query < ids.shape[1]]
        term_values = []
        for passage in ids.split(1):
            term_values.append(measure_passages(lexicon, passage)[:, :, queries])
            yield Progress(PROGRESS_TEXT, 0)
        shares = torch.tensor([float(QUERY_WEIGHTS[query]) for query in queries])
        samples.append(Sample(ids, queries, shares, torch.cat(term_values)))
    total = sum(len(sample.passages) * sample.shares.sum() for sample in samples)
    return [sample._replace(shares=sample.shares / total) for sample in samples]


def _real_term_means(
    network: Network, samples: list[Sample], controls: TermControls
) -> Work[Tensor]:
    """Returns [layers * heads, terms]: each term's average under each head's real attention."""
    config = network.config
    sums = torch.zeros(config.n_layers, config.n_heads, len(TERMS))
    for n, (passages, queries, shares, term_values) in enumerate(samples):
        for rows, layer, activations, fraction in run_passages(network, passages):
            weights = network.unedited_weights(layer, activations).cpu()
            controls.record(passages[rows], layer, weights)
            weights = weights[:, :, queries] * shares[:, None]
            sums[layer] += (weights.flatten(2) @ term_values[rows].flatten(2).mT).sum(0)
            yield Progress(PROGRESS_TEXT, (n + fraction) / len(samples) * PROGRESS_AFTER_PASS)
    return sums.flatten(0, 1)


def _group_by_position(samples: list[Sample], scoring: Scoring) -> list[QueriesAtPosition]:
    values_by_query = defaultdict(list)
    share_by_query = {}
    for sample in samples:
        for n, query in enumerate(sample.queries):
            visible_keys = slice(scoring.visible_keys(query)[0], query + 1)
            values_by_query[query].append(sample.term_values[:, :, n, visible_keys])
            share_by_query[query] = float(sample.shares[n])
    return [
        QueriesAtPosition(torch.cat(values), share_by_query[query])
        for query, values in values_by_query.items()
    ]


def _regress(config: Config, samples: list[Sample], real_means: Tensor) -> Work[tuple[Fit, Fit]]:
    """Fits every head twice: with the start term alone, and with the whole rule."""
    # Heads that see the same keys are fitted together.
    heads_by_scoring: dict[Scoring, list[int]] = defaultdict(list)
    for index in range(len(real_means)):
        heads_by_scoring[config.scoring(index // config.n_heads)].append(index)
    steps_done = 0
    n_steps = len(heads_by_scoring) * regression.N_PASSES * len(samples[-1].queries)

    def with_progress(steps: Steps[Fit]) -> Work[Fit]:
        nonlocal steps_done
        while True:
            try:
                next(steps)
            except StopIteration as end:
                result: Fit = end.value
                return result
            steps_done += 1
            gained = (PROGRESS_AFTER_REGRESSION - PROGRESS_AFTER_PASS) * steps_done / n_steps
            yield Progress(PROGRESS_TEXT, PROGRESS_AFTER_PASS + gained)

    start_only_fits = []
    full_fits = []
    for scoring, heads in heads_by_scoring.items():
        problem = Regression(_group_by_position(samples, scoring), real_means[heads])
        fit = yield from with_progress(problem.start_only())
        start_only_fits.append(fit)
        for _ in range(regression.MAX_TERMS - 1):
            fit = yield from with_progress(problem.extended(fit))
        full_fits.append(fit)
    fitted_heads = [index for heads in heads_by_scoring.values() for index in heads]
    order = torch.tensor(fitted_heads).argsort()
    return _concatenate(start_only_fits, order), _concatenate(full_fits, order)


def _concatenate(fits: list[Fit], order: Tensor) -> Fit:
    return Fit(
        torch.cat([fit.term_indices for fit in fits])[order],
        torch.cat([fit.coefficients for fit in fits])[order],
        torch.cat([fit.loss for fit in fits])[order],
    )


def _evaluate(
    network: Network,
    lexicon: Lexicon,
    passages: Passages,
    controls: TermControls,
    *fits: Fit,
) -> Work[list[list[Overlap]]]:
    """Returns, for each fit, every head's overlap with its real attention on these passages."""
    config = network.config
    tokens_done = 0
    n_queries = 0
    coefficients_by_fit = [fit.spread().view(config.n_layers, config.n_heads, -1) for fit in fits]
    sums = torch.zeros(len(fits), config.n_layers, config.n_heads, 3)
    for ids in passages.batches():
        term_values = measure_passages(lexicon, ids)
        for _, layer, activations, fraction in run_passages(network, ids):
            real = network.unedited_weights(layer, activations).cpu()
            controls.record(ids, layer, real)
            for n, coefficients in enumerate(coefficients_by_fit):
                predicted = RulePatterns(config, coefficients, term_values).like(layer, real)
                sums[n, layer] += overlap_sums(real[:, :, 1:], predicted[:, :, 1:]).sum(0)
            share = (tokens_done + fraction * ids.numel()) / passages.n_tokens
            gained = (1 - PROGRESS_AFTER_REGRESSION) * share
            yield Progress(PROGRESS_TEXT, PROGRESS_AFTER_REGRESSION + gained)
        tokens_done += ids.numel()
        n_queries += ids[:, 1:].numel()
    return [
        [Overlap.from_sums(head_sums, n_queries) for head_sums in fit_sums.flatten(0, 1)]
        for fit_sums in sums
    ]
