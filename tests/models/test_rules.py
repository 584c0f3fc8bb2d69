import random
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose
from safetensors.torch import load_file, save_file

from headscope.models import head_rules, load
from headscope.models.core.frozen_norm import frozen_norm
from headscope.models.core.hooks import Edit
from headscope.models.rules import cache as caching
from headscope.models.rules.passages import cut_passages, reference_text, run_passages
from headscope.models.rules.patterns import RulePatterns, coefficients_of
from headscope.models.rules.regression import QueriesAtPosition, Regression
from headscope.models.rules.risks import measure_risks
from headscope.models.rules.rule import Overlap, Rule
from headscope.models.rules.terms import TERMS, QueryKeyPairs, measure_passages, measure_terms
from headscope.models.rules.traits import repeats
from headscope.models.rules.verdicts import CLEAR_COPYING
from headscope.models.work import finish
from support.oracle import every_head, gaps, oracle, run
from support.rules import kind_of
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


def rules_of(model):
    """Without their order, which takes longer."""
    return finish(model.rules.work())


def passages(model):
    return cut_passages(reference_text(), model.tokenizer, model.config)


def test_a_mean_mask_puts_in_the_mean_that_transformers_gives(tiny):
    model = load(tiny("llama"))
    theirs = oracle(tiny("llama"))
    mean = run(theirs, passages(model)).contexts[1][:, 1:, 3].mean((0, 1))
    trace = model.run(CAT, masks={(1, 3): "mean"})
    assert_allclose(trace.context((1, 3)), mean.expand(len(trace.ids), -1), atol=1e-5)
    assert max(gaps(trace, run(theirs, trace.ids, {(1, 3): mean}))) < 1e-4


def test_a_rule_mask_mixes_the_heads_own_values_by_the_rule(gpt2):
    trace = gpt2.run(CAT, masks={(3, 2): "rule"})
    rule = rules_of(gpt2)[3, 2]
    assert set(rule.terms) == {"start token", "log distance", "self", "nearest determiner"}
    terms = rule.terms
    scores = [terms["log distance"] * np.log(8 - key) for key in range(8)]
    scores[0] = terms["start token"]
    scores[7] += terms["self"]
    scores[6] += terms["nearest determiner"]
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


def test_the_wider_terms_pick_the_words_that_they_name(gpt2):
    trace = gpt2.run("The king saw Susan, and the old queen threw a bottle at the kings")
    measured = measure_terms(QueryKeyPairs(gpt2.lexicon.describe(trace.ids), 1))[:, 0]
    picked = {
        term.name: " ".join(trace.labels[n].strip("·") for n in row.nonzero())
        for term, row in zip(TERMS, measured, strict=True)
    }
    assert [picked[f"nearest {x}"] for x in ("determiner", "noun", "verb", "name")] == [
        *("the", "bottle", "threw", "Susan")
    ]
    assert picked["same clause"].startswith("and the old") and "king" in picked["similar word"]
    assert picked["noun in clause"] == "queen bottle"


def test_no_term_looks_past_its_query(gpt2):
    ids = gpt2.run(f"{DRINK} her.\n{DRINK}").ids
    whole = measure_terms(QueryKeyPairs(gpt2.lexicon.describe(ids), len(ids)))
    for n in range(len(ids)):
        alone = measure_terms(QueryKeyPairs(gpt2.lexicon.describe(ids[: n + 1]), 1))
        assert torch.equal(alone[:, 0], whole[:, n, : n + 1])


@pytest.mark.parametrize("name", KNOWN)
def test_the_rules_name_the_known_heads(real, name):
    rules = rules_of(real(name))
    assert sorted(rules) == every_head(real(name))
    assert all(len(rule.terms) <= 4 and 0 < rule.overlap <= 1 for rule in rules.values())
    for kind, heads in KNOWN[name].items():
        for head in heads:
            assert kind_of(rules[head]) == kind, head
            assert (SAYS[kind] in str(rules[head])) == (round(rules[head].overlap, 2) >= 0.65), head


def test_gpt2s_rules_read_plainly(gpt2):
    rules = rules_of(gpt2)
    assert str(rules[3, 2]).startswith("Looks at nearby tokens and at the nearest article")
    assert "the nearest nouns in its clause" in str(rules[4, 3])
    assert str(rules[4, 11]) == "Looks at the previous token."
    assert str(rules[7, 2]).startswith("Mostly rests on the start token")


def test_a_rule_that_adds_little_says_so_and_gets_no_kind(gpt2):
    rules = rules_of(gpt2)
    assert rules[9, 9].overlap > 0.75  # which resting alone gives it
    assert kind_of(rules[9, 9]) is None and "follows no simple rule" in str(rules[9, 9])
    assert rules[7, 2].fit.sink_share > rules[9, 9].fit.sink_share and not rules[7, 2].adds_little


