"""The order in which heads are safest to replace: a few estimates, and a trial among them."""

from collections.abc import Mapping

import torch

from headscope.models.core.transformer import Transformer
from headscope.models.heads import Head
from headscope.models.rules.cache import MeasurementCache, checksum
from headscope.models.rules.lexicon import Lexicon
from headscope.models.rules.pace import SpeedEstimate
from headscope.models.rules.passages import Passages, passage_losses
from headscope.models.rules.patterns import Patterns, Replacing, coefficients_of
from headscope.models.rules.risks import DOING, Risks, measure_risks
from headscope.models.rules.rule import Rule
from headscope.models.rules.terms import measure_passages
from headscope.models.work import Progress, ResumableWork, Work, quietly

ESTIMATED_ON = (0, 1)  # folds
TRIED_ON = (2,)  # folds
TRIED = (1 / 3, 2 / 3)  # shares of the heads
ESTIMATING = 5  # about how many plain passes it takes
TRYING = 9  # the same


def order_heads(
    transformer: Transformer,
    lexicon: Lexicon,
    cache: MeasurementCache,
    fitted: ResumableWork[dict[Head, Rule]],
    pace: SpeedEstimate,
) -> Work[list[Head]]:
    rules = yield from fitted.work()
    passages = cache.reference.passages
    known = passages.folds(*ESTIMATED_ON)
    held = passages.folds(*TRIED_ON)
    numbers = yield from cache.cached(
        f"order-1-{checksum([rule.coefficients for rule in rules.values()])[:8]}",
        lambda: _order(transformer, lexicon, rules, known, held),
        lambda: pace.reading(ESTIMATING * known.tokens + TRYING * held.tokens),
    )
    return [transformer.config.all_heads[number] for number in numbers]


def _order(
    transformer: Transformer,
    lexicon: Lexicon,
    rules: Mapping[Head, Rule],
    known: Passages,
    held: Passages,
) -> Work[list[int]]:
    config = transformer.config
    random = torch.Generator().manual_seed(0)
    coefficients = coefficients_of(config, rules)
    done = 0
    total = ESTIMATING * known.tokens + TRYING * held.tokens

    risks = None
    for ids in known.batches():
        patterns = Patterns(config, coefficients, measure_passages(lexicon, ids))
        work = measure_risks(transformer, ids, patterns, random)
        more = yield from quietly(work, Progress(DOING, done / total))
        risks = Risks(*map(torch.add, risks, more)) if risks else more
        done += ESTIMATING * ids.numel()
    assert risks

    orders = risks.orders()
    losses = torch.zeros(len(orders))
    for ids in held.batches():
        patterns = Patterns(config, coefficients, measure_passages(lexicon, ids))
        for n, order in enumerate(orders):
            for share in TRIED:
                replaced = torch.tensor(order).argsort().view(config.n_layers, -1) < share * len(
                    order
                )
                trial = passage_losses(transformer, ids, Replacing(patterns, replaced))
                losses[n] += (yield from quietly(trial, Progress(DOING, done / total))).sum()
        done += TRYING * ids.numel()
    return orders[int(losses.nan_to_num(torch.inf).argmin())]
