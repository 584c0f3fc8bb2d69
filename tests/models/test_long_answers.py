"""Answers of several tokens, against hooked runs of `transformers`."""

import math
from itertools import product

import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose

from headscope import models
from headscope.models import HeadscopeError, HeadscopeWarning, load
from headscope.models.analysis.answers import resolve_spelling
from headscope.models.tokenizers.answer_syntax import as_one_answer
from headscope.models.work import finish
from support import own_code
from support.oracle import every_head, oracle, run, run_masked

TEXT = "the cat of the dog"
OTHER = "the cat of a dog"
QUESTIONS = [
    (" of the war", " in a"),
    (" of the", None),
    (" of the", " of a"),
    ([" of the", " of a", " to", " in the sea"], " a"),
]


def ids_of(model, side):
    texts = [side] if isinstance(side, str) else side or []
    return [model.tokenizer.encode_continuation(text) for text in texts]


def scores(model, side, logits_of):
    """The logit of a side, as the design defines it, and its probability."""
    logits = []
    log_probs = []
    for ids in ids_of(model, side):
        rows = logits_of(ids[:-1])[0, -len(ids) :].double()
        each = rows.log_softmax(-1)[range(len(ids)), ids]
        logits.append(rows[0, ids[0]] + each[1:].sum())
        log_probs.append(each.sum())
    return float(torch.stack(logits).logsumexp(0)), float(torch.stack(log_probs).exp().sum())


def lead(model, target, against, logits_of):
    rival = scores(model, against, logits_of)[0] if against else logits_of([])[0, -1].mean()
    return scores(model, target, logits_of)[0] - float(rival)


@pytest.fixture(params=["gpt2", "gemma"])
def pair(request, tiny):
    return load(tiny(request.param)), oracle(tiny(request.param))


@pytest.mark.parametrize(("target", "against"), QUESTIONS)
def test_ablating_and_patching_equal_hooks(pair, target, against):
    model, theirs = pair
    a, b = (model.run(text) for text in (TEXT, OTHER))
    assert len(a.ids) == len(b.ids) and len(ids_of(model, target)[0]) > 1

    def changed(head, value_of):
        def logits_of(stem):
            return run(theirs, a.ids + stem, head and {head: value_of(stem)}).logits

        return lead(model, target, against, logits_of)

    plain = changed(None, None)
    zeroed = models.ablation_effects(a, target, against)
    patched = models.patching_effects(a, b, target, against)
    for layer, head in every_head(model)[::3]:

        def from_b(stem, layer=layer, head=head):
            return run(theirs, b.ids + stem).contexts[layer][:, :, head]

        expected = [changed((layer, head), x) - plain for x in (lambda _: 0.0, from_b)]
        assert_allclose([zeroed[layer, head], patched[layer, head]], expected, atol=2e-3)
    study = models.study_pairs(model, [(TEXT, OTHER, target, against)])
    in_b = lead(model, target, against, lambda stem: run(theirs, b.ids + stem).logits)
    assert_allclose(study.metrics[0], [plain, in_b], atol=2e-3)
    by_token = models.patching_effects(a, b, target, against, by="token")
    assert by_token[0].sum() == pytest.approx(in_b - plain, abs=2e-3)  # they differ in one token


@pytest.mark.parametrize(("target", "against"), QUESTIONS)
def test_links_and_knockouts_measure_the_whole(pair, target, against):
    model, theirs = pair
    trace = model.run(TEXT)
    at = len(trace.ids) - 1
    means = finish(model.means.work())

    def chance(masks):
        return scores(
            model, target, lambda stem: run_masked(theirs, trace.ids + stem, masks, means).logits
        )[1]

    found = models.find_links(trace, target, against)
    assert models.answer_chance(trace, target) == pytest.approx(chance({}), rel=2e-3)
    muted = dict.fromkeys(found.links(3), "mean")
    assert found.probability(3) == pytest.approx(chance(muted), rel=2e-3)
    knocked = models.knockout_chances(trace, target, [[at - 1]], layers=2)
    cut = {(layer, None, at, at - 1): 0 for layer in (1, 2)}
    assert knocked[1, 0] == pytest.approx(chance(cut), rel=2e-3)


def test_the_links_estimates_are_the_gradient_of_the_whole_lead(tiny):
    model = load(tiny("gpt2"))
    trace = model.run(TEXT)
    target, against = QUESTIONS[0]
    layer, head, at = site = 1, 2, len(trace.ids) - 1
    # With every link of a row muted, the head gives its mean value, so their effects sum to that.
    step = 1e-2 * (
        finish(model.means.work()).values[layer, head].numpy() - trace.context(site[:2])[at]
    )

    def moved(sign):
        def hook(context):
            context[0, at] += torch.from_numpy(sign * step)
            return context

        def logits_of(stem):
            return run(oracle(tiny("gpt2")), trace.ids + stem, {(layer, head): hook}).logits

        return lead(model, target, against, logits_of)

    estimate = models.find_links(trace, target, against).effects[site].sum()
    assert estimate == pytest.approx((moved(-1) - moved(1)) / 2e-2, rel=0.02, abs=2e-3)


