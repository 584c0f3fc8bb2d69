"""Computes the chosen token's vectors at once, and the words for them when typing pauses."""

from collections.abc import Callable, Hashable
from functools import partial
from typing import Any, NamedTuple, TypeVar

import numpy as np
from cachetools import LRUCache

from headscope.explorer.compute.computation import Computation
from headscope.explorer.compute.inputs import Inputs
from headscope.explorer.compute.scheduler import Job
from headscope.explorer.compute.text_run import TextRun
from headscope.explorer.document.state import Fold
from headscope.models.analysis.one_head.swaps import Swap, Swapped, swap_work
from headscope.models.analysis.one_head.taste import Taste
from headscope.models.analysis.one_head.values import nearly_empty, resting_places, values_like
from headscope.models.analysis.one_head.walk import (
    DirectEffect,
    HeadArrays,
    Walk,
    head_arrays,
    head_effect,
    link_effect,
    walk,
)
from headscope.models.analysis.one_head.word_list import WordList, word_list
from headscope.models.heads import Head
from headscope.models.runs.trace import Trace
from headscope.models.work import Work

T = TypeVar("T")


class Link(NamedTuple):
    """The tokens that the words are about."""

    query: int  # the chosen token
    key: int  # the one that it looks at
    looker: int | None  # the one that looks at it most, or the place after the text


class Meaning(NamedTuple):
    """What other words show of the chosen token. Each part is None until it is measured."""

    looks_for: Taste | None  # with words in the key's place
    found_by: Taste | None  # the same link, with words in the query's place
    own_key: Taste | None  # the looker's link to the chosen token, with words in its place
    value_is_like: list[int] | None
    value_is_empty: bool


class StepsResult(NamedTuple):
    """The chosen token's numbers, and what they mean."""

    walk: Walk
    words: WordList
    link: Link | None  # none for the start token
    meaning: Meaning | None
    writes: DirectEffect | None  # the link's
    head_writes: DirectEffect | None  # only while the arithmetic is unfolded

    @property
    def looks_for(self) -> Taste | None:
        """Lets the head's card say which kind of word the head takes."""
        is_other = self.link and self.link.key != self.link.query
        return self.meaning.looks_for if self.meaning and is_other else None


def compute(inputs: Inputs) -> StepsResult:
    text_run = inputs.text_run
    head = inputs.state.head
    at = inputs.position
    trace = text_run.trace
    cached = text_run.cached
    words = inputs.lasting.cached(word_list, trace.model)
    meaning = writes = head_writes = None
    if link := cached(_link, text_run, head, at, inputs.second):
        at_query = _swapped(inputs, Swap(trace, head, at, at), words)
        later = link.looker
        at_looker = _swapped(inputs, Swap(trace, head, later, later), words) if later else None
        at_key = _swapped(inputs, Swap(trace, head, link.key, at), words)  # the slowest goes last
        meaning = cached(_meaning, text_run, head, link, words, at_key, at_query, at_looker)
    if link and inputs.is_whole and trace.model.about.trained:
        job = partial(inputs.job, link_effect, trace, head, at, link.key)
        writes = _kept(inputs, at, ("effect", link.key), job)
    if Fold.ARITHMETIC in inputs.state.unfolded and inputs.is_whole:
        head_writes = cached(head_effect, trace, head, at)
    return StepsResult(cached(_walk, text_run, head, at), words, link, meaning, writes, head_writes)


def _arrays(text_run: TextRun, head: Head) -> HeadArrays:
    return text_run.cached(head_arrays, text_run.trace, head)


def _walk(text_run: TextRun, head: Head, position: int) -> Walk:
    return walk(text_run.trace, head, _arrays(text_run, head), position)


def _link(text_run: TextRun, head: Head, query: int, marked: int | None) -> Link | None:
    """Returns the link to the marked token, or else the strongest that is not a rest."""
    tokens = text_run.trace.tokens
    model = text_run.trace.model
    arrays = _arrays(text_run, head)
    seen = model.config.scoring(head[0]).seen(query)
    if not (keys := range(max(seen.start, tokens.has_start), query + 1)):
        return None
    resting = resting_places(arrays.value, has_start=tokens.has_start)
    strongest = keys[int(np.argmax((arrays.attention[query] - resting)[keys]))]
    looker = query + 1 + int(np.argmax([*arrays.attention[query + 1 :, query], -1]))
    key = marked if marked is not None and marked in keys else strongest
    return Link(query, key, looker if looker < model.max_tokens else None)


def _swapped(inputs: Inputs, swap: Swap, words: WordList) -> Swapped | None:
    seconds = swap.seconds(len(words.ids))
    job = partial(inputs.job, _swap_work, *swap, words.ids, seconds=seconds)
    return _kept(inputs, swap.query, ("swap", swap.place), job)


def _swap_work(
    trace: Trace, head: Head, place: int, query: int, words: tuple[int, ...]
) -> Work[Swapped]:
    return swap_work(Swap(trace, head, place, query), words)


def _kept(inputs: Inputs, last: int, name: Hashable, job: Callable[[], Job[T]]) -> T | None:
    """Returns a job's result, which outlasts any typing after the `last` token that it reads."""
    trace = inputs.text_run.trace
    results = inputs.lasting.cached(_latest_results)
    key = trace.tokens.ids[: last + 1], last, trace.masks, inputs.state.head, name
    if key not in results and (result := job().result) is not None:
        results[key] = result
    found: T | None = results.get(key)
    return found


def _latest_results() -> LRUCache[Hashable, Any]:
    return LRUCache(8)


def _meaning(
    text_run: TextRun,
    head: Head,
    link: Link,
    words: WordList,
    at_key: Swapped | None,
    at_query: Swapped | None,
    at_looker: Swapped | None,
) -> Meaning:
    arrays = _arrays(text_run, head)
    (query, key, looker) = link

    def taste(swapped: Swapped | None, query: int, key: int) -> Taste | None:
        real = float(arrays.attention[query, key]) if query < len(arrays.attention) else 0
        return Taste.of(words.kinds, words.ids, swapped.weights[:, key], real) if swapped else None

    like = None
    is_empty = False
    if at_query:
        value = arrays.value[query]
        own = text_run.trace.tokens.ids[query]
        like = [words.ids[n] for n in values_like(value, at_query.values) if words.ids[n] != own]
        is_empty = bool(nearly_empty(value, at_query.values))
    own_key = taste(at_looker, looker, query) if looker else None
    return Meaning(taste(at_key, query, key), taste(at_query, query, key), own_key, like, is_empty)


COMPUTATION: Computation[StepsResult] = Computation.at_once(compute, is_early=True)
