import math
from contextlib import ExitStack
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
    logit_lens,
    patching_effects,
)
from headscope.models.analysis.attribution import sweeps
from headscope.models.analysis.attribution.lens import intake
from headscope.models.analysis.one_head.space import LowRank, plane
from headscope.models.analysis.pairing import Pairing
from headscope.models.analysis.predictions import head_output
from headscope.models.rules.passages import cut_passages, reference_text
from support.oracle import every_head, oracle, projections, run
from support.texts import CAT, CORRUPTED, DRINK
from support.tiny import FAMILIES

MARY = 5335
JOHN = 1757


def metric(logits, target, against):
    return float(logits[target] - (logits.mean() if against is None else logits[against]))


def assert_known(effects, known):
    assert effects.dtype == np.float32
    assert {head: effects[head] for head in known} == pytest.approx(known, abs=0.01)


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


def test_the_lens_first_has_friday_on_top_after_layer_9(gpt2):
    trace = gpt2.run("Monday, Tuesday, Wednesday, Thursday,")
    lens = logit_lens(trace)
    assert [gpt2.tokenizer.label(n) for n in lens.argmax(1)].index("·Friday") == 9 + 1
    assert_allclose(lens[-1], trace.logits(), atol=1e-4)
    model = oracle("gpt2")
    entering = torch.cat(run(model, trace.ids).hidden_states[:-1])[:, 3]
    assert_allclose(
        logit_lens(trace, 3)[:-1], model.lm_head(model.transformer.ln_f(entering)), atol=2e-3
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
    monkeypatch.setattr(sweeps, "BATCH_TOKENS", 20)  # a layer then takes several batches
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
    assert 100 < max(sizes) <= sweeps.BATCH_TOKENS


@pytest.mark.parametrize("name", [*FAMILIES, "real"])
@pytest.mark.parametrize("against", [None, 9])
def test_direct_effects_and_the_remaining_parts_sum_to_the_metric(tiny, gpt2, name, against):
    model = gpt2 if name == "real" else load(tiny(name))
    theirs = oracle("gpt2" if name == "real" else tiny(name))
    trace = model.run(DRINK)
    mlps = [each[0, -1] for each in mlp_outputs(theirs, trace.ids)]
    embedding = run(theirs, trace.ids).hidden_states[0][0, -1]
    rest = embedding + sum(mlps) + sum(p.bias for p in projections(theirs) if p.bias is not None)

    norm = model.transformer.parameters.final_norm
    last = torch.from_numpy(trace.residual(len(mlps))[-1])
    if model.config.norm == "layer":
        rest = rest - rest.mean()
        last = last - last.mean()
    rest = rest / (last.square().mean() + model.config.epsilon).sqrt() * norm.scale
    rest_logits = theirs.get_output_embeddings()(rest if norm.shift is None else rest + norm.shift)
    effects = direct_effects(trace, 7, against)
    total = effects.sum() + metric(rest_logits, 7, against)
    assert total == pytest.approx(metric(trace.logits(), 7, against), abs=2e-3)
    promoted = model.transformer.unembed(head_output(trace, 1, 2, len(trace.ids) - 1))
    assert metric(promoted, 7, against) == pytest.approx(effects[1, 2], abs=1e-4)


def test_bad_targets_and_donors_show_how_they_split(gpt2):
    trace = gpt2.run(CAT)
    with pytest.raises(HeadscopeError, match=r"2 tokens, not one: ·head \| scope"):
        direct_effects(trace, " headscope")
    with pytest.raises(HeadscopeError, match=r"8 tokens .*·mat.* 3 \(⟨start⟩ \| A \| ·dog\)"):
        patching_effects(trace, gpt2.run("A dog"), " cat")
    for target in ("", -1, 50257, None, 1.5):
        with pytest.raises(HeadscopeError, match="token"):
            ablation_effects(trace, target)
    with pytest.raises(HeadscopeError, match="cannot be compared"):
        patching_effects(trace, load("toy").run(CAT), " cat")


def test_intake_is_the_length_of_what_the_heads_write_from_each_token(tiny):
    trace = load(tiny("llama")).run(CAT, masks={(1, 3): "zero"})
    output = projections(oracle(tiny("llama")))[1].weight.view(32, 4, 8).numpy()
    written = sum(
        trace.attention((1, h))[6, :7, None] * trace.value((1, h))[:7] @ output[:, h].T
        for h in range(3)
    )
    assert_allclose(intake(trace, 1, 6), np.linalg.norm(written, axis=1), atol=1e-5)


@pytest.mark.parametrize("first", [0, 1, 7])
def test_the_plane_reproduces_the_centred_scores(gpt2, first):
    trace = gpt2.run(CAT)
    query = trace.query((3, 2))[7]
    keys = trace.key((3, 2))[first:]
    length, points = plane(query, keys)
    scores = trace.scores((3, 2))[7, first:] / 8
    assert_allclose(points[:, 0] * length / 8, scores - scores.mean(), atol=1e-4)
    rest = keys - keys.mean(0) - np.outer(points[:, 0], query / length)
    assert np.linalg.norm(points[:, 1]) == pytest.approx(np.linalg.norm(rest, 2), abs=1e-3)


@pytest.mark.parametrize("text", [CAT, DRINK * 6], ids=["short", "long"])
def test_low_rank_attention_is_that_of_the_full_svd(gpt2, text):
    trace = gpt2.run(text)
    q = trace.query((3, 2)).astype(float)
    k = trace.key((3, 2)).astype(float)
    scores = q @ (k - k.mean(0)).T / 8
    low = LowRank(trace.query((3, 2)), trace.key((3, 2)), gpt2.config.scoring(3))
    for rank in (1, 3):
        basis = np.linalg.svd(scores[1:])[2][:rank]
        thinned = np.where(np.tri(len(q)), scores @ basis.T @ basis, -math.inf)
        expected = torch.from_numpy(thinned).softmax(1).numpy()
        assert_allclose(low.attention(rank), expected, atol=1e-4)
        variation = abs(expected - trace.attention((3, 2))).sum(1)[1:].mean() / 2
        assert low.overlap(rank) == pytest.approx(1 - variation, abs=1e-4)
    assert low.overlap(low.most) == pytest.approx(1, abs=1e-4)


def mlps_of(model):
    """What writes each MLP's output into the stream."""
    last = ".post_feedforward_layernorm" if "gemma" in model.config.model_type else ".mlp"
    return [module for path, module in model.named_modules() if path.endswith(last)]


def mlp_outputs(model, ids):
    outputs = []
    with ExitStack() as hooks:
        for mlp in mlps_of(model):
            hooks.enter_context(mlp.register_forward_hook(lambda *seen: outputs.append(seen[2])))
        run(model, ids)
    return outputs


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
    assert pairing.turned.partners == {m: n for n, m in pairing.partners.items()}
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
    monkeypatch.setattr(sweeps, "BATCH_TOKENS", 30 if mode == "zero" else 256)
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


def test_an_mlps_direct_effect_is_its_output_through_the_frozen_norm(gpt2):
    trace = gpt2.run(DRINK)
    theirs = oracle("gpt2")
    written = torch.cat(mlp_outputs(theirs, trace.ids))[:, -1]
    spread = (trace.residual(12)[-1].var() + 1e-5) ** 0.5
    read = (written - written.mean(1, keepdim=True)) / spread * theirs.transformer.ln_f.weight
    logits = theirs.lm_head(read)
    effects = direct_effects(trace, MARY, JOHN, mlps=True)
    assert_allclose(effects[:, -1], logits[:, MARY] - logits[:, JOHN], atol=1e-3)
