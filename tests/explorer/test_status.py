"""The model's status, with no window and no model."""

import random
from functools import reduce

import pytest

from headscope.explorer.document.model_choice import ModelChoice
from headscope.explorer.session.status import (
    STAND_IN,
    Chosen,
    Loaded,
    ModelStatus,
    Retried,
    Stopped,
    next_status,
)

A = ModelChoice("a")
B = ModelChoice("b")
TOY = STAND_IN
ERROR = OSError()
OPEN = [Chosen(A), Loaded(A)]
NO_MODEL = [Chosen(A), Stopped(ERROR), Loaded(TOY)]


def status_after(events):
    return reduce(next_status, events, ModelStatus())


@pytest.mark.parametrize(
    ("events", "wanted", "opened", "loading", "standing_in", "refused"),
    [
        ([Chosen(A)], A, None, A, False, None),
        (OPEN, A, A, None, False, None),
        ([*OPEN, Chosen(B)], B, A, B, False, None),
        ([*OPEN, Chosen(B), Chosen(A)], A, A, None, False, None),
        ([*OPEN, Chosen(B), Stopped()], A, A, None, False, B),
        ([*OPEN, Retried(A), Stopped(ERROR)], A, A, None, False, A),
        ([Chosen(A), Loaded(TOY)], A, TOY, A, True, None),
        ([Chosen(A), Loaded(TOY), Loaded(A)], A, A, None, False, None),
        ([Chosen(A), Stopped(ERROR)], A, None, TOY, True, A),
        (NO_MODEL, A, TOY, None, True, A),
        ([*NO_MODEL, Chosen(A)], A, TOY, None, True, A),
        ([*NO_MODEL, Retried(A)], A, TOY, A, True, None),
        ([*NO_MODEL, Chosen(TOY)], TOY, TOY, None, False, None),
        ([Chosen(TOY), Stopped(ERROR)], TOY, None, None, False, TOY),
    ],
)
def test_where_things_stand(events, wanted, opened, loading, standing_in, refused):
    status = status_after(events)
    assert (status.wanted, status.open, status.is_toy_fallback) == (wanted, opened, standing_in)
    assert (status.loading and status.loading.choice) == loading
    assert (status.failure and status.failure.choice) == refused


def test_trying_again_while_loading_is_another_load():
    assert status_after([Chosen(A)]).loading != status_after([Chosen(A), Retried(A)]).loading


def test_whatever_happens_the_open_model_is_the_wanted_one_or_says_that_it_stands_in():
    rng = random.Random(0)
    status = status_after(OPEN[:1])
    for _ in range(5000):
        choice = rng.choice([A, B, TOY])
        events = [Chosen(choice), Retried(choice), Stopped(), Stopped(ERROR)]
        events += [Loaded(status.loading.choice)] if status.loading else []
        before = status
        status = next_status(status, rng.choice(events))
        assert status.open or not before.open
        if status.open and not status.loading:
            assert status.is_toy_fallback == (status.open != status.wanted)
            assert status.open == TOY or not status.is_toy_fallback
        if rng.random() < 0.1:
            status = status_after([Chosen(choice)])
