"""What the tiny models learn: the words, and endless texts made of them."""

from collections.abc import Callable
from random import Random
from typing import NamedTuple

from headscope.models.training.recipe import TinyTask

LENGTH = 23  # words of a text

NAMES = [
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
ENDS = ["here", "slow", "wet"]
KINDS = {
    word: kind
    for kind, words in {
        "article": VERBS,
        "adjective": [*ADJECTIVES, *ENDS[1:]],
        "noun": [*NOUNS, *NAMES],
        "verb": VERBS.values(),
    }.items()
    for word in words
}


class Text(NamedTuple):
    """One training text, and the places in it where the model is scored."""

    words: list[str]
    asked: list[tuple[int, int]]  # a word whose next one is scored, and the word that tells it
    tested: int | None = None  # how many of those count in a test, if not all


class TrainingTask(NamedTuple):
    """A task's vocabulary, its source of texts, its number of steps and an example text."""

    words: list[str]
    draw: Callable[[Random], Text]
    steps: int
    example: str


def _repeats(random: Random) -> Text:
    """Draws a text that repeats a phrase. Lengths vary, so distance alone cannot find the copy."""
    lead = random.randint(0, 4)
    length = random.randint(4, 10)
    drawn = random.sample(NAMES, lead + length)
    words = (drawn + drawn[lead:] * LENGTH)[:LENGTH]
    return Text(words, [(n, n - length + 1) for n in range(lead + length, LENGTH - 1)], length - 1)


def _clauses(random: Random) -> Text:
    """Draws clauses whose nouns have no plural, so only the article tells “is” from “are”."""
    words: list[str] = []
    asked = []
    while len(words) < LENGTH:
        article = random.choice(list(VERBS))
        first = len(words)
        words += [article, *random.sample(ADJECTIVES, random.randint(0, 3)), random.choice(NOUNS)]
        asked += [(len(words) - 1, first)] if len(words) < LENGTH else []
        words += [VERBS[article], random.choice(ENDS), "and"]
    return Text(words[:LENGTH], asked)


TASKS = {
    TinyTask.ARTICLE: TrainingTask(
        [*VERBS, *ADJECTIVES, *NOUNS, *VERBS.values(), *ENDS, "and"],
        _clauses,
        steps=300,
        example="this old fish is slow and these big fat sheep",
    ),
    TinyTask.COPY: TrainingTask(
        NAMES, _repeats, steps=400, example="moon river candle tiger piano apple river candle tiger"
    ),
}
