"""Schedules the runs behind a link's table of words, and gathers what they have given so far."""

from collections.abc import Hashable
from dataclasses import dataclass, field
from unicodedata import east_asian_width

from cachetools import LRUCache

from headscope.explorer.compute.inputs import Inputs
from headscope.explorer.compute.link_rows import ChosenLink, LinkRow, LinkTable, Origin
from headscope.explorer.compute.scheduler import LONG, Priority, Task
from headscope.language import Message, join_sentences
from headscope.models.analysis.one_head.link_words import word_ids
from headscope.models.analysis.one_head.link_writes import (
    WordResult,
    check_fits,
    find_readers,
    link_writes,
    try_word,
)
from headscope.models.analysis.one_head.swaps import MAX_RESUMABLE_SPAN, Swap
from headscope.models.analysis.one_head.tried_words import TriedWords, Writes
from headscope.models.analysis.one_head.word_search import N_WORDS, search_words, survey
from headscope.models.analysis.positions import first_text_position
from headscope.models.core.sinks import attention_sinks, strongest_word
from headscope.models.errors import HeadscopeError
from headscope.models.tokenizers.answer_syntax import spellings

MAX_TYPED_WORDS = 3
TOO_MANY = Message("Only the first three words are tried.")
MAX_CACHED_LINKS = 32
MAX_SPARE_SECONDS = 3.0  # that may be spent ahead of time, on heads that nobody has chosen yet


@dataclass
class _Measured:
    """What is known of one swap. It holds for as long as the text up to the query stays."""

    tried: TriedWords | None = None
    writes: dict[int, Writes] = field(default_factory=dict)
    typed: dict[tuple[int, ...], WordResult] = field(default_factory=dict)


def chosen_link(inputs: Inputs) -> ChosenLink | None:
    """Returns the link to the marked token, or else to the strongest key that is not a sink.

    Only the start token has none.
    """
    trace = inputs.text_run.trace
    head = inputs.state.head
    query = inputs.position
    arrays = inputs.text_run.head_arrays(head)
    first = first_text_position(trace.tokens)
    keys = [key for key in trace.scoring(head[0]).visible_keys(query) if key >= first]
    if not keys:
        return None
    if inputs.second is not None and inputs.second in keys:
        return ChosenLink(query, inputs.second)
    is_sink = attention_sinks(arrays.value, has_start=trace.tokens.has_start)
    return ChosenLink(query, strongest_word(arrays.attention[query], is_sink, keys))


def tried_words(inputs: Inputs, link: ChosenLink, place: int, task: Task) -> TriedWords | None:
    """Returns the words that have been tried so far, and schedules the rest of the search."""
    swap = swap_of(inputs, link, place)
    measured = _measured(inputs, swap)
    if inputs.is_complete and not (measured.tried and measured.tried.selectivity):
        job = inputs.job(search_words, swap, task=task)
        measured.tried = job.partial_result or measured.tried
        if measured.tried and swap.seconds(N_WORDS) >= LONG:  # it has rows to show, and can wait
            job.priority = Priority.BACKGROUND
    return measured.tried


def link_table(inputs: Inputs, link: ChosenLink, place: int, typed: str, task: Task) -> LinkTable:
    """Returns the table so far, with a row for each of the `typed` words, and schedules the rest.

    Its jobs give no time, so that none of them ever waits to be started.
    """
    swap = swap_of(inputs, link, place)
    measured = _measured(inputs, swap)
    tried = tried_words(inputs, link, place, task)
    if tried is None or not inputs.is_complete:
        return LinkTable(link, place, tried, _found_rows(tried, measured.writes) if tried else ())
    if swap.trace.model.metadata.trained and not swap.is_held:
        _measure_writes(inputs, swap, measured, task)
    typed_rows, refusal = _typed_rows(inputs, swap, typed, task)
    rows = _found_rows(tried, measured.writes)
    found = [row.ids for row in rows]
    rows += tuple(row for row in typed_rows if row.ids not in found)
    readers = None
    if tried.selectivity and all(row.writes and not row.writes.is_clear for row in rows):
        readers = inputs.job(find_readers, swap.trace, swap.link, task=task).result
    if tried.selectivity and place == link.key:
        _prepare_other_heads(inputs, swap)
    return LinkTable(link, place, tried, rows, readers, refusal)


