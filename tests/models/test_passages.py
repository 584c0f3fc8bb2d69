"""The passages where a head matters, and the heads' scores."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from headscope.models import HeadscopeError, head_scores, load, where_it_matters
from headscope.models.analysis.passages import ablation, candidates
from headscope.models.analysis.passages.by_word import heads_by_word
from headscope.models.analysis.passages.own_writing import is_fit_to_show, write_batch
from headscope.models.analysis.passages.where_it_matters import stored_passages
from headscope.models.work import finish
from support.oracle import chances_with_and_without, oracle, run
from support.texts import CAT, DRINK
from support.tiny import FAMILIES


@pytest.fixture
def any_effect(monkeypatch):
    """A random model finds no token likely, so its heads move none by much."""
    monkeypatch.setattr(ablation, "MIN_EFFECT", 1e-6)
    monkeypatch.setattr(candidates, "USUAL_EFFORT", candidates.Effort(1, 4, 2))


@pytest.mark.usefixtures("any_effect")
@pytest.mark.parametrize("name", FAMILIES)
def test_each_passage_is_a_real_run_on_its_ids(tiny, name):
    model = load(tiny(name))
    head = (1, 2)
    passages = where_it_matters(model, head, 12, texts=[CAT, DRINK, f"{DRINK} her. {CAT}"])
    effects = [abs(passage.effect) for passage in passages]
    assert len(effects) > 1 and effects == sorted(effects, reverse=True)
    for passage in passages:
        expected = chances_with_and_without(oracle(tiny(name)), model, head, passage)
        assert_allclose([passage.chance, passage.without], expected, rtol=1e-3, atol=1e-6)
        assert model.run(passage.text).ids == passage.ids
        assert passage.tokens.has_start <= passage.key <= passage.query < len(passage.ids)


@pytest.mark.usefixtures("any_effect")
def test_a_link_of_the_last_layer_is_credited_only_with_its_own_next_token(tiny):
    model = load(tiny("llama"))
    passages = where_it_matters(model, (2, 1), 12, texts=[CAT, DRINK, f"{DRINK} her. {CAT}"])
    assert len(passages) > 1 and all(x.query == len(x.ids) - 1 for x in passages)


@pytest.mark.usefixtures("any_effect")
def test_a_model_writes_its_own_passages_once_for_all_heads(tiny, monkeypatch, tmp_path):
    monkeypatch.setenv("HEADSCOPE_CACHE", str(tmp_path))
    first = where_it_matters(load(tiny("neox")), (0, 1))
    monkeypatch.setattr(candidates, "write_batch", None)
    model = load(tiny("neox"))
    assert first and where_it_matters(model, (0, 1)) == first != where_it_matters(model, (2, 3))


def test_what_a_model_writes_is_sampled_from_its_own_predictions(tiny, monkeypatch):
    monkeypatch.setattr("headscope.models.analysis.passages.own_writing.TOP_K", 1)
    model = load(tiny("llama"))
    ids = [model.config.start_id]
    for _ in range(5):
        logits = run(oracle(tiny("llama")), ids).logits[0, -1, : model.tokenizer.size]
        ids.append(int(logits.argmax()))
    unprompted, *_ = finish(write_batch(model, 0))
    assert unprompted.startswith(model.tokenizer.spelled(ids[1:]).strip())


@pytest.mark.parametrize(
    ("text", "is_fit"),
    [
        ("The skill of the grape grower is a thing to see.", True),
        ("今天天气很好，我们一起去公园散步。", True),
        ("It was the best of the best of the best of the best of the best", False),
        ("12 | 13 | 14 ### 15 --- 16 a", False),
        ("Two were KILLED on the road.", False),
    ],
)
def test_loops_junk_and_ugly_passages_are_not_shown(text, is_fit):
    assert is_fit_to_show(text) == is_fit


def test_a_word_finds_the_heads_whose_passages_look_at_it_or_write_it(gpt2):
    passages = finish(stored_passages(gpt2))
    matches = heads_by_word(gpt2, passages, " OR ")
    effects = [abs(match.passage.effect) for match in matches]
    assert matches and effects == sorted(effects, reverse=True)
    for _, passage, is_written in matches:
        token = passage.target if is_written else passage.ids[passage.key]
        assert gpt2.tokenizer.text_of(token).strip().lower() == "or"
    assert heads_by_word(gpt2, passages, "zzzz") == heads_by_word(gpt2, passages, " ") == []


def test_the_scores_find_the_known_heads_of_gpt2(gpt2):
    scores = head_scores(gpt2)
    assert set(scores) == {"previous", "same", "induction", "copying", "resting"}
    best = {name: np.unravel_index(x.argmax(), (12, 12)) for name, x in scores.items()}
    assert best["previous"] == (4, 11) and best["same"] in [(3, 0), (0, 5)]
    assert best["induction"] in [(5, 1), (5, 5), (6, 9), (7, 10)]
    assert scores["copying"][9, 9] > 1 > -1 > scores["copying"][10, 7]
    scores["previous"][:] = 0
    assert head_scores(gpt2)["previous"].any()


@pytest.mark.parametrize(
    ("arguments", "says"),
    [({"texts": [3]}, "must be a str"), ({"count": -1}, "0 to 200"), ({"head": (40, 0)}, "40")],
)
def test_bad_arguments_are_refused(gpt2, arguments, says):
    with pytest.raises(HeadscopeError, match=says):
        where_it_matters(gpt2, **{"head": (0, 0)} | arguments)


def test_no_text_has_no_passages(gpt2):
    assert where_it_matters(gpt2, (0, 0), texts=[]) == []
    assert where_it_matters(gpt2, (0, 0), texts=["", "a"]) == []
