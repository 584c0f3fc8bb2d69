"""What can be measured for every pair of a set, and the one loop that does it.

The loop holds one pair's traces at a time, and keeps only a small table for each pair.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from headscope.language import Message
from headscope.models.analysis.answers import chance_of
from headscope.models.analysis.attribution import sweeps
from headscope.models.analysis.attribution.direct import direct_shares
from headscope.models.analysis.attribution.knockouts import (
    Knockouts,
    knockout_seconds,
    knockout_sweep,
)
from headscope.models.analysis.circuits.circuit import circuit_seconds, circuit_work
from headscope.models.analysis.circuits.contrast import Contrast, check_comparable
from headscope.models.analysis.differences import pairing_of
from headscope.models.analysis.metric import Metric
from headscope.models.analysis.studies.cases import Case, Cases
from headscope.models.errors import HeadscopeError
from headscope.models.masks import Mode
from headscope.models.runs.trace import Array, Trace
from headscope.models.work import Work, quietly


@dataclass(frozen=True)
class Measure(ABC):
    """One way to get a table of effects from a pair. By default it has a cell for each head."""

    mlps: bool = False  # one more column has each layer's MLP

    def check(self, case: Case) -> None:  # noqa: B027 (most can take any pair)
        """Raises if this cannot be measured for a pair."""

    def shape(self, cases: Cases) -> tuple[int, int]:
        return cases.model.config.n_layers, cases.model.config.n_heads + self.mlps

    def seconds(self, cases: Cases, case: Case) -> float:
        """Estimates the seconds for one pair, beyond running its texts."""
        return sweeps.sweep_seconds(case.metric, self.shape(cases)[1])

    @abstractmethod
    def work(self, cases: Cases, a: Trace, b: Trace | None, metric: Metric) -> Work[Array]: ...


class Direct(Measure):
    """What each part writes straight into the metric."""

    def seconds(self, cases: Cases, case: Case) -> float:
        return 0.0

    def work(self, cases: Cases, a: Trace, b: Trace | None, metric: Metric) -> Work[Array]:
        yield from ()
        return direct_shares(a, metric)[:, : self.shape(cases)[1]]


@dataclass(frozen=True)
class Ablation(Measure):
    """The change in the metric when each part is masked."""

    mode: Mode = Mode.ZERO

    def work(self, cases: Cases, a: Trace, b: Trace | None, metric: Metric) -> Work[Array]:
        return sweeps.ablation_sweep(a, metric, self.mode, self.mlps)


class Patching(Measure):
    """The change in the metric when each part is taken from B."""

    def check(self, case: Case) -> None:
        if case.b is None:
            raise HeadscopeError("Patching needs a second text, and this pair has none.")
        sweeps.check_patchable(case.a, case.b)

    def work(self, cases: Cases, a: Trace, b: Trace | None, metric: Metric) -> Work[Array]:
        assert b
        return sweeps.patching_sweep(a, b, metric, self.mlps)


class TokenPatching(Patching):
    """The change in the metric when a token is taken from B. The columns are `Cases.places`."""

    def shape(self, cases: Cases) -> tuple[int, int]:
        return cases.model.config.n_layers, len(cases.places)

    def work(self, cases: Cases, a: Trace, b: Trace | None, metric: Metric) -> Work[Array]:
        assert b
        effects = yield from sweeps.token_sweep(a, b, metric)
        paired = pairing_of(a, b).partners
        effects[:, [n for n in range(len(a.tokens)) if n not in paired]] = np.nan
        return _at_the_end(effects[:, a.tokens.has_start :], len(cases.places))


@dataclass(frozen=True)
class Knockout(Measure):
    """The change in the answer's chance, in points of percent, when a token is hidden.

    The rows are windows of layers. The columns are `Cases.places` before the last, and then each
    text's own part as a whole.
    """

    layers: int = 3

    def windows(self, cases: Cases) -> list[range]:
        return Knockouts.unknown(cases.model.config.n_layers, (), self.layers).windows

    def check(self, case: Case) -> None:
        if len(case.a) - case.a.has_start < 2:
            raise HeadscopeError("There is no earlier word to hide.")

    def shape(self, cases: Cases) -> tuple[int, int]:
        return len(self.windows(cases)), len(cases.places)

    def seconds(self, cases: Cases, case: Case) -> float:
        return knockout_seconds(cases.model, len(cases.places))

    def work(self, cases: Cases, a: Trace, b: Trace | None, metric: Metric) -> Work[Array]:
        earlier = range(a.tokens.has_start, metric.position)[1 - len(cases.places) :]
        own = tuple(cases.own_part(a.tokens))
        found = yield from knockout_sweep(a, metric, (*((n,) for n in earlier), own), self.layers)
        changes = 100 * found.changes
        changes[:, -1] = changes[:, -1] if own else np.nan
        return _at_the_end(changes, len(cases.places))


class CircuitEffects(Measure):
    """Each part's effect in the circuit, summed over the tokens. It is NaN for a pair with no B."""

    def check(self, case: Case) -> None:
        if case.b is None:
            raise HeadscopeError("A circuit needs a second text, and this pair has none.")
        check_comparable(case.a, case.b, quote=False)

    def seconds(self, cases: Cases, case: Case) -> float:
        return circuit_seconds(cases.model, case.a.ids, (case.b or case.a).ids)

    def work(self, cases: Cases, a: Trace, b: Trace | None, metric: Metric) -> Work[Array]:
        if b is None:
            return np.full(self.shape(cases), np.nan, np.float32)
        circuit = yield from circuit_work(Contrast(a, b, metric), self.mlps)
        summed: Array = circuit.effects.sum(-1)
        return summed


class Measured(NamedTuple):
    """A row for each pair. What is not known yet is NaN."""

    metrics: Array  # [pairs, 2] in the text, and in B
    chances: Array  # [pairs, 2] the target's and the rival's, in the text
    effects: Array  # [pairs, rows, columns]


def measure_each(cases: Cases, measure: Measure) -> Work[Measured]:
    count = len(cases.cases)
    metrics, chances = np.full((2, count, 2), np.nan, np.float32)
    effects = np.full((count, *measure.shape(cases)), np.nan, np.float32)

    def so_far() -> Measured:
        return Measured(metrics.copy(), chances.copy(), effects.copy())

    for n, case in enumerate(cases.cases):
        progress = cases.progress(n, Message("Studying pair {number} of {count}"))
        metric = case.metric
        a, b = yield from quietly(cases.traces(case), progress)
        effects[n] = yield from quietly(measure.work(cases, a, b, metric), progress)
        metrics[n] = metric.value(a), replace(metric, position=-1).value(b) if b else np.nan
        chances[n] = [chance_of(a, metric.position, x) for x in (metric.target, metric.against)]
        yield progress._replace(so_far=so_far())
    return so_far()


def _at_the_end(table: Array, columns: int) -> Array:
    """Returns a table's last columns, with NaN in front if it has too few."""
    missing = np.full((len(table), columns), np.nan, np.float32)
    return np.hstack([missing, table])[:, -columns:]