def test_the_overlaps_are_those_on_the_passages_held_back(tiny):
    model = load(tiny("gpt2"))
    rule = rules_of(model)[1, 2]
    variations = []
    shared = 0
    awake = 0
    weights = torch.tensor([rule.terms.get(term.name, 0.0) for term in TERMS])
    for ids in (ids for each in model.cache.reference.passages for ids in each[3::4].tolist()):
        real = run(oracle(tiny("gpt2")), ids).attentions[1][0, 2, 1:]
        terms = measure_terms(QueryKeyPairs(model.lexicon.describe(ids), len(ids)))
        future = torch.full(terms.shape[1:], -torch.inf).triu(1)
        scores = (torch.einsum("t,tqk->qk", weights, terms) + future)[1:]
        variations += ((scores.softmax(1) - real).abs().sum(1) / 2).tolist()
        told = scores[:, 1:].softmax(1) * (1 - real[:, :1])
        shared = shared + torch.minimum(told, real[:, 1:]).sum()
        awake = awake + real[:, 1:].sum()
    assert rule.overlap == pytest.approx(1 - np.mean(variations), abs=1e-4)
    assert rule.fit.off_sink == pytest.approx(float(shared / awake), abs=1e-4)


def test_the_order_beats_its_reverse_and_chance_on_other_text(gpt2):
    order = list(head_rules(gpt2))
    text = f"{DRINK} her. {CAT}, and the dog slept by the door."

    def predictions(heads):
        trace = gpt2.run(text, masks=dict.fromkeys(heads[:72], "rule"))
        return torch.tensor(np.array([trace.logits(n) for n in range(len(trace.ids))])).log_softmax(
            1
        )

    plain = predictions([])
    orders = [order, order[::-1], random.Random(0).sample(order, 144)]
    own, *others = ((plain.exp() * (plain - predictions(each))).sum() for each in orders)
    assert own < min(others) / 1.5


@pytest.mark.parametrize("name", ["gpt2", "gemma"])
def test_a_heads_risk_is_what_a_small_step_towards_its_rule_does(tiny, name, monkeypatch):
    """Fisher's information is the curvature of the divergence. With one query it is exact."""
    model = load(tiny(name))
    config = model.config
    transformer = model.transformer
    ids = passages(model)[:1, :2]
    coefficients = coefficients_of(config, rules_of(model))
    patterns = RulePatterns(config, coefficients, measure_passages(model.lexicon, ids))
    monkeypatch.setattr("headscope.models.rules.risks.USUAL", 1.0)
    many = ids.expand(4000, -1)
    generator = torch.Generator().manual_seed(0)
    wide = replace(patterns, measured=patterns.measured.expand(4000, -1, -1, -1))
    risks = finish(measure_risks(transformer, many, wide, generator))

    class Step(Edit):
        def weights(self, layer, weights, first):
            if layer == 1:
                weights[:, 2] = weights.lerp(patterns.like(1, weights), 0.05)[:, 2]
            return weights

    def predicted(edit):
        *_, last = run_passages(transformer, ids, edit)
        logits = transformer.logits(last.activations.output[0, 1])
        return logits.double().log_softmax(0)

    before = predicted(Edit())
    after = predicted(Step())
    curvature = 2 * before.exp() @ (before - after) / 0.05**2
    assert risks.fisher.diagonal()[config.n_heads + 2] / 4000 == pytest.approx(
        float(curvature), rel=0.15
    )


def test_the_traits_find_the_known_heads(gpt2):
    traits = finish(gpt2.traits.work())

    def best(values, count):
        return {divmod(int(n), 12) for n in np.argsort(-values, axis=None)[:count]}

    for trait, kind in ("previous", "previous"), ("same", "same token"), ("induction",) * 2:
        assert best(traits[trait], len(KNOWN["gpt2"][kind])) == set(KNOWN["gpt2"][kind])
    assert {(9, 9), (9, 6), (10, 0)} <= best(traits["copying"], 5)
    assert traits["copying"][9, 9] > CLEAR_COPYING > abs(traits["copying"][4, 11])
    assert traits["copying"].min() == traits["copying"][10, 7] < -CLEAR_COPYING


