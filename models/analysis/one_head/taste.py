"""Which words a link gives its weight to, and what can fairly be said of that. Imports no torch."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import Enum, auto
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import NDArray

from headscope.models.word_kinds import WordsByKind

LOW = 0.1  # a weight; a kind or a word that gets less is not looked for
ALMOST = 0.75  # of the best weight; this much is hardly less
TOP = 0.85  # of the best kind's weight; a kind with this much shares the first place
CLEARLY = 1.3  # times the median weight of the other kinds' words
BEATS = 0.8  # of the other kinds' words must get less than a favourite's, on average
FEW = 0.35  # of the kinds; if more share the first place, none stands out
MOST_NAMED = 3


class Verdict(Enum):
    """What the weights of many words in one place show."""

    HARDLY_ANY = auto()  # every kind gets little, though a few single words may get much
    ANY = auto()
    KINDS = auto()  # a few kinds stand out
    NO_KIND = auto()  # words differ, and no kind stands out


@dataclass(frozen=True, eq=False)
class Taste:
    """The weight that a link has with each word in one place, by the words' kinds."""

    words: WordsByKind
    weights: dict[str, NDArray[np.float32]]  # of each kind's words
    real: float  # the weight with the text's own word

    @classmethod
    def of(
        cls, kinds: WordsByKind, ids: Sequence[int], weights: NDArray[np.float32], real: float = 0
    ) -> Self:
        """Sorts into kinds the `weights` that the words `ids` got."""
        rows = {token: n for n, token in enumerate(ids)}
        by_kind = {kind: weights[[rows[n] for n in its]] for kind, its in kinds.items()}
        return cls(kinds, by_kind, real)

    @property
    def enough(self) -> float:
        """Returns the least weight at which a word counts as looked at."""
        return max(LOW, self.real / 2)

    @property
    def is_broad(self) -> bool:
        """Whether most words get at least half as much as the best kind."""
        return bool(np.median(self.every_weight) >= self.medians[self.ranked[0]] / 2)

    @cached_property
    def medians(self) -> dict[str, float]:
        return {kind: float(np.median(each)) for kind, each in self.weights.items()}

    @cached_property
    def ranked(self) -> list[str]:
        return sorted(self.medians, key=lambda kind: -self.medians[kind])

    @cached_property
    def every_weight(self) -> NDArray[np.float32]:
        return np.concatenate(list(self.weights.values()))

    @cached_property
    def verdict(self) -> Verdict:
        best, least = (self.medians[self.ranked[n]] for n in (0, -1))
        rare = float(np.quantile(self.every_weight, 0.1))
        if best < self.enough:
            return Verdict.HARDLY_ANY
        if min(least, rare) >= ALMOST * best:
            return Verdict.ANY
        return Verdict.KINDS if self.favourites else Verdict.NO_KIND

    @cached_property
    def favourites(self) -> list[str]:
        """Returns the kinds that half of their words put first, and the other half confirm."""
        choosing = {kind: float(np.median(x[::2])) for kind, x in self.weights.items()}
        chosen = [kind for kind in self.ranked if choosing[kind] >= TOP * max(choosing.values())]
        others = [x for kind, x in self.weights.items() if kind not in chosen]
        if not others or len(chosen) > max(1, FEW * len(self.ranked)):
            return []
        rest = np.concatenate(others)
        best = self.medians[self.ranked[0]]

        def is_confirmed(kind: str) -> bool:
            own = self.weights[kind][1 % len(self.weights[kind]) :: 2]
            beats = (own[:, None] > rest).mean() >= BEATS
            is_clear = np.median(own) >= max(LOW, CLEARLY * float(np.median(rest)))
            return bool(beats and is_clear and self.medians[kind] >= TOP * best)

        confirmed = list(filter(is_confirmed, chosen))[:MOST_NAMED]
        return confirmed if self.ranked[0] in confirmed else []  # or the top bar would refute it

    def best_words(self, *kinds: str) -> list[int]:
        """Returns the words of some kinds, or of all, that get nearly the most, the best first."""
        most = max(float(self.weights[kind].max()) for kind in kinds or self.words)
        return self.words_from(ALMOST * most, *kinds)

    def words_from(self, least: float, *kinds: str) -> list[int]:
        """Returns the words of some kinds, or of all, that get `least` or more, the best first."""
        weights = {
            token: weight
            for kind in kinds or self.words
            for token, weight in zip(self.words[kind], self.weights[kind].tolist(), strict=True)
            if weight >= least
        }
        return sorted(weights, key=lambda token: -weights[token])
