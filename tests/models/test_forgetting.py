"""The mask "memory", against `transformers` under the same mask."""

import random
from functools import cache
from pathlib import Path

import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose

from headscope.models import HeadscopeError, find_links, load
from headscope.models.analysis.whole_text.memory import attention_cost
from headscope.models.core import transformer
from headscope.models.core.scoring import Memory
from headscope.models.masks import Masks
from headscope.models.work import finish
from support import own_code
from support.oracle import every_head, gaps, oracle, remembered, run_masked
from support.tiny import FAMILIES, VOCABULARY

IDS = np.random.default_rng(0).integers(2, VOCABULARY, 13).tolist()
FICTION = Path(__file__).parents[2] / "benchmarks" / "texts" / "fiction.txt"


@pytest.mark.parametrize(
    ("masks", "perplexity"),
    [({}, 14.17), ({"memory": (0, 64)}, 1809.96), ({"memory": (1, 63)}, 20.79)],
)
def test_gpt2_needs_its_first_token(gpt2, masks, perplexity):
    ids = gpt2.tokenize(FICTION.read_text("utf-8"), None).ids[:384]
    losses = gpt2.run(ids, masks=masks).losses()
    assert np.exp(losses[64:].mean()) == pytest.approx(perplexity, rel=1e-3)


def random_masks(rng, config):
    memory = Memory(rng.choice([0, 0, 1, 3, 20]), rng.choice([1, 2, 3, 5, 8, 20]))
    masks = {"memory": tuple(memory)} if rng.random() < 0.85 else {}
    for _ in range(rng.randrange(6)):
        layer = rng.randrange(3)
        head = rng.choice([None, 0, 3])
        at = rng.choice([4, 12])
        keys = config.scoring(layer).with_memory(memory).visible_keys(at)
        if rng.random() < 0.5:
            masks[layer, head, at, rng.choice(keys)] = rng.choice([0, 0.3, 1, "mean"])
        else:
            masks[rng.choice([(layer, head), (layer, head, at)])] = rng.choice(
                ["zero", "mean", "rule", 2]
            )
    return masks


@pytest.mark.parametrize("name", FAMILIES)
def test_random_memories_among_other_masks_with_and_without_reuse(tiny, name, monkeypatch):
    model = load(tiny(name))
    theirs = oracle(tiny(name))
    rng = random.Random(0)
    means = finish(model.means.work())

    @cache
    def by_rule(head):
        return model.run(IDS, masks={head: "rule"}).attention(head)

    [*map(by_rule, every_head(model))]  # now, since the oracle would take them for its own
    monkeypatch.setattr(transformer, "QUERIES_AT_ONCE", 4)  # so that forgotten keys are skipped
    before = None
    for _ in range(12):
        masks = random_masks(rng, model.config)
        expected = run_masked(theirs, IDS, masks, means, by_rule)
        memory = {key: masks[key] for key in masks.keys() & {"memory"}}
        shorter = model.run(IDS[: rng.randint(1, 12)], masks=memory, reuse=before)
        for reuse in (None, before, shorter):
            trace = model.run(IDS, masks=masks, reuse=reuse)
            attention, logits = gaps(trace, expected)
            assert attention < 1e-3 and logits < 2e-3
        before = trace


@pytest.mark.parametrize("name", ["mixtral", "gpt_oss"])
def test_a_model_that_runs_by_its_own_code_forgets_as_under_its_own_mask(name, tmp_path):
    model = load(own_code.save_family(name, tmp_path))
    module = own_code.family(name)

    def additive(window):
        distance = torch.arange(len(IDS))[:, None] - torch.arange(len(IDS))
        is_seen = remembered(len(IDS), 1, 3) & (distance < (window or len(IDS)))
        return torch.zeros(1, 1, len(IDS), len(IDS)).masked_fill(~is_seen, -torch.inf)

    mask = additive(None)
    if name == "gpt_oss":
        mask = {"full_attention": mask, "sliding_attention": additive(module.config.sliding_window)}
    expected = module(torch.tensor([IDS]), attention_mask=mask, output_attentions=True)
    trace = model.run(IDS, masks={"memory": (1, 3)})
    attention, logits = gaps(trace, expected)
    assert attention < 1e-4 and logits < 1e-3 < abs(trace.logits() - model.run(IDS).logits()).max()
    assert_allclose(trace.scores((1, 2), "softmax"), trace.attention((1, 2)), atol=1e-5)


def test_it_holds_in_writing_and_among_the_links(tiny):
    model = load(tiny("llama"))
    masks = {"memory": (1, 3)}
    written = model.generate(IDS, 4, masks=masks)
    logits = run_masked(oracle(tiny("llama")), written.ids, masks).logits[0]
    assert written.ids[len(IDS) :] == logits[len(IDS) - 1 : -1].argmax(-1).tolist()
    assert all(query - key < 3 for *_, query, key in find_links(written).links(30))
    assert Masks.of(masks).written() == masks


def test_what_it_saves_is_counted_from_the_keys_that_are_seen(gpt2):
    full, short = (attention_cost(gpt2.config, 384, x) for x in (None, Memory(1, 63)))
    assert full == (384 * 2 * 768 * 12, 144 * 384 * 385 // 2)
    assert short == (64 * 2 * 768 * 12, 144 * int(remembered(384, 1, 63).sum()))


@pytest.mark.parametrize("value", [64, (64,), (1, 0), (-1, 4), (1, 2.5), "1,4", None])
def test_what_is_no_memory_is_refused(tiny, value):
    with pytest.raises(HeadscopeError, match="is not a memory"):
        load(tiny("gpt2")).run(IDS, masks={"memory": value})


def test_a_forgotten_link_can_be_cut_but_not_held(tiny):
    model = load(tiny("gpt2"))
    alone, cut = (model.run(IDS, masks={"memory": (1, 3)} | x) for x in ({}, {(0, 1, 9, 2): 0}))
    assert_allclose(cut.logits(), alone.logits(), atol=1e-6)
    with pytest.raises(HeadscopeError, match=r"does not see token 2\. It sees 0 and 7–9"):
        model.run(IDS, masks={"memory": (1, 3), (0, 1, 9, 2): 0.5})
