"""Measures the same effects over many pairs of texts, holding one pair's traces at a time."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from itertools import islice
from typing import NamedTuple, TypeAlias

import numpy as np

from headscope.models.analysis.answers import chance_of
from headscope.models.analysis.attribution.direct import direct_shares
from headscope.models.analysis.circuits.circuit import circuit_work
from headscope.models.analysis.circuits.contrast import Contrast, check_comparable
from headscope.models.analysis.circuits.faithfulness import faithfulness
from headscope.models.analysis.metric import Metric, Token, token_id
from headscope.models.core.torch_defaults import default_torch_settings
from headscope.models.errors import HeadscopeError, brief, warn
from headscope.models.heads import Head
from headscope.models.limits import MAX_PAIRS
from headscope.models.masks import Masks, WrittenMasks
from headscope.models.runs.loaded import LoadedModel
from headscope.models.runs.model import Model, check_model
from headscope.models.runs.running import run_work
from headscope.models.runs.trace import Array
from headscope.models.tokenizers.base import Tokens, dropped_sentence
from headscope.models.work import Progress, Work, finish, quietly

Row: TypeAlias = tuple[str, str, Token, Token | None]
"""One pair to study: a text, the other text, the target, and the token it is compared with."""


class Case(NamedTuple):
    """A pair of texts and its metric, tokenized and checked for one model."""

    a: Tokens
    b: Tokens | None
    metric: Metric

    @classmethod
    def of(
        cls, model: LoadedModel, row: Row, start_token: bool | None, circuits: bool = True
    ) -> "Case":
        text, other, target, against = row
        a, b = model.tokenize(text, start_token), model.tokenize(other, start_token)
        if circuits and not other:
            raise HeadscopeError("A circuit needs a second text, and this pair has none.")
        if circuits:
            check_comparable(a, b, quote=False)
        model.check_fits(a)
        model.check_fits(b)
        if other:
            b.position(-1)  # raises if it has no tokens
        rival = None if against is None else token_id(model, against)
        return cls(
            a, b if other else None, Metric(token_id(model, target), rival, a.position(-1), model)
        )


def dropped_from(cases: Iterable[Case]) -> str:
    """Returns a sentence naming the pairs' characters that the vocabulary lacks, or ""."""
    return dropped_sentence(
        "".join(x.dropped for case in cases for x in case[:2] if x), "the pairs"
    )


@dataclass(frozen=True)
class Cases:
    """The pairs of a study, with the model and the masks that they are run with."""

    model: LoadedModel
    cases: tuple[Case, ...]
    masks: Masks

    def contrast(self, case: Case) -> Work[Contrast]:
        a = yield from run_work(self.model, case.a, self.masks)
        b = yield from run_work(self.model, case.b or case.a, self.masks, [a.layers])
        return Contrast(a, b, case.metric)

    def progress(self, number: int, doing: str) -> Progress:
        return Progress(f"{doing} {number + 1} of {len(self.cases)}", number / len(self.cases))


@dataclass(frozen=True, eq=False)
class Study:
    """The metric and each head's effects, measured for every pair of texts."""

    metrics: Array = field(repr=False)  # [pairs, 2] in the text, and in the other
    chances: Array = field(repr=False)  # [pairs] the target's probability, in the text
    direct: Array = field(repr=False)  # [pairs, L, H] each head's direct effect, in the text
    circuit: Array = field(repr=False)  # [pairs, L, H] circuit effects, summed over the tokens
    _cases: Cases = field(repr=False)

    @default_torch_settings()
    def faithfulness(self, heads: Iterable[Head]) -> float:
        """Returns the share of the summed difference that these heads make, kept at every token."""
        if not isinstance(heads, Iterable):
            raise HeadscopeError(
                f"{brief(heads)} is not a list of heads, such as [(9, 9), (8, 6)]."
            )
        checked = frozenset(map(self._cases.model.config.check_head, heads))
        none, kept = finish(kept_metrics(self._cases, checked))
        return faithfulness(kept, none, float(self.metrics[:, 0].mean()))


@default_torch_settings()
def study_pairs(
    model: Model,
    pairs: Iterable[Row],
    *,
    start_token: bool | None = None,
    masks: WrittenMasks | None = None,
) -> Study:
    """Measures every head's direct and circuit effects on many pairs of texts.

    Each pair is (text, other, target, against), and its two texts are of one length.
    """
    check_model(model)
    rows = list(islice(pairs, MAX_PAIRS + 1)) if isinstance(pairs, Iterable) else []
    if not 0 < len(rows) <= MAX_PAIRS:
        raise HeadscopeError(f"Give a list of 1 to {MAX_PAIRS} pairs.")
    cases = []
    for number, row in enumerate(rows):
        try:
            if isinstance(row, str) or not isinstance(row, Sequence) or len(row) != 4:
                raise HeadscopeError("Give it as (text, other, target, against).")
            cases.append(Case.of(model, row, start_token))
        except HeadscopeError as error:
            raise HeadscopeError(f"pairs[{number}] cannot be used. {error}") from None
    warn(dropped_from(cases))
    checked = Masks.of(masks).checked(model.config)
    return finish(study_work(Cases(model, tuple(cases), checked), True))


def study_work(cases: Cases, circuits: bool) -> Work[Study]:
    """Studies each pair. Results not yet known are NaN, as are circuit effects if not asked for."""
    config, count = cases.model.config, len(cases.cases)
    metrics, chances = np.full((count, 2), np.nan, np.float32), np.full(count, np.nan, np.float32)
    direct, circuit = np.full((2, count, config.layers, config.heads), np.nan, np.float32)
    for n, case in enumerate(cases.cases):
        progress = cases.progress(n, "Studying pair")
        contrast = yield from quietly(cases.contrast(case), progress)
        if circuits:
            circuit[n] = (yield from quietly(circuit_work(contrast), progress)).effects.sum(-1)
        metrics[n] = (
            case.metric.value(contrast.a),
            replace(case.metric, position=-1).value(contrast.b) if case.b else np.nan,
        )
        direct[n] = direct_shares(contrast.a, case.metric)[:, :-1]
        chances[n] = chance_of(contrast.a, case.metric.position, case.metric.target)
        so_far = Study(metrics.copy(), chances.copy(), direct.copy(), circuit.copy(), cases)
        yield progress._replace(so_far=so_far)
    return Study(metrics, chances, direct, circuit, cases)


def kept_metrics(cases: Cases, heads: frozenset[Head]) -> Work[tuple[float, float]]:
    """Returns the mean metric over the pairs with no head kept, and with these heads kept."""
    config, sums = cases.model.config, np.zeros(2)
    kept = np.zeros((2, config.layers, config.heads, 1), bool)
    for head in heads:
        kept[1, *head] = True
    for n, case in enumerate(cases.cases):
        progress = cases.progress(n, "Checking pair")
        contrast = yield from quietly(cases.contrast(case), progress)
        sums += yield from quietly(contrast.metrics(kept), progress)
    return float(sums[0]) / len(cases.cases), float(sums[1]) / len(cases.cases)
