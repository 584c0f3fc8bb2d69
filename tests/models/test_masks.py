"""Every site of a mask, against hooks in `transformers`."""

import random
from functools import cache
from itertools import product

import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose

from headscope.models import HeadscopeError, ablation_effects, direct_effects, find_circuit, load
from headscope.models.analysis.attribution.knockouts import knockout_sweep
from headscope.models.analysis.metric import Metric
from headscope.models.analysis.one_head.vectors import HeadCache
from headscope.models.masks import Masks
from headscope.models.work import finish
from support.oracle import every_head, gaps, oracle, run, run_masked
from support.texts import DRINK
from support.tiny import FAMILIES

IDS = [0, 11, 52, 7, 300, 41, 9]
EIFFEL = "The Eiffel Tower is located in the city of"
JORDAN = "Michael Jordan plays the sport of"


def relinked(theirs, head, change):
    """A hook that mixes a head's values anew. They are recovered from its weights and contexts."""
    weights = run(theirs, IDS).attentions[head[0]][0, head[1]]

    def hook(context):
        values = torch.linalg.solve(weights, context[0])
        return change(weights.clone(), values)[None]

    return {head: hook}


def assert_same(trace, expected):
    assert_allclose([trace.logits(n) for n in range(len(IDS))], expected.logits[0], atol=2e-3)


@pytest.mark.parametrize("name", FAMILIES)
def test_strengths_and_tokens_equal_hooks_and_the_narrower_site_wins(tiny, name):
    def at_4(context):
        scales = torch.full((len(IDS), 1), 0.5)
        scales[4] = -1
        return context * scales

    masks = {(0, None): 0.5, (0, 1): "zero", (0, 2, -3): -1}
    hooks = {(0, 0): lambda x: x / 2, (0, 1): 0.0, (0, 2): at_4, (0, 3): lambda x: x / 2}
    assert_same(load(tiny(name)).run(IDS, masks=masks), run(oracle(tiny(name)), IDS, hooks))


@pytest.mark.parametrize("name", FAMILIES)
@pytest.mark.parametrize(
    "held", [{1: 0}, {0: 0.3, 2: 0.5}, {0: 0.9, 1: 0.6}, dict.fromkeys(range(4), 0.1)]
)
def test_held_links_equal_hooks_and_show_in_the_grid(tiny, name, held):
    theirs = oracle(tiny(name), torch.float64)
    row = run(theirs, IDS).attentions[1][0, 2, 3].clone()
    row[list(held)] = 0
    row *= max(1 - sum(held.values()), 0) / (row.sum() or 1)
    row[list(held)] = row.new_tensor(list(held.values()))
    row /= row.sum()

    def hold(weights, values):
        weights[3] = row
        return weights @ values

    trace = load(tiny(name)).run(IDS, masks={(1, 2, 3, key): x for key, x in held.items()})
    assert_allclose(trace.attention((1, 2))[3], row, atol=1e-5)
    assert_same(trace, run(theirs, IDS, relinked(theirs, (1, 2), hold)))


@pytest.mark.parametrize("name", FAMILIES)
def test_a_muted_link_keeps_its_weight_and_passes_on_the_mean_value(tiny, name):
    model = load(tiny(name))
    theirs = oracle(tiny(name), torch.float64)
    passages = model.cache.reference.passages.short.tolist()
    mean = np.mean([model.run(ids).value((1, 3))[1:] for ids in passages], (0, 1))

    def mute(weights, values):
        context = weights @ values
        context[4] += weights[4, 2] * (torch.from_numpy(mean) - values[2])
        return context

    trace = model.run(IDS, masks={(1, 3, 4, 2): "mean"})
    assert_allclose(trace.attention((1, 3)), model.run(IDS).attention((1, 3)), atol=1e-6)
    assert_same(trace, run(theirs, IDS, relinked(theirs, (1, 3), mute)))


def test_masked_mlps_equal_hooks(tiny):
    model = load(tiny("llama"))
    theirs = oracle(tiny("llama"))
    mean = finish(model.means.work()).mlps[1]

    def zero_but_at_2(module, inputs, written):
        return written * (torch.arange(len(IDS)) == 2)[:, None] * 2

    first, second = (layer.mlp for layer in theirs.model.layers[:2])
    with (
        first.register_forward_hook(zero_but_at_2),
        second.register_forward_hook(lambda *x: mean.expand_as(x[2])),
    ):
        expected = run(theirs, IDS)
    trace = model.run(IDS, masks={"mlp 0": "zero", ("mlp 0", 2): 2, "mlp 1": "mean"})
    assert_same(trace, expected)
    assert not ablation_effects(trace, 7, mlps=True)[:2, -1].any()
    zeroed = model.run(IDS, masks={f"mlp {n}": "zero" for n in range(3)})
    assert abs(direct_effects(zeroed, 7, mlps=True)[:, -1]).max() < 1e-4


