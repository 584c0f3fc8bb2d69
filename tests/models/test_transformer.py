import shutil

import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose

from headscope.models import load
from headscope.models.core import packed
from support.oracle import every_head, gaps, oracle, projections, run
from support.texts import CAT, DRINK
from support.tiny import VARIANTS

LONG = " ".join([DRINK, CAT] * 7)  # more queries than are computed at once


def zeroed(heads):
    return dict.fromkeys(heads, "zero"), dict.fromkeys(heads, 0.0)


@pytest.mark.parametrize("name", ["gpt2", "distilgpt2", "smollm2-135m"])
@pytest.mark.parametrize("heads", [[], [(0, 8), (3, 2), (5, 0)]])
@pytest.mark.parametrize("text", [CAT, LONG], ids=["short", "long"])
def test_real_models_match_transformers(real, name, heads, text):
    masks, replace = zeroed(heads)
    trace = real(name).run(text, masks=masks)
    attention, logits = gaps(trace, run(oracle(name), trace.ids, replace))
    assert attention < 1e-4
    assert logits < 2e-3


@pytest.mark.slow
@pytest.mark.parametrize("heads", [[], [(0, 3), (3, 6)]])
def test_pythia_is_as_close_to_float64_as_transformers_is(real, heads):
    """Its late scores pass 100,000, where float32 steps by 0.01, so two right answers differ.

    The yardstick is how far `transformers` in float32 is from itself in float64.
    """
    masks, replace = zeroed(heads)
    trace = real("pythia-70m").run(DRINK + " " + CAT, masks=masks)
    single = run(oracle("pythia-70m"), trace.ids, replace)
    double = run(oracle("pythia-70m", torch.float64), trace.ids, replace)
    pairs = zip(single.attentions, double.attentions, strict=True)
    attention, logits = gaps(trace, double)
    assert attention < 3 * max((a - b).abs().max() for a, b in pairs) < 0.1
    assert logits < 3 * (single.logits - double.logits).abs().max() < 0.5
    for head in [(layer, h) for layer in range(2) for h in range(8)]:  # where scores are ordinary
        assert_allclose(trace.attention(head), single.attentions[head[0]][0, head[1]], atol=1e-4)


@pytest.mark.parametrize("name", VARIANTS)
@pytest.mark.parametrize("heads", [[], [(0, 1), (2, 3)]])
def test_every_family_and_option_matches_transformers(tiny, name, heads):
    masks, replace = zeroed(heads)
    trace = load(tiny(name)).run(LONG[:400], masks=masks)
    assert len(trace.ids) > 128
    attention, logits = gaps(trace, run(oracle(tiny(name)), trace.ids, replace))
    assert attention < 1e-4
    assert logits < 1e-4


def test_the_plain_product_gives_the_same_where_onednn_is_missing(tiny, monkeypatch):
    monkeypatch.setattr(packed, "_has_onednn", lambda: False)
    trace = load(tiny("qwen2")).run(CAT)
    assert max(gaps(trace, run(oracle(tiny("qwen2")), trace.ids))) < 1e-4


def test_gpt2_vectors_equal_those_inside_transformers(gpt2):
    trace = gpt2.run(CAT)
    model = oracle("gpt2")
    expected = run(model, trace.ids)
    assert np.array_equal(trace.residual(0), expected.hidden_states[0][0])

    def assert_rounded(ours, theirs):
        assert ours.dtype == np.float32
        assert_allclose(ours, theirs, rtol=0, atol=1e-5 * float(theirs.abs().max()))

    for layer, block in enumerate(model.transformer.h):
        entering = expected.hidden_states[layer][0]
        assert_rounded(trace.residual(layer), entering)
        q, k, v = block.attn.c_attn(block.ln_1(entering)).view(-1, 3, 12, 64).unbind(1)
        for h in range(12):
            assert_rounded(trace.query((layer, h)), q[:, h])
            assert_rounded(trace.key((layer, h)), k[:, h])
            assert_rounded(trace.value((layer, h)), v[:, h])
            assert_rounded(trace.scores((layer, h)), q[:, h] @ k[:, h].T)
            assert_rounded(trace.context((layer, h)), expected.contexts[layer][0, :, h])
    last = model.transformer.ln_f(torch.from_numpy(trace.residual(12)))
    assert_rounded(last.numpy(), expected.hidden_states[-1][0])


def test_the_article_head_has_its_known_weights(gpt2):
    weights = gpt2.run(CAT).attention((3, 2))
    assert weights[[3, 7, 7], [1, 6, 1]] == pytest.approx([0.754, 0.418, 0.003], abs=5e-4)
    assert not np.triu(weights, 1).any()


def test_losses_match_transformers(gpt2):
    trace = gpt2.run(LONG)
    logits = run(oracle("gpt2"), trace.ids).logits[0, :-1]
    expected = -logits.log_softmax(1)[range(len(logits)), trace.ids[1:]]
    assert_allclose(trace.losses(), expected, atol=2e-3)


def test_a_layer_with_every_head_masked_adds_only_its_bias(gpt2):
    trace = gpt2.run(CAT, masks={(5, head): "zero" for head in range(12)})
    block = oracle("gpt2").transformer.h[5]
    attended = torch.from_numpy(trace.residual(5)) + block.attn.c_proj.bias
    assert_allclose(trace.residual(6), attended + block.mlp(block.ln_2(attended)), atol=1e-3)


def test_a_mask_equals_zeroing_rows_of_the_output_projection(gpt2):
    plain = gpt2.run(CAT)
    masked = gpt2.run(CAT, masks={(4, 11): "zero"})
    rows = projections(oracle("gpt2"))[4].weight[11 * 64 :]
    kept = rows.clone()
    try:
        rows.zero_()
        assert gaps(masked, run(oracle("gpt2"), masked.ids))[1] < 2e-3
    finally:
        rows.copy_(kept)
    for head in every_head(gpt2)[: 5 * 12]:
        assert np.array_equal(masked.attention(head), plain.attention(head))


@pytest.mark.slow
def test_masking_a_head_spares_those_that_share_its_keys(real):
    model = real("smollm2-135m")
    plain = model.run(CAT)
    masked = model.run(CAT, masks={(7, 1): "zero"})
    assert np.array_equal(masked.key((7, 0)), masked.key((7, 2)))
    assert not np.array_equal(masked.key((7, 2)), masked.key((7, 3)))
    assert not masked.context((7, 1)).any()
    for head in [(7, 0), (7, 2)]:
        assert np.array_equal(masked.context(head), plain.context(head))


@pytest.mark.parametrize("name", ["gpt2", "gpt2-bin"])
def test_overwriting_the_file_does_not_change_an_open_model(tiny, tmp_path, name):
    folder = shutil.copytree(tiny(name), tmp_path / "model")
    model = load(folder)
    before = model.run(CAT).logits()
    for path in folder.glob("*model.*"):
        with path.open("r+b") as file:
            file.write(bytes(path.stat().st_size))
    assert np.array_equal(model.run(CAT).logits(), before)
