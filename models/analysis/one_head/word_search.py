"""Searches a model's vocabulary for the words that a link attends to.

A survey of words does not depend on the head, so its runs serve every head on the same two tokens.
From the best of those, the search climbs through their neighbours.
"""

from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import replace
from functools import lru_cache
from itertools import chain, zip_longest
from weakref import WeakKeyDictionary

import numpy as np

from headscope.models.analysis.one_head.positional import positional_heads
from headscope.models.analysis.one_head.swaps import TRYING, Reruns, Swap, rerun
from headscope.models.analysis.one_head.tried_words import (
    N_SHOWN,
    Selectivity,
    TriedWords,
    judge,
    outstanding,
)
from headscope.models.analysis.one_head.vocabulary import Vocabulary, vocabulary_of
from headscope.models.analysis.one_head.word_list import kind_of
from headscope.models.analysis.positions import first_text_position
from headscope.models.core.heap import release_freed_memory
from headscope.models.runs.loaded import LoadedModel
from headscope.models.work import Work, with_fixed_progress

N_FIRST = 4  # these are reported at once, the text's own word among them
N_NEAREST = 16  # to the text's own word
N_OF_TEXT = 8  # the last distinct ones up to the query, for heads that look for a repeat
N_LIKELIEST = 32  # in that place, by the model's own prediction
N_ROUNDS = 2
N_SEEDS = 4  # the best words so far, whose neighbours a round tries
N_NEIGHBOURS = 6  # of each seed
N_CONTROLS = 4  # of each seed
N_WORDS = 240  # about so many in all
MAX_BEST = 8
N_ALWAYS_NAMED = 3
N_CANDIDATES = 12  # the strongest words, of which the commonest are named
MAX_FEW = 3
TOKENS_PER_REPORT = 1200  # so many are run between two partial results

_caches: WeakKeyDictionary[LoadedModel, Callable[[Hashable], Reruns]] = WeakKeyDictionary()


def search_words(swap: Swap) -> Work[TriedWords]:
    """Tries about 240 words at a swap's position, and reports the best so far as it goes."""
    vocabulary = yield from vocabulary_of(swap.trace.model)
    search = _Search(swap, vocabulary)
    is_surveyed = not search.unrun(search.survey)
    yield from search.try_words(search.survey if is_surveyed else search.survey[:N_FIRST])
    n_climbed = N_ROUNDS * N_SEEDS * N_NEIGHBOURS
    if not is_surveyed or n_climbed * swap.span >= TOKENS_PER_REPORT:  # or it will soon be done
        yield search.progress._replace(partial_result=search.result())
    yield from search.try_words(search.survey)
    control = []
    if not vocabulary.is_exhaustive:
        for _ in range(N_ROUNDS):
            yield from search.try_words(search.untried_neighbours())
        control = search.controls()
        yield from search.try_words(control)
    release_freed_memory()
    tried = search.judged(tuple(control))
    work = positional_heads(swap.trace.model, vocabulary.typical)
    if tried.best and swap.head in (yield from with_fixed_progress(work, search.progress)):
        return replace(tried, selectivity=Selectivity.PLACE, best=(), kind="")
    return tried


def survey(swap: Swap) -> Work[bool]:
    """Runs the survey alone. Any head up to this one's layer then need only climb."""
    vocabulary = yield from vocabulary_of(swap.trace.model)
    yield from rerun(swap, _Search(swap, vocabulary).survey, _reruns(swap))
    return True


