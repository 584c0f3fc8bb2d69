"""`study_pairs`, which measures the same effects over many texts."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from itertools import islice
from typing import NamedTuple

import numpy as np

from headscope.language import Message
from headscope.models.analysis.attribution.knockouts import check_window
from headscope.models.analysis.attribution.sweeps import (
    ablation_mode,
    check_donor,
    check_patching_unit,
)
from headscope.models.analysis.circuits.contrast import Contrast
from headscope.models.analysis.circuits.faithfulness import faithfulness
from headscope.models.analysis.studies.cases import Case, Cases, Row, dropped_from
from headscope.models.analysis.studies.measures import (
    Ablation,
    CircuitEffects,
    Direct,
    Knockout,
    Measure,
    MetricsAlone,
    Patching,
    TokenPatching,
    measure_each,
)
from headscope.models.analysis.studies.summary import Summary
from headscope.models.core.torch_defaults import default_torch_settings
from headscope.models.errors import HeadscopeError, brief, warn
from headscope.models.heads import Head
from headscope.models.limits import MAX_PAIRS
from headscope.models.masks import Masks, WrittenMasks
from headscope.models.runs.model import Model, check_model
from headscope.models.runs.trace import Array
from headscope.models.work import Work, finish, with_fixed_progress


class KeptMetrics(NamedTuple):
    """The mean metric over the pairs, when the heads that are not kept are taken from B."""

    none_kept: float
    some_kept: float


@dataclass(frozen=True, eq=False)
class Study:
    """The metric and each head's effects, measured for every pair of texts."""

    metrics: Array = field(repr=False)  # [pairs, 2] in the text, and in the other
    chances: Array = field(repr=False)  # [pairs] the target's probability, in the text
    _direct: Array = field(repr=False)
    _cases: Cases = field(repr=False)
    _mlps: bool = field(repr=False)

    @property
    def direct(self) -> Array:
        """[pairs, L, H]: each head's direct effect, in the text."""
        self._cases.model.config.check_shows_blocks()
        return self._direct

    @cached_property
    def circuit(self) -> Array:
        """[pairs, L, H]: circuit effects, summed over the tokens. NaN for a pair with no other."""
        self._check_one_model()
        return self._measure(CircuitEffects(self._mlps), needs_other=False)

    def ablation(self, mode: str = "zero", *, mlps: bool | None = None) -> Array:
        """Returns [pairs, L, H]: the change in each text's metric when each head is masked."""
        mlps = self._mlps if mlps is None else mlps
        return self._measure(Ablation(mlps, ablation_mode(mode, mlps)))

    def patching(self, *, mlps: bool | None = None, by: str = "head") -> Array:
        """Returns [pairs, L, H]: the change in each metric when each head is the other text's.

        `by="token"` gives [pairs, L, tokens], with the texts lined up at their ends.
        """
        check_patching_unit(by)
        if by == "token":
            return self._measure(TokenPatching())
        return self._measure(Patching(self._mlps if mlps is None else mlps))

    def knockout(self, *, layers: int = 3) -> Array:
        """Returns [pairs, windows, tokens]: the change in percentage points when one is hidden.

        The texts are lined up at their ends. The last column hides all of a text between the prefix
        and the suffix that the texts share.
        """
        check_window(layers)
        return self._measure(Knockout(layers=layers))

    def summary(self, effects: Array) -> Summary:
        """Returns the mean over the pairs, the standard deviation and the standard error."""
        return Summary.of(effects)

    @default_torch_settings()
    def faithfulness(self, heads: Iterable[Head]) -> float:
        """Returns the share of the summed difference that these heads make, kept at every token.

        In a study with `mlps`, (layer, H) is that layer's MLP, and the others come from B too.
        """
        if not isinstance(heads, Iterable):
            raise HeadscopeError(
                "{heads} is not a list of heads, such as [(9, 9), (8, 6)].", heads=brief(heads)
            )
        self._check_one_model()
        self._check(CircuitEffects())
        config = self._cases.model.config
        mlp_cells = {(layer, config.n_heads) for layer in range(config.n_layers) if self._mlps}
        components = frozenset(
            head if isinstance(head, tuple) and head in mlp_cells else config.check_head(head)
            for head in heads
        )
        means = finish(kept_metrics(self._cases, components, self._mlps))
        return faithfulness(means.some_kept, means.none_kept, float(self.metrics[:, 0].mean()))

    @default_torch_settings()
    def _measure(self, measure: Measure, *, needs_other: bool = True) -> Array:
        self._check(measure, needs_other=needs_other)
        return finish(measure_each(self._cases, measure)).effects

    def _check(self, measure: Measure, *, needs_other: bool = True) -> None:
        measure.check_model(self._cases.model)
        for number, case in enumerate(self._cases.cases):
            if needs_other or case.b is not None:
                with _errors_for_pair(number):
                    measure.check(case)

    def _check_one_model(self) -> None:
        if self._cases.other_model:
            raise HeadscopeError("A circuit compares two texts in one model. Give no other_model.")


