"""Which heads matter for one prediction."""

from dataclasses import dataclass
from typing import NamedTuple

from headscope.explorer.state import Method, State
from headscope.models.analysis import sweeps
from headscope.models.analysis.direct import direct_effects
from headscope.models.analysis.metric import Metric, token_id
from headscope.models.errors import HeadscopeError
from headscope.models.heads import Mode
from headscope.models.runs.model import run_work
from headscope.models.runs.trace import Array, Trace
from headscope.models.work import Once, Work

LONG = 8.0  # seconds; a longer sweep waits to be started


class Effects(NamedTuple):
    problem: str = ""  # why there is nothing to show
    values: Array | None = None  # [L, H]; NaN where the sweep has not been yet
    target: str = ""
    rival: str = ""
    metric: float = 0.0
    donor_metric: float | None = None
    seconds: float = 0.0  # that the whole sweep will take


@dataclass
class Question:
    """One target, rival and method, and the work of answering."""

    known: Effects
    sweep: Once[Array] | None = None
    may_run: bool = True

    def so_far(self) -> Effects:
        return self.known._replace(values=self.sweep.so_far) if self.sweep else self.known


def ask(trace: Trace, state: State, position: int, favourite: int) -> Work[Question]:
    model, choices = trace.model, state.effects
    try:
        target = token_id(model, choices.target or favourite)
        rival = token_id(model, choices.rival) if choices.rival else None
        metric = Metric.of(trace, target, rival, position)
        known = Effects(
            target=model.tokenizer.label(target),
            rival="" if rival is None else model.tokenizer.label(rival),
            metric=metric.value(trace),
        )
        if choices.method is Method.DIRECT:
            return Question(known._replace(values=direct_effects(trace, target, rival, position)))
        if choices.method is Method.PATCH:
            donor = yield from _donor(trace, state)
            known = known._replace(donor_metric=metric.value(donor))
            sweep = Once(lambda: sweeps.patching_sweep(trace, donor, metric))
        else:
            sweep = Once(lambda: sweeps.ablation_sweep(trace, metric, Mode(choices.method)))
    except HeadscopeError as error:
        return Question(Effects(problem=str(error)))
    seconds = sweeps.sweep_seconds(trace, metric)
    return Question(known._replace(seconds=seconds), sweep, may_run=seconds < LONG)


def _donor(trace: Trace, state: State) -> Work[Trace]:
    """The second sentence, under the same masks."""
    if not state.effects.donor:
        raise HeadscopeError("Type a second sentence of the same length to patch heads in from.")
    model = trace.model
    tokens = model.tokenize(state.effects.donor, state.start_token)
    sweeps.check_same_length(trace.tokens, tokens)
    return (yield from run_work(model, tokens, trace.masking.masks, [trace.layers]))
