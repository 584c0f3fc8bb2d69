"""A link in words: which kinds of word its query looks for, and which kinds find its key."""

from typing import NamedTuple

import numpy as np

from headscope.models.analysis.one_head.swaps import Swap, swap_work
from headscope.models.analysis.one_head.taste import Taste
from headscope.models.analysis.one_head.word_list import word_list
from headscope.models.core.torch_defaults import default_torch_settings
from headscope.models.errors import HeadscopeError, check_type
from headscope.models.heads import Head
from headscope.models.runs.trace import Array, Trace
from headscope.models.work import finish

EMPTY = 1 / 3  # a value is nearly empty if it is shorter than this share of the usual length
ALIKE = 0.3  # the least cosine at which two values are said to be alike


class LinkWords(NamedTuple):
    """A link's median weight with other words in the place of its key, and of its query."""

    words: dict[str, list[int]]
    looks_for: dict[str, float]
    found_by: dict[str, float]


@default_torch_settings()
def describe_link(trace: Trace, head: Head, query: int, key: int) -> LinkWords:
    """Tries common words, by kind, in the key's place and in the query's. Each is a real run."""
    check_type("trace", trace, Trace, "model.run()")
    head = trace.model.config.check_head(head)
    query, key = trace.tokens.position(query), trace.tokens.position(key)
    if key not in (seen := trace.model.config.scoring(head[0]).seen(query)):
        raise HeadscopeError(
            f"Token {query} cannot see token {key}. Choose a key from {seen[0]} to {seen[-1]}."
        )
    words = word_list(trace.model)

    def medians(place: int) -> dict[str, float]:
        weights = finish(swap_work(Swap(trace, head, place, query), words.ids)).weights
        return Taste.of(words.kinds, words.ids, weights[:, key]).medians

    ids = {kind: list(each) for kind, each in words.kinds.items()}
    return LinkWords(ids, medians(key), medians(query))


def is_nearly_empty(value: Array, others: Array) -> bool:
    """Whether a value of [d] is far shorter than most of `others`, of [words, d]."""
    return bool(np.linalg.norm(value) <= EMPTY * np.median(np.linalg.norm(others, axis=1)))


def values_like(value: Array, others: Array) -> list[int]:
    """Returns the rows of `others` that are like a value, by cosine with their mean taken away."""
    mean = others.mean(0)
    own, theirs = value - mean, others - mean
    lengths = np.linalg.norm(theirs, axis=1) * np.linalg.norm(own)
    cosines = theirs @ own / np.maximum(lengths, 1e-12)
    return [int(n) for n in np.argsort(-cosines, kind="stable") if cosines[n] >= ALIKE]
