"""After a key, the runs with and without masks read the weights once between them."""

import random

import pytest
from numpy.testing import assert_allclose

from headscope.explorer.compute.text_run import Runner
from headscope.models import load
from headscope.models.masks import Masks
from headscope.models.runs import running
from headscope.models.work import finish
from support.tiny import FAMILIES

MASKS = [
    {(0, 1): "zero"},
    {"mlp 0": 0.5, ("mlp 1", 6): "zero"},
    {(1, 2, 4, 1): 0.3, (0, 0, 7): -1.0},
    {"memory": (1, 3)},
]


@pytest.mark.parametrize("name", FAMILIES)
def test_both_traces_equal_runs_of_their_own(tiny, name, monkeypatch):
    model = load(tiny(name))
    rng = random.Random(44)
    batches = []
    block = running.block_side_by_side
    monkeypatch.setattr(
        running, "block_side_by_side", lambda *x: batches.append(len(x[-1])) or block(*x)
    )
    runner, idle = Runner(model), Runner(model)
    for masks in MASKS:
        batches.clear()
        ids = [rng.randrange(50) for _ in range(9)]
        for _ in range(4):
            ids = ids[: rng.randint(8, len(ids))] + [rng.randrange(50) for _ in "ab"]
            run = finish(runner.begin(model.tokens_of(tuple(ids)), Masks.of(masks)))
            for n_layers in range(1, model.config.n_layers + 1):
                finish(runner.run_layers(n_layers, idle))
            for trace, own_masks in ((run.trace, masks), (run.unmasked, None)):
                alone = model.run(ids, masks=own_masks)
                assert_allclose(trace.logits(), alone.logits(), atol=1e-4)
                assert_allclose(trace.attention((1, 2)), alone.attention((1, 2)), atol=1e-5)
        assert 2 in batches, masks
