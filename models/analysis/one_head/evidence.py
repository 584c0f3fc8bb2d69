"""What one head does in many texts: its links in their sentences, and its commonest pairs."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from headscope.models.analysis.one_head.corpus import Chunk, Corpus, checked_texts
from headscope.models.analysis.one_head.search import (
    LinkRow,
    SearchResult,
    search_corpus,
    strongest_links,
)
from headscope.models.analysis.quoted_link import QuotedLink
from headscope.models.core.torch_defaults import default_torch_settings
from headscope.models.heads import Head
from headscope.models.limits import check_example_count
from headscope.models.runs.loaded import LoadedModel
from headscope.models.runs.model import Model, check_model
from headscope.models.runs.trace import Array
from headscope.models.work import finish

REST_OF_SENTENCE = re.compile(r"[^.!?\n]{0,80}(?:[.!?]|\b)")


@dataclass(frozen=True, repr=False)
class ExampleLink(QuotedLink):
    """One link from a query to a key that a head makes, with the text that it was found in."""

    weight: float
    by_rule: float  # the weight that the head's rule gives it, in a search with rules

    def __repr__(self) -> str:
        labels = self.tokens.labels
        return f"<{labels[self.query]} → {labels[self.key]}: {self.weight:.3f}>"


class TokenPair(NamedTuple):
    """A query token, a key token, and how many times that key got that query's top weight."""

    query: str  # the query and the key are token labels
    key: str
    times: int


@dataclass(frozen=True, eq=False)
class Evidence:
    """What one head does in the searched texts: example links, common pairs and distances."""

    strongest: list[ExampleLink]
    wrongest: list[ExampleLink]
    pairs: list[TokenPair]
    distances: Array  # the share of all its attention, in each of the bins of `DISTANCES`
    per_token: Array  # the mean weight that one token gets, in each of those bins


@default_torch_settings()
def head_examples(
    model: Model,
    head: Head,
    texts: Iterable[str] | None = None,
    count: int = 10,
    *,
    start_token: bool | None = None,
) -> list[ExampleLink]:
    """Returns a head's strongest links in the texts (by default the reference text), in order."""
    corpus = _make_corpus(model, texts, start_token)
    head = model.config.check_head(head)
    check_example_count(count)
    result = finish(strongest_links(model, corpus, int(count)))
    return list(strongest_of(model, corpus, result, head)[:count])


@default_torch_settings()
def head_evidence(
    model: Model, head: Head, texts: Iterable[str] | None = None, *, start_token: bool | None = None
) -> Evidence:
    """Returns a head's links, pairs and distances. It fits the rules first, for `.wrongest`."""
    corpus = _make_corpus(model, texts, start_token)
    head = model.config.check_head(head)
    result = finish(search_corpus(model, corpus, with_rules=not model.metadata.designs))
    return _evidence_of(model, corpus, result, head)


def _make_corpus(model: Model, texts: Iterable[str] | None, start_token: bool | None) -> Corpus:
    check_model(model)
    if start_token is None:
        start_token = model.metadata.needs_start_token
    if texts is None:
        return Corpus(tuple(model.cache.reference.texts), start_token)
    return Corpus(checked_texts(model, texts), start_token)


def strongest_of(
    model: LoadedModel, corpus: Corpus, result: SearchResult, head: Head
) -> tuple[ExampleLink, ...]:
    """Picks one head's strongest links out of the result of a search."""
    rows = result["strongest"][_flat_index(model, head)]
    return tuple(_example_link(model, corpus, LinkRow(*row)) for row in rows)


def _evidence_of(model: LoadedModel, corpus: Corpus, result: SearchResult, head: Head) -> Evidence:
    index = _flat_index(model, head)
    label = model.tokenizer.label

    def links(name: str) -> list[ExampleLink]:
        return [_example_link(model, corpus, LinkRow(*row)) for row in result[name][index]]

    pairs = result["pairs"][index]
    return Evidence(
        strongest=links("strongest"),
        wrongest=links("wrongest"),
        pairs=[TokenPair(label(query), label(key), times) for query, key, times in pairs],
        distances=np.array(result["distances"][index], np.float32),
        per_token=np.array(result["per token"][index], np.float32),
    )


def _flat_index(model: LoadedModel, head: Head) -> int:
    layer, head_index = head
    return layer * model.config.n_heads + head_index


def _example_link(model: LoadedModel, corpus: Corpus, row: LinkRow) -> ExampleLink:
    """Builds a link from a search row, cutting its text at the end of the query's sentence."""
    chunk = Chunk(row.text_index, row.start, row.stop)
    tokens = chunk.tokens(model, corpus)
    _, end = tokens.spans[row.query]
    if rest := REST_OF_SENTENCE.match(tokens.text, end):
        end = rest.end()
    shortened = chunk._replace(stop=chunk.start + end).tokens(model, corpus)
    if shortened.ids[: row.query + 1] == tokens.ids[: row.query + 1]:
        tokens = shortened
    return ExampleLink(tokens, row.query, row.key, row.weight, row.rule_weight)