@pytest.mark.parametrize("name", ["gpt2", "llama", "gemma"])
def test_the_traits_are_what_their_definitions_give(tiny, name):
    model = load(tiny(name))
    head = (1, 3)
    traits = finish(model.traits.work())
    short = model.cache.reference.passages.short
    prose = short[:: len(short) // 12][:12]
    weights = run(oracle(tiny(name)), prose).attentions[1][:, 3]
    previous = np.mean([weights[:, n, n - 1] for n in range(2, prose.shape[1])])
    assert traits["previous"][head] == pytest.approx(previous, abs=1e-4)
    assert traits["resting"][head] == pytest.approx(float(weights[:, 1:, 0].mean()), abs=1e-4)

    found = []
    for ids, period in repeats(short):
        pattern = run(oracle(tiny(name)), ids[None]).attentions[1][0, 3]
        again = [(n, ids.tolist().index(ids[n], 1)) for n in range(len(ids) - period, len(ids))]
        found.append(np.mean([(pattern[n, at], pattern[n, at + 1]) for n, at in again], axis=0))
    assert_allclose([traits["same"][head], traits["induction"][head]], np.mean(found, 0), atol=1e-4)

    added = 0
    transformer = model.transformer
    parameters = transformer.parameters
    for ids, pattern in zip(prose, weights, strict=True):
        blocks = [each.activations for each in run_passages(transformer, ids[None])]
        values = blocks[1].value[0, 3 // model.config.heads_per_kv]
        written = (values @ transformer.output_matrices(1)[3].T)[None, 1:]  # [queries, keys, width]
        joined = transformer.project_out(1, blocks[1].context)[0, :, None]
        written = frozen_norm(model.config, parameters.blocks[1].output_norm, written, joined)
        last = blocks[-1].output[0, :, None]
        final = frozen_norm(model.config, parameters.final_norm, written, last)
        logits = final @ parameters.unembedding.matrix[ids[1:]].T
        added += (pattern[:, 1:] * (logits.diagonal(0, 1, 2) - logits.mean(2))).sum()
    assert traits["copying"][head] == pytest.approx(float(added / weights[..., 1:].sum()), abs=1e-4)


def test_the_regression_finds_a_rule_that_was_planted(gpt2):
    planted = {"start token": 2.0, "log distance": -1.0, "after a copy": 4.0, "pronoun": 1.5}
    rows = passages(gpt2)[:20].tolist()
    measured = torch.stack(
        [measure_terms(QueryKeyPairs(gpt2.lexicon.describe(ids), 64)) for ids in rows]
    )
    weights = torch.tensor([planted.get(term.name, 0.0) for term in TERMS])
    scores = torch.einsum("t,ptqk->pqk", weights, measured) + torch.full((64, 64), -torch.inf).triu(
        1
    )
    real = (scores.softmax(-1)[:, None] * measured)[:, :, 1:].sum(-1).mean((0, 2))
    tables = [QueriesAtPosition(measured[:, :, n, : n + 1], 1 / (20 * 63)) for n in range(1, 64)]
    problem = Regression(tables, real[None])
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


@pytest.mark.slow
def test_a_damaged_or_unwritable_cache_costs_only_time(tiny, cache):
    first = measurements(tiny("neox"))
    for damage in (lambda text: text[:50], lambda text: text.replace("1", "2"), lambda text: "[]"):
        for path in cache.iterdir():
            path.write_text(damage(path.read_text("utf-8")))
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


def test_the_cache_drops_what_was_used_longest_ago(tiny, cache, monkeypatch):
    for name in ("neox", "llama", "gpt2"):
        finish(load(tiny(name)).means.work())
    first, second, third = sorted(cache.iterdir(), key=lambda path: path.stat().st_mtime_ns)
    (cache / "notes.json").write_text("not ours")
    finish(load(tiny("neox")).means.work())
    monkeypatch.setattr(caching, "BOUND", sum(p.stat().st_size for p in (first, second, third)))
    finish(load(tiny("neox")).traits.work())
    assert [p.exists() for p in (first, second, third)] == [True, False, True]
    assert (cache / "notes.json").exists()


def test_the_reference_text_shares_nothing_with_the_benchmarks(gpt2):
    def runs(text):
        words = text.lower().split()
        return {tuple(words[n : n + 7]) for n in range(len(words) - 6)}

    texts = list((Path(__file__).parents[2] / "benchmarks" / "texts").glob("*.txt"))
    own = runs(" ".join(gpt2.cache.reference.texts))
    assert len(texts) == 2 and not any(own & runs(path.read_text("utf-8")) for path in texts)


def test_a_sentence_says_nothing_twice():
    def said(*terms, overlap=0.8):
        fit = Overlap(overlap, overlap, 0.1)
        baseline = Overlap(0.2, 0.2, 0.1)
        return str(
            Rule((("start token", 1.0), *terms), fit, baseline, 0.0, {x: [] for x, _ in terms})
        )

    assert said(("1 back, from pronoun", 2), ("1 back", 1)) == "Looks at the previous token."
    assert "pronoun" in said(("1 back, from pronoun", -2), ("1 back", 1))
    assert said(("1 back", 3), ("2 back", 2), ("self", 1)).count(" and ") == 1
    assert said(("1 back", 8), ("2 back", 2), overlap=0.95) == "Looks at the previous token."
