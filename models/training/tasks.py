"""What the tiny models learn: the words, and endless texts made of them."""

from collections.abc import Callable
from random import Random
from typing import NamedTuple

from headscope.models.training.recipe import TinyTask

TEXT_LENGTH = 23  # of a text, in words

COPY_NOUNS = [
    "apple",
    "river",
    "candle",
    "tiger",
    "piano",
    "cloud",
    "horse",
    "lemon",
    "paper",
    "stone",
    "garden",
    "window",
    "bread",
    "chair",
    "moon",
    "train",
    "forest",
    "mirror",
    "island",
    "pencil",
    "rabbit",
    "castle",
    "butter",
    "ladder",
    "violin",
    "desert",
    "button",
    "rocket",
    "carpet",
    "bridge",
    "honey",
]
VERBS = {"this": "is", "these": "are"}
ADJECTIVES = ["fat", "old", "big"]
NOUNS = ["sheep", "fish", "deer"]
PREDICATES = ["here", "slow", "wet"]
KINDS = {
    word: kind
    for kind, words in {
        "article": VERBS,
        "adjective": [*ADJECTIVES, *PREDICATES[1:]],
        "noun": [*NOUNS, *COPY_NOUNS],
        "verb": VERBS.values(),
    }.items()
    for word in words
}


class Question(NamedTuple):
    """A prediction that is scored, as two indices into a text's words."""

    query: int  # the word whose next word is scored
    key: int  # the word that determines the answer


class TrainingText(NamedTuple):
    """One training text, and the predictions in it that are scored."""

    words: list[str]
    questions: list[Question]
    n_tested: int | None = None  # how many of the first questions count in a test, if not all


class TrainingTask(NamedTuple):
    """A task's vocabulary, its source of texts, its number of steps and an example text."""

    words: list[str]
    draw_text: Callable[[Random], TrainingText]
    steps: int
    example: str


def _draw_repeats(rng: Random) -> TrainingText:
    """Draws a text that repeats a phrase. Lengths vary, so distance alone cannot find the copy."""
    n_prefix = rng.randint(0, 4)
    period = rng.randint(4, 10)
    distinct = rng.sample(COPY_NOUNS, n_prefix + period)
    phrase = distinct[n_prefix:]
    words = (distinct + phrase * TEXT_LENGTH)[:TEXT_LENGTH]
    repeated = range(n_prefix + period, TEXT_LENGTH - 1)
    questions = [Question(position, position - period + 1) for position in repeated]
    return TrainingText(words, questions, n_tested=period - 1)


def _draw_clauses(rng: Random) -> TrainingText:
    """Draws clauses whose nouns have no plural, so only the article tells “is” from “are”."""
    words: list[str] = []
    questions = []
    while len(words) < TEXT_LENGTH:
        article = rng.choice(list(VERBS))
        article_position = len(words)
        words += [article, *rng.sample(ADJECTIVES, rng.randint(0, 3)), rng.choice(NOUNS)]
        if len(words) < TEXT_LENGTH:
            questions.append(Question(len(words) - 1, article_position))
        words += [VERBS[article], rng.choice(PREDICATES), "and"]
    return TrainingText(words[:TEXT_LENGTH], questions)


TASKS = {
    TinyTask.ARTICLE: TrainingTask(
        [*VERBS, *ADJECTIVES, *NOUNS, *VERBS.values(), *PREDICATES, "and"],
        _draw_clauses,
        steps=300,
        example="this old fish is slow and these big fat sheep",
    ),
    TinyTask.COPY: TrainingTask(
        COPY_NOUNS,
        _draw_repeats,
        steps=400,
        example="moon river candle tiger piano apple river candle tiger",
    ),
}
