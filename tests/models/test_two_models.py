"""Comparing two models, and the untrained control."""

import json
import shutil

import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose

from headscope import models
from headscope.models import HeadscopeError, compare_models, load
from support import oracle as theirs
from support.checkpoints import at_step
from support.oracle import lead, oracle
from support.tiny import FAMILIES

A = [3, 9, 4, 7, 12, 5]
YES = [4, 11, 30]
NO = [2, 17]


@pytest.mark.parametrize("family", ["gpt2", "llama"])
def test_two_models_are_compared_and_patched_on_the_first_ones_ids(tiny, tmp_path, family):
    tuned = at_step(tiny(family), tmp_path / "tuned", 1000)
    model = load(tiny(family))
    other = load(tuned, start_id=7)
    texts = ["the cat of a dog", "a b"]
    modules = (oracle(tiny(family)), oracle(tuned))
    moved = []
    for text in texts:
        ours, its = (torch.cat(theirs.run(x, model.run(text).ids).attentions) for x in modules)
        moved.append((ours - its).abs().sum(-1)[..., 1:] / 2)
    assert_allclose(compare_models(model, other, texts), torch.cat(moved, -1).mean(-1), atol=1e-4)
    assert not compare_models(model, load(tiny(family)), texts).any()
    patched = models.patching_effects(model.run(A), other.run(A), YES, NO)
    donor = theirs.run(modules[1], A).contexts[1][:, :, 0]
    runs = (theirs.run(modules[0], A, change) for change in ({(1, 0): donor}, None))
    assert patched[1, 0] == pytest.approx(np.subtract(*(lead(x, YES, NO) for x in runs)), abs=2e-4)


def test_a_move_from_one_resting_place_to_another_can_be_left_out():
    """Both heads give “cat” the same weight. One rests on “ah”, and the other on “oh”."""
    words = {"ah": [1, 0, 0], "oh": [0, 1, 0], "cat": [0, 0, 1]}
    query = [[1], [1], [1]]
    value = [[0], [0], [1]]
    pair = [models.by_hand(words, query, key, value) for key in ([[9], [0], [8]], [[0], [9], [8]])]
    texts = ["cat cat cat ah oh cat cat"]
    moved = abs(np.subtract(*(x.run(texts[0]).attention((0, 0)) for x in pair)))[1:].sum(1) / 2
    assert_allclose(compare_models(*pair, texts), [[moved.mean()]], atol=1e-5)
    only_at_ah = moved[2] / len(moved)  # there, the second head has nowhere else to rest yet
    assert_allclose(compare_models(*pair, texts, ignore_resting=True), [[only_at_ah]], atol=1e-5)
    assert only_at_ah < moved.mean() / 3


@pytest.mark.parametrize("family", FAMILIES)
def test_an_untrained_model_is_seeded_and_looks_about_evenly(tiny, family):
    model = load(tiny(family))
    first, again, other = (model.untrained(seed).run(A) for seed in (0, 0, 1))
    assert (first.logits() == again.logits()).all() and (first.logits() != other.logits()).any()
    assert first.losses().mean() == pytest.approx(np.log(model.config.vocab_size), abs=0.3)
    assert compare_models(model, first.model, [A]).min() > 0


def test_models_that_cannot_be_compared_are_refused_with_the_reason(tiny, tmp_path):
    model = load(tiny("gpt2"))
    folder = shutil.copytree(tiny("gpt2"), tmp_path / "m")
    words = json.loads((folder / "tokenizer.json").read_text("utf-8"))
    ids = words["model"]["vocab"]
    ids["a"], ids["b"] = ids["b"], ids["a"]
    (folder / "tokenizer.json").write_text(json.dumps(words))
    for other, why in (load(folder), "is “a” in one, and “b”"), (load("toy"), "the first has"):
        with pytest.raises(HeadscopeError, match=f"cannot be compared.*{why}"):
            compare_models(model, other, ["a b"])
        with pytest.raises(HeadscopeError, match="cannot be compared"):
            models.patching_effects(model.run([1, 2]), other.run([1, 2]), 3)
