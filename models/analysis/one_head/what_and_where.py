"""What and where: put each word in each place before a query, and read the weight that it gets."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import islice

import numpy as np
import torch
from torch import Tensor

from headscope.language import Message
from headscope.models.analysis.metric import Token, token_id
from headscope.models.analysis.one_head.swaps import Swap, swap_work
from headscope.models.core.torch_defaults import default_torch_settings
from headscope.models.errors import HeadscopeError
from headscope.models.heads import Head
from headscope.models.runs.trace import Array, Trace, as_array, check_trace
from headscope.models.work import Progress, Work, finish, quietly

WORDS = 24
PLACES = 6
OWN = 12  # at most so many of the words are the text's own
LEAST = 1e-37  # about the smallest weight that float32 holds
COMMON = "the a of in and to is was he it that they big dog man ran said very with not old house on"


@dataclass(frozen=True, eq=False)
class Probe:
    """The attention that one query gives to each test word, in each place before it."""

    words: list[int]
    places: list[int]
    odds: Array  # [words, places] the log-odds of the weights; NaN where not measured yet

    @classmethod
    def empty(cls, words: Sequence[int], places: Sequence[int]) -> "Probe":
        return cls(list(words), list(places), np.full((len(words), len(places)), np.nan, "f4"))

    @property
    def weights(self) -> Array:
        return as_array(self._odds.sigmoid().float())

    @property
    def what(self) -> float:
        """The share of the variance of the log-odds that lies between the words."""
        return self._share(axis=1)

    @property
    def where(self) -> float:
        """The share of the variance of the log-odds that lies between the places."""
        return self._share(axis=0)

    @property
    def is_whole(self) -> bool:
        return not np.isnan(self.odds).any()

    @property
    def _odds(self) -> Tensor:
        return torch.from_numpy(self.odds).double()

    def _share(self, axis: int) -> float:
        total = float(self._odds.var(correction=0))
        return float(self._odds.mean(axis).var(correction=0)) / total if total > 1e-10 else 0.0


@default_torch_settings()
def what_and_where(
    trace: Trace, head: Head, position: int = -1, words: Iterable[Token] | None = None
) -> Probe:
    """Measures whether a head attends by word or by place, by trying each word in each place.

    By default the words are the text's own, and then common ones.
    """
    check_trace(trace)
    head = trace.model.config.check_head(head)
    at = trace.tokens.position(position)
    if words is None:
        return finish(probe_work(trace, head, at, usual_words(trace, at)))
    listed = () if isinstance(words, str) or not isinstance(words, Iterable) else words
    if not (ids := tuple(token_id(trace.model, word) for word in listed)):
        raise HeadscopeError('words must be a list of tokens, such as [" the", " a"].')
    return finish(probe_work(trace, head, at, ids))


def places_before(trace: Trace, head: Head, position: int) -> range:
    first = trace.model.config.scoring(head[0]).seen(position).start
    if not (places := range(max(first, trace.tokens.has_start, position - PLACES), position)):
        raise HeadscopeError("This token sees no word before it. Choose a later one.")
    return places


def usual_words(trace: Trace, position: int) -> tuple[int, ...]:
    model = trace.model
    ids = trace.tokens.ids[trace.tokens.has_start : position + 1]
    own = list(islice(dict.fromkeys(reversed(ids)), OWN))[::-1]
    spelled = (model.tokenizer.following(x) for x in (",", ".", *(f" {w}" for w in COMMON.split())))
    common = [each[0] for each in spelled if len(each) == 1]
    size = min(model.config.vocab_size, model.tokenizer.size)
    spread = range(size - 1, 0, -max(1, size // WORDS))  # for a vocabulary with no English words
    return tuple(islice(dict.fromkeys([*own, *common, *spread]), WORDS))


def probe_seconds(trace: Trace, head: Head, position: int, words: int) -> float:
    places = places_before(trace, head, position)
    return sum(Swap(trace, head, place, position).seconds(words) for place in places)


def probe_work(trace: Trace, head: Head, position: int, words: tuple[int, ...]) -> Work[Probe]:
    """Fills a probe from the nearest place, the quickest."""
    probe = Probe.empty(words, places_before(trace, head, position))
    for done, place in enumerate(reversed(probe.places)):
        progress = Progress(Message("Trying words"), done / len(probe.places))
        swapped = yield from quietly(swap_work(Swap(trace, head, place, position), words), progress)
        probe.odds[:, -1 - done] = _log_odds(swapped.weights, place)
        if place != probe.places[0]:
            yield progress._replace(so_far=replace(probe, odds=probe.odds.copy()))
    return probe


def _log_odds(weights: Array, key: int) -> Array:
    """Returns the log-odds of one key's weight, in each row of weights.

    The other keys' weights are summed, since 1 minus a weight near 1 has no digits left.
    """
    rest = weights[:, :key].sum(1) + weights[:, key + 1 :].sum(1)
    odds: Array = np.log(weights[:, key].clip(min=LEAST)) - np.log(rest.clip(min=LEAST))
    return odds
