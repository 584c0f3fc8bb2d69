"""The links behind an answer, against gates and masks in `transformers`."""

import statistics
from pathlib import Path

import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose

from headscope.models import HeadscopeError, find_links, load
from headscope.models.analysis.attribution.explanation import ablate_links, explain_answer
from headscope.models.analysis.attribution.links import top_links
from headscope.models.analysis.metric import Metric
from headscope.models.work import finish
from support.oracle import Relinking, oracle, run_masked
from support.tiny import FAMILIES

IDS = [0, 11, 52, 7, 300, 41, 9]
JORDAN = "Michael Jordan plays the sport of"
PROMPTS = Path(__file__).parents[2] / "benchmarks" / "prompts.txt"


def gate_gradients(theirs, means, score):
    gates = torch.ones(3, 4, len(IDS), len(IDS), requires_grad=True)

    def gated(layer, context, weights, values):
        context += (weights * (gates[layer] - 1)) @ (values - means.values[layer, :, None])

    with Relinking(lambda *_: None, gated):
        logits = theirs(torch.tensor([IDS])).logits[0]
    return torch.autograd.grad(score(logits), gates)[0]


@pytest.mark.parametrize("name", FAMILIES)
def test_the_estimates_are_the_gradients_at_gates_in_transformers(tiny, name):
    model = load(tiny(name))
    theirs = oracle(tiny(name))
    means = finish(model.means.work())
    trace = model.run(IDS)
    expected = gate_gradients(theirs, means, lambda x: x[-1].softmax(0).max().logit())
    assert_allclose(find_links(trace).effects, expected, rtol=1e-2, atol=2e-4)
    expected = gate_gradients(theirs, means, lambda x: x[4, 7] - x[4, 9])
    assert_allclose(find_links(trace, 7, 9, 4).effects, expected, rtol=1e-2, atol=2e-4)


@pytest.mark.parametrize("name", FAMILIES)
def test_the_probability_is_a_run_with_those_links_as_masks(tiny, name):
    model = load(tiny(name))
    own = {(0, 1): -1, (1, 0): "zero", (2, None, 5, 3): "mean"}
    found = find_links(model.run(IDS, masks=own), 7, position=5)
    assert not found.effects[1, 0].any() and not found.effects[2, :, 5, 3].any()
    for n in (0, 1, 7, 25):
        links = found.links(n)
        assert len(set(links)) == n and links == found.links(30)[:n]
        assert all(
            0 < key < query <= 5 and (layer, query, key) != (2, 5, 3)
            for layer, _, query, key in links
        )
        masks = own | dict.fromkeys(links, "mean")
        logits = run_masked(oracle(tiny(name)), IDS, masks, finish(model.means.work())).logits
        assert found.probability(n) == pytest.approx(float(logits[0, 5].softmax(0)[7]), rel=2e-3)


def test_a_strength_scales_the_estimates_of_its_heads_links(tiny):
    """In the last layer and with a tiny strength, the estimate is all but exact."""
    model = load(tiny("llama"))
    weak = {(2, 1): -0.01}
    found = find_links(model.run(IDS, masks=weak), 7, 9)
    link = (2, 1, 6, 3)
    leads = [
        np.subtract(*model.run(IDS, masks=weak | x).logits()[[7, 9]]) for x in ({}, {link: "mean"})
    ]
    assert found.effects[link] == pytest.approx(leads[0] - leads[1], rel=0.05)


def test_a_short_text_has_only_so_many_links(tiny):
    model = load(tiny("llama"))
    assert find_links(model.run(IDS[:2])).links(5) == find_links(model.run(IDS[:1])).links(5) == []
    assert len(find_links(model.run(IDS[:3])).links(99)) == 3 * 4


def test_it_works_where_a_notebook_has_switched_gradients_off(tiny):
    model = load(tiny("llama"))
    with torch.inference_mode():
        found = find_links(model.run(IDS)).links(6)
    assert found == find_links(model.run(IDS)).links(6)


def test_what_cannot_be_explained_is_refused(gpt2):
    trace = gpt2.run(JORDAN)
    for call, message in (
        (lambda: find_links(JORDAN), "must be a trace"),
        (lambda: find_links(trace, " golf", " golf"), "the same"),
        (lambda: find_links(trace, " basket" * 9), "9 tokens"),
        (lambda: find_links(trace).links(-1), "0 or more"),
        (lambda: find_links(gpt2.run([13] * 257)), "up to 256"),
    ):
        with pytest.raises(HeadscopeError, match=message):
            call()


def test_basketball_needs_the_link_that_joins_the_name(gpt2):
    found = find_links(gpt2.run(JORDAN))
    assert found.links(1) == [(0, 7, 2, 1)] and round(found.probability(1), 2) == 0.04
    assert {(9, 8, 6, 2), (3, 3, 6, 5)} <= set(found.links(10))


@pytest.mark.slow
def test_twenty_links_leave_under_a_tenth_of_the_chance_on_twenty_prompts(gpt2):
    found = [find_links(gpt2.run(x)) for x in PROMPTS.read_text(encoding="utf-8").splitlines()]
    assert len(found) == 20
    assert statistics.median(x.probability(20) / x.probability(0) for x in found) < 0.1


def test_the_checks_and_their_control_equal_hooks(tiny):
    model = load(tiny("gemma"))
    theirs = oracle(tiny("gemma"))
    trace = model.run(IDS)
    means = finish(model.means.work())
    metric = Metric.of(trace, 7, None, -1)
    links = finish(explain_answer(trace, metric, 5, False)).links
    checks = finish(ablate_links(trace, metric, links))
    weights = torch.cat(run_masked(theirs, IDS, {}).attentions).tril(-1)
    weights[..., 0] = 0
    top = weights.flatten().topk(5).indices.tolist()
    brightest = [tuple(map(int, np.unravel_index(n, weights.shape))) for n in top]

    def chance(some):
        return (
            run_masked(theirs, IDS, dict.fromkeys(some, "mean"), means).logits[0, -1].softmax(0)[7]
        )

    assert list(links) == find_links(trace, 7).links(5)
    assert_allclose(checks.alone, [chance([link]) for link in links], rtol=2e-3)
    assert_allclose(checks.together, [chance(links[:n]) for n in range(6)], rtol=2e-3)
    assert_allclose(checks.highest_attention, [chance(brightest[:n]) for n in range(6)], rtol=2e-3)


def test_top_links_gives_its_count_with_ties_and_with_values_that_are_not_numbers():
    candidates = torch.tensor([False, True, True, True]).view(1, 1, 1, 4)
    first_two = [(0, 0, 0, 1), (0, 0, 0, 2)]
    for value in (0.5, torch.nan):  # with none, a search would never end
        assert list(top_links(torch.full((1, 1, 1, 4), value), candidates, 2)) == first_two
