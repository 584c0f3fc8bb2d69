import random

import pytest

from headscope.models import HeadscopeError, load
from support.texts import CAT

ARTICLES = ["the", "a", "An"]
NOUNS = ["cat", "mat"]
OTHERS = ["fat", "sat", "on", ",", "zebra"]


@pytest.fixture(scope="module")
def toy():
    return load("toy")


def test_a_farther_article_gets_less(toy):
    weights = toy.run(CAT).attention((0, 0))
    assert weights[3].argmax() == 1
    assert weights[7].argmax() == 6
    assert 0.05 < weights[7, 1] < 0.2


def test_the_heads_do_what_they_say_on_any_sentence(toy):
    rng = random.Random(0)
    extremes = [["the", *["fat"] * 29, "cat"], ["fat"] * 30 + ["cat"], ["the"] * 30 + ["cat"]]
    sentences = [
        rng.choices(ARTICLES + NOUNS + OTHERS * 3, k=rng.randint(1, 31)) for _ in range(99)
    ]
    for words in extremes + sentences:
        trace = toy.run(" ".join(words))
        article = 0
        first = trace.attention((0, 0))
        second = trace.attention((0, 1))
        for position, word in enumerate(words, 1):
            wanted = article if word in NOUNS else 0
            assert first[position].argmax() == wanted
            assert wanted or first[position, 0] > 0.95
            assert second[position, position - 1] > 0.99
            article = position if word in ARTICLES else article


def test_its_space_is_small_and_every_dimension_has_a_name(toy):
    trace = toy.run(CAT)
    names = toy.metadata.dimensions
    assert len(names.key[0, 0]) == trace.key((0, 0)).shape[1] <= 4
    assert len(names.value) == trace.value((0, 0)).shape[1] > 4
    cat = dict(zip(names.residual, trace.residual(1)[3], strict=True))
    assert cat["noun"] == 1
    assert cat["its article: definite"] > 0.99
    assert cat["the token before: adjective"] > 0.99


def test_unknown_words_are_marked_and_the_context_is_32(toy):
    assert toy.run("The zebra sat.").labels == ["⟨start⟩", "The", "zebra ⟨?⟩", "sat", "."]
    with pytest.raises(HeadscopeError, match="takes 32"):
        toy.run("cat " * 32)
