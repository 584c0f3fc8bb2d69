"""The order in which heads are safest to replace: a few estimates, and a test of each."""

from collections.abc import Mapping

import torch

from headscope.models.core.network import Network
from headscope.models.heads import Head
from headscope.models.rules.cache import MeasurementCache, checksum
from headscope.models.rules.lexicon import Lexicon
from headscope.models.rules.passages import Passages, passage_losses
from headscope.models.rules.patterns import ReplaceWithRules, RulePatterns, coefficients_of
from headscope.models.rules.risks import PROGRESS_TEXT, Risks, measure_risks
from headscope.models.rules.rule import Rule
from headscope.models.rules.speed import SpeedEstimate
from headscope.models.rules.terms import measure_passages
from headscope.models.work import Progress, ResumableWork, Work, with_fixed_progress

ESTIMATION_FOLDS = (0, 1)
VALIDATION_FOLDS = (2,)
VALIDATED_SHARES = (1 / 3, 2 / 3)  # of the heads, which are replaced to test an order
ESTIMATION_COST = 5  # about how many plain forward passes each stage takes
VALIDATION_COST = 9


def order_heads_by_risk(
    network: Network,
    lexicon: Lexicon,
    cache: MeasurementCache,
    fitted_rules: ResumableWork[dict[Head, Rule]],
    speed: SpeedEstimate,
) -> Work[list[Head]]:
    """Returns all the heads, with the safest to replace by its rule first."""
    rules = yield from fitted_rules.work()
    passages = cache.reference.passages
    estimation = passages.folds(*ESTIMATION_FOLDS)
    validation = passages.folds(*VALIDATION_FOLDS)
    digest = checksum([rule.coefficients for rule in rules.values()])[:8]
    indices = yield from cache.cached(
        f"order-1-{digest}",
        lambda: _order(network, lexicon, rules, estimation, validation),
        lambda: speed.corpus_seconds(_total_cost(estimation, validation)),
    )
    heads = network.config.all_heads
    return [heads[index] for index in indices if network.config.has_head(heads[index])]


def _total_cost(estimation: Passages, validation: Passages) -> int:
    """Returns how many tokens of plain forward passes would take about as long as the work."""
    return ESTIMATION_COST * estimation.n_tokens + VALIDATION_COST * validation.n_tokens


def _order(
    network: Network,
    lexicon: Lexicon,
    rules: Mapping[Head, Rule],
    estimation: Passages,
    validation: Passages,
) -> Work[list[int]]:
    config = network.config
    generator = torch.Generator().manual_seed(0)
    coefficients = coefficients_of(config, rules)
    cost_done = 0
    total_cost = _total_cost(estimation, validation)

    risks = None
    for ids in estimation.batches():
        patterns = RulePatterns(config, coefficients, measure_passages(lexicon, ids))
        progress = Progress(PROGRESS_TEXT, cost_done / total_cost)
        work = measure_risks(network, ids, patterns, generator)
        batch_risks = yield from with_fixed_progress(work, progress)
        risks = Risks(*map(torch.add, risks, batch_risks)) if risks else batch_risks
        cost_done += ESTIMATION_COST * ids.numel()
    assert risks

    orders = risks.orders()
    losses = torch.zeros(len(orders))
    for ids in validation.batches():
        patterns = RulePatterns(config, coefficients, measure_passages(lexicon, ids))
        progress = Progress(PROGRESS_TEXT, cost_done / total_cost)
        for n, order in enumerate(orders):
            ranks = torch.tensor(order).argsort().view(config.n_layers, -1)
            for share in VALIDATED_SHARES:
                edit = ReplaceWithRules(patterns, is_replaced=ranks < share * len(order))
                token_losses = yield from with_fixed_progress(
                    passage_losses(network, ids, edit), progress
                )
                losses[n] += token_losses.sum()
        cost_done += VALIDATION_COST * ids.numel()
    return orders[int(losses.nan_to_num(torch.inf).argmin())]