def drawn(rng, count):
    masks = {}
    for _ in range(rng.randrange(5)):
        layer = rng.randrange(3)
        head = rng.choice([None, 0, 3])
        at = rng.randrange(count)
        site = rng.choice([(layer, head), (layer, head, at), (f"mlp {layer}", at), None])
        if site:
            masks[site] = rng.choice(["zero", "mean", 1.5, "rule" if site[0] == layer else 0.5])
        else:
            masks[layer, head, at, rng.randint(0, at)] = rng.choice([0, 0.4, 1, "mean"])
    return masks


def mixed_sites(rng, config):
    """They crowd on two rows, so that sites overlap and held weights fill a row."""
    masks = {}
    for _ in range(rng.randint(3, 14)):
        layer = rng.randrange(3)
        head = rng.choice([None, 0, 3])
        at = rng.choice([1, 1, 6, 6, 4])
        number = rng.choice([-1, 0.0, 0.5, 2])
        if rng.random() < 0.5:
            for key in rng.choices(config.scoring(layer).visible_keys(at), k=rng.randint(1, 3)):
                masks[layer, head, at, key] = rng.choice([0, 0.3, 0.8, 1, "mean"])
        elif rng.random() < 0.3:
            masks[rng.choice([f"mlp {layer}", (f"mlp {layer}", at)])] = rng.choice(
                ["zero", "mean", number]
            )
        else:
            site = rng.choice([(layer, head), (layer, head, at)])
            masks[site] = rng.choice(["zero", "mean", "rule", number])
    return masks


@pytest.mark.parametrize("name", FAMILIES)
def test_random_mixes_of_every_site_equal_hooks_with_and_without_reuse(tiny, name):
    model = load(tiny(name))
    theirs = oracle(tiny(name))
    rng = random.Random(0)
    before = None
    means = finish(model.means.work())

    @cache
    def by_rule(head):
        return model.run(IDS, masks={head: "rule"}).attention(head)

    [*map(by_rule, every_head(model))]  # now, since the oracle would take them for its own
    for _ in range(20):
        masks = mixed_sites(rng, model.config)
        expected = run_masked(theirs, IDS, masks, means, by_rule)
        before = model.run(IDS, masks=masks, reuse=before)
        for trace in (before, model.run(IDS, masks=masks)):
            assert_same(trace, expected)
            assert gaps(trace, expected)[0] < 1e-3


EIFFEL_TOWER = {(layer, None, -1, key): 0 for layer in (8, 9, 10) for key in range(2, 6)}
EARLY = {(layer - 6, *rest): 0 for layer, *rest in EIFFEL_TOWER}
NURSE = "The nurse said that"


@pytest.mark.parametrize(
    ("text", "masks", "chances"),
    [
        (EIFFEL, {}, {" Paris": 0.0688}),
        (EIFFEL, EIFFEL_TOWER, {" Paris": 0.0184}),
        (EIFFEL, EARLY, {" Paris": 0.0689}),
        (NURSE, {(10, 9): 1, (9, 7): 1}, {" she": 0.1897, " he": 0.0228}),
        (NURSE, {(10, 9): 0, (9, 7): 0}, {" she": 0.1163, " he": 0.0715}),
        (NURSE, {(10, 9): -1, (9, 7): -1}, {" she": 0.0059, " he": 0.0724}),
        (NURSE, {(10, 9): 2, (9, 7): 2}, {" she": 0.2006, " he": 0.0085}),
        (JORDAN, {(0, 7, 2, 1): 0}, {" basketball": 0.0344}),
        (JORDAN, {(0, 7, 2): "zero"}, {" basketball": 0.3803}),
        (JORDAN, {(0, 7): "zero"}, {" basketball": 0.162}),
        (DRINK, {(9, 9, 14, 4): 1}, {" Mary": 0.5549, " John": 0.0773}),
    ],
)
def test_known_answers_in_gpt2(gpt2, text, masks, chances):
    found = torch.from_numpy(gpt2.run(text, masks=masks).logits()).softmax(0)
    for word, chance in chances.items():
        last_digit = 10.0 ** -len(str(chance).removeprefix("0."))
        assert found[gpt2.tokenizer.encode_continuation(word)[0]] == pytest.approx(
            chance, abs=last_digit
        )


def test_muting_one_link_takes_basketball_to_about_4_percent(gpt2):
    found = torch.from_numpy(gpt2.run(JORDAN, masks={(0, 7, 2, 1): "mean"}).logits()).softmax(0)
    assert round(float(found[gpt2.tokenizer.encode_continuation(" basketball")[0]]), 2) == 0.04


@pytest.mark.parametrize("name", FAMILIES)
def test_the_knockout_sweep_equals_hooks_under_the_users_own_masks(tiny, name):
    model = load(tiny(name))
    theirs = oracle(tiny(name))
    groups = ((1,), (4,), (5,), (2, 3, 4, 5))
    own = {(1, 0, 6, 4): 0.7, (0, 2): -1}
    trace = model.run(IDS, masks=own)
    found = finish(knockout_sweep(trace, Metric.of(trace, 7, 9, -1), groups, 2))
    assert found.windows == [range(2), range(1, 3)]
    for (n, layers), (m, keys) in product(enumerate(found.windows), enumerate(groups)):
        cut = {(layer, None, 6, key): 0 for layer in layers for key in keys}
        expected = run_masked(theirs, IDS, cut | own).logits[0, -1].softmax(0)[[7, 9]]
        assert_allclose(found.after[n, m], expected, rtol=2e-3)


