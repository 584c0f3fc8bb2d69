"""Ablation and patching, against hooks in `transformers`."""

from functools import partial

import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose

from headscope.models import (
    HeadscopeError,
    ablation_effects,
    direct_effects,
    load,
    patching_effects,
)
from headscope.models.analysis.attribution import batched_runs
from headscope.models.analysis.pairing import Pairing
from headscope.models.limits import BATCH_TOKENS
from headscope.models.rules.passages import cut_passages, reference_text
from support.oracle import every_head, metric, mlp_outputs, mlps_of, oracle, run
from support.texts import CAT, CORRUPTED, DRINK, JOHN, MARY
from support.tiny import FAMILIES


def assert_known(effects, known):
    assert effects.dtype == np.float32
    assert {head: effects[head] for head in known} == pytest.approx(known, abs=0.01)


@pytest.mark.slow
def test_the_indirect_object_case_has_its_known_answers(gpt2):
    clean = gpt2.run(DRINK)
    corrupted = gpt2.run(CORRUPTED)
    assert metric(clean.logits(), MARY, JOHN) == pytest.approx(3.362, abs=0.01)
    assert metric(corrupted.logits(), MARY, JOHN) == pytest.approx(-2.479, abs=0.01)
    assert_known(
        direct_effects(clean, " Mary", " John"),
        {(9, 9): 2.125, (9, 6): 2.105, (10, 0): 0.838, (10, 7): -2.248, (11, 10): -0.803},
    )
    zeroed = {(0, 10): -3.095, (0, 9): -1.794, (5, 9): -1.175, (9, 9): 0.025, (10, 7): 1.46}
    assert_known(ablation_effects(clean, MARY, JOHN), zeroed | {(11, 10): 0.782})
    assert_known(
        patching_effects(corrupted, clean, " Mary", " John"),
        {(8, 10): 1.476, (9, 9): 1.43, (8, 6): 1.282, (7, 9): 1.041, (5, 5): 1.04},
    )


@pytest.mark.parametrize("name", FAMILIES)
@pytest.mark.parametrize("mode", ["zero", "mean", "rule"])
@pytest.mark.parametrize(("against", "position"), [(None, -1), (9, 5)])
def test_a_sweep_equals_masking_one_head_at_a_time(tiny, name, mode, against, position):
    model = load(tiny(name))
    masks = {(0, 1): "zero", (1, 2): "rule", (2, 0): "mean"}
    trace = model.run(DRINK, masks=masks)
    effects = ablation_effects(trace, 7, against, mode, position)
    before = metric(trace.logits(position), 7, against)
    for head in every_head(model):
        after = model.run(DRINK, masks={head: mode} | masks).logits(position)
        assert effects[head] == pytest.approx(metric(after, 7, against) - before, abs=1e-4)
    assert not any(effects[head] for head in masks)


@pytest.mark.parametrize("name", FAMILIES)
def test_patching_equals_hooks_in_transformers(tiny, name, monkeypatch):
    monkeypatch.setattr(batched_runs, "BATCH_TOKENS", 20)  # a layer then takes several batches
    model = load(tiny(name))
    theirs = oracle(tiny(name))
    trace = model.run(" the and of to a", masks={(1, 1): "zero"})
    donor = model.run(" of a the to and")
    effects = patching_effects(trace, donor, 7, 9)
    given = run(theirs, donor.ids).contexts
    before = metric(trace.logits(), 7, 9)
    for layer, h in every_head(model):
        after = run(theirs, trace.ids, {(layer, h): given[layer][0, :, h], (1, 1): 0.0}).logits[
            0, -1
        ]
        assert effects[layer, h] == pytest.approx(metric(after, 7, 9) - before, abs=1e-4)


def test_a_batch_is_capped_by_its_tokens(tiny, monkeypatch):
    model = load(tiny("llama-32-heads"))
    sizes = []
    trace = model.run(" the" * 99)
    block = model.transformer.block

    def spy(*arguments, **options):
        sizes.append((result := block(*arguments, **options)).output.shape[:2].numel())
        return result

    monkeypatch.setattr(model.transformer, "block", spy)
    ablation_effects(trace, 7)
    assert 100 < max(sizes) <= BATCH_TOKENS


