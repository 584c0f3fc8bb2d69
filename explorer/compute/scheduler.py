"""Long work: which job runs next, which wait for the user, and which are done already.

For each Frame the engine schedules the jobs it needs, most urgent first, and then asks for a Plan.
"""

import sys
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, fields, is_dataclass
from enum import Enum, IntEnum, auto
from functools import partial
from itertools import count
from typing import Any, Generic, NamedTuple, TypeVar, TypeVarTuple

import numpy as np
from cachetools import LRUCache

from headscope.explorer.compute.memo import arguments_key, cache_key
from headscope.models.work import Progress, ResumableWork, Work

T = TypeVar("T")
Arguments = TypeVarTuple("Arguments")

LONG = 8.0  # seconds; a longer job waits to be started
CACHE_BYTES = 64_000_000  # bytes of finished results
MAX_IDLE_JOBS = 2  # unfinished jobs that are kept though they are not scheduled just now

_job_numbers = count(1)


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
    LINK_WORDS = auto()  # for a table of words that no export waits for
    PASSAGES = auto()  # where the chosen head matters, for its card
    WORD_SEARCH = auto()  # every head's passages, to find heads by a word
    PERPLEXITY = auto()
    OFFER = auto()  # finding a head worth ablating, where the user's masks change almost nothing
    RULES = auto()
    ORDER = auto()
    TRAITS = auto()


class Priority(IntEnum):
    """Which jobs run first. Those of one priority run in the order that they were scheduled."""

    URGENT = auto()
    NORMAL = auto()
    BACKGROUND = auto()


@dataclass(eq=False)
class Job(Generic[T]):
    """A piece of long work that can be paused and resumed, with the jobs that it needs first."""

    task: Task
    resumable: ResumableWork[T]
    estimated_seconds: float = 0.0  # seconds, if they are known before it starts
    # A job that takes this many seconds or more waits for the user to start it.
    max_auto_seconds: float = field(default_factory=lambda: LONG)
    needs: Sequence["Job[Any]"] = ()
    priority: Priority = Priority.NORMAL
    number: int = field(default_factory=_job_numbers.__next__)

    @property
    def seconds(self) -> float:
        """Returns how long the job takes, or the estimate until the work has reported that.

        Work that may be cached reports its time only after it has looked in the cache.
        """
        return self.resumable.seconds or self.estimated_seconds

    @property
    def result(self) -> T | None:
        return self.resumable.result

    @property
    def partial_result(self) -> T | None:
        return self.resumable.partial_result

    def pending_jobs(self) -> list["Job[Any]"]:
        """Returns the unfinished jobs that this one needs, then itself. Empty once it is done."""
        if self.result is not None:
            return []
        return [*(job for need in self.needs for job in need.pending_jobs()), self]


class JobOrders(NamedTuple):
    """The jobs that the user has cancelled or started, by their numbers."""

    cancelled: frozenset[int] = frozenset()
    started: frozenset[int] = frozenset()
    patient: bool = False  # start every job, however long, but no download
    is_reloaded: bool = False  # the model may be reloaded again soon, so fits wait to be asked for

    def cancelling(self, number: int) -> "JobOrders":
        return self._replace(cancelled=self.cancelled | {number})

    def starting(self, numbers: frozenset[int]) -> "JobOrders":
        return self._replace(cancelled=self.cancelled - numbers, started=self.started | numbers)

    def hold(self, job: Job[Any]) -> bool:
        """Whether a job must not run, because it is cancelled or waits for the user to start it."""
        is_started = job.number in self.started
        if job.task is Task.DOWNLOAD and not is_started:
            return True
        is_long = job.seconds > 0 and job.seconds >= job.max_auto_seconds
        waits_for_start = is_long and not is_started and not self.patient
        return waits_for_start or job.number in self.cancelled


class Plan(NamedTuple):
    """Which job runs next, and which tasks are stopped or still to do."""

    running: Task | None = None
    number: int = 0  # the number of the job that runs
    stopped: Mapping[Task, frozenset[int]] = {}  # the jobs to start, to resume each task
    left: frozenset[Task] = frozenset()  # all that is scheduled and not done
    seconds: Mapping[Task, float] = {}  # how long each stopped task would take