@pytest.mark.parametrize(("target", "against"), QUESTIONS[::2])
def test_a_circuit_with_every_node_is_the_whole_difference(pair, target, against):
    model, theirs = pair
    a, b = (model.run(text) for text in (TEXT, OTHER))
    circuit = models.find_circuit(a, b, target, against)
    assert circuit.effects.shape == (3, 4, len(a.ids))
    assert circuit.faithfulness(circuit.effects.size) == pytest.approx(1, abs=1e-3)

    def keeping(nodes):
        def logits_of(stem):
            donor = run(theirs, b.ids + stem).contexts

            def mixed(layer, head):
                rows = np.arange(len(a.ids + stem)).clip(max=len(a.ids) - 1)
                is_kept = torch.tensor([(layer, head, row) in nodes for row in rows])[:, None]
                return lambda own: own.where(is_kept, donor[layer][:, :, head])

            return run(theirs, a.ids + stem, {x: mixed(*x) for x in every_head(model)}).logits

        return lead(model, target, against, logits_of)

    everything = set(product(range(3), range(4), range(len(a.ids))))
    none, some, whole = (keeping(x) for x in (set(), set(circuit.nodes(6)), everything))
    assert circuit.faithfulness(6) == pytest.approx((some - none) / (whole - none), abs=5e-3)
    nodes = circuit.nodes(8)
    assert {link.sender for link in circuit.links(8)} <= set(nodes)
    splits = [x.answer + x.heads + sum(x.mlps) for x in circuit.effect_split(nodes)]
    assert_allclose(splits, [circuit.effects[node] for node in nodes], atol=1e-4)


def test_masks_on_later_tokens_of_the_text_leave_the_answer_alone(tiny):
    model = load(tiny("gpt2"))
    plain, masked = (model.run(TEXT, masks=x) for x in (None, {(0, None, 3): "zero"}))
    assert models.answer_chance(masked, " of the war", None, 2) == pytest.approx(
        models.answer_chance(plain, " of the war", None, 2)
    )


def test_a_model_that_runs_by_its_own_code_takes_them(tmp_path):
    model = load(own_code.save_family("mixtral", tmp_path))
    trace = model.run(TEXT)
    target, against = QUESTIONS[0]

    def logit_of(masks):
        chance = models.answer_chance(model.run(TEXT, masks=masks), target, against)
        return math.log(chance / (1 - chance))

    module = own_code.family("mixtral")
    expected = lead(model, target, against, lambda x: module(torch.tensor([trace.ids + x])).logits)
    assert logit_of({}) == pytest.approx(expected, abs=2e-3)
    effect = models.ablation_effects(trace, target, against)[1, 2]
    assert effect == pytest.approx(logit_of({(1, 2): "zero"}) - expected, abs=2e-3)
    assert models.find_links(trace, target).links(2)
    hidden = model.run(TEXT, masks={(layer, None, -1, 1): 0 for layer in range(3)})
    assert models.knockout_chances(trace, target, [[1]])[0, 0] == pytest.approx(
        models.answer_chance(hidden, target), rel=2e-3
    )


def test_direct_effects_say_that_they_are_of_the_first_token(gpt2):
    trace = gpt2.run("The carnival is in")
    with pytest.warns(HeadscopeWarning, match="first token alone"):
        effects = models.direct_effects(trace, " Rio de Janeiro", " New York")
    assert np.array_equal(effects, models.direct_effects(trace, " Rio", " New"))


def test_a_member_that_extends_another_is_not_counted_twice(gpt2):
    trace = gpt2.run("She lives in")
    assert models.answer_chance(trace, [" New", " New York"]) == models.answer_chance(trace, " New")


@pytest.mark.parametrize("text", [" Rio, Brazil", "1-2", " Rio de Janeiro", "北京"])
def test_any_text_can_be_typed_as_one_answer(gpt2, text):
    assert finish(resolve_spelling(gpt2.run("It is in"), 3, as_one_answer(text))) == text


def test_what_is_past_a_limit_is_refused(gpt2, tiny):
    trace = gpt2.run("It is")
    with pytest.raises(HeadscopeError, match=r"9 tokens.*up to 8"):
        models.answer_chance(trace, " a" * 9)
    with pytest.raises(HeadscopeError, match="begin in 21 ways"):
        models.answer_chance(trace, [f" {number} cats" for number in range(21)])
    model = load(tiny("gpt2"))
    with pytest.raises(HeadscopeError, match="too long for the model"):
        models.answer_chance(model.run([5] * model.max_tokens), " of the")
