"""Three tasks for a hand-made head: the keys that each query must attend to, and sentences."""

import random
from collections.abc import Sequence
from enum import StrEnum
from functools import cache
from typing import NamedTuple, TypeAlias

from headscope.models.designs import starts
from headscope.models.designs.design import Design

ENOUGH = 0.8  # of a token's attention must go where the task says
N_TEST_SENTENCES = 40
N_TRAIN_SENTENCES = 120
EXAMPLE = "the fat cat sat on the mat"

Sentence: TypeAlias = tuple[str, ...]


class HandTask(StrEnum):
    """A task that a user wires a head to do."""

    ANY_ARTICLE = "any article"
    NEAREST_ARTICLE = "nearest article"
    PREVIOUS_WORD = "previous word"

    @property
    def start(self) -> Design:
        return _DESIGNS[self].start

    @property
    def solution(self) -> Design:
        return _DESIGNS[self].solution

    @property
    def max_words(self) -> int:
        """How many words a sentence may have."""
        return len(self.start.positions or ())

    @property
    def example(self) -> str:
        return "then the fat cat sat" if self is HandTask.PREVIOUS_WORD else EXAMPLE

    def target_keys(self, words: Sequence[str]) -> dict[int, list[int]]:
        """Returns, for each query position that is scored, the positions it must attend to."""
        if self is HandTask.PREVIOUS_WORD:
            return {position: [position - 1] for position in range(1, len(words))}
        targets = {}
        articles: list[int] = []
        for position, word in enumerate(words):
            if word in starts.ARTICLES:
                articles.append(position)
            elif word in starts.NOUNS and articles:
                targets[position] = (
                    list(articles) if self is HandTask.ANY_ARTICLE else articles[-1:]
                )
        return targets

    @property
    def test_sentences(self) -> list[Sentence]:
        """The sentences that decide whether a head solves the task."""
        return _sentences(self.max_words)[:N_TEST_SENTENCES]

    @property
    def training_sentences(self) -> list[Sentence]:
        """The sentences that gradient descent learns from, none of which is a test sentence."""
        return _sentences(self.max_words)[N_TEST_SENTENCES:]


class _TaskDesigns(NamedTuple):
    """The design that a task starts from, and one that solves it."""

    start: Design
    solution: Design


_DESIGNS = {
    HandTask.ANY_ARTICLE: _TaskDesigns(starts.BLANK, starts.ANY_ARTICLE),
    HandTask.NEAREST_ARTICLE: _TaskDesigns(starts.ANY_ARTICLE, starts.NEAREST_ARTICLE),
    HandTask.PREVIOUS_WORD: _TaskDesigns(starts.BLANK_ONE_HOT, starts.PREVIOUS_WORD),
}


@cache
def _sentences(max_words: int) -> list[Sentence]:
    """Returns distinct random sentences, the same in every run. None is a task's example."""
    rng = random.Random(0)
    examples = {task.example for task in HandTask}
    sentences = dict[Sentence, None]()  # an ordered set

    def noun_phrase(nouns: Sequence[str] = starts.NOUNS) -> list[str]:
        adjectives = rng.sample(starts.ADJECTIVES, rng.choice([0, 0, 1, 2]))
        return [rng.choice(starts.ARTICLES), *adjectives, rng.choice(nouns)]

    while len(sentences) < N_TEST_SENTENCES + N_TRAIN_SENTENCES:
        words = [*rng.sample(starts.OPENERS, rng.randrange(2)), *noun_phrase(starts.ANIMALS)]
        if rng.random() < 0.3:
            words.append("sat")
        else:
            words += [rng.choice(["saw", "found"]), *noun_phrase()]
        # It is drawn even if it goes unused, since the sentences depend on the order of the draws.
        prepositional_phrase = [rng.choice(starts.PREPOSITIONS), *noun_phrase()]
        if rng.random() < 0.4:
            words += prepositional_phrase
        if len(words) <= max_words and " ".join(words) not in examples:
            sentences[tuple(words)] = None
    return list(sentences)
