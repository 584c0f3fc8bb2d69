"""The jobs that find the passages where a head matters, the chosen head's first."""

from functools import partial

from headscope.explorer.compute.reference_jobs import FIT
from headscope.explorer.compute.results import FoundPassages
from headscope.explorer.compute.scheduler import Job, Priority, Scheduler, Task
from headscope.models.analysis.passages.candidates import Candidates, find_candidates
from headscope.models.analysis.passages.where_it_matters import (
    PassagesByHead,
    all_passages,
    head_passages,
    stored_passages,
)
from headscope.models.heads import Head
from headscope.models.runs.model import Model
from headscope.models.work import ResumableWork

NONE_YET = FoundPassages((), is_complete=False)


class PassageJobs:
    """Holds one model's search of its own writing, which most models in the menu never need."""

    def __init__(self, model: Model, scheduler: Scheduler) -> None:
        self._model = model
        self._scheduler = scheduler
        self._stored = Job(Task.PASSAGES, ResumableWork(partial(stored_passages, model)))
        self._own_search = Job(Task.PASSAGES, ResumableWork(partial(find_candidates, model, None)))
        # The latest result for each searched text, which stays until better passages are measured.
        self._latest: dict[str, tuple[Head, FoundPassages]] = {}

    def set_transient(self, is_transient: bool) -> None:
        """A transient model will soon be replaced, so its search starts only if the user asks."""
        self._own_search.max_auto_seconds = 0.0 if is_transient else FIT

    def of_head(self, head: Head, task: Task, text: str = "") -> FoundPassages:
        """Returns a head's passages so far, in a text or else in the model's own writing."""
        found = self._find(head, task, text)
        latest_head, latest = self._latest.get(text, (head, NONE_YET))
        if latest_head != head:
            latest = NONE_YET
        if found is None or found == latest:
            found = latest
        self._latest = {"": self._latest.get("", (head, NONE_YET)), text: (head, found)}
        return found

    def of_all_heads(self) -> PassagesByHead | None:
        """Returns the passages of the heads that have been measured, and schedules the rest."""
        stored = self._scheduler.want(self._stored, Task.WORD_SEARCH).result
        if stored is None or stored.heads:
            return stored
        candidates = self._scheduler.want(self._own_search, Task.WORD_SEARCH).result
        if candidates is None:
            return None
        job = self._scheduler.ask(Task.WORD_SEARCH, all_passages, self._model, candidates)
        job.max_auto_seconds = FIT
        return job.partial_result

    def _find(self, head: Head, task: Task, text: str) -> FoundPassages | None:
        is_for_view = task is Task.VIEW
        search: Job[Candidates]
        if text:
            search = self._scheduler.ask(task, find_candidates, self._model, (text,))
        else:
            stored = self._scheduler.want(self._stored, task).result
            if stored is None:
                return None
            if (passages := stored.of(head)) is not None:
                return FoundPassages(tuple(passages), is_complete=True)
            search = self._scheduler.want(self._own_search, task)
            search.priority = Priority.NORMAL if search.task is Task.VIEW else Priority.BACKGROUND
        if search.partial_result is None:
            return None
        candidates = search.partial_result.by_head[head]
        job = self._scheduler.ask(task, head_passages, self._model, head, candidates)
        if is_for_view:  # ahead of the rest of the search
            job.priority = Priority.URGENT
        if job.result is None:
            return None
        return FoundPassages(tuple(job.result), is_complete=search.result is not None)
