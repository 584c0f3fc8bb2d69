import gc
from collections import Counter

import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose

from headscope.models import HeadscopeError, direct_effects, find_circuit, load, study_pairs
from headscope.models.analysis.studies import measures
from headscope.models.runs.trace import Trace
from support.oracle import every_head, oracle, run
from support.texts import CORRUPTED, DRINK
from support.tiny import FAMILIES

A = " the and of to a in the"
B = " the and a to of in the"
ZEROED = (1, 1)


def metric(logits):
    return logits[7] - logits[9]


def hooked(theirs, a, b, kept, position=-1):
    """The metric of A in `transformers`, where each head that is not kept is B's."""
    given = run(theirs, b.ids, {ZEROED: 0.0}).contexts
    replace = {
        (layer, head): lambda own, layer=layer, head=head: torch.where(
            torch.from_numpy(kept[layer, head])[:, None], own, given[layer][0, :, head]
        )
        for layer, head in every_head(a.model)
    }
    return float(metric(run(theirs, a.ids, replace | {ZEROED: 0.0}).logits[0, position]))


def test_the_indirect_object_circuit_has_its_known_answers(gpt2):
    circuit = find_circuit(gpt2.run(DRINK), gpt2.run(CORRUPTED), " Mary", " John")
    known = {
        (10, 7, 14): -2.31, (9, 9, 14): 1.65, (8, 10, 14): 1.62, (8, 6, 14): 1.32,
        (7, 9, 14): 1.09, (5, 5, 10): 1.08, (3, 0, 10): 0.76,
    }  # fmt: skip
    assert (circuit.effects.shape, circuit.effects.dtype) == ((12, 12, 15), np.float32)
    assert {node: circuit.effects[node] for node in known} == pytest.approx(known, abs=0.01)
    links = circuit.links(20)
    found = {(sender, receiver, port): effect for sender, receiver, port, effect in links}
    known = {
        ((9, 9, 14), None, "answer"): 3.8,
        ((5, 5, 10), (8, 6, 14), "value"): 0.7,
        ((8, 6, 14), (9, 9, 14), "query"): 0.49,
        ((3, 0, 10), (5, 5, 10), "query"): 0.15,
    }
    assert {link: found[link] for link in known} == pytest.approx(known, abs=0.01)
    assert links == sorted(links, key=lambda link: -abs(link[3]))
    assert {node for link in links for node in link[:2]} <= {*circuit.nodes(20), None}
    shares = [circuit.faithfulness(n) for n in (0, 10, 20, 40, 100, 10**6)]
    assert shares == pytest.approx([0, 0.41, 0.81, 0.94, 1.01, 1], abs=0.01)


@pytest.mark.parametrize("name", FAMILIES)
@pytest.mark.parametrize("position", [-1, 5])
def test_effects_and_faithfulness_equal_hooks_in_transformers(tiny, name, position):
    model = load(tiny(name))
    theirs = oracle(tiny(name))
    a = model.run(A, masks={ZEROED: "zero"})
    b = model.run(B)
    circuit = find_circuit(a, b, 7, 9, position)

    table = theirs.get_input_embeddings()
    ends = table(torch.tensor([a.ids, b.ids]))
    points = ends[1] + torch.tensor([0.1, 0.3, 0.5, 0.7, 0.9])[:, None, None] * (ends[0] - ends[1])
    with table.register_forward_hook(lambda *_: points.requires_grad_()):
        between = run(theirs, [a.ids] * 5, {ZEROED: 0.0})
    gradients = torch.autograd.grad(metric(between.logits[:, position].T).sum(), between.contexts)
    in_a, in_b = (torch.cat(run(theirs, t.ids, {ZEROED: 0.0}).contexts) for t in (a, b))
    expected = ((in_a - in_b) * torch.stack(gradients).mean(1)).sum(-1).mT
    assert_allclose(circuit.effects, expected, atol=1e-4)

    order = np.argsort(-abs(circuit.effects), axis=None, kind="stable")
    metrics = {}
    for n in (0, 3, 12, order.size):
        kept = np.isin(np.arange(order.size), order[:n]).reshape(circuit.effects.shape)
        metrics[n] = hooked(theirs, a, b, kept, position)
    for n, value in metrics.items():
        share = (value - metrics[0]) / (metrics[order.size] - metrics[0])
        assert circuit.faithfulness(n) == pytest.approx(share, abs=2e-3)


