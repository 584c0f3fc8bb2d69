"""What can be measured for every pair of a set, and the one loop that does it.

The loop holds one pair's traces at a time, and keeps only a small table for each pair.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from typing import ClassVar, NamedTuple

import numpy as np

from headscope.language import Message
from headscope.models.analysis.attribution import sweeps
from headscope.models.analysis.attribution.direct import direct_attribution
from headscope.models.analysis.attribution.knockouts import (
    Knockouts,
    knockout_seconds,
    knockout_sweep,
)
from headscope.models.analysis.circuits.circuit import circuit_seconds, circuit_work
from headscope.models.analysis.circuits.contrast import Contrast, check_comparable
from headscope.models.analysis.differences import pairing_of
from headscope.models.analysis.metric import Metric
from headscope.models.analysis.positions import first_text_position
from headscope.models.analysis.studies.cases import Case, Cases
from headscope.models.errors import HeadscopeError
from headscope.models.masks import Mode
from headscope.models.runs.loaded import LoadedModel
from headscope.models.runs.trace import Array, Trace
from headscope.models.work import Work, with_fixed_progress


@dataclass(frozen=True)
class Measure(ABC):
    """One way to get a table of effects from a pair. By default it has a cell for each head."""

    mlps: bool = False  # one more column has each layer's MLP

    needs_blocks: ClassVar[bool] = False

    def check_model(self, model: LoadedModel) -> None:
        if self.mlps or self.needs_blocks:
            model.config.check_shows_blocks()

    def check(self, case: Case) -> None:  # noqa: B027 (most can take any pair)
        """Raises if this cannot be measured for a pair."""

    def shape(self, cases: Cases) -> tuple[int, int]:
        config = cases.model.config
        return config.n_layers, (config.n_heads + 1 if self.mlps else config.n_heads)

    def seconds(self, cases: Cases, case: Case) -> float:
        """Estimates the seconds for one pair, beyond running its texts."""
        _, n_columns = self.shape(cases)
        return sweeps.sweep_seconds(case.metric, n_columns)

    @abstractmethod
    def work(self, cases: Cases, a: Trace, b: Trace | None, metric: Metric) -> Work[Array]: ...


class MetricsAlone(Measure):
    """No effects: only what is measured for every pair."""

    def work(self, cases: Cases, a: Trace, b: Trace | None, metric: Metric) -> Work[Array]:
        yield from ()
        return np.full(self.shape(cases), np.nan, np.float32)


class Direct(Measure):
    """What each head's or MLP's output adds directly to the metric."""

    needs_blocks = True

    def seconds(self, cases: Cases, case: Case) -> float:
        return 0.0

    def work(self, cases: Cases, a: Trace, b: Trace | None, metric: Metric) -> Work[Array]:
        yield from ()
        _, n_columns = self.shape(cases)
        return direct_attribution(a, metric)[:, :n_columns]


@dataclass(frozen=True)
class Ablation(Measure):
    """The change in the metric when each head or MLP is masked."""

    mode: Mode = Mode.ZERO

    def work(self, cases: Cases, a: Trace, b: Trace | None, metric: Metric) -> Work[Array]:
        return sweeps.ablation_sweep(a, metric, self.mode, self.mlps)


class Patching(Measure):
    """The change in the metric when each head or MLP is taken from B."""

    def check(self, case: Case) -> None:
        if case.b is None:
            raise HeadscopeError("Patching needs a second text, and this pair has none.")
        sweeps.check_patchable(case.a, case.b)

    def work(self, cases: Cases, a: Trace, b: Trace | None, metric: Metric) -> Work[Array]:
        assert b
        return sweeps.patching_sweep(a, b, metric, self.mlps)


class TokenPatching(Patching):
    """The change in the metric when a token is taken from B.

    The columns are `Cases.position_labels`.
    """

    needs_blocks = True

    def shape(self, cases: Cases) -> tuple[int, int]:
        return cases.model.config.n_layers, len(cases.places)

    def work(self, cases: Cases, a: Trace, b: Trace | None, metric: Metric) -> Work[Array]:
        assert b
        effects = yield from sweeps.token_sweep(a, b, metric)
        paired = pairing_of(a, b).partners
        effects[:, [n for n in range(len(a.tokens)) if n not in paired]] = np.nan
        return _align_right(effects[:, first_text_position(a.tokens) :], len(cases.places))


@dataclass(frozen=True)
class Knockout(Measure):
    """The change in the answer's probability, in percentage points, when a token is hidden.

    The rows are windows of layers. The columns are `Cases.position_labels` before the last, and
    then all of a text's `Cases.varying_positions` at once.
    """

    layers: int = 3

    def windows(self, cases: Cases) -> list[range]:
        return Knockouts.unknown(cases.model.config.n_layers, (), self.layers).windows

    def check(self, case: Case) -> None:
        if len(case.a) - first_text_position(case.a) < 2:
            raise HeadscopeError("There is no earlier word to hide.")

    def shape(self, cases: Cases) -> tuple[int, int]:
        return len(self.windows(cases)), len(cases.places)

    def seconds(self, cases: Cases, case: Case) -> float:
        return knockout_seconds(cases.model, len(cases.places)) * len(case.metric.stems)

    def work(self, cases: Cases, a: Trace, b: Trace | None, metric: Metric) -> Work[Array]:
        n_columns = len(cases.places)
        earlier = range(first_text_position(a.tokens), metric.position)
        groups = [(position,) for position in earlier[1 - n_columns :]]
        varying = tuple(cases.varying_positions(a.tokens))
        knockouts = yield from knockout_sweep(a, metric, (*groups, varying), self.layers)
        changes = 100 * knockouts.changes
        if not varying:
            changes[:, -1] = np.nan
        return _align_right(changes, n_columns)


class CircuitEffects(Measure):
    """Each head's or MLP's effect in the circuit, summed over the tokens. NaN without a B."""

    needs_blocks = True

    def check(self, case: Case) -> None:
        if case.b is None:
            raise HeadscopeError("A circuit needs a second text, and this pair has none.")
        check_comparable(case.a, case.b, quote=False)

    def seconds(self, cases: Cases, case: Case) -> float:
        per_branch = circuit_seconds(cases.model, case.a.ids, (case.b or case.a).ids)
        return per_branch * len(case.metric.stems)

    def work(self, cases: Cases, a: Trace, b: Trace | None, metric: Metric) -> Work[Array]:
        if b is None:
            return np.full(self.shape(cases), np.nan, np.float32)
        circuit = yield from circuit_work(Contrast(a, b, metric), self.mlps)
        summed: Array = circuit.effects.sum(-1)
        return summed


class Measurements(NamedTuple):
    """A row for each pair. What is not known yet is NaN."""

    metrics: Array  # [pairs, 2] in the text, and in B
    chances: Array  # [pairs, 2] the target's and the rival's, in the text
    effects: Array  # [pairs, rows, columns]


def measure_each(cases: Cases, measure: Measure) -> Work[Measurements]:
    n_pairs = len(cases.cases)
    metrics = np.full((n_pairs, 2), np.nan, np.float32)
    probs = np.full((n_pairs, 2), np.nan, np.float32)
    effects = np.full((n_pairs, *measure.shape(cases)), np.nan, np.float32)

    def snapshot() -> Measurements:
        return Measurements(metrics.copy(), probs.copy(), effects.copy())

    for n, case in enumerate(cases.cases):
        progress = cases.progress(n, Message("Studying pair {number} of {count}"))
        metric = case.metric
        a, b = yield from with_fixed_progress(cases.traces(case), progress)
        effects[n] = yield from with_fixed_progress(measure.work(cases, a, b, metric), progress)
        ends = yield from with_fixed_progress(metric.ends(a), progress)
        metrics[n, 0] = float(metric.read_out(ends))
        probs[n] = metric.probs(ends).numpy()
        if b:
            metrics[n, 1] = replace(metric, position=b.tokens.position(-1)).value(b)
        yield progress._replace(partial_result=snapshot())
    return snapshot()


def _align_right(table: Array, n_columns: int) -> Array:
    """Returns a table's last columns, with NaN in front if it has too few."""
    padding = np.full((len(table), n_columns), np.nan, np.float32)
    return np.hstack([padding, table])[:, -n_columns:]