def typed_words(swap: Swap, typed: str) -> list[str]:
    """Splits typed words, and spells each with a space in front if that place calls for one."""
    tokenizer = swap.trace.model.tokenizer
    own = tokenizer.text_of(swap.own) or ""
    spelled = []
    for word in typed.split():
        spaced = spellings(word)[0]
        bare = spellings(word)[-1]
        n_spaced, n_bare = (len(tokenizer.encode_continuation(text)) for text in (spaced, bare))
        takes_space = word[0].isalnum() and east_asian_width(word[0]) not in "WF"
        is_word_place = own.startswith(" ") and not own.isspace()
        is_punctuation_place = not own.isalnum() and n_spaced <= n_bare
        spelled.append(spaced if takes_space and (is_word_place or is_punctuation_place) else bare)
    return spelled


def swap_of(inputs: Inputs, link: ChosenLink, place: int) -> Swap:
    return Swap(inputs.text_run.trace, inputs.state.head, link.query, link.key, place)


def _measured(inputs: Inputs, swap: Swap) -> _Measured:
    trace, head, query, key, place = swap
    name = trace.tokens.ids[: query + 1], trace.masks, head, key, place
    return inputs.cache.cached(_new_cache).setdefault(name, _Measured())


def _new_cache() -> LRUCache[Hashable, _Measured]:
    return LRUCache(MAX_CACHED_LINKS)


def _found_rows(tried: TriedWords, writes: dict[int, Writes]) -> tuple[LinkRow, ...]:
    origins = {tried.own: Origin.OWN} | dict.fromkeys(tried.shown, Origin.FOUND)
    if tried.typical_word is not None:
        origins[tried.typical_word] = Origin.TYPICAL
    return tuple(
        LinkRow((token,), origin, tried.weights[token], tried.scores[token], writes.get(token))
        for token, origin in origins.items()
    )


def _measure_writes(inputs: Inputs, swap: Swap, measured: _Measured, task: Task) -> None:
    """Schedules what the rows write: the first rows at once, and the rest when the search ends."""
    assert measured.tried
    means = inputs.reference_jobs.means
    rows = _found_rows(measured.tried, measured.writes)
    missing = tuple(row.ids[0] for row in rows if row.writes is None)
    if missing and (measured.tried.selectivity or not measured.writes):
        job = inputs.job(link_writes, swap, missing, needs=[means], task=task)
        if means.result is not None:
            job.priority = Priority.URGENT
        measured.writes |= job.result or {}


def _typed_rows(
    inputs: Inputs, swap: Swap, typed: str, task: Task
) -> tuple[tuple[LinkRow, ...], str]:
    """Returns the rows of the typed words that are done, and why any word can have none."""
    results = _measured(inputs, swap).typed
    is_trained = swap.trace.model.metadata.trained
    rows = []
    words = list(dict.fromkeys(typed_words(swap, typed)))
    refusals: list[str] = [TOO_MANY] if len(words) > MAX_TYPED_WORDS else []
    for word in words[:MAX_TYPED_WORDS]:
        try:
            ids = word_ids(swap.trace.model, word)
            check_fits(swap, ids)
        except HeadscopeError as error:
            refusals.append(str(error))
            continue
        if ids not in results:
            job = inputs.job(try_word, swap, ids, needs=[inputs.reference_jobs.means], task=task)
            job.priority = Priority.URGENT
            if job.result is None:
                continue
            results[ids] = job.result
        weight, score, writes = results[ids]
        rows.append(LinkRow(ids, Origin.TYPED, weight, score, writes if is_trained else None))
    return tuple(rows), join_sentences(*refusals)


def _prepare_other_heads(inputs: Inputs, swap: Swap) -> None:
    """Takes the survey on to the last layer while nothing else is to do, if that is cheap."""
    last_layer = swap.trace.model.config.n_layers - 1
    to_last_layer = swap._replace(head=(last_layer, 0))
    seconds = to_last_layer.seconds(N_WORDS) - swap.seconds(N_WORDS)
    if swap.span <= MAX_RESUMABLE_SPAN and 0 < seconds < MAX_SPARE_SECONDS:
        inputs.job(survey, to_last_layer, task=Task.LINK_WORDS).priority = Priority.BACKGROUND
