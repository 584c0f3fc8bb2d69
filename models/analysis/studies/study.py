"""`study_pairs`, which measures the same effects over many texts."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from itertools import islice

import numpy as np

from headscope.language import Message
from headscope.models.analysis.attribution.sweeps import ablation_mode
from headscope.models.analysis.circuits.contrast import Contrast
from headscope.models.analysis.circuits.faithfulness import faithfulness
from headscope.models.analysis.studies.cases import Case, Cases, Row, dropped_from
from headscope.models.analysis.studies.measures import (
    Ablation,
    CircuitEffects,
    Direct,
    Measure,
    Patching,
    measure_each,
)
from headscope.models.core.torch_defaults import default_torch_settings
from headscope.models.errors import HeadscopeError, brief, warn
from headscope.models.heads import Head
from headscope.models.limits import MAX_PAIRS
from headscope.models.masks import Masks, WrittenMasks
from headscope.models.runs.model import Model, check_model
from headscope.models.runs.trace import Array
from headscope.models.work import Work, finish, quietly


@dataclass(frozen=True, eq=False)
class Study:
    """The metric and each head's effects, measured for every pair of texts."""

    metrics: Array = field(repr=False)  # [pairs, 2] in the text, and in the other
    chances: Array = field(repr=False)  # [pairs] the target's probability, in the text
    direct: Array = field(repr=False)  # [pairs, L, H] each head's direct effect, in the text
    circuit: Array = field(repr=False)  # [pairs, L, H] circuit effects, summed over the tokens
    _cases: Cases = field(repr=False)
    _mlps: bool = field(repr=False)

    def ablation(self, mode: str = "zero", *, mlps: bool | None = None) -> Array:
        """Returns [pairs, L, H]: the change in each text's metric when each head is masked."""
        mlps = self._mlps if mlps is None else mlps
        return self._measured(Ablation(mlps, ablation_mode(mode, mlps)))

    def patching(self, *, mlps: bool | None = None) -> Array:
        """Returns [pairs, L, H]: the change in each metric when each head is the other text's."""
        return self._measured(Patching(self._mlps if mlps is None else mlps))

    @default_torch_settings()
    def faithfulness(self, heads: Iterable[Head]) -> float:
        """Returns the share of the summed difference that these heads make, kept at every token.

        In a study with `mlps`, (layer, H) is that layer's MLP, and the others come from B too.
        """
        if not isinstance(heads, Iterable):
            raise HeadscopeError(
                "{heads} is not a list of heads, such as [(9, 9), (8, 6)].", heads=brief(heads)
            )
        self._check(CircuitEffects())
        config = self._cases.model.config
        mlps = {(n, config.n_heads) for n in range(config.n_layers) if self._mlps}
        checked = frozenset(
            x if isinstance(x, tuple) and x in mlps else config.check_head(x) for x in heads
        )
        none, kept = finish(kept_metrics(self._cases, checked, self._mlps))
        return faithfulness(kept, none, float(self.metrics[:, 0].mean()))

    @default_torch_settings()
    def _measured(self, measure: Measure) -> Array:
        self._check(measure)
        return finish(measure_each(self._cases, measure)).effects[0]

    def _check(self, measure: Measure) -> None:
        for number, case in enumerate(self._cases.cases):
            with _naming(number):
                measure.check(case)


@default_torch_settings()
def study_pairs(
    model: Model,
    pairs: Iterable[Row],
    *,
    start_token: bool | None = None,
    masks: WrittenMasks | None = None,
    mlps: bool = False,
) -> Study:
    """Measures every head's direct and circuit effects on many pairs of texts.

    Each pair is (text, other, target, against). `other` is a text of the same length, or None.
    With `mlps`, one more column of every table has each layer's MLP.
    """
    check_model(model)
    rows = list(islice(pairs, MAX_PAIRS + 1)) if isinstance(pairs, Iterable) else []
    if not 0 < len(rows) <= MAX_PAIRS:
        raise HeadscopeError("Give a list of 1 to {max_pairs} pairs.", max_pairs=MAX_PAIRS)
    each = []
    circuits = CircuitEffects(mlps)
    for number, row in enumerate(rows):
        with _naming(number):
            if isinstance(row, str) or not isinstance(row, Sequence) or len(row) != 4:
                raise HeadscopeError("Give it as (text, other, target, against).")
            each.append(Case.of(model, row, start_token))
            if row[1] is not None:
                circuits.check(each[-1])
    overlaps = (f"pairs[{n}]: {x.metric.overlap}" for n, x in enumerate(each) if x.metric.overlap)
    warn(dropped_from(each), next(overlaps, ""))
    cases = Cases(model, tuple(each), Masks.of(masks).checked(model.config))
    metrics, chances, (direct, circuit) = finish(measure_each(cases, Direct(mlps), circuits))
    return Study(metrics, chances[:, 0].copy(), direct, circuit, cases, mlps)


def kept_metrics(cases: Cases, parts: frozenset[Head], mlps: bool) -> Work[tuple[float, float]]:
    """Returns the mean metric over the pairs with no part kept, and with these parts kept."""
    config = cases.model.config
    sums = np.zeros(2)
    kept = np.zeros((2, config.n_layers, config.n_heads + mlps, 1), bool)
    for part in parts:
        kept[1, *part] = True
    for n, case in enumerate(cases.cases):
        progress = cases.progress(n, Message("Checking pair {number} of {count}"))
        a, b = yield from quietly(cases.traces(case), progress)
        assert b
        sums += yield from quietly(Contrast(a, b, case.metric).metrics(kept), progress)
    return float(sums[0]) / len(cases.cases), float(sums[1]) / len(cases.cases)


@contextmanager
def _naming(number: int) -> Iterator[None]:
    try:
        yield
    except HeadscopeError as error:
        raise HeadscopeError(
            "pairs[{number}] cannot be used. {reason}", number=number, reason=error
        ) from None