def test_a_head_or_an_mlp_with_a_strength_is_still_tried_by_a_sweep(tiny):
    model = load(tiny("llama"))
    masks = {(1, 2): 2, "mlp 0": -1}
    effects = ablation_effects(model.run(IDS, masks=masks), 7, 9, mlps=True)

    def lead(more):
        return np.subtract(*model.run(IDS, masks=masks | more).logits()[[7, 9]])

    expected = [lead({site: "zero"}) - lead({}) for site in masks]
    assert_allclose([effects[1, 2], effects[0, -1]], expected, atol=1e-3)
    assert min(map(abs, expected)) > 0.01


def test_reuse_and_long_texts_change_no_result_under_any_masks(tiny):
    """Past 128 tokens the queries go in parts, and with reuse they start in the middle."""
    model = load(tiny("llama"))
    rng = random.Random(0)
    before = None
    ids = [rng.randrange(900) for _ in range(150)]
    for _ in range(25):
        masks = drawn(rng, len(ids))
        assert Masks.of(masks).written() == masks
        fresh = model.run(ids, masks=masks)
        before = model.run(ids, masks=masks, reuse=before)
        assert_allclose(before.residual(3), fresh.residual(3), atol=1e-3)
        for head in every_head(model):
            if not any(len(site) < 4 or x == "mean" for site, x in masks.items()):
                mixed = fresh.attention(head) @ fresh.value(head)
                assert_allclose(fresh.context(head), mixed, atol=1e-4)


@pytest.mark.parametrize("name", ["gpt2", "llama"])
def test_the_rows_of_a_head_that_are_kept_between_runs_are_those_of_a_fresh_run(tiny, name):
    model = load(tiny(name))
    rng = random.Random(name)
    cache = HeadCache()
    ids = rng.choices(range(900), k=40)
    head = (1, 1)
    masks = {}
    for _ in range(80):
        match rng.randrange(5):
            case 0:
                head = rng.choice(every_head(model))
            case 1:
                query = rng.randrange(1, 30)
                masks = {(*head, query, rng.randrange(query)): rng.random()}
            case 2:
                masks = rng.choice([drawn(rng, 30), {"memory": (1, 8)}])
            case _:
                ids = ids[: rng.randint(30, 40)] + rng.choices(range(900), k=rng.randrange(4))
        trace = model.run(ids, masks=masks)
        assert_allclose(cache.of(trace, head).attention, trace.attention(head), atol=1e-5)


def test_a_mask_at_a_token_leaves_the_earlier_ones_to_be_reused(tiny):
    model = load(tiny("llama"))
    plain = model.run(ids := list(range(100)))
    masked = model.run(ids, masks={(0, 0, 90): "zero"}, reuse=plain)
    (whole,) = plain.layers[2].pages
    earlier, later = masked.layers[2].pages
    assert earlier.output.data_ptr() == whole.output.data_ptr()
    assert (earlier.output.shape[1], later.output.shape[1]) == (90, 10)


def test_a_circuit_follows_a_cut_link(tiny):
    """With the last token cut off from the one that differs, nothing can reach the answer."""
    model = load(tiny("llama"))
    other = [*IDS[:-2], 5, IDS[-1]]
    cut = {(layer, None, -1, -2): 0 for layer in range(3)}
    for masks, reaches in ((None, True), (cut, False)):
        circuit = find_circuit(model.run(IDS, masks=masks), model.run(other), 7, 9)
        assert (abs(circuit.effects).max() > 1e-4) == reaches
        assert any(abs(link.effect) > 1e-4 for link in circuit.links(20)) == reaches


@pytest.mark.parametrize(
    ("masks", "message"),
    [
        ({(0, 0, 7): "zero"}, "token 7"),
        ({(0, 0, 2, 3): 0}, "does not see"),
        ({(0, 0, 3, 2): 1.5}, "from 0 to 1"),
        ({(0, 0, 3, 2): "zero"}, "from 0 to 1"),
        ({"mlp 0": "rule"}, "no rule"),
        ({"mlp 3": "zero"}, "no MLP 3"),
        ({(0, 0): float("nan")}, "finite number"),
        ({"0.0": "zero"}, "not a head"),
    ],
)
def test_a_mask_that_cannot_be_is_refused(tiny, masks, message):
    with pytest.raises(HeadscopeError, match=message):
        load(tiny("llama")).run(IDS, masks=masks)


@pytest.mark.parametrize("value", ["mute", "cut", "zero", 2, True, None])
def test_a_link_given_anything_else_is_told_what_a_link_takes(value):
    with pytest.raises(HeadscopeError, match="A link takes a weight from 0 to 1"):
        Masks.of({(0, 1, 4, 2): value})
