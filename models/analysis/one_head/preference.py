"""Which kinds of word a link attends to, and whether any stands out. Imports no torch."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import Enum, auto
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import NDArray

from headscope.models.word_kinds import WordsByKind

LOW = 0.1  # a kind or a word that gets less weight is not attended to
NEAR_BEST_SHARE = 0.75  # of the best weight; this much is hardly less
TIE_SHARE = 0.85  # of the best kind's weight; a kind with this much ties with it
MIN_RATIO_TO_OTHERS = 1.3  # a preferred kind's median weight, over that of the other kinds' words
MIN_WIN_RATE = 0.8  # of the other kinds' words must get less than a preferred kind's, on average
MAX_TIED_SHARE = 0.35  # of the kinds; if more tie for the best, none stands out
MAX_PREFERRED = 3


class Selectivity(Enum):
    """What the weights of many words at one position show."""

    HARDLY_ANY = auto()  # every kind gets little, though a few single words may get much
    ANY = auto()
    KINDS = auto()  # a few kinds stand out
    NO_KIND = auto()  # words differ, and no kind stands out


@dataclass(frozen=True, eq=False)
class WordPreference:
    """The weight that a link has with each word at one position, by the words' kinds."""

    words: WordsByKind
    weights: dict[str, NDArray[np.float32]]  # of each kind's words
    real: float  # the weight with the text's own word

    @classmethod
    def of(
        cls,
        kinds: WordsByKind,
        ids: Sequence[int],
        weights: NDArray[np.float32],
        actual_weight: float = 0,
    ) -> Self:
        """Sorts into kinds the `weights` that the words `ids` got."""
        rows = {token: n for n, token in enumerate(ids)}
        by_kind = {
            kind: weights[[rows[token] for token in tokens]] for kind, tokens in kinds.items()
        }
        return cls(kinds, by_kind, actual_weight)

    @property
    def enough(self) -> float:
        """The least weight at which a word counts as attended to."""
        return max(LOW, self.real / 2)

    @property
    def is_broad(self) -> bool:
        """Whether most words get at least half as much as the best kind."""
        return bool(np.median(self.every_weight) >= self.medians[self.ranked[0]] / 2)

    @cached_property
    def medians(self) -> dict[str, float]:
        return {kind: float(np.median(weights)) for kind, weights in self.weights.items()}

    @cached_property
    def ranked(self) -> list[str]:
        """The kinds by their median weights, the highest first."""
        return sorted(self.medians, key=lambda kind: -self.medians[kind])

    @cached_property
    def every_weight(self) -> NDArray[np.float32]:
        return np.concatenate(list(self.weights.values()))

    @cached_property
    def verdict(self) -> Selectivity:
        best = self.medians[self.ranked[0]]
        worst = self.medians[self.ranked[-1]]
        bottom_decile = float(np.quantile(self.every_weight, 0.1))
        if best < self.enough:
            return Selectivity.HARDLY_ANY
        if min(worst, bottom_decile) >= NEAR_BEST_SHARE * best:
            return Selectivity.ANY
        return Selectivity.KINDS if self.favourites else Selectivity.NO_KIND

    @cached_property
    def favourites(self) -> list[str]:
        """The kinds that stand out: half of their words select them, and the other half confirm."""
        half_medians = {
            kind: float(np.median(weights[::2])) for kind, weights in self.weights.items()
        }
        threshold = TIE_SHARE * max(half_medians.values())
        selected = [kind for kind in self.ranked if half_medians[kind] >= threshold]
        others = [weights for kind, weights in self.weights.items() if kind not in selected]
        if not others or len(selected) > max(1, MAX_TIED_SHARE * len(self.ranked)):
            return []
        other_weights = np.concatenate(others)
        other_median = float(np.median(other_weights))
        best = self.medians[self.ranked[0]]

        def is_confirmed(kind: str) -> bool:
            weights = self.weights[kind]
            held_out = weights[1::2] if len(weights) > 1 else weights
            wins = (held_out[:, None] > other_weights).mean() >= MIN_WIN_RATE
            is_clear = np.median(held_out) >= max(LOW, MIN_RATIO_TO_OTHERS * other_median)
            return bool(wins and is_clear and self.medians[kind] >= TIE_SHARE * best)

        confirmed = [kind for kind in selected if is_confirmed(kind)][:MAX_PREFERRED]
        # Without the kind of the highest median, the chart's longest bar would refute the claim.
        return confirmed if self.ranked[0] in confirmed else []

    def best_words(self, *kinds: str) -> list[int]:
        """Returns the words of some kinds, or of all, that get nearly the most, the best first."""
        max_weight = max(float(self.weights[kind].max()) for kind in kinds or self.words)
        return self.words_from(NEAR_BEST_SHARE * max_weight, *kinds)

    def words_from(self, min_weight: float, *kinds: str) -> list[int]:
        """Returns the words of some kinds, or of all, with `min_weight` or more, the best first."""
        weights = {
            token: weight
            for kind in kinds or self.words
            for token, weight in zip(self.words[kind], self.weights[kind].tolist(), strict=True)
            if weight >= min_weight
        }
        return sorted(weights, key=lambda token: -weights[token])
