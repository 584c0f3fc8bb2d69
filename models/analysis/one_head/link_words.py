"""`describe_link`: a link as a table of the words that it looks for, and of what it then writes."""

from functools import cached_property

import numpy as np

from headscope.models.analysis.answer_tokens import Token, token_id
from headscope.models.analysis.one_head.link_writes import WordResult, try_word
from headscope.models.analysis.one_head.space import word_plane
from headscope.models.analysis.one_head.swaps import Reruns, Swap, rerun
from headscope.models.analysis.one_head.tried_words import TriedWords, Writes
from headscope.models.analysis.one_head.word_list import word_list
from headscope.models.analysis.one_head.word_search import search_words
from headscope.models.core.torch_defaults import default_torch_settings
from headscope.models.errors import HeadscopeError, brief
from headscope.models.heads import Head, head_name
from headscope.models.runs.loaded import LoadedModel
from headscope.models.runs.trace import Trace, check_trace
from headscope.models.work import finish


class LinkDescription:
    """A link with other words at one of its ends. Each part is run when it is first asked for."""

    def __init__(self, swap: Swap) -> None:
        self._swap = swap

    def __repr__(self) -> str:
        trace, head, query, key, _ = self._swap
        labels = trace.tokens.labels
        return f"<The link from {labels[query]} to {labels[key]} in head {head_name(head)}>"

    @property
    def tried(self) -> dict[int, float]:
        """The link's weight with each word that was tried."""
        return dict(self._search.weights)

    @property
    def best(self) -> list[int]:
        """Up to 8 words that the link looks for, the best first, or none if it is not choosy."""
        return list(self._search.best)

    @property
    def typical(self) -> float:
        """The weight that a typical word gets."""
        return self._search.typical_weight

    @property
    @default_torch_settings()
    def points(self) -> dict[int, tuple[float, float]]:
        """Where each tried word's key lies: its scaled score, and its place across the query."""
        trace, head, query, _, _ = self._swap
        points = word_plane(self._search, trace.query(head)[query]).tolist()
        return {token: (x, y) for token, (x, y) in zip(self._search.weights, points, strict=True)}

    def weight(self, word: Token) -> float:
        """Returns the link's weight with any word there."""
        return self._try(word).weight

    def writes(self, word: Token) -> Writes:
        """Returns the next token that the link raises most, with its chance muted and not."""
        writes = self._try(word).writes
        if writes is None:
            raise HeadscopeError("A mask holds this link, so it cannot be muted as well.")
        return writes

    @property
    def words(self) -> dict[str, list[int]]:
        """Common words, by their kind."""
        return {kind: list(ids) for kind, ids in word_list(self._swap.trace.model).kinds.items()}

    @cached_property
    def looks_for(self) -> dict[str, float]:
        """The link's median weight with each kind's words in the key's place."""
        return self._medians_by_kind(self._swap.key)

    @cached_property
    def found_by(self) -> dict[str, float]:
        """The link's median weight with each kind's words in the query's place."""
        return self._medians_by_kind(self._swap.query)

    @cached_property
    @default_torch_settings()
    def _search(self) -> TriedWords:
        return finish(search_words(self._swap))

    @default_torch_settings()
    def _try(self, word: Token) -> WordResult:
        return finish(try_word(self._swap, word_ids(self._swap.trace.model, word)))

    @default_torch_settings()
    def _medians_by_kind(self, place: int) -> dict[str, float]:
        layer, head_index = self._swap.head
        words = word_list(self._swap.trace.model)
        reruns: Reruns = {}
        finish(rerun(self._swap._replace(place=place), words.ids, reruns))
        return {
            kind: float(np.median([reruns[x].layers[layer].weights[head_index] for x in ids]))
            for kind, ids in words.kinds.items()
        }


@default_torch_settings()
def describe_link(
    trace: Trace, head: Head, query: int, key: int, *, place: str = "key"
) -> LinkDescription:
    """Puts other words in the place of a link's key, or of its query. Each is a real run."""
    check_trace(trace)
    head = trace.model.config.check_head(head)
    query = trace.tokens.position(query)
    key = trace.tokens.position(key)
    trace.scoring(head[0]).check_sees(query, key)
    if not isinstance(place, str) or place not in ("key", "query"):
        raise HeadscopeError('place must be "key" or "query", not {place}.', place=brief(place))
    return LinkDescription(Swap(trace, head, query, key, key if place == "key" else query))


def word_ids(model: LoadedModel, word: Token) -> tuple[int, ...]:
    """Returns the tokens of a word, exactly as it is written, or raises if it cannot be spelled."""
    if not isinstance(word, str):
        return (token_id(model, word),)
    tokenizer = model.tokenizer
    ids = tokenizer.encode_continuation(word)
    is_unknown = len(ids) == 1 and tokenizer.text_of(ids[0]) is None
    if is_unknown or tokenizer.dropped_characters(word):
        raise HeadscopeError(
            "{token} is not in the vocabulary of {model}.",
            token=brief(word.strip()),
            model=model.metadata.title,
        )
    return tuple(token_id(model, token) for token in (ids if len(ids) > 1 else [word]))
