"""A link in words: which kinds of word its query looks for, and which kinds find its key."""

from typing import NamedTuple

from headscope.models.analysis.one_head.preference import WordPreference
from headscope.models.analysis.one_head.swaps import Swap, swap_work
from headscope.models.analysis.one_head.values import has_small_norm, similar_values
from headscope.models.analysis.one_head.vectors import DirectEffect, link_effect
from headscope.models.analysis.one_head.word_list import word_list
from headscope.models.core.torch_defaults import default_torch_settings
from headscope.models.errors import HeadscopeError
from headscope.models.heads import Head, Link
from headscope.models.runs.trace import Trace, check_trace
from headscope.models.work import Work, finish


class LinkWords(NamedTuple):
    """A link's median weight with other words swapped in for its key, and for its query."""

    words: dict[str, list[int]]
    looks_for: dict[str, float]
    found_by: dict[str, float]


class LinkMeaning(NamedTuple):
    """Which words a link attends to at its key's position, and what its output does."""

    looks_for: WordPreference
    value_is_like: list[int]  # other tokens with a similar value vector
    value_is_empty: bool
    writes: DirectEffect  # on the token after its query


def link_meaning(trace: Trace, link: Link) -> Work[LinkMeaning]:
    layer, head_index, query, key = link
    words = word_list(trace.model)
    head = layer, head_index
    swapped = yield from swap_work(Swap(trace, head, key, query), words.ids)
    weight = float(trace.attention(head)[query, key])
    value = trace.value(head)[key]
    similar = [words.ids[n] for n in similar_values(value, swapped.values)]
    effect = yield from link_effect(trace, head, query, key)
    return LinkMeaning(
        WordPreference.of(words.kinds, words.ids, swapped.weights[:, key], weight),
        [token for token in similar if token != trace.tokens.ids[key]],
        bool(has_small_norm(value, swapped.values)),
        effect,
    )


@default_torch_settings()
def describe_link(trace: Trace, head: Head, query: int, key: int) -> LinkWords:
    """Swaps common words, by kind, in for the key and for the query. Each is a real run."""
    check_trace(trace)
    head = trace.model.config.check_head(head)
    query = trace.tokens.position(query)
    key = trace.tokens.position(key)
    visible = trace.model.config.scoring(head[0]).visible_keys(query)
    if key not in visible:
        raise HeadscopeError(
            "Token {query} cannot see token {key}. Choose a key from {first} to {last}.",
            query=query,
            key=key,
            first=visible[0],
            last=visible[-1],
        )
    words = word_list(trace.model)

    def medians(position: int) -> dict[str, float]:
        weights = finish(swap_work(Swap(trace, head, position, query), words.ids)).weights
        return WordPreference.of(words.kinds, words.ids, weights[:, key]).medians

    ids_by_kind = {kind: list(ids) for kind, ids in words.kinds.items()}
    return LinkWords(ids_by_kind, medians(key), medians(query))
