"""Long work, with no window and no model."""

import weakref

import numpy as np
import pytest

from headscope.explorer.compute.memo import Memo, cache_key
from headscope.explorer.compute.scheduler import LONG, Job, JobOrders, Scheduler, Task
from headscope.models.work import Progress, ResumableWork


class Large:
    def __init__(self, name):
        self.name = name


cache_key.register(Large, lambda large: large.name)


@pytest.fixture
def turns():
    return []


@pytest.fixture
def counting(turns):
    def count(name, size=1):
        for n in (1, 2):
            turns.append((getattr(name, "name", name), n))
            yield Progress("Counting", partial_result=np.full(size, n, np.uint8))
        return np.full(size, 3, np.uint8)

    return count


def turn(scheduler, ask, orders=JobOrders()):  # noqa: B008
    """As the engine does: ask, plan, and let the planned job get on."""
    scheduler.begin()
    job = ask()
    plan = scheduler.plan(orders)
    if plan.running:
        list(scheduler.advance())
    return job, plan


def finished(scheduler, ask):
    while (result := turn(scheduler, ask))[1].running:
        pass
    return result[0]


def test_a_job_shows_what_it_has_so_far_and_goes_on_where_it_was(counting, turns):
    scheduler = Scheduler()
    seen = []
    for name in "abaa":
        job, _ = turn(scheduler, lambda name=name: scheduler.ask(Task.VIEW, counting, name))
        seen.append((int(job.partial_result[0]), job.result is not None))
    assert seen == [(1, False), (1, False), (2, False), (3, True)]
    assert turns == [("a", 1), ("b", 1), ("a", 2)]


def test_what_a_job_needs_runs_first_and_holds_it_up_if_cancelled(counting, turns):
    scheduler = Scheduler()
    means = Job(Task.MEANS, ResumableWork(lambda: counting("means")))

    def ask():
        job = scheduler.ask(Task.VIEW, counting, "view", needs=[means])
        scheduler.ask(Task.RULES, counting, "rules")
        return job

    assert turn(scheduler, ask)[1].running is Task.MEANS
    _, plan = turn(scheduler, ask, cancelled := JobOrders().cancelling(means.number))
    assert plan.running is Task.RULES
    assert plan.stopped == {Task.MEANS: {means.number}, Task.VIEW: {means.number}}
    assert (
        turn(scheduler, ask, cancelled.starting(plan.stopped[Task.VIEW]))[1].running is Task.MEANS
    )
    finished(scheduler, ask)
    assert [name for name, _ in turns] == ["means", "rules", "means", "view", "view", "rules"]


def test_a_long_job_waits_to_be_started_and_holds_up_no_other(counting):
    scheduler = Scheduler()

    def ask(name="a"):
        scheduler.ask(Task.VIEW, counting, name, seconds=LONG)
        scheduler.ask(Task.PERPLEXITY, counting, "text")

    _, plan = turn(scheduler, ask)
    assert (plan.running, set(plan.stopped)) == (Task.PERPLEXITY, {Task.VIEW})
    started = JobOrders().starting(plan.stopped[Task.VIEW])
    assert turn(scheduler, ask, started)[1].running is Task.VIEW
    assert Task.VIEW in turn(scheduler, lambda: ask("b"), started)[1].stopped
    assert turn(scheduler, lambda: ask("b"), JobOrders(patient=True))[1].running is Task.VIEW


def test_finished_results_come_back_at_once_until_the_memory_is_full(counting):
    scheduler = Scheduler(memory=35_000)

    def ask(name):
        return lambda: scheduler.ask(Task.VIEW, counting, name, 10_000)

    for name in "abcad":
        finished(scheduler, ask(name))
    kept = [name for name in "acdb" if turn(scheduler, ask(name))[1].running is None]
    assert kept == ["a", "c", "d"]


def test_a_result_larger_than_the_memory_is_shown_while_it_is_wanted(counting):
    scheduler = Scheduler(memory=10)
    assert finished(scheduler, lambda: scheduler.ask(Task.VIEW, counting, "a", 99)).result[0] == 3


@pytest.mark.parametrize("finish", [True, False])
def test_no_job_keeps_a_large_argument_alive(counting, finish):
    scheduler = Scheduler()
    held = [Large("text")]
    alive = weakref.ref(held[0])
    (finished if finish else turn)(scheduler, lambda: scheduler.ask(Task.VIEW, counting, held[0]))
    scheduler.forget(held.pop())
    assert alive() is None
    assert (scheduler.ask(Task.VIEW, counting, Large("text")).result is not None) == finish


def test_a_quick_result_is_remembered_by_its_arguments():
    memo = Memo()
    calls = []

    def pair(a, b):
        calls.append(b)
        return [a.name, b]

    first = memo.cached(pair, Large("text"), 1)
    assert memo.cached(pair, Large("text"), 1) is first
    assert memo.cached(pair, Large("text"), 2) == ["text", 2]
    assert memo.cached(pair, Large("other"), 2) == ["other", 2]
    assert calls == [1, 2, 2]
