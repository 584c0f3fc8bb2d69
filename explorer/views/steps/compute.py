"""Computes the chosen token's vectors at once, and probes them with words when typing pauses.

A probe swaps other words into one position, and measures the attention that results.
"""

from collections.abc import Callable, Hashable
from functools import partial
from typing import Any, NamedTuple, TypeVar

from cachetools import LRUCache

from headscope.explorer.compute.computation import Computation
from headscope.explorer.compute.inputs import Inputs
from headscope.explorer.compute.scheduler import Job
from headscope.explorer.compute.text_run import TextRun
from headscope.explorer.document.state import Fold
from headscope.models.analysis.one_head.preference import WordPreference
from headscope.models.analysis.one_head.swaps import Swap, Swapped, swap_work
from headscope.models.analysis.one_head.values import (
    attention_sinks,
    has_small_norm,
    similar_values,
)
from headscope.models.analysis.one_head.vectors import (
    DirectEffect,
    HeadArrays,
    InputVectors,
    head_arrays,
    head_effect,
    input_vectors,
    link_effect,
)
from headscope.models.analysis.one_head.word_list import WordList, word_list
from headscope.models.heads import Head
from headscope.models.runs.trace import Trace
from headscope.models.work import Work

T = TypeVar("T")


class ChosenLink(NamedTuple):
    """The positions that the probes are about."""

    query: int  # the chosen token
    key: int  # the token that it attends to
    # The later token that attends to the chosen one most, or else the position after the text.
    later_query: int | None


class VectorMeanings(NamedTuple):
    """What the probes show of the chosen token. Each part is None until it is measured."""

    looks_for: WordPreference | None  # the link's weight, with other words as its key
    found_by: WordPreference | None  # the same link's weight, with other words as its query
    attended_by: (
        WordPreference | None
    )  # the weight on the chosen token, with other words as `later_query`
    value_is_like: list[int] | None  # the ids of the words whose values are most like its own
    value_is_empty: bool


class StepsResult(NamedTuple):
    """The chosen token's numbers, and what they mean."""

    input_vectors: InputVectors
    words: WordList
    link: ChosenLink | None  # None for the start token
    meaning: VectorMeanings | None
    link_effect: DirectEffect | None
    head_writes: DirectEffect | None  # only while the arithmetic is unfolded

    @property
    def looks_for(self) -> WordPreference | None:
        """Returns which kinds of word the query attends to, for the head's card."""
        is_to_other_token = self.link and self.link.key != self.link.query
        return self.meaning.looks_for if self.meaning and is_to_other_token else None


def compute(inputs: Inputs) -> StepsResult:
    text_run = inputs.text_run
    head = inputs.state.head
    position = inputs.position
    trace = text_run.trace
    cached = text_run.cached
    words = inputs.cache.cached(word_list, trace.model)
    link = cached(_choose_link, text_run, head, position, inputs.second)
    meaning = None
    if link:
        query_swap = _swap_result(inputs, Swap(trace, head, position, position), words)
        later_swap = None
        if link.later_query:
            swap = Swap(trace, head, link.later_query, link.later_query)
            later_swap = _swap_result(inputs, swap, words)
        # This swap is the slowest, so it is asked for last.
        key_swap = _swap_result(inputs, Swap(trace, head, link.key, position), words)
        meaning = cached(
            _interpret_swaps, text_run, head, link, words, key_swap, query_swap, later_swap
        )
    effect_of_link = None
    if link and inputs.is_complete and trace.model.metadata.trained:
        make_job = partial(inputs.job, link_effect, trace, head, position, link.key)
        effect_of_link = _cached_job_result(inputs, position, ("effect", link.key), make_job)
    effect_of_head = None
    if Fold.ARITHMETIC in inputs.state.unfolded and inputs.is_complete:
        effect_of_head = cached(head_effect, trace, head, position)
    vectors = cached(_walk, text_run, head, position)
    return StepsResult(vectors, words, link, meaning, effect_of_link, effect_of_head)


