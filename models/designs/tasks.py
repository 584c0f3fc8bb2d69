"""Three jobs for a hand-made head: who must look at whom, and sentences to try that on."""

import random
from collections.abc import Sequence
from enum import StrEnum
from functools import cache
from typing import TypeAlias

from headscope.models.designs import starts
from headscope.models.designs.design import Design

ENOUGH = 0.8  # of a token's attention must go where the task says
CHECKED = 40  # sentences
TRAINED = 120  # sentences
EXAMPLE = "the fat cat sat on the mat"

Sentence: TypeAlias = tuple[str, ...]


class HandTask(StrEnum):
    """A job that a user wires a head to do."""

    ANY_ARTICLE = "any article"
    NEAREST_ARTICLE = "nearest article"
    PREVIOUS_WORD = "previous word"

    @property
    def start(self) -> Design:
        return _DESIGNS[self][0]

    @property
    def solution(self) -> Design:
        return _DESIGNS[self][1]

    @property
    def longest(self) -> int:
        """How many words a sentence may have."""
        return len(self.start.positions or ())

    @property
    def example(self) -> str:
        return "then the fat cat sat" if self is HandTask.PREVIOUS_WORD else EXAMPLE

    def wanted(self, words: Sequence[str]) -> dict[int, list[int]]:
        """Returns, for each word that has a job, the places that it must look at."""
        if self is HandTask.PREVIOUS_WORD:
            return {n: [n - 1] for n in range(1, len(words))}
        articles = [n for n, word in enumerate(words) if word in starts.ARTICLES]
        nouns = (n for n, word in enumerate(words) if word in starts.NOUNS)
        before = {noun: [n for n in articles if n < noun] for noun in nouns}
        first = 0 if self is HandTask.ANY_ARTICLE else -1
        return {noun: places[first:] for noun, places in before.items() if places}

    @property
    def checked(self) -> list[Sentence]:
        """The sentences that decide whether a head does the job."""
        return _sentences(self.longest)[:CHECKED]

    @property
    def trained(self) -> list[Sentence]:
        """The sentences that gradient descent learns from, none of which is checked."""
        return _sentences(self.longest)[CHECKED:]


_DESIGNS = {
    HandTask.ANY_ARTICLE: (starts.BLANK, starts.ANY_ARTICLE),
    HandTask.NEAREST_ARTICLE: (starts.ANY_ARTICLE, starts.NEAREST_ARTICLE),
    HandTask.PREVIOUS_WORD: (starts.BLANK_PLACES, starts.PREVIOUS_WORD),
}


@cache
def _sentences(longest: int) -> list[Sentence]:
    draw = random.Random(0)
    found = dict[Sentence, None]()

    def thing(nouns: Sequence[str] = starts.NOUNS) -> list[str]:
        described = draw.sample(starts.ADJECTIVES, draw.choice([0, 0, 1, 2]))
        return [draw.choice(starts.ARTICLES), *described, draw.choice(nouns)]

    while len(found) < CHECKED + TRAINED:
        words = [*draw.sample(starts.OPENERS, draw.randrange(2)), *thing(starts.ANIMALS)]
        words += ["sat"] if draw.random() < 0.3 else [draw.choice(["saw", "found"]), *thing()]
        words += [draw.choice(starts.PREPOSITIONS), *thing()] * (draw.random() < 0.4)
        if len(words) <= longest and " ".join(words) not in (x.example for x in HandTask):
            found[tuple(words)] = None
    return list(found)
