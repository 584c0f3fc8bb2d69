"""Long work: which job runs next, which wait for the user, and which are done already.

For each Frame the engine asks for the jobs that it wants, most urgent first, and then for a Plan.
"""

import sys
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, fields, is_dataclass
from enum import Enum, auto
from functools import partial
from itertools import count
from typing import Any, Generic, NamedTuple, TypeVar, TypeVarTuple

import numpy as np
from cachetools import LRUCache

from headscope.explorer.compute.memo import key_of, known_as
from headscope.models.work import Progress, ResumableWork, Work

T = TypeVar("T")
Arguments = TypeVarTuple("Arguments")

LONG = 8.0  # seconds; a longer job waits to be started
MEMORY = 64_000_000  # bytes of finished results
IDLE = 2  # unfinished jobs that are kept though nothing wants them just now

_numbers = count(1)


class Task(Enum):
    """What a job is for."""

    TRAINING = auto()
    DOWNLOAD = auto()
    OTHER_MODEL = auto()  # opening model B
    MEANS = auto()
    CHANGES = auto()  # between two models, over a set of texts
    VIEW = auto()
    MATTERS = auto()  # every link's estimated effect, for the grid or the wall
    SUGGESTIONS = auto()  # of a text B
    LINK_WORDS = auto()
    PERPLEXITY = auto()
    OFFER = auto()  # of a head that matters, where the user's masks change almost nothing
    RULES = auto()
    ORDER = auto()
    TRAITS = auto()


@dataclass(eq=False)
class Job(Generic[T]):
    """A piece of long work that can be paused and resumed, with the jobs that it needs first."""

    task: Task
    once: ResumableWork[T]
    estimate: float = 0.0  # seconds, if they are known before it starts
    patience: float = field(
        default_factory=lambda: LONG
    )  # if it takes longer, it waits to be started
    needs: Sequence["Job[Any]"] = ()
    number: int = field(default_factory=_numbers.__next__)

    @property
    def seconds(self) -> float:
        """Returns how long the job takes, or its estimate until the work itself has said.

        Work that may be cached says so only after it has looked in the cache.
        """
        return self.once.seconds or self.estimate

    @property
    def result(self) -> T | None:
        return self.once.result

    @property
    def so_far(self) -> T | None:
        return self.once.so_far

    def to_do(self) -> list["Job[Any]"]:
        """Returns the unfinished jobs that this one needs, then itself. Empty once it is done."""
        if self.result is not None:
            return []
        return [*(job for need in self.needs for job in need.to_do()), self]


class JobOrders(NamedTuple):
    """The jobs that the user has cancelled or started, by their numbers."""

    cancelled: frozenset[int] = frozenset()
    started: frozenset[int] = frozenset()
    patient: bool = False  # start every job, however long, but no download
    reloaded: bool = False  # the model may be reloaded again soon, so fits wait to be asked for

    def cancelling(self, number: int) -> "JobOrders":
        return self._replace(cancelled=self.cancelled | {number})

    def starting(self, numbers: frozenset[int]) -> "JobOrders":
        return self._replace(cancelled=self.cancelled - numbers, started=self.started | numbers)

    def hold(self, job: Job[Any]) -> bool:
        if job.task is Task.DOWNLOAD and job.number not in self.started:
            return True
        unasked = (
            0 < job.seconds >= job.patience and job.number not in self.started and not self.patient
        )
        return unasked or job.number in self.cancelled


class Plan(NamedTuple):
    """Which job runs next, and which tasks are stopped or still to do."""

    running: Task | None = None
    number: int = 0  # the number of the job that runs
    stopped: Mapping[Task, frozenset[int]] = {}  # the jobs to start, to resume each task
    left: frozenset[Task] = frozenset()  # all that is wanted and not done
    seconds: Mapping[Task, float] = {}  # how long each stopped task would take


class Scheduler:
    """Chooses the next long job to run, and keeps finished jobs up to a limit in bytes."""

    def __init__(self, memory: int = MEMORY) -> None:
        self._wanted: list[Job[Any]] = []
        self._next: Job[Any] | None = None
        self._recent: dict[tuple[Hashable, ...], Job[Any]] = {}
        self._finished: LRUCache[Hashable, tuple[Job[Any], int]] = LRUCache(memory, lambda x: x[1])

    def begin(self) -> None:
        self._wanted = []
        self._next = None

    def want(self, job: Job[T]) -> Job[T]:
        self._wanted.append(job)
        return job

    def ask(
        self,
        task: Task,
        function: Callable[[*Arguments], Work[T]],
        *arguments: *Arguments,
        needs: Sequence[Job[Any]] = (),
        seconds: float = 0.0,
    ) -> Job[T]:
        """Schedules and returns the job for these arguments, reusing one if it exists."""
        key = function, *key_of(arguments)
        job = self._finished.get(key, (None, 0))[0] or self._recent.pop(key, None)
        self._recent[key] = job = job or Job(
            task, ResumableWork(partial(function, *arguments)), seconds
        )
        job.needs = needs
        return self.want(job)

    def forget(self, argument: object) -> None:
        """Drops the unfinished jobs that would keep this argument alive."""
        name = known_as(argument)
        self._recent = {key: job for key, job in self._recent.items() if name not in key}

    def plan(self, orders: JobOrders) -> Plan:
        stopped: dict[Task, frozenset[int]] = {}
        seconds: dict[Task, float] = {}
        for job in self._wanted:
            for each in job.to_do():
                if held := frozenset(x.number for x in each.to_do() if orders.hold(x)):
                    stopped[each.task] = stopped.get(each.task, frozenset()) | held
                    seconds[each.task] = sum(x.seconds for x in each.to_do())
            if not (self._next or any(map(orders.hold, job.to_do()))):
                self._next = next(iter(job.to_do()), None)
        idle = [key for key, job in self._recent.items() if job not in self._wanted]
        unfinished = [key for key in idle if self._recent[key].result is None]
        for key in set(idle) - set(unfinished[-IDLE:]):
            del self._recent[key]
        left = frozenset(each.task for job in self._wanted for each in job.to_do())
        running, number = (self._next.task, self._next.number) if self._next else (None, 0)
        return Plan(running, number, stopped, left, seconds)

    def advance(self) -> Iterator[Progress]:
        """Runs the planned job until it has a result, a partial result or a time estimate."""
        job = self._next
        self._wanted = []
        self._next = None
        assert job
        for progress in job.once.work():
            yield progress._replace(so_far=None)
            if progress.so_far is not None or progress.seconds:
                return
        for key in (key for key, each in self._recent.items() if each is job):
            with suppress(ValueError):  # it is larger than the whole bound
                self._finished[key] = job, _size((key, job.result))


def _size(value: object) -> int:
    """Returns roughly how many bytes a result holds."""
    if isinstance(value, np.ndarray):
        return value.nbytes
    if is_dataclass(value):
        return sum(_size(getattr(value, each.name)) for each in fields(value))
    if isinstance(value, dict):
        return _size(list(value.items()))
    parts = value if isinstance(value, tuple | list | frozenset) else ()
    return sys.getsizeof(value) + sum(map(_size, parts))