class _Search:
    """The words that have been tried on one link, and those to try next."""

    def __init__(self, swap: Swap, vocabulary: Vocabulary) -> None:
        self._swap = swap
        self._vocabulary = vocabulary
        self._reruns = _reruns(swap)
        self._weights: dict[int, float] = {}
        self._n_unreported = 0  # tokens run
        self.progress = TRYING
        tokens = swap.trace.tokens
        own_text = swap.trace.model.tokenizer.text_of(swap.own) or ""
        opens_text = swap.place <= first_text_position(tokens) and not own_text.startswith(" ")
        is_piece = own_text[:1].isalnum() and not opens_text
        # A piece of a word is tried only in the place of another.
        self._unfit = set() if is_piece else vocabulary.unfit_for_word(opens_text=opens_text)
        fitting = _in_turns(self._near([swap.own], N_NEAREST, [swap.own]), self._likeliest())
        # Beside a word, punctuation is no natural example, however likely it is.
        alike = [x for x in fitting if _is_word(vocabulary.texts[x]) == _is_word(own_text)]
        self.natural = vocabulary.varied([*alike, *fitting], unlike=[swap.own])[:N_SHOWN]
        latest_first = reversed(tokens.ids[first_text_position(tokens) : swap.query + 1])
        self._of_text = [swap.own, *list(dict.fromkeys(latest_first))[:N_OF_TEXT]]
        others = _in_turns(self._of_text, fitting, vocabulary.typical, vocabulary.random)
        self.survey = [swap.own, *self.natural, *others]

    def unrun(self, tokens: Sequence[int]) -> list[int]:
        """Returns the tokens that no head of this layer or a later one has run."""
        layer, _ = self._swap.head
        return [
            token
            for token in dict.fromkeys(tokens)
            if token not in self._reruns or len(self._reruns[token].layers) <= layer
        ]

    def try_words(self, tokens: Sequence[int]) -> Work[None]:
        swap = self._swap
        for batch in swap.batches(self.unrun(tokens)):
            yield from with_fixed_progress(rerun(swap, batch, self._reruns), self.progress)
            self._record(tokens[: tokens.index(batch[-1]) + 1])
            self.progress = TRYING._replace(fraction=min(1, len(self._weights) / N_WORDS))
            self._n_unreported += len(batch) * swap.span
            if self._n_unreported >= TOKENS_PER_REPORT:
                self._n_unreported = 0
                yield self.progress._replace(partial_result=self.result())
        self._record(tokens)

    def untried_neighbours(self) -> list[int]:
        return self._near(self._seeds(), N_NEIGHBOURS, self._weights)

    def controls(self) -> list[int]:
        """Returns the words nearest to the best ones, chosen with no regard to their weights."""
        seeds = self._seeds()
        return self._near(seeds, N_CONTROLS, seeds)

    def result(self) -> TriedWords:
        """Returns the words so far. Their best have passed no control yet."""
        layer, head_index = self._swap.head
        kv_index = head_index // self._swap.trace.model.config.heads_per_kv
        weights = dict(self._weights)
        readings = {token: self._reruns[token].layers[layer] for token in weights}
        typical = tuple(token for token in self._vocabulary.typical if token in weights)
        random = tuple(token for token in self._vocabulary.random if token in weights)
        best = self._nameable(outstanding(weights, typical, random)) if typical else []
        return TriedWords(
            own=self._swap.own,
            weights=weights,
            scores={token: float(each.scores[head_index]) for token, each in readings.items()},
            keys=np.stack([each.keys[kv_index] for each in readings.values()]),
            natural=tuple(token for token in self.natural if token in weights),
            typical=typical,
            best=_commonest(best, self._swap.own),
        )

    def judged(self, control: tuple[int, ...]) -> TriedWords:
        tried = self.result()
        selectivity = judge(tried, control, self._of_text)
        if selectivity not in (Selectivity.CHOOSY, Selectivity.FEW):
            return replace(tried, selectivity=selectivity, best=())
        half_of_top = max(tried.weights.values()) / 2
        strong = [token for token, weight in tried.weights.items() if weight >= half_of_top]
        are_few = len(self._vocabulary.varied([*tried.best, *strong])) == len(tried.best) <= MAX_FEW
        if selectivity is Selectivity.FEW and not are_few:
            return replace(tried, selectivity=Selectivity.MIXED, best=())
        return replace(
            tried,
            selectivity=Selectivity.FEW if are_few else Selectivity.CHOOSY,
            kind=kind_of(self._swap.trace.model, tried.best),
        )

    def _record(self, tokens: Sequence[int]) -> None:
        layer, head_index = self._swap.head
        for token in tokens:
            self._weights[token] = float(self._reruns[token].layers[layer].weights[head_index])

    def _seeds(self) -> list[int]:
        ranked = sorted(self._weights, key=lambda token: -self._weights[token])
        return self._nameable(ranked)[:N_SEEDS]

    def _nameable(self, tokens: Iterable[int]) -> list[int]:
        """Leaves out near twins, and the rare tokens and fragments among the random ones."""
        common = [token for token in tokens if self._can_be_named(token)]
        kept = set(
            self._vocabulary.varied(sorted(common, key=lambda token: token not in self._of_text))
        )
        return [token for token in common if token in kept]

    def _can_be_named(self, token: int) -> bool:
        is_common = token in self._vocabulary.texts and token not in self._unfit
        return is_common or token in self._of_text

    def _near(self, seeds: Sequence[int], count: int, left_out: Iterable[int]) -> list[int]:
        model = self._swap.trace.model
        return self._vocabulary.nearest(model, seeds, count, self._unfit.union(left_out))

    def _likeliest(self) -> list[int]:
        """Returns the common tokens that the model finds likeliest at the swapped position."""
        if self._swap.place == 0:
            return []
        ids = np.array([token for token in self._vocabulary.texts if token not in self._unfit])
        logits = self._swap.trace.logits(self._swap.place - 1)[ids]
        likeliest: list[int] = ids[np.argsort(-logits, kind="stable")[:N_LIKELIEST]].tolist()
        return likeliest


def _reruns(swap: Swap) -> Reruns:
    """Returns the runs that any head has made of this swap. A model keeps those of its last two."""
    trace = swap.trace
    if trace.model not in _caches:
        _caches[trace.model] = lru_cache(maxsize=2)(lambda _: {})
    text = trace.tokens.ids[: swap.query + 1]
    return _caches[trace.model]((text, swap.key, swap.place, trace.masks))


def _commonest(ranked: list[int], own: int) -> tuple[int, ...]:
    """Returns the best few words, the text's own and the commonest runners-up, in their order."""
    runners_up = sorted(ranked[N_ALWAYS_NAMED:N_CANDIDATES], key=lambda x: (x != own, x))
    named = [*ranked[:N_ALWAYS_NAMED], *runners_up][:MAX_BEST]  # low ids are common
    return tuple(token for token in ranked if token in named)


def _in_turns(*lists: Sequence[int]) -> list[int]:
    tokens = chain.from_iterable(zip_longest(*lists))
    return [token for token in dict.fromkeys(tokens) if token is not None]


def _is_word(text: str) -> bool:
    return text.strip().isalnum()
