import json
import random
from functools import cache

import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose

from headscope.models import (
    HeadscopeError,
    head_examples,
    head_rules,
    load,
    score_sources,
    train_tiny,
)
from headscope.models.training.recipe import Recipe
from headscope.models.training.run import TrainingRun
from headscope.models.training.tasks import TASKS
from headscope.models.work import finish
from support.rules import kind_of

trained = cache(train_tiny)
PHRASE = "stone paper lemon horse cloud honey bridge paper lemon horse"
CLAUSES = "these old deer are wet and this big fat fish"


def next_word(model, text, masks=None):
    return model.tokenizer.label(int(model.run(text, masks=masks).logits().argmax()))


def share_copied(model, masks=None):
    """On phrases of every length, made here and not by the task."""
    rng = random.Random(0)
    right = []
    for length in [*range(4, 11)] * 6:
        lead, *phrase = rng.sample(trained("copy").words, length + 1)
        cut = rng.randint(2, length - 1)
        right.append(
            next_word(model, " ".join([lead, *phrase, *phrase[:cut]]), masks) == phrase[cut]
        )
    return np.mean(right)


@pytest.mark.slow
def test_two_layers_learn_to_copy_and_one_layer_or_no_training_does_not():
    two = trained("copy")
    one = trained("copy", layers=1)
    assert two.steps[0] == 0 and len(two.steps) == len(two.accuracy) and len(two.words) == 31
    assert two.accuracy[-1] > 0.9 and share_copied(two.model()) > 0.9
    assert max(one.accuracy) < 0.5 and share_copied(one.model()) < 0.5
    assert two.accuracy[0] < 0.1 and share_copied(two.model(0)) < 0.15


def test_the_lower_head_writes_the_upper_heads_key_and_the_answer_needs_both():
    model = trained("copy").model()
    (upper, lower) = trained("copy").training.result
    trace = model.run(PHRASE)
    assert (
        trace.attention(upper.head)[10].argmax() == 5
        and trace.attention(lower.head)[5].argmax() == 4
    )
    writers = score_sources(trace, upper.head, 10, 5).key
    assert max(writers, key=writers.get) == lower.head
    for head in model.config.all_heads:
        share = share_copied(model, {head: "zero"})
        assert share < 0.3 if head in (upper.head, lower.head) else share > 0.85


def test_a_noun_finds_the_nearest_article():
    run = trained("article")
    model = run.model()
    (finder, _) = run.training.result
    assert (model.config.n_layers, model.config.d_head) == (1, 4) and run.accuracy[-1] > 0.95
    assert (
        next_word(model, CLAUSES) == "is" and model.run(CLAUSES).attention(finder.head)[-1, 7] > 0.9
    )
    swapped = "this old deer is wet and these big fat fish"
    assert next_word(model, swapped) == "are"
    assert run.model(0).run(CLAUSES).attention(finder.head)[-1, 7] < 0.3


def test_a_seed_decides_the_run_whatever_torch_was_told_and_leaves_it_so():
    def settings():
        states = (
            torch.get_rng_state().tolist(),
            random.getstate(),
            np.random.get_state()[1].tolist(),
        )
        return *states, torch.get_default_dtype(), torch.is_grad_enabled(), torch.get_num_threads()

    torch.set_default_dtype(torch.float64)
    try:
        with torch.inference_mode():
            before = settings()
            again = train_tiny("article")
            assert settings() == before
    finally:
        torch.set_default_dtype(torch.float32)
    first = trained("article").model().run(CLAUSES).logits()
    assert again.accuracy == trained("article").accuracy
    assert np.array_equal(again.model().run(CLAUSES).logits(), first)
    untrained = [
        TrainingRun(Recipe.of("article", seed=n)).model().run(CLAUSES).logits() for n in (0, 1)
    ]
    assert not np.allclose(*untrained)


def test_means_rules_and_evidence_use_the_tasks_own_texts():
    model = trained("copy").model()
    (upper, lower) = trained("copy").training.result
    passages = model.cache.reference.passages
    assert passages.short.min(0).values[1:].min() > 1 and not len(passages.long)  # no unknown word
    rules = head_rules(model)
    assert kind_of(rules[upper.head]) == "induction"
    # Another processor trains another model, whose rule may put this as "nearby".
    by_rule = model.run(passages.short[0].tolist(), masks={lower.head: "rule"}).attention(
        lower.head
    )
    assert by_rule[2:, 1:].argmax(1).tolist() == list(range(len(by_rule) - 2))
    assert all(
        set(x.text.split()) <= set(TASKS["copy"].words) for x in head_examples(model, (1, 0))
    )


def test_a_saved_model_opens_with_the_same_logits_and_texts(tmp_path):
    run = trained("copy")
    run.save(tmp_path / "model", 100)
    saved = load(tmp_path / "model")
    own = run.model(100)
    assert_allclose(saved.run(PHRASE).logits(), own.run(PHRASE).logits(), atol=1e-5)
    assert_allclose(finish(saved.means.work()).heads, finish(own.means.work()).heads, atol=1e-5)
    assert not saved.metadata.assumptions
    for path, says in (tmp_path / "model", "there already"), (tmp_path / "no" / "a", "not written"):
        with pytest.raises(HeadscopeError, match=says):
            run.save(path)
    assert [path.name for path in tmp_path.iterdir()] == ["model"]
    (tmp_path / "model" / "words.json").write_text(json.dumps({"words": [1]}))
    with pytest.raises(HeadscopeError, match="lists of text"):
        load(tmp_path / "model")


@pytest.mark.parametrize(
    ("call", "says"),
    [
        (lambda: train_tiny("sums"), "article, copy"),
        (lambda: train_tiny("copy", layers=0), "layers must be from 1 to 4"),
        (lambda: train_tiny("copy", heads=1.5), "heads"),
        (lambda: train_tiny("copy", seed=-1), "seed"),
        (lambda: trained("article").model(15), "not kept"),
        (lambda: load("tiny:copy,depth=2"), "no recipe"),
    ],
)
def test_bad_arguments_are_refused(call, says):
    with pytest.raises(HeadscopeError, match=says):
        call()
