"""What a view's `compute` is given."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar, TypeVarTuple

from headscope.explorer.compute.measures import Measures
from headscope.explorer.compute.memo import Memo
from headscope.explorer.compute.results import Asked, Unasked
from headscope.explorer.compute.scene import Scene
from headscope.explorer.compute.scheduler import Job, Scheduler, Task
from headscope.explorer.compute.stepper import Stepper
from headscope.explorer.document.state import State
from headscope.models.analysis.metric import Metric
from headscope.models.analysis.predictions import Logits
from headscope.models.work import Work

T = TypeVar("T")
Arguments = TypeVarTuple("Arguments")


@dataclass(frozen=True, eq=False)
class Inputs:
    """Quick work goes through `scene.keep`, and long work through `job`."""

    state: State
    scene: Scene  # of the text on show, which is one of the next two
    a: Scene
    b: Scene | None
    position: int  # of the chosen token
    second: int | None
    logits: Logits  # after the chosen token
    question: Asked | Unasked | None  # for a view that has one
    lasting: Memo  # for quick work that does not depend on the texts
    measures: Measures  # for a job that needs the heads' means or rules
    waiting: Sequence[Job[Any]]  # what masks that are not applied yet need
    stepper: Stepper | None  # for a model with a timeline
    scheduler: Scheduler

    @property
    def hidden(self) -> int:
        return self.scene.hidden(self.state.hide_start)

    def metric(self, asked: Asked) -> Metric:
        return Metric(asked.target, asked.rival, asked.position, self.a.trace.model)

    def job(
        self,
        function: Callable[[*Arguments], Work[T]],
        *arguments: *Arguments,
        needs: Sequence[Job[Any]] = (),
        seconds: float = 0.0,
    ) -> Job[T]:
        needs = [*self.waiting, *needs]
        return self.scheduler.ask(Task.VIEW, function, *arguments, needs=needs, seconds=seconds)
