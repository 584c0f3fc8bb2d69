"""The words that were tried on a link, and what may be said of them. Imports no torch."""

from collections.abc import Collection
from dataclasses import dataclass
from enum import Enum, auto
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

MIN_WEIGHT = 0.1  # a word that gets less is not attended to
MIN_TOP_WEIGHT = 0.2  # if no word gets this, the best of them are mere noise
MIN_ANY_WEIGHT = 0.3  # what a typical word must get, for the link to attend to any word
CHOOSY_RATIO = 1.5  # how many times a typical word's weight the control's median must be
LONE_RATIO = 3.0  # the same for a word of the text, if the control fails
TYPICAL_QUANTILE = 0.95  # a word is named only if it beats this share of the typical words
MIN_GAIN = 0.02  # a next token whose probability rises by less is not named
N_SHOWN = 5  # beside the text's own word and a typical one


class Selectivity(Enum):
    """What the weights of many words at one position show."""

    CHOOSY = auto()  # some words stand out, and so do their neighbours
    FEW = auto()  # a few words stand out, and no others
    ANY = auto()  # nearly every word is attended to
    MIXED = auto()  # words differ, and no sort of word stands out
    PLACE = auto()  # some words stand out, but the head attends by position
    NONE = auto()  # no word is attended to


class Writes(NamedTuple):
    """The next token that a link raises most, and its probability with the link muted and not."""

    token: int
    muted: float
    unmuted: float

    @property
    def is_clear(self) -> bool:
        return self.unmuted - self.muted >= MIN_GAIN


@dataclass(frozen=True, eq=False)
class TriedWords:
    """A link's numbers with each of many words at one position, each from a real run."""

    own: int  # the text's word
    weights: dict[int, float]
    scores: dict[int, float]  # scaled
    keys: NDArray[np.float32]  # [words, d_head], in the order of `weights`
    natural: tuple[int, ...]  # words that could well stand there
    typical: tuple[int, ...]  # a spread of common words
    best: tuple[int, ...]  # none if the link is not choosy
    selectivity: Selectivity | None = None  # None while the search goes on
    kind: str = ""  # such as "articles", if all the best words are of one

    @property
    def typical_weight(self) -> float:
        return median_weight(self.weights, self.typical)

    @property
    def shown(self) -> tuple[int, ...]:
        """The words between the text's own and a typical one: the best, and then natural ones."""
        others = [token for token in self.best if token != self.own]
        others += [token for token in self.natural if token not in others]
        return tuple(others[:N_SHOWN])

    @property
    def typical_word(self) -> int | None:
        """The typical word whose weight is nearest to the median, once the search is done."""
        unused = [token for token in self.typical if token not in (self.own, *self.shown)]
        if self.selectivity is None or not unused:
            return None
        median = self.typical_weight
        return min(unused, key=lambda token: abs(self.weights[token] - median))


def median_weight(weights: dict[int, float], tokens: tuple[int, ...]) -> float:
    return float(np.median([weights[token] for token in tokens])) if tokens else 0.0


def outstanding(
    weights: dict[int, float], typical: tuple[int, ...], random: tuple[int, ...]
) -> list[int]:
    """Returns the words that get far more than typical and random ones do, the best first.

    Some heads attend to any rare token, which typical words alone would not show.
    """
    floors = [MIN_WEIGHT, CHOOSY_RATIO * median_weight(weights, typical), max(weights.values()) / 2]
    if len(typical) < len(weights):  # or else the typical words are all that there are
        floors.append(float(np.quantile([weights[token] for token in typical], TYPICAL_QUANTILE)))
    if len(random) > 1:
        floors.append(sorted(weights[token] for token in random)[-2])  # one may be a true find
    ranked = sorted(weights, key=lambda token: -weights[token])
    return [token for token in ranked if weights[token] >= max(floors)]


def judge(tried: TriedWords, control: tuple[int, ...], of_text: Collection[int]) -> Selectivity:
    """Says how choosy a link is, given the words that stand out as its `best`.

    The best of many words always get more than a typical one. So the test is on the `control`:
    their nearest neighbours, which are chosen by their embeddings alone.
    """
    weights = tried.weights
    typical_weight = tried.typical_weight
    if max(weights.values()) < MIN_TOP_WEIGHT:
        return Selectivity.NONE if typical_weight < MIN_WEIGHT / 2 else Selectivity.MIXED
    if tried.best:
        if not control or median_weight(weights, control) >= CHOOSY_RATIO * typical_weight:
            return Selectivity.CHOOSY
        if any(x in of_text and weights[x] >= LONE_RATIO * typical_weight for x in tried.best):
            return Selectivity.FEW
    bottom_decile = np.quantile([weights[token] for token in tried.typical], 0.1)
    if typical_weight >= MIN_ANY_WEIGHT and bottom_decile >= typical_weight / 2:
        return Selectivity.ANY
    return Selectivity.MIXED
