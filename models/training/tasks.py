"""What the tiny models learn: the words, and endless texts made of them."""

from collections.abc import Callable
from random import Random
from typing import NamedTuple

from headscope.models.training.recipe import Lesson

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
ADJECTIVES, NOUNS = ["fat", "old", "big"], ["sheep", "fish", "deer"]
ENDS = ["here", "slow", "wet"]


class Text(NamedTuple):
    words: list[str]
    asked: list[tuple[int, int]]  # a word whose next one is scored, and the word that tells it
    tested: int | None = None  # how many of those count in a test, if not all


class TrainingTask(NamedTuple):
    words: list[str]
    draw: Callable[[Random], Text]
    steps: int
    example: str


def _repeats(random: Random) -> Text:
    """The lengths vary, or a head could find the copy by its distance alone."""
    lead, length = random.randint(0, 4), random.randint(4, 10)
    drawn = random.sample(NAMES, lead + length)
    words = (drawn + drawn[lead:] * LENGTH)[:LENGTH]
    return Text(words, [(n, n - length + 1) for n in range(lead + length, LENGTH - 1)], length - 1)


def _clauses(random: Random) -> Text:
    """The nouns have no plural, so only the nearest article tells “is” from “are”."""
    words: list[str] = []
    asked = []
    while len(words) < LENGTH:
        article, first = random.choice(list(VERBS)), len(words)
        words += [article, *random.sample(ADJECTIVES, random.randint(0, 3)), random.choice(NOUNS)]
        asked += [(len(words) - 1, first)] if len(words) < LENGTH else []
        words += [VERBS[article], random.choice(ENDS), "and"]
    return Text(words[:LENGTH], asked)


TASKS = {
    Lesson.ARTICLE: TrainingTask(
        [*VERBS, *ADJECTIVES, *NOUNS, *VERBS.values(), *ENDS, "and"],
        _clauses,
        steps=300,
        example="this old fish is slow and these big fat sheep",
    ),
    Lesson.COPY: TrainingTask(
        NAMES, _repeats, steps=400, example="moon river candle tiger piano apple river candle tiger"
    ),
}
