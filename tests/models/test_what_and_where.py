import numpy as np
import pytest
from numpy.testing import assert_allclose

from headscope.models import HeadscopeError, load, what_and_where
from support.oracle import oracle, run
from support.texts import CAT, DRINK
from support.tiny import FAMILIES, VARIANTS

TWICE = "The fat cat sat on the cat"


@pytest.mark.parametrize(
    ("text", "head", "what", "where"),
    [
        (CAT, (3, 2), 0.14, 0.79),
        (CAT, (4, 11), 0.1, 0.86),
        (TWICE, (3, 0), 0.84, 0.1),
        (TWICE, (0, 5), 0.92, 0.08),
    ],
)
def test_the_known_shares(gpt2, text, head, what, where):
    """They were measured with other common words, which moves them a little."""
    found = what_and_where(gpt2.run(text), head)
    assert (found.weights.shape, found.places) == ((24, 6), [1, 2, 3, 4, 5, 6])
    assert (found.what, found.where) == pytest.approx((what, where), abs=0.05)


@pytest.mark.parametrize("name", FAMILIES)
def test_each_cell_is_the_weight_that_transformers_gives_in_that_text(tiny, name):
    trace = load(tiny(name)).run(DRINK, masks={(0, 1): "zero"})
    found = what_and_where(trace, (2, 3), 9, range(40))
    has_window = {"sliding_window", "window_size"} & VARIANTS[name][1].keys()
    assert found.places == list(range(5 if has_window else 3, 9))
    for column, place in enumerate(found.places):
        ids = np.array([trace.ids] * 40)
        ids[:, place] = found.words
        expected = run(oracle(tiny(name)), ids, {(0, 1): 0.0}).attentions[2][:, 3, 9, place]
        assert_allclose(found.weights[:, column], expected, atol=1e-4)


@pytest.mark.parametrize("head", [(3, 2), (5, 5)])
def test_rules_read_the_changed_text(gpt2, head):
    masks = {(3, 2): "rule", (3, 0): "rule", (1, 1): "mean"}
    words = [" the", " mat", ","]
    found = what_and_where(gpt2.run(CAT, masks=masks), head, words=words)
    expected = [gpt2.run(CAT.replace(" on", w), masks=masks).attention(head)[7, 5] for w in words]
    assert_allclose(found.weights[:, 4], expected, atol=1e-4)


def test_the_toys_two_heads_are_told_apart(real):
    article, previous = (
        what_and_where(real("toy").run("fat cat sat on big mat"), (0, n)) for n in (0, 1)
    )
    assert previous.where == pytest.approx(1) and previous.what == pytest.approx(0, abs=1e-6)
    assert article.what > 0.9


def test_mistakes_say_what_to_do(real):
    trace = real("toy").run(CAT)
    for options, message in [
        ({"position": 1}, "no word before"),
        ({"words": "the"}, "list of tokens"),
        ({"words": []}, "list of tokens"),
        ({"words": ["the cat"]}, "2 tokens"),
    ]:
        with pytest.raises(HeadscopeError, match=message):
            what_and_where(trace, (0, 0), **options)
