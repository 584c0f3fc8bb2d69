import numpy as np
import pytest
import torch

from headscope.models import HeadscopeError, load, score_sources
from support.oracle import oracle, projections, run
from support.texts import CAT, DRINK
from support.tiny import FAMILIES, windowed

MASKS = {(0, 1): "zero", (1, 2): "rule", (1, 0): "mean"}


@pytest.mark.parametrize(
    ("text", "question", "lead", "query", "key"),
    [
        (
            "Mr Dursley was the director of a firm. Mr Durs",
            ((5, 5), 14, 4),
            10.81,
            {"mlp 0": 2.483, (1, 0): 1.881, (3, 0): 1.557},
            {(4, 11): 3.902, (4, 7): -3.235, (1, 0): 2.484},
        ),
        (DRINK, ((9, 9), 14, 2, 4), 2.251, {(8, 10): 1.292, (8, 6): 1.102, (8, 3): 0.994}, {}),
        (CAT, ((0, 1), 6, 6), 4.674, {}, {"token": 5.31, "position": -0.636}),
    ],
)
def test_the_known_answers(gpt2, text, question, lead, query, key):
    found = score_sources(gpt2.run(text), *question)
    assert found.lead == pytest.approx(lead, abs=0.005)
    for shares, known in ((found.query, query), (found.key, key)):
        assert {name: shares[name] for name in known} == pytest.approx(known, abs=0.005)
        assert sum(shares.values()) == pytest.approx(found.lead, abs=1e-3)


@pytest.mark.parametrize("name", [*FAMILIES, "toy", "pythia-70m", "smollm2-135m"])
@pytest.mark.parametrize(("query", "key", "versus"), [(6, 3, None), (4, 0, 2), (1, 1, None)])
def test_each_side_sums_to_the_lead_in_the_weights(tiny, real, name, query, key, versus):
    model = load(tiny(name)) if name in FAMILIES else real(name)
    masks = MASKS if name in FAMILIES else {(0, 1): "zero"}
    trace = model.run(CAT, masks=masks)
    head = (min(2, model.config.n_layers - 1), 0)
    found = score_sources(trace, head, query, key, versus)
    scores = trace.scores(head, "scaled")[query]
    others = (
        [versus]
        if versus
        else [n for n in model.config.scoring(head[0]).visible_keys(query) if n not in (0, key)]
        or [0]
    )
    assert found.lead == pytest.approx(scores[key] - scores[others].mean(), abs=1e-3)
    for shares in (found.query, found.key):
        assert sum(shares.values()) == pytest.approx(found.lead, abs=2e-3)
        assert shares.get((0, 1), 0) == 0
        assert ("position" in shares) == (model.config.rotary is None)


def test_each_part_is_what_transformers_wrote_put_through_its_projection(tiny):
    theirs = oracle(tiny("gpt2"))
    trace = load(tiny("gpt2")).run(CAT)
    block = theirs.transformer.h[2]
    mlps = []
    with theirs.transformer.h[1].mlp.register_forward_hook(lambda *seen: mlps.append(seen[2][0])):
        result = run(theirs, trace.ids)
    stream = result.hidden_states[2][0]
    head = result.contexts[0][0, :, 3] @ projections(theirs)[0].weight[24:]
    query, key = block.attn.c_attn(block.ln_1(stream)).view(-1, 3, 4, 8)[:, :2, 1].unbind(1)
    found = score_sources(trace, (2, 1), 6, 3, versus=5)
    for name, part in {
        (0, 3): head,
        "mlp 1": mlps[0],
        "token": theirs.transformer.wte(torch.tensor(trace.ids)),
    }.items():
        spread = (stream.var(1, correction=0, keepdim=True) + 1e-5).sqrt()
        read = (part - part.mean(1, keepdim=True)) / spread * block.ln_1.weight
        q, k = (read @ block.attn.c_attn.weight).view(-1, 3, 4, 8)[:, :2, 1].unbind(1)
        assert found.query[name] == pytest.approx(
            float(q[6] @ (key[3] - key[5])) / 8**0.5, abs=1e-4
        )
        assert found.key[name] == pytest.approx(float(query[6] @ (k[3] - k[5])) / 8**0.5, abs=1e-4)


def test_in_a_window_the_other_keys_are_those_that_are_seen(tiny):
    trace = windowed(tiny("qwen2")).run(DRINK)
    logs = np.log(trace.attention((2, 1))[9, 6:10])
    assert score_sources(trace, (2, 1), 9, 6).lead == pytest.approx(
        logs[0] - logs[1:].mean(), abs=1e-3
    )
    with pytest.raises(HeadscopeError, match="It sees 6–9"):
        score_sources(trace, (2, 1), 9, 5)


@pytest.mark.parametrize(
    ("question", "message"),
    [
        (((0, 0), 2, 3), "does not see token 3"),
        (((0, 0), 2, 1, 3), "does not see token 3"),
        (((0, 0), 2, 1, 1), "over itself"),
        (((0, 0), 0, 0), "sees only itself"),
        (((0, 0), 99, 0), "no token 99"),
        (((0, 0), 2, None), "no token None"),
        (((3, 0), 2, 1), "no head"),
    ],
)
def test_mistakes_say_what_to_do(real, question, message):
    with pytest.raises(HeadscopeError, match=message):
        score_sources(real("toy").run(CAT), *question)
