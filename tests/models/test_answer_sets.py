"""Sets of tokens as answers, in sweeps, circuits and studies, against `transformers`."""

import weakref
from contextlib import ExitStack

import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose

from headscope import models
from headscope.explorer.tables.pairs import bundled
from headscope.models import HeadscopeError, find_circuit, load, study_pairs
from headscope.models.analysis.answers import resolve_spelling
from headscope.models.analysis.circuits.outline import patch_each_node
from headscope.models.analysis.metric import Metric
from headscope.models.analysis.studies import measures
from headscope.models.tokenizers.answer_syntax import parse_answer_set
from headscope.models.work import finish
from support import oracle as theirs
from support.oracle import lead, oracle
from support.texts import WAR
from support.tiny import FAMILIES

A = [3, 9, 4, 7, 12, 5]
B = [3, 9, 8, 7, 12, 5]
YES = [4, 11, 30]
NO = [2, 17]


def with_mlps(model, ids, taken=None, heads=None):
    """Runs with some MLPs' outputs replaced, by (layer, position). It notes them all as `mlps`."""
    named = dict(model.named_modules())
    written = []
    ends = [x for name, x in named.items() if name.endswith(".post_feedforward_layernorm")]

    def hook(module, inputs, output):
        for (layer, at), value in (taken or {}).items():
            if layer == len(written):
                output[0, at] = value
        written.append(output[0].clone())

    with ExitStack() as hooks:
        for module in ends or [x for name, x in named.items() if name.endswith(".mlp")]:
            hooks.enter_context(module.register_forward_hook(hook))
        result = theirs.run(model, ids, heads)
    result.mlps = written
    return result


@pytest.mark.parametrize(
    ("typed", "expected"),
    [
        ("08-11", ("08", "09", "10", "11")),
        ("8 to 10", ("8", "9", "10")),
        ("|1–2; 7", ("|1", "|2", "|7")),
        (" cat,dog, cat", (" cat", " dog")),
        ("[' a', 'b, c']", (" a", "b, c")),
        ("[3, 4]", ("3", "4")),
        ("10,20,100", ("10", "20", "100")),
        *((same, (same,)) for same in ("1,000", ",", " -", "e-mail", "['", "")),
    ],
)
def test_a_typed_list_or_range_names_its_members(typed, expected):
    assert parse_answer_set(typed) == expected


@pytest.mark.parametrize(("typed", "why"), [("9-3", "backwards"), ("0-999999999", "up to 1,000")])
def test_a_bad_range_is_refused(typed, why):
    with pytest.raises(HeadscopeError, match=why):
        parse_answer_set(typed)


def token_ids(model, texts):
    return [token for text in texts for token in model.tokenizer.encode_continuation(text)]


def test_later_years_have_nearly_all_the_chance(gpt2):
    trace = gpt2.run(WAR)
    sides = [finish(resolve_spelling(trace, 12, x)) for x in ("33-99", "00-32")]
    assert [models.answer_chance(trace, x) for x in sides] == pytest.approx(
        [0.978, 0.0214], abs=3e-4
    )
    assert models.find_links(trace, sides[0]).probability(0) == pytest.approx(0.978, abs=3e-4)


@pytest.mark.parametrize("family", FAMILIES)
def test_every_sweep_takes_sets(tiny, family):
    model = load(tiny(family))
    module = oracle(tiny(family))
    a = model.run(A)
    b = model.run(B)
    donor = theirs.run(module, B).contexts
    before = lead(theirs.run(module, A), YES, NO)
    zeroed = models.ablation_effects(a, np.array(YES), set(NO))
    patched = models.patching_effects(a, b, YES * 2, tuple(NO))
    for layer, head in theirs.every_head(model):
        for ours, value in (zeroed, 0.0), (patched, donor[layer][:, :, head]):
            after = lead(theirs.run(module, A, {(layer, head): value}), YES, NO)
            assert ours[layer, head] == pytest.approx(after - before, abs=2e-4)


def test_a_sets_direct_effect_weighs_each_member_by_its_chance(tiny):
    trace = load(tiny("llama")).run(A)
    expected = 0
    for sign, side in (1, YES), (-1, NO):
        shares = torch.from_numpy(trace.logits())[side].softmax(0).tolist()
        each = [models.direct_effects(trace, token, mlps=True) for token in side]
        expected += sign * np.tensordot(shares, each, 1)
    assert_allclose(models.direct_effects(trace, YES, NO, mlps=True), expected, atol=1e-4)
    for bad in ([], [[1]], [1, None], {1: 2}):
        with pytest.raises(HeadscopeError, match=r"empty|not a token"):
            models.direct_effects(trace, bad)