class _FinishedJob(NamedTuple):
    """An entry in the cache of finished jobs."""

    job: Job[Any]
    size: int  # bytes


class Scheduler:
    """Chooses the next long job to run, and caches finished jobs up to a limit in bytes."""

    def __init__(self, memory: int = CACHE_BYTES) -> None:
        self._scheduled: list[Job[Any]] = []
        self._next_job: Job[Any] | None = None
        self._recent: dict[tuple[Hashable, ...], Job[Any]] = {}
        self._finished: LRUCache[Hashable, _FinishedJob] = LRUCache(
            memory, lambda entry: entry.size
        )

    def begin(self) -> None:
        """Clears the schedule, for a new Frame."""
        self._scheduled = []
        self._next_job = None

    def want(self, job: Job[T], task: Task | None = None) -> Job[T]:
        """Schedules a job after those that are scheduled already, and returns it."""
        if task and job not in self._scheduled:  # of two that want it, the first names it
            job.task = task
        self._scheduled.append(job)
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
        key = function, *arguments_key(arguments)
        finished = self._finished.get(key)
        job = finished.job if finished else self._recent.pop(key, None)
        if job is None:
            job = Job(task, ResumableWork(partial(function, *arguments)), seconds)
        self._recent[key] = job
        job.needs = needs
        return self.want(job, task)

    def forget(self, argument: object) -> None:
        """Drops the unfinished jobs that would keep this argument alive."""
        if argument is None:
            return
        key_part = cache_key(argument)
        self._recent = {key: job for key, job in self._recent.items() if not _has(key, key_part)}

    def plan(self, orders: JobOrders) -> Plan:
        """Chooses the first scheduled job that may run, and reports on the others."""
        stopped: dict[Task, frozenset[int]] = {}
        seconds: dict[Task, float] = {}
        for scheduled in sorted(self._scheduled, key=lambda job: job.priority):
            pending = scheduled.pending_jobs()
            for job in pending:
                required = job.pending_jobs()
                held = frozenset(need.number for need in required if orders.hold(need))
                if held:
                    stopped[job.task] = stopped.get(job.task, frozenset()) | held
                    seconds[job.task] = sum(need.seconds for need in required)
            if pending and not self._next_job and not any(map(orders.hold, pending)):
                self._next_job = pending[0]
        self._drop_idle_jobs()
        remaining = frozenset(
            job.task for scheduled in self._scheduled for job in scheduled.pending_jobs()
        )
        if self._next_job is None:
            return Plan(None, 0, stopped, remaining, seconds)
        return Plan(self._next_job.task, self._next_job.number, stopped, remaining, seconds)

    def advance(self) -> Iterator[Progress]:
        """Runs the planned job until it has a result, a partial result or a time estimate."""
        job = self._next_job
        self._scheduled = []
        self._next_job = None
        assert job
        for progress in job.resumable.work():
            yield progress._replace(partial_result=None)
            if progress.partial_result is not None or progress.seconds:
                return
        for key, recent_job in self._recent.items():
            if recent_job is job:
                with suppress(ValueError):  # it is larger than the whole cache
                    self._finished[key] = _FinishedJob(job, _size_in_bytes((key, job.result)))

    def _drop_idle_jobs(self) -> None:
        """Drops the recent jobs that are not scheduled, except the last few unfinished ones."""
        idle = [key for key, job in self._recent.items() if job not in self._scheduled]
        unfinished = [key for key in idle if self._recent[key].result is None]
        for key in set(idle) - set(unfinished[-MAX_IDLE_JOBS:]):
            del self._recent[key]


def _has(key: tuple[Hashable, ...], key_part: Hashable) -> bool:
    """Whether a job's key has a part: as one of its arguments, or as a member of one."""
    return any(part == key_part or (type(part) is tuple and key_part in part) for part in key)


def _size_in_bytes(value: object) -> int:
    """Returns roughly how many bytes a result holds."""
    if isinstance(value, np.ndarray):
        return value.nbytes
    if is_dataclass(value):
        return sum(_size_in_bytes(getattr(value, member.name)) for member in fields(value))
    if isinstance(value, dict):
        return _size_in_bytes(list(value.items()))
    parts = value if isinstance(value, tuple | list | frozenset) else ()
    return sys.getsizeof(value) + sum(map(_size_in_bytes, parts))