@default_torch_settings()
def study_pairs(
    model: Model,
    pairs: Iterable[Row],
    *,
    start_token: bool | None = None,
    masks: WrittenMasks | None = None,
    mlps: bool = False,
    other_model: Model | None = None,
) -> Study:
    """Measures every head's direct effects on many pairs of texts, and more when it is asked for.

    Each pair is (text, other, target, against), where `other` may be None. With `mlps`, one more
    column of every table of heads has each layer's MLP. With `other_model`, that model's run of
    the text takes the place of `other`.
    """
    check_model(model)
    if other_model is not None:
        check_model(other_model)
        check_donor(model, other_model)
    rows = list(islice(pairs, MAX_PAIRS + 1)) if isinstance(pairs, Iterable) else []
    if not 0 < len(rows) <= MAX_PAIRS:
        raise HeadscopeError("Give a list of 1 to {max_pairs} pairs.", max_pairs=MAX_PAIRS)
    checked = []
    for number, row in enumerate(rows):
        with _errors_for_pair(number):
            if isinstance(row, str) or not isinstance(row, Sequence) or len(row) != 4:
                raise HeadscopeError("Give it as (text, other, target, against).")
            case = Case.of(model, row, start_token)
            checked.append(case._replace(b=case.a) if other_model else case)
    overlap_warnings = (
        f"pairs[{number}]: {warning}"
        for number, case in enumerate(checked)
        if (warning := case.metric.overlap or case.metric.nesting)
    )
    warn(dropped_from(checked), next(overlap_warnings, ""))
    cases = Cases(model, tuple(checked), Masks.of(masks).checked(model.config), other_model)
    measure = Direct(mlps) if mlps or model.config.shows_blocks else MetricsAlone()
    metrics, probs, direct = finish(measure_each(cases, measure))
    return Study(metrics, probs[:, 0].copy(), direct, cases, mlps)


def kept_metrics(cases: Cases, components: frozenset[Head], mlps: bool) -> Work[KeptMetrics]:
    """Returns the mean metric over the pairs with no head or MLP kept, and with these kept."""
    config = cases.model.config
    n_columns = config.n_heads + 1 if mlps else config.n_heads
    sums = np.zeros(2)
    is_kept = np.zeros((2, config.n_layers, n_columns, 1), bool)
    for layer, column in components:
        is_kept[1, layer, column] = True
    for n, case in enumerate(cases.cases):
        progress = cases.progress(n, Message("Checking pair {number} of {count}"))
        a, b = yield from with_fixed_progress(cases.traces(case), progress)
        assert b
        sums += yield from with_fixed_progress(
            Contrast(a, b, case.metric).metrics(is_kept), progress
        )
    none_kept, some_kept = (sums / len(cases.cases)).tolist()
    return KeptMetrics(none_kept, some_kept)


@contextmanager
def _errors_for_pair(number: int) -> Iterator[None]:
    """Adds a pair's number to the message of any error that is raised inside."""
    try:
        yield
    except HeadscopeError as error:
        raise HeadscopeError(
            "pairs[{number}] cannot be used. {reason}", number=number, reason=error
        ) from None
