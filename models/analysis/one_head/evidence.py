"""What one head does in many texts: its links in their sentences, and what it favours."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from headscope.language import Message
from headscope.models.analysis.one_head.pieces import Corpus, Piece
from headscope.models.analysis.one_head.search import SearchResult, search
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


class Favoured(NamedTuple):
    """A query token, a key token, and how many times a head favoured that key from that query."""

    query: str  # the query and the key are token labels
    key: str
    times: int


@dataclass(frozen=True, eq=False)
class Evidence:
    """What one head does in the searched texts: example links, common pairs and distances."""

    strongest: list[ExampleLink]
    wrongest: list[ExampleLink]
    pairs: list[Favoured]
    distances: Array  # the share of all its attention, in each group of `tallies.DISTANCES`
    per_token: Array  # the mean weight that one token gets, in each of those groups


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
    corpus = _corpus(model, texts, start_token)
    head = model.config.check_head(head)
    if not is_integer(count) or not 0 <= count <= MAX_EXAMPLES:
        raise HeadscopeError(
            "count is {count}. Ask for 0 to {max_examples} examples.",
            count=brief(count),
            max_examples=MAX_EXAMPLES,
        )
    found = finish(search(model, corpus, False, max(int(count), KEPT)))
    rows = found["strongest"][head[0] * model.config.n_heads + head[1]]
    return [_link(model, corpus, *row) for row in rows[:count]]


@default_torch_settings()
def head_evidence(
    model: Model, head: Head, texts: Iterable[str] | None = None, *, start_token: bool | None = None
) -> Evidence:
    """Returns all that the Evidence view lists. It fits the rules first, to find where they err."""
    corpus = _corpus(model, texts, start_token)
    head = model.config.check_head(head)
    return evidence_of(model, corpus, finish(search(model, corpus, not model.about.designs)), head)


def _corpus(model: Model, texts: Iterable[str] | None, start_token: bool | None) -> Corpus:
    check_model(model)
    start_token = model.about.wants_start if start_token is None else start_token
    if texts is None:
        return Corpus(tuple(model.cache.reference.texts), start_token)
    checked = tuple(_checked(texts))
    warn(dropped_sentence(model.tokenizer.dropped("".join(checked)), Message("the searched text")))
    return Corpus(checked, start_token)


def evidence_of(model: LoadedModel, corpus: Corpus, found: SearchResult, head: Head) -> Evidence:
    own = {name: each[head[0] * model.config.n_heads + head[1]] for name, each in found.items()}
    label = model.tokenizer.label
    return Evidence(
        strongest=[_link(model, corpus, *row) for row in own["strongest"]],
        wrongest=[_link(model, corpus, *row) for row in own["wrongest"]],
        pairs=[Favoured(label(query), label(key), times) for query, key, times in own["pairs"]],
        distances=np.array(own["distances"], np.float32),
        per_token=np.array(own["per token"], np.float32),
    )


def _link(model: LoadedModel, corpus: Corpus, *row: Any) -> ExampleLink:
    """Builds a link from a search row, cutting its text at the end of the query's sentence."""
    piece = Piece(*row[:3])
    query = row[3]
    whole = piece.tokens(model, corpus)
    end = whole.spans[query][1]
    rest = REST_OF_SENTENCE.match(whole.text, end)
    cut = piece._replace(stop=piece.start + (rest.end() if rest else end)).tokens(model, corpus)
    return ExampleLink(cut if cut.ids[: query + 1] == whole.ids[: query + 1] else whole, *row[3:])


def _checked(texts: Iterable[str]) -> list[str]:
    if not isinstance(texts, Iterable):
        raise HeadscopeError("texts must be a list of str, not {kind}.", kind=type(texts).__name__)
    checked = []
    size = 0
    for text in [texts] if isinstance(texts, str) else texts:
        check_text(text)
        if (size := size + max(len(text.encode()), 1)) > MAX_BYTES:
            raise too_long(size)
        checked.append(text)
    return checked