@pytest.mark.parametrize("name", FAMILIES)
def test_under_any_masks_a_nodes_links_and_mlps_account_for_its_effect(tiny, name):
    model = load(tiny(name))
    masks = {(0, 1): "zero", (1, 2): "rule", (2, 0): "mean"}
    circuit = find_circuit(model.run(A, masks=masks), model.run(B, masks=masks), 7, 9)
    links = circuit.links(10**6)
    sent = Counter()
    for sender, _, _, effect in links:
        sent[sender] += effect
    nodes = circuit.nodes(25)
    for node, outlets in zip(nodes, circuit.effect_split(nodes), strict=True):
        assert sent[node] + sum(outlets.mlps) == pytest.approx(circuit.effects[node], abs=1e-4)
    assert {port for _, receiver, port, _ in links if receiver and receiver[:2] == (1, 2)} == {
        "value"
    }
    assert not circuit.effects[0, 1].any() and not circuit.effects[2, 0].any()
    assert circuit.faithfulness(10**6) == pytest.approx(1, abs=1e-3)


@pytest.mark.parametrize("off", [torch.no_grad, torch.inference_mode])
def test_it_works_where_gradients_are_switched_off(tiny, off):
    def links():
        model = load(tiny("qwen3"))
        return find_circuit(model.run(A, masks={(1, 2): "rule"}), model.run(B), 7, 9).links(9)

    with off():
        found = links()
    assert found == links()


def test_the_same_text_twice_has_no_circuit_and_says_so(real):
    trace = real("toy").run("the cat")
    circuit = find_circuit(trace, trace, "cat")
    assert (circuit.effects.any(), circuit.links(5)) == (False, [])
    with pytest.raises(HeadscopeError, match="no difference"):
        circuit.faithfulness(5)


def test_mistakes_say_what_to_do(gpt2, real):
    trace = gpt2.run("A dog")
    long = gpt2.run(" the" * 256)
    for mistake, message in [
        (lambda: find_circuit(trace, gpt2.run("A big dog"), 7), r"3 tokens while B has 4.*·big"),
        (lambda: find_circuit(long, long, 7), "up to 256"),
        (lambda: find_circuit(trace, real("toy").run("a dog"), 7), "same model"),
        (lambda: find_circuit(trace, trace, 7).links(-1), "0 or more"),
        (lambda: study_pairs(gpt2, []), "1 to 500"),
        (lambda: study_pairs(gpt2, [("a", "b", 7, 9)] * 501), "1 to 500"),
        (
            lambda: study_pairs(gpt2, [("a", "b", 7, 9), ("a", "b c", 7, 9)]).circuit,
            r"pairs\[1\].*length",
        ),
        (lambda: study_pairs(gpt2, ["text"]), r"\(text, other, target, against\)"),
        (lambda: study_pairs(gpt2, [("a", "b", 7, 9)]).faithfulness(3), "list of heads"),
    ]:
        with pytest.raises(HeadscopeError, match=message):
            mistake()


@pytest.mark.parametrize("name", FAMILIES)
def test_a_study_is_its_pairs_one_by_one(tiny, name):
    model = load(tiny(name))
    theirs = oracle(tiny(name))
    masks = {ZEROED: "zero"}
    texts = [(A, B), (" of the", " in a")]
    heads = [(0, 0), (1, 3), (2, 1)]
    study = study_pairs(model, [(*each, 7, 9) for each in texts], start_token=False, masks=masks)
    sums = np.zeros(2)
    for n, pair in enumerate(texts):
        a, b = (model.run(text, start_token=False, masks=masks) for text in pair)
        assert_allclose(study.metrics[n], [metric(a.logits()), metric(b.logits())], atol=1e-4)
        assert_allclose(study.direct[n], direct_effects(a, 7, 9), atol=1e-5)
        assert_allclose(study.circuit[n], find_circuit(a, b, 7, 9).effects.sum(2), atol=1e-5)
        kept = np.zeros((2, 3, 4, len(a.ids)), bool)
        kept[1][tuple(zip(*heads, strict=True))] = True
        sums += [hooked(theirs, a, b, each) for each in kept]
    share = (sums[1] - sums[0]) / (study.metrics[:, 0].sum() - sums[0])
    assert study.faithfulness(heads) == pytest.approx(share, abs=2e-3)
    assert study.faithfulness(every_head(model)) == pytest.approx(1, abs=1e-3)


def test_a_study_holds_the_traces_of_one_pair_at_a_time(tiny, monkeypatch):
    model = load(tiny("gpt2"))
    alive = []
    shares = measures.direct_attribution

    def count(*arguments):
        alive.append(sum(type(x) is Trace and x.model is model for x in gc.get_objects()))
        return shares(*arguments)

    monkeypatch.setattr(measures, "direct_attribution", count)
    study_pairs(model, [(A, B, 7, None)] * 4)
    assert alive == [2] * 4
