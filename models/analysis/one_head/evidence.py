"""What one head does in many texts: its links in their sentences, and its commonest pairs."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from headscope.language import Message
from headscope.models.analysis.one_head.corpus import Chunk, Corpus
from headscope.models.analysis.one_head.search import LinkRow, SearchResult, search_corpus
from headscope.models.analysis.one_head.tallies import KEPT
from headscope.models.core.torch_defaults import default_torch_settings
from headscope.models.errors import HeadscopeError, brief, is_integer, warn
from headscope.models.heads import Head
from headscope.models.limits import MAX_BYTES, MAX_EXAMPLES, check_text, too_long
from headscope.models.runs.loaded import LoadedModel
from headscope.models.runs.model import Model, check_model
from headscope.models.runs.trace import Array
from headscope.models.tokenizers.base import Tokens, dropped_sentence
from headscope.models.work import finish

REST_OF_SENTENCE = re.compile(r"[^.!?\n]{0,80}(?:[.!?]|\b)")


@dataclass(frozen=True, repr=False)
class ExampleLink:
    """One link from a query to a key that a head makes, with the text that it was found in."""

    tokens: Tokens
    query: int
    key: int
    weight: float
    by_rule: float  # the weight that the head's rule gives it, in a search with rules

    @property
    def ids(self) -> list[int]:
        return list(self.tokens.ids)

    @property
    def text(self) -> str:
        return self.tokens.text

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
    distances: Array  # the share of all its attention, in each of `DISTANCE_BINS`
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
    if not is_integer(count) or not 0 <= count <= MAX_EXAMPLES:
        raise HeadscopeError(
            "count is {count}. Ask for 0 to {max_examples} examples.",
            count=brief(count),
            max_examples=MAX_EXAMPLES,
        )
    result = finish(search_corpus(model, corpus, False, max(int(count), KEPT)))
    rows = result["strongest"][_flat_index(model, head)]
    return [_example_link(model, corpus, LinkRow(*row)) for row in rows[:count]]


@default_torch_settings()
def head_evidence(
    model: Model, head: Head, texts: Iterable[str] | None = None, *, start_token: bool | None = None
) -> Evidence:
    """Returns all that the Evidence view lists. It fits the rules first, to find where they err."""
    corpus = _make_corpus(model, texts, start_token)
    head = model.config.check_head(head)
    result = finish(search_corpus(model, corpus, with_rules=not model.metadata.designs))
    return evidence_of(model, corpus, result, head)


def _make_corpus(model: Model, texts: Iterable[str] | None, start_token: bool | None) -> Corpus:
    check_model(model)
    if start_token is None:
        start_token = model.metadata.needs_start_token
    if texts is None:
        return Corpus(tuple(model.cache.reference.texts), start_token)
    checked = tuple(_checked_texts(texts))
    warn(
        dropped_sentence(
            model.tokenizer.dropped_characters("".join(checked)), Message("the searched text")
        )
    )
    return Corpus(checked, start_token)


def evidence_of(model: LoadedModel, corpus: Corpus, result: SearchResult, head: Head) -> Evidence:
    """Picks one head's evidence out of the result of a search."""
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


def _checked_texts(texts: Iterable[str]) -> list[str]:
    if not isinstance(texts, Iterable):
        raise HeadscopeError("texts must be a list of str, not {kind}.", kind=type(texts).__name__)
    checked = []
    size = 0
    for text in [texts] if isinstance(texts, str) else texts:
        check_text(text)
        size += max(len(text.encode()), 1)
        if size > MAX_BYTES:
            raise too_long(size)
        checked.append(text)
    return checked