def _arrays(text_run: TextRun, head: Head) -> HeadArrays:
    return text_run.cached(head_arrays, text_run.trace, head)


def _walk(text_run: TextRun, head: Head, position: int) -> InputVectors:
    return input_vectors(text_run.trace, head, _arrays(text_run, head), position)


def _choose_link(
    text_run: TextRun, head: Head, query: int, marked: int | None
) -> ChosenLink | None:
    """Returns the link to the marked token, or else to the strongest key that is not a sink."""
    tokens = text_run.trace.tokens
    model = text_run.trace.model
    arrays = _arrays(text_run, head)
    layer, _ = head
    visible_keys = model.config.scoring(layer).visible_keys(query)
    first_word = 1 if tokens.has_start else 0
    keys = range(max(visible_keys.start, first_word), query + 1)
    if not keys:
        return None
    is_sink = attention_sinks(arrays.value, has_start=tokens.has_start)
    strongest = max(keys, key=lambda key: (not is_sink[key], arrays.attention[query, key]))
    key = marked if marked is not None and marked in keys else strongest
    later_weights = arrays.attention[query + 1 :, query]
    later_query = query + 1
    if len(later_weights):
        later_query += int(later_weights.argmax())
    return ChosenLink(query, key, later_query if later_query < model.max_tokens else None)


def _swap_result(inputs: Inputs, swap: Swap, words: WordList) -> Swapped | None:
    """Returns what the head computes with each word swapped in, or None until that is done."""
    seconds = swap.seconds(len(words.ids))
    make_job = partial(inputs.job, _swap_work, *swap, words.ids, seconds=seconds)
    return _cached_job_result(inputs, swap.query, ("swap", swap.place), make_job)


def _swap_work(
    trace: Trace, head: Head, position: int, query: int, token_ids: tuple[int, ...]
) -> Work[Swapped]:
    return swap_work(Swap(trace, head, position, query), token_ids)


def _cached_job_result(
    inputs: Inputs, last_position: int, name: Hashable, make_job: Callable[[], Job[T]]
) -> T | None:
    """Returns a job's result, cached so that typing after `last_position` does not lose it.

    The job must read no token after that position.
    """
    trace = inputs.text_run.trace
    cache = inputs.cache.cached(_new_result_cache)
    key = trace.tokens.ids[: last_position + 1], last_position, trace.masks, inputs.state.head, name
    if key not in cache:
        result = make_job().result
        if result is not None:
            cache[key] = result
    cached_result: T | None = cache.get(key)
    return cached_result


def _new_result_cache() -> LRUCache[Hashable, Any]:
    return LRUCache(8)


def _interpret_swaps(
    text_run: TextRun,
    head: Head,
    link: ChosenLink,
    words: WordList,
    key_swap: Swapped | None,
    query_swap: Swapped | None,
    later_swap: Swapped | None,
) -> VectorMeanings:
    arrays = _arrays(text_run, head)
    query, key, later_query = link

    def preference(swapped: Swapped | None, query: int, key: int) -> WordPreference | None:
        if swapped is None:
            return None
        actual_weight = float(arrays.attention[query, key]) if query < len(arrays.attention) else 0
        return WordPreference.of(words.kinds, words.ids, swapped.weights[:, key], actual_weight)

    similar_ids = None
    is_empty = False
    if query_swap:
        value = arrays.value[query]
        query_id = text_run.trace.tokens.ids[query]
        similar = (words.ids[index] for index in similar_values(value, query_swap.values))
        similar_ids = [token for token in similar if token != query_id]
        is_empty = bool(has_small_norm(value, query_swap.values))
    return VectorMeanings(
        looks_for=preference(key_swap, query, key),
        found_by=preference(query_swap, query, key),
        attended_by=preference(later_swap, later_query, query) if later_query else None,
        value_is_like=similar_ids,
        value_is_empty=is_empty,
    )


COMPUTATION: Computation[StepsResult] = Computation.at_once(compute, is_early=True)
