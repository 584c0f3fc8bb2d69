"""What and where: puts each test token at each position before a query, and reads its weight."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import islice

import numpy as np
import torch
from torch import Tensor

from headscope.models.analysis.answer_tokens import Token, token_id
from headscope.models.analysis.one_head.swaps import TRYING, Reruns, Swap, rerun
from headscope.models.analysis.positions import first_text_position
from headscope.models.core.torch_defaults import default_torch_settings
from headscope.models.errors import HeadscopeError
from headscope.models.heads import Head
from headscope.models.runs.trace import Array, Trace, as_array, check_trace
from headscope.models.work import Work, finish, with_fixed_progress

N_TEST_TOKENS = 24
N_POSITIONS = 6
MAX_TEXT_TOKENS = 12  # at most so many of the test tokens come from the text
COMMON_WORDS = (
    "the a of in and to is was he it that they big dog man ran said very with not old house on"
)


@dataclass(frozen=True, eq=False)
class Probe:
    """The attention that one query gives to each test token, at each position before it."""

    words: list[int]  # the test tokens' ids
    places: list[int]  # positions
    log_odds: Array  # [words, places] of the weights; NaN where not measured yet

    @classmethod
    def empty(cls, tokens: Sequence[int], positions: Sequence[int]) -> "Probe":
        log_odds = np.full((len(tokens), len(positions)), np.nan, np.float32)
        return cls(list(tokens), list(positions), log_odds)

    @property
    def weights(self) -> Array:
        return as_array(self._log_odds_float64.sigmoid().float())

    @property
    def what(self) -> float:
        """The share of the variance of the log-odds that lies between the tokens."""
        return self._variance_share(axis=1)

    @property
    def where(self) -> float:
        """The share of the variance of the log-odds that lies between the positions."""
        return self._variance_share(axis=0)

    @property
    def is_whole(self) -> bool:
        return not np.isnan(self.log_odds).any()

    @property
    def _log_odds_float64(self) -> Tensor:
        return torch.from_numpy(self.log_odds).double()

    def _variance_share(self, axis: int) -> float:
        log_odds = self._log_odds_float64
        total = float(log_odds.var(correction=0))
        return float(log_odds.mean(axis).var(correction=0)) / total if total > 1e-10 else 0.0


@default_torch_settings()
def what_and_where(
    trace: Trace, head: Head, position: int = -1, words: Iterable[Token] | None = None
) -> Probe:
    """Measures whether a head attends by token or by position, by trying each token at each.

    By default the words are the text's own, and then common ones.
    """
    check_trace(trace)
    head = trace.model.config.check_head(head)
    position = trace.tokens.position(position)
    if words is None:
        return finish(probe_work(trace, head, position, _default_tokens(trace, position)))
    is_list = isinstance(words, Iterable) and not isinstance(words, str)
    ids = tuple(token_id(trace.model, word) for word in words) if is_list else ()
    if not ids:
        raise HeadscopeError('words must be a list of tokens, such as [" the", " a"].')
    return finish(probe_work(trace, head, position, ids))


def places_before(trace: Trace, head: Head, position: int) -> range:
    """Returns the positions to probe: the last few before a query that the head can see."""
    recent = set(trace.scoring(head[0]).visible_keys(position))
    earliest = max(first_text_position(trace.tokens), position - N_POSITIONS)
    first = position
    while first > earliest and first - 1 in recent:
        first -= 1
    if first >= position:
        raise HeadscopeError("This token sees no word before it. Choose a later one.")
    return range(first, position)


def _default_tokens(trace: Trace, position: int) -> tuple[int, ...]:
    """Returns the text's latest distinct tokens up to a position, and then common ones."""
    model = trace.model
    ids = trace.tokens.ids[first_text_position(trace.tokens) : position + 1]
    latest_first = list(dict.fromkeys(reversed(ids)))[:MAX_TEXT_TOKENS]
    common_texts = [",", ".", *(f" {word}" for word in COMMON_WORDS.split())]
    encodings = [model.tokenizer.encode_continuation(text) for text in common_texts]
    common = [encoding[0] for encoding in encodings if len(encoding) == 1]
    vocab_size = min(model.config.vocab_size, model.tokenizer.size)
    # Evenly spaced ids fill the list, for a vocabulary with no English words.
    fallback = range(vocab_size - 1, 0, -max(1, vocab_size // N_TEST_TOKENS))
    tokens = dict.fromkeys([*reversed(latest_first), *common, *fallback])
    return tuple(islice(tokens, N_TEST_TOKENS))


def probe_work(trace: Trace, head: Head, query: int, tokens: tuple[int, ...]) -> Work[Probe]:
    """Fills a probe, starting at the position nearest to the query, which is the quickest."""
    layer, head_index = head
    probe = Probe.empty(tokens, places_before(trace, head, query))
    for n_done, position in enumerate(reversed(probe.places)):
        progress = TRYING._replace(fraction=n_done / len(probe.places))
        reruns: Reruns = {}
        work = rerun(Swap(trace, head, query, position, position), tokens, reruns)
        yield from with_fixed_progress(work, progress)
        column = [reruns[token].layers[layer].log_odds[head_index] for token in tokens]
        probe.log_odds[:, -1 - n_done] = column
        if position != probe.places[0]:
            yield progress._replace(partial_result=replace(probe, log_odds=probe.log_odds.copy()))
    return probe
