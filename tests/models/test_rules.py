import shutil

import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose
from safetensors.torch import load_file, save_file

from headscope.models import head_rules, load
from headscope.models.rules.passages import cut_passages, reference_text
from headscope.models.rules.regression import Regression
from headscope.models.rules.terms import TERMS, Pairs, measure_terms
from headscope.models.work import finish
from support.oracle import every_head, gaps, oracle, run
from support.texts import CAT, DRINK

KNOWN = {
    "gpt2": {
        "previous": [(4, 11)],
        "same token": [(3, 0), (0, 5)],
        "induction": [(5, 5), (6, 9), (7, 10), (5, 1), (7, 2)],
    },
    "pythia-70m": {"previous": [(2, 1)], "same token": [(0, 3)], "induction": [(3, 6)]},
    "smollm2-135m": {"previous": [(16, 0)], "same token": [(14, 3)], "induction": [(18, 6)]},
}
SAYS = {
    "previous": "the previous token",
    "same token": "copies of the same token",
    "induction": "the token after an earlier copy",
}


@pytest.fixture
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("HEADSCOPE_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache"


def passages(model):
    return cut_passages(reference_text(), model.tokenizer, model.config)


def test_a_mean_mask_puts_in_the_mean_that_transformers_gives(tiny):
    model, theirs = load(tiny("llama")), oracle(tiny("llama"))
    mean = run(theirs, passages(model)).contexts[1][:, 1:, 3].mean((0, 1))
    trace = model.run(CAT, masks={(1, 3): "mean"})
    assert_allclose(trace.context((1, 3)), mean.expand(len(trace.ids), -1), atol=1e-5)
    assert max(gaps(trace, run(theirs, trace.ids, {(1, 3): mean}))) < 1e-4


def test_a_rule_mask_mixes_the_heads_own_values_by_the_rule(gpt2):
    trace, rule = gpt2.run(CAT, masks={(3, 2): "rule"}), head_rules(gpt2)[3, 2]
    assert set(rule.terms) == {"start token", "log distance", "self", "determiner"}
    terms = rule.terms
    scores = [terms["log distance"] * np.log(8 - key) for key in range(8)]
    scores[0] = terms["start token"]
    scores[7] += terms["self"]
    scores[1] += terms["determiner"]
    scores[6] += terms["determiner"]
    assert_allclose(trace.attention((3, 2))[7], np.exp(scores) / np.exp(scores).sum(), atol=1e-5)
    context = trace.attention((3, 2)) @ gpt2.run(CAT).value((3, 2))
    expected = run(oracle("gpt2"), trace.ids, {(3, 2): context})
    assert_allclose(trace.logits(), expected.logits[0, -1], atol=2e-3, rtol=0)


@pytest.mark.parametrize("mode", ["mean", "rule"])
def test_appending_text_leaves_earlier_logits_unchanged(gpt2, mode):
    masks = dict.fromkeys(every_head(gpt2)[::2], mode)
    short, longer = (gpt2.run(text, masks=masks) for text in (DRINK, f"{DRINK} her. {DRINK}"))
    for position in range(len(short.ids)):
        assert_allclose(longer.logits(position), short.logits(position), atol=2e-3, rtol=0)


def test_no_term_looks_past_its_query(gpt2):
    ids = gpt2.run(f"{DRINK} her.\n{DRINK}").ids
    whole = measure_terms(Pairs(gpt2.lexicon.describe(ids), len(ids)))
    for n in range(len(ids)):
        alone = measure_terms(Pairs(gpt2.lexicon.describe(ids[: n + 1]), 1))
        assert torch.equal(alone[:, 0], whole[:, n, : n + 1])


@pytest.mark.parametrize("name", KNOWN)
def test_the_rules_name_the_known_heads(real, name):
    rules = head_rules(real(name))
    assert sorted(rules) == every_head(real(name))
    assert all(len(rule.terms) <= 4 and 0 < rule.overlap <= 1 for rule in rules.values())
    for kind, heads in KNOWN[name].items():
        for head in heads:
            assert (rules[head].kind, SAYS[kind] in str(rules[head])) == (kind, True), head


def test_gpt2s_rules_read_plainly(gpt2):
    rules = head_rules(gpt2)
    assert "prefers determiners" in str(rules[3, 2])
    assert str(rules[7, 2]).startswith("Mostly rests on the start token")


def test_the_overlap_is_that_on_the_passages_held_back(tiny):
    model = load(tiny("gpt2"))
    rule, held = head_rules(model)[1, 2], passages(model)[3::4]
    real = run(oracle(tiny("gpt2")), held).attentions[1][:, 2]
    weights = torch.tensor([rule.terms.get(term.name, 0.0) for term in TERMS])
    variations = []
    for ids, pattern in zip(held.tolist(), real, strict=True):
        scores = torch.einsum(
            "t,tqk->qk", weights, measure_terms(Pairs(model.lexicon.describe(ids), 64))
        )
        ruled = scores.masked_fill(~torch.ones(64, 64, dtype=bool).tril(), -torch.inf).softmax(1)
        variations.append((ruled - pattern).abs().sum(1)[1:].mean() / 2)
    assert rule.overlap == pytest.approx(1 - np.mean(variations), abs=1e-4)


def test_the_regression_finds_a_rule_that_was_planted(gpt2):
    planted = {"start token": 2.0, "log distance": -1.0, "after a copy": 4.0, "pronoun": 1.5}
    rows = passages(gpt2)[:20].tolist()
    measured = torch.stack([measure_terms(Pairs(gpt2.lexicon.describe(ids), 64)) for ids in rows])
    weights = torch.tensor([planted.get(term.name, 0.0) for term in TERMS])
    scores = torch.einsum("t,ptqk->pqk", weights, measured) + torch.full((64, 64), -torch.inf).triu(
        1
    )
    real = (scores.softmax(-1)[:, None] * measured)[:, :, 1:].sum(-1).mean((0, 2))
    problem = Regression(measured, real[None], gpt2.config.scoring(0))
    fit = finish(problem.start_only())
    for _ in range(3):
        fit = finish(problem.extended(fit))
    assert_allclose(fit.spread()[0], weights, atol=0.05)


def measurements(folder):
    model = load(folder)
    return model.run(CAT, masks={(0, 0): "mean"}).logits().tolist(), head_rules(model)


def test_measurements_are_read_back_from_the_cache(tiny, cache):
    first = measurements(tiny("neox"))
    model = load(tiny("neox"))
    model.transformer.block = None  # any pass would now fail
    assert list(head_rules(model).items()) == list(first[1].items())
    assert finish(model.means.work()).heads.shape == (3, 4, 8)


def test_a_damaged_or_unwritable_cache_costs_only_time(tiny, cache):
    first = measurements(tiny("neox"))
    for damage in (lambda text: text[:50], lambda text: text.replace("1", "2"), lambda text: "[]"):
        for path in cache.iterdir():
            path.write_text(damage(path.read_text()))
        assert measurements(tiny("neox")) == first
    shutil.rmtree(cache)
    cache.write_text("a file where the folder should be")
    assert measurements(tiny("neox")) == first


def test_one_changed_weight_is_another_model_to_the_cache(tiny, cache, tmp_path):
    folder = shutil.copytree(tiny("neox"), tmp_path / "model")
    finish(load(folder).means.work())
    tensors = {k: v.clone() for k, v in load_file(folder / "model.safetensors").items()}
    tensors["gpt_neox.layers.1.mlp.dense_h_to_4h.weight"][17, 5] += 0.001
    save_file(tensors, folder / "model.safetensors")
    finish(load(folder).means.work())
    assert len(list(cache.iterdir())) == 2
