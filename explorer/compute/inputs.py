"""What a view's `compute` is given."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, TypeVar, TypeVarTuple

from headscope.explorer.compute.memo import Memo
from headscope.explorer.compute.passage_jobs import PassageJobs
from headscope.explorer.compute.question import about_first_tokens, resolve_question
from headscope.explorer.compute.reference_jobs import ReferenceJobs
from headscope.explorer.compute.results import NoResult, ResolvedQuestion
from headscope.explorer.compute.scheduler import Job, Scheduler, Task
from headscope.explorer.compute.text_run import TextRun
from headscope.explorer.compute.timeline_cursor import TimelineCursor
from headscope.explorer.document.state import State
from headscope.explorer.registry import Pane
from headscope.models.analysis.differences import pairing_of
from headscope.models.analysis.metric import Metric
from headscope.models.analysis.predictions import Logits, read_logits
from headscope.models.runs.loaded import LoadedModel
from headscope.models.work import Work

T = TypeVar("T")
Arguments = TypeVarTuple("Arguments")


@dataclass(frozen=True, eq=False)
class Inputs:
    """The State and the runs of its texts, from which a view computes its result.

    Quick work goes through `text_run.cached`, and long work through `job`.
    """

    state: State
    a: TextRun
    b: TextRun | None  # the run of text B, which may have no tokens
    cache: Memo  # for quick work that does not depend on the texts
    reference_jobs: ReferenceJobs  # for a job that needs the heads' means or rules
    passage_jobs: PassageJobs
    mask_jobs: Sequence[Job[Any]]  # the jobs that must finish before all masks apply
    cursor: TimelineCursor | None  # for a model with a timeline
    scheduler: Scheduler

    @property
    def text_run(self) -> TextRun:
        """Returns the run of the shown text."""
        return self.b if self.b and self.state.shows_b else self.a

    @property
    def other_run(self) -> TextRun | None:
        """Returns the run of text B, or None if B is absent or has no tokens."""
        return self.b if self.b and self.b.trace.tokens else None

    @property
    def other_model(self) -> LoadedModel | None:
        """Returns model B, if A is compared with one."""
        return self.b.trace.model if self.b and self.state.other_model else None

    @property
    def subtracted_run(self) -> TextRun | None:
        """Returns the run of text B if the difference A − B is shown, and otherwise None."""
        return self.other_run if self.state.shows_difference else None

    @property
    def n_layers_done(self) -> int:
        """Returns how many layers are done in every text that has tokens."""
        counts = [len(run.trace.layers) for run in (self.a, self.b) if run and run.trace.tokens]
        return min(counts, default=self.a.trace.model.config.n_layers)

    @property
    def is_complete(self) -> bool:
        return self.n_layers_done == self.a.trace.model.config.n_layers

    @cached_property
    def position(self) -> int:
        """Returns the position of the chosen token: the pinned one, or else the last."""
        return self.text_run.trace.tokens.find_or_last(self.state.pinned)

    @cached_property
    def second(self) -> int | None:
        """Returns the position of the second marked token, if there is one."""
        return self.text_run.trace.tokens.find(self.state.second)

    def logits_after(self, position: int) -> Logits | None:
        """Returns the logits after a token, or None until every layer is done."""
        if not self.is_complete:
            return None
        run = self.text_run
        return run.cached(read_logits, run.trace, run.unmasked, position)

    @property
    def question(self) -> ResolvedQuestion | NoResult | None:
        """Returns the resolved question, if anything shown needs it and every layer is done."""
        is_needed = Pane.QUESTION in self.state.view.panes or self.state.shows_matters
        if not (is_needed and self.is_complete and self.a.trace.model.config.causal):
            return None
        question = self.state.current_question
        if self.state.other_model:  # it is often a control, so its top token must not be the rival
            question = replace(question, average=True)
        return self.a.cached(resolve_question, self.a, self.other_run, question)

    @property
    def first_token_question(self) -> ResolvedQuestion | NoResult | None:
        """Returns the question, with each long answer cut to its first token."""
        whole = self.question
        if not isinstance(whole, ResolvedQuestion):
            return whole
        return self.a.cached(about_first_tokens, self.a, self.other_run, whole)

    @property
    def hidden(self) -> int:
        """Returns how many leading tokens the colour scales leave out: 1 or 0."""
        return self.text_run.n_hidden_tokens(self.state.hide_start)

    def position_on_show(self, question: ResolvedQuestion) -> int | None:
        """Returns where the answer is read in the shown text, or None if B has no such token."""
        if self.text_run is self.a:
            return question.position
        return pairing_of(self.a.trace, self.text_run.trace).counterpart(question.position)

    def metric(self, question: ResolvedQuestion) -> Metric:
        return Metric(question.target, question.rival, question.position, self.a.trace.model)

    def job(
        self,
        function: Callable[[*Arguments], Work[T]],
        *arguments: *Arguments,
        needs: Sequence[Job[Any]] = (),
        seconds: float = 0.0,
        task: Task = Task.VIEW,
    ) -> Job[T]:
        """Schedules long work, which runs after `needs` and after the jobs of the masks."""
        needs = [*self.mask_jobs, *needs]
        return self.scheduler.ask(task, function, *arguments, needs=needs, seconds=seconds)
