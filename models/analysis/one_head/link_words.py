"""A link in words: which kinds of word its query looks for, and which kinds find its key."""

from typing import NamedTuple

from headscope.models.analysis.one_head.swaps import Swap, swap_work
from headscope.models.analysis.one_head.taste import Taste
from headscope.models.analysis.one_head.values import nearly_empty, values_like
from headscope.models.analysis.one_head.walk import DirectEffect, link_effect
from headscope.models.analysis.one_head.word_list import word_list
from headscope.models.core.torch_defaults import default_torch_settings
from headscope.models.errors import HeadscopeError
from headscope.models.heads import Head, Link
from headscope.models.runs.trace import Trace, check_trace
from headscope.models.work import Work, finish


class LinkWords(NamedTuple):
    """A link's median weight with other words in the place of its key, and of its query."""

    words: dict[str, list[int]]
    looks_for: dict[str, float]
    found_by: dict[str, float]


class LinkMeaning(NamedTuple):
    """What a link looks for in its key's place, and what it writes."""

    looks_for: Taste
    value_is_like: list[int]  # other words
    value_is_empty: bool
    writes: DirectEffect  # on the token after its query


def link_meaning(trace: Trace, link: Link) -> Work[LinkMeaning]:
    (layer, number, query, key) = link
    words = word_list(trace.model)
    head = layer, number
    swapped = yield from swap_work(Swap(trace, head, key, query), words.ids)
    weight = float(trace.attention(head)[query, key])
    value = trace.value(head)[key]
    like = [words.ids[n] for n in values_like(value, swapped.values)]
    return LinkMeaning(
        Taste.of(words.kinds, words.ids, swapped.weights[:, key], weight),
        [token for token in like if token != trace.tokens.ids[key]],
        bool(nearly_empty(value, swapped.values)),
        (yield from link_effect(trace, head, query, key)),
    )


@default_torch_settings()
def describe_link(trace: Trace, head: Head, query: int, key: int) -> LinkWords:
    """Tries common words, by kind, in the key's place and in the query's. Each is a real run."""
    check_trace(trace)
    head = trace.model.config.check_head(head)
    query = trace.tokens.position(query)
    key = trace.tokens.position(key)
    if key not in (seen := trace.model.config.scoring(head[0]).seen(query)):
        raise HeadscopeError(
            "Token {query} cannot see token {key}. Choose a key from {first} to {last}.",
            query=query,
            key=key,
            first=seen[0],
            last=seen[-1],
        )
    words = word_list(trace.model)

    def medians(place: int) -> dict[str, float]:
        weights = finish(swap_work(Swap(trace, head, place, query), words.ids)).weights
        return Taste.of(words.kinds, words.ids, weights[:, key]).medians

    ids = {kind: list(each) for kind, each in words.kinds.items()}
    return LinkWords(ids, medians(key), medians(query))