def test_bad_targets_and_donors_show_how_they_split(gpt2):
    trace = gpt2.run(CAT)
    with pytest.raises(HeadscopeError, match=r"10 tokens: ·head \| scope"):
        direct_effects(trace, " headscope" * 5)
    with pytest.raises(HeadscopeError, match=r"8 tokens .*·mat.* 3 \(⟨start⟩ \| A \| ·dog\)"):
        patching_effects(trace, gpt2.run("A dog"), " cat")
    for target in ("", -1, 50257, None, 1.5):
        with pytest.raises(HeadscopeError, match="token"):
            ablation_effects(trace, target)
    with pytest.raises(HeadscopeError, match="cannot be compared"):
        patching_effects(trace, load("toy").run(CAT), " cat")


@pytest.mark.parametrize(
    ("a", "b", "partners", "differing"),
    [
        ("abc", "axc", [0, 1, 2], [1]),
        ("abcd", "axyzcd", [0, None, 4, 5], [1]),
        ("aab", "ab", [0, None, 1], [1]),
        ("ab", "abb", [0, 1], []),
        ("ab", "", [None, None], [0, 1]),
    ],
)
def test_texts_pair_up_by_their_common_start_and_end(a, b, partners, differing):
    pairing = Pairing(tuple(a), tuple(b))
    assert [pairing.partners.get(n) for n in range(len(a))] == partners
    assert pairing.swapped.partners == {m: n for n, m in pairing.partners.items()}
    assert pairing.differing == differing


@pytest.mark.parametrize("name", FAMILIES)
def test_patching_texts_of_unequal_length_equals_hooks_in_transformers(tiny, name):
    model = load(tiny(name))
    theirs = oracle(tiny(name))
    trace = model.run(" the and of to a", start_token=True)
    donor = model.run(" the in in in to a", start_token=True)
    own = [0, 1, 4, 5]
    given = [0, 1, 5, 6]
    source = run(theirs, donor.ids)
    before = metric(trace.logits(), 7, 9)

    def patched(ours, others, own=own, given=given):
        ours = ours.clone()
        ours[:, own] = others[:, given]
        return ours

    def change(replace=None):
        return metric(run(theirs, trace.ids, replace).logits[0, -1], 7, 9) - before

    parts = patching_effects(trace, donor, 7, 9, mlps=True)
    tokens = patching_effects(trace, donor, 7, 9, by="token")
    expected = np.zeros((3, 6))
    assert_allclose(parts[:, :-1], patching_effects(trace, donor, 7, 9), atol=1e-5)
    blocks = next(m for m in theirs.modules() if isinstance(m, torch.nn.ModuleList))
    for layer, written in enumerate(mlp_outputs(theirs, donor.ids)):
        head = {(layer, 1): partial(patched, others=source.contexts[layer][:, :, 1])}
        assert parts[layer, 1] == pytest.approx(change(head), abs=1e-4)
        with mlps_of(theirs)[layer].register_forward_hook(lambda *x, w=written: patched(x[2], w)):
            assert parts[layer, -1] == pytest.approx(change(), abs=1e-4)
        for n, m in zip(own, given, strict=True):
            swap = partial(patched, others=source.hidden_states[layer], own=[n], given=[m])
            with blocks[layer].register_forward_pre_hook(lambda _, x, f=swap: (f(x[0]), *x[1:])):
                expected[layer, n] = change()
    assert_allclose(tokens, expected, atol=1e-4)


@pytest.mark.parametrize("name", FAMILIES)
@pytest.mark.parametrize("mode", ["zero", "mean"])
def test_masking_an_mlp_equals_a_hook_in_transformers(tiny, name, mode, monkeypatch):
    monkeypatch.setattr(batched_runs, "BATCH_TOKENS", 30 if mode == "zero" else 256)
    model = load(tiny(name))
    theirs = oracle(tiny(name))
    trace = model.run(CAT, masks={(1, 1): "zero"})
    effects = ablation_effects(trace, 7, 9, mode, mlps=True)
    assert_allclose(effects[:, :-1], ablation_effects(trace, 7, 9, mode), atol=1e-5)
    outputs = mlp_outputs(theirs, cut_passages(reference_text(), model.tokenizer, model.config))
    for layer, mlp in enumerate(mlps_of(theirs)):
        fixed = outputs[layer][:, 1:].mean((0, 1)) * (mode == "mean")
        with mlp.register_forward_hook(lambda *seen, fixed=fixed: fixed.expand_as(seen[2])):
            after = run(theirs, trace.ids, {(1, 1): 0.0}).logits[0, -1]
        change = metric(after, 7, 9) - metric(trace.logits(), 7, 9)
        assert effects[layer, -1] == pytest.approx(change, abs=1e-4)