@pytest.mark.parametrize("family", FAMILIES)
def test_a_circuit_with_mlps_is_measured_as_transformers_does(tiny, family):
    model = load(tiny(family))
    module = oracle(tiny(family))
    a = model.run(A)
    b = model.run(B)
    heads = model.config.n_heads
    circuit = find_circuit(a, b, YES, NO, mlps=True)
    donor = with_mlps(module, B)
    assert_allclose(circuit.effects[:, :-1], find_circuit(a, b, YES, NO).effects, atol=1e-6)

    def keeping(nodes):
        def mix(layer, head):
            own = torch.tensor([(layer, head, at) in nodes for at in range(len(A))])[:, None]
            return lambda x: torch.where(own, x, donor.contexts[layer][:, :, head])

        places = np.ndindex(model.config.n_layers, len(A))
        taken = {(n, at): donor.mlps[n][at] for n, at in places if (n, heads, at) not in nodes}
        mixed = {head: mix(*head) for head in theirs.every_head(model)}
        return lead(with_mlps(module, A, taken, mixed), YES, NO)

    nodes = circuit.nodes(12)
    whole = lead(with_mlps(module, A), YES, NO)
    none = keeping([])
    assert none == pytest.approx(lead(donor, YES, NO), abs=1e-4)
    assert circuit.faithfulness(12) == pytest.approx(
        (keeping(nodes) - none) / (whole - none), abs=5e-3
    )
    # With every node kept, what leaves an MLP is all of its effect.
    links = circuit.links(circuit.effects.size)
    mlp = (0, heads, 2)
    leaving = sum(link.effect for link in links if link.sender == mlp)
    assert leaving == pytest.approx(circuit.effects[mlp], rel=2e-3, abs=2e-4)
    assert {x.receiver[1] == heads for x in links if x.port == "mlp"} == {True}


def test_the_mlps_estimates_are_near_real_patches(gpt2):
    a = gpt2.run(WAR)
    b = gpt2.run(WAR.replace("32", "01"))
    module = oracle("gpt2")
    later, earlier = (token_ids(gpt2, parse_answer_set(x)) for x in ("33-99", "00-32"))
    circuit = find_circuit(a, b, later, earlier, mlps=True)
    donor = with_mlps(module, b.ids)
    nodes = tuple(node for node in circuit.nodes(14) if node[1] == 12)
    whole = lead(with_mlps(module, a.ids), later, earlier)
    real = []
    for layer, _, at in nodes:
        patched = with_mlps(module, a.ids, {(layer, at): donor.mlps[layer][at]})
        real.append(whole - lead(patched, later, earlier))
    ours = finish(patch_each_node(a, b, Metric.of(a, later, earlier, -1), nodes))
    assert_allclose(list(ours.values()), real, atol=5e-3)
    assert_allclose([circuit.effects[node] for node in nodes], real, atol=0.25)
    at_the_end = [node[:2] for node in circuit.nodes(14) if node[2] == 12]
    assert set(at_the_end[:5]) == {(9, 1), (8, 12), (9, 12), (10, 12), (11, 12)}


@pytest.mark.slow
def test_head_9_1_and_the_late_mlps_lead_greater_than(gpt2):
    pairs = bundled("greater-than")[:5]
    rows = [
        (x.text, x.other, parse_answer_set(x.target), parse_answer_set(x.against)) for x in pairs
    ]
    study = study_pairs(gpt2, rows, mlps=True)
    module = oracle("gpt2")
    patched = study.patching()
    for effects in (-patched.mean(0), study.circuit.mean(0)):
        assert divmod(effects[:, :-1].argmax(), 12) == (9, 1)
        assert set(np.argsort(-effects[1:, -1])[:4] + 1) == {8, 9, 10, 11}  # MLP 0 reads the year
    a, b = (gpt2.run(text).ids for text in rows[0][:2])
    sides = [token_ids(gpt2, x) for x in rows[0][2:]]
    donor = with_mlps(module, b)
    head = with_mlps(module, a, heads={(9, 1): donor.contexts[9][:, :, 1]})
    mlp = with_mlps(module, a, {(10, at): x for at, x in enumerate(donor.mlps[10])})
    expected = [lead(x, *sides) - lead(with_mlps(module, a), *sides) for x in (head, mlp)]
    assert_allclose(patched[0, [9, 10], [1, 12]], expected, atol=5e-3)


def test_a_set_of_prompts_needs_no_b_and_holds_one_trace_at_a_time(tiny, monkeypatch):
    model = load(tiny("gpt2"))
    texts = ["the cat of a", "a dog", "to be or not to"]
    study = study_pairs(model, [(text, None, YES, NO) for text in texts])
    assert np.isnan(study.circuit).all() and np.isnan(study.metrics[:, 1]).all()
    alive = weakref.WeakSet()
    counts = []
    sweep = measures.sweeps.ablation_sweep

    def counting(trace, *rest):
        alive.add(trace)
        counts.append(len(alive))
        return sweep(trace, *rest)

    for mode in ("zero", "mean"):
        expected = [models.ablation_effects(model.run(x), YES, NO, mode) for x in texts]
        with monkeypatch.context() as patch:
            patch.setattr(measures.sweeps, "ablation_sweep", counting)
            assert_allclose(study.ablation(mode), expected, atol=1e-5)
    assert set(counts) == {1}
    for needs_b in (study.patching, lambda: study.faithfulness([(0, 0)])):
        with pytest.raises(HeadscopeError, match=r"pairs\[0\].*needs a second text"):
            needs_b()
