"""How a view's result is computed."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Generic, TypeVar

from headscope.explorer.compute.inputs import Inputs
from headscope.explorer.compute.results import NoResult
from headscope.language import Message
from headscope.models.work import Progress, Work

R = TypeVar("R")


@dataclass(frozen=True)
class Computation(Generic[R]):
    """What a view runs on the worker for each Frame. Long work goes through `inputs.job`."""

    work: Callable[[Inputs], Work[R | NoResult]]
    is_early: bool = False  # it needs no layer above the chosen head's, and no job

    @classmethod
    def at_once(
        cls, compute: Callable[[Inputs], R | NoResult], *, is_early: bool = False
    ) -> "Computation[R]":
        """Wraps a plain function that is quick enough to run without being interrupted."""

        def work(inputs: Inputs) -> Work[R | NoResult]:
            yield Progress(Message("Computing"))
            return compute(inputs)

        return cls(work, is_early)
