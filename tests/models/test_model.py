import gc
import random
import subprocess
import sys
import weakref

import numpy as np
import pytest
from numpy.testing import assert_allclose
from transformers import LlamaConfig, LlamaForCausalLM

from headscope import models
from headscope.models import HeadscopeError, load
from support.oracle import every_head, run
from support.texts import CAT, DRINK, awkward
from support.tiny import FAMILIES, MLP, SIZES, VOCABULARY, scrambled

ARRAYS = ("query", "key", "value", "context", "scores", "attention")


def snapshot(trace, heads):
    arrays = [trace.residual(layer) for layer in range(trace.model.config.n_layers + 1)]
    return arrays + [getattr(trace, name)(head) for head in heads for name in ARRAYS]


@pytest.mark.parametrize("name", [*FAMILIES, "real"])
def test_reuse_gives_a_fresh_run_and_leaves_earlier_traces_alone(tiny, gpt2, name):
    model = gpt2 if name == "real" else load(tiny(name))
    rng = random.Random(name)
    heads = every_head(model)
    watched = [heads[0], heads[6], heads[-1]]
    history = []
    text = f"{DRINK} {CAT} " * 2
    masks = {}
    start = True
    for _ in range(25 if name == "real" else 80):
        cut = rng.randint(0, len(text))
        match rng.randrange(7):
            case 0 | 1:
                text += rng.choice([" cat", "s", DRINK, awkward(rng, 2)])
            case 2:
                text = text[:cut] + awkward(rng, 2) + text[cut + rng.randint(0, 9) :]
            case 3:
                text = text[: max(cut, len(text) - 30)]
            case 4:
                masks = masks | {rng.choice(heads): rng.choice(["zero", "mean", "rule"])}
            case 5:
                masks = dict(list(masks.items())[1:])
            case 6:
                start ^= rng.random() < 0.3
        text = text.encode()[:190].decode(errors="ignore") or "a"
        earlier = rng.choice(history[-3:])[0] if history else None
        trace = model.run(text, start_token=start, masks=masks, reuse=earlier)
        fresh = model.run(text, start_token=start, masks=masks)
        assert trace.ids == fresh.ids
        assert_allclose(trace.logits(), fresh.logits(), atol=2e-3, rtol=0)
        assert_allclose(trace.losses(), fresh.losses(), atol=2e-3, rtol=0)
        for head in watched:
            assert_allclose(trace.attention(head), fresh.attention(head), atol=1e-4, rtol=0)
        history.append((trace, snapshot(trace, watched)))
    for trace, then in history:
        assert all(map(np.array_equal, snapshot(trace, watched), then))


def test_only_what_changed_is_computed(tiny, monkeypatch):
    model = load(tiny("gpt2"))
    computed = []
    first = model.run(DRINK * 3)
    block = model.transformer.block

    def spy(layer, x, *rest):
        computed.append((layer, x.shape[1]))
        return block(layer, x, *rest)

    monkeypatch.setattr(model.transformer, "block", spy)
    model.run(DRINK * 3 + " the", reuse=first)
    assert computed == [(0, 1), (1, 1), (2, 1)]
    computed.clear()
    model.run(DRINK * 3, masks={(2, 0): "zero"}, reuse=first)
    assert computed == [(2, len(first.ids))]


def test_mask_edit_unmask_and_undo_gives_the_first_logits(gpt2):
    first = trace = gpt2.run(CAT)
    mask = {(4, 11): "zero"}
    for text, masks in [(CAT, mask), ("A" + CAT, mask), ("A" + CAT, None), (CAT, None)]:
        trace = gpt2.run(text, masks=masks, reuse=trace)
    assert_allclose(trace.logits(), first.logits(), atol=2e-3, rtol=0)


def test_edits_on_both_sides_of_every_pages_end_match_transformers(tiny):
    config = LlamaConfig(**SIZES | MLP | {"max_position_embeddings": 1100}, num_key_value_heads=2)
    config._attn_implementation = "eager"
    theirs = scrambled(LlamaForCausalLM(config))
    rng = random.Random(0)
    model = load(theirs, tokenizer=tiny("llama"))
    ids = []
    trace = None
    for kept, count in [
        *((0, 511), (511, 512), (512, 513), (511, 512), (512, 1023), (1023, 1025), (800, 993)),
        *((992, 992), (767, 769), (256, 256), (256, 289), (31, 33), (33, 1100)),
    ]:
        ids = ids[:kept] + rng.choices(range(VOCABULARY), k=count - kept)
        trace = model.run(ids, reuse=trace)
        expected = run(theirs, ids)
        assert_allclose(trace.logits(), expected.logits[0, -1], atol=1e-4)
        assert_allclose(trace.residual(2), expected.hidden_states[2][0], atol=1e-4)
        assert_allclose(
            trace.layer_attention(2, 30, count), expected.attentions[2][0, :, 30:], atol=1e-5
        )
        assert len(trace.layers[0].pages) <= 4


def test_typing_copies_few_tokens_and_keeps_few_pages_and_little_spare_memory(tiny):
    model = load(tiny("llama"))
    rng = random.Random(0)
    ids = rng.choices(range(VOCABULARY), k=40)
    trace = model.run(ids)
    n_copied = 0
    for _ in range(n_keys := 160):
        ids = [*ids[: len(ids) - rng.choice([0, 0, 0, 1])], rng.randrange(VOCABULARY)]
        old = trace  # kept, so that no new page gets an old one's address
        trace = model.run(ids, reuse=old)
        before = {page.key.data_ptr() for page in old.layers[0].pages}
        pages = trace.layers[0].pages
        n_copied += sum(page.key.shape[2] for page in pages if page.key.data_ptr() not in before)
        assert len(pages) <= 3 and sum(page.key.shape[2] for page in pages) == len(ids)
    assert n_copied / n_keys < 20
    (page,) = model.run(ids[:10], reuse=trace).layers[0].pages
    assert page.key.untyped_storage().nbytes() == page.key.nbytes


def test_a_trace_from_another_model_is_not_reused(tiny):
    model = load(tiny("gpt2"))
    foreign = load(tiny("gpt2-bin")).run(CAT)
    assert np.array_equal(model.run(CAT, reuse=foreign).logits(), model.run(CAT).logits())


def test_changing_what_a_trace_gave_does_not_change_it(tiny):
    masks = {(0, 0): "zero"}
    trace = load(tiny("gpt2")).run(CAT, masks=masks)
    before = [array.copy() for array in snapshot(trace, [(1, 1)])]
    for array in snapshot(trace, [(1, 1)]):
        array.fill(7)
    masks[1, 1] = "rule"
    trace.ids.clear()
    assert all(map(np.array_equal, snapshot(trace, [(1, 1)]), before))


def test_old_traces_and_models_are_freed_without_the_collector(tiny):
    model = load(tiny("gpt2"))
    old = model.run(CAT, masks={(0, 0): "mean"})
    new = model.run("Something else", reuse=old)
    page = weakref.ref(old.layers[0].pages[0].output)
    transformer = weakref.ref(model.transformer)
    gc.disable()
    try:
        del old
        assert page() is None
        del new, model
        assert transformer() is None
    finally:
        gc.enable()


def test_empty_texts(gpt2):
    only_start = gpt2.run("")
    assert only_start.attention((0, 0)).tolist() == [[1.0]]
    assert only_start.losses().shape == (0,)
    nothing = gpt2.run("", start_token=False, reuse=only_start)
    assert nothing.ids == []
    assert nothing.attention((0, 0)).shape == (0, 0)
    assert nothing.residual(12).shape == (0, 768)
    assert gpt2.run("cat", reuse=nothing).ids == [50256, 9246]
    with pytest.raises(HeadscopeError, match="no tokens"):
        nothing.logits()


def test_the_context_is_the_limit(gpt2):
    assert len(gpt2.run(" cat" * 1023).ids) == 1024
    with pytest.raises(HeadscopeError, match=r"1,025 tokens.*takes 1,024"):
        gpt2.run(" cat" * 1024)


@pytest.mark.slow
def test_no_model_takes_more_than_2048_tokens(real):
    with pytest.raises(HeadscopeError, match="takes 2,048"):
        real("smollm2-135m").run(" cat" * 2048)


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda m: m.run("é" * 500_001), "1 MB"),
        (lambda m: m.run("a\ud800"), "not valid Unicode"),
        (lambda m: m.run(b"cat"), "must be a str"),
        (lambda m: m.run(CAT, masks={(12, 0): "zero"}), "0.0 to 11.11"),
        (lambda m: m.run(CAT, masks={(0, -1): "zero"}), "no head"),
        (lambda m: m.run(CAT, masks={"3.2": "zero"}), "pair"),
        (lambda m: m.run(CAT, masks={(0, 0): "off"}), "zero, mean, rule"),
        (lambda m: m.run(CAT, masks=[(0, 0)]), "dict"),
        (lambda m: m.run(CAT, reuse=3), "trace"),
        (lambda m: m.run(CAT).attention((0, 12)), "no head 0.12"),
        (lambda m: m.run(CAT).attention(3.2), "pair"),
        (lambda m: models.head_rules("gpt2"), "model from load"),
        (lambda m: models.logit_lens(m), "trace from model.run"),
        (lambda m: models.direct_effects(m, 1), "trace from model.run"),
        (lambda m: m.run(CAT).residual(13), "0 to 12"),
        (lambda m: m.run(CAT).logits(8), "0 to 7"),
    ],
)
def test_mistakes_say_what_to_do(gpt2, mistake, message):
    with pytest.raises(HeadscopeError, match=message):
        mistake(gpt2)


def test_the_public_names_are_the_promised_ones():
    promised = (
        "HeadscopeError HeadscopeWarning ablation_effects answer_chance by_hand compare_models "
        "describe_link direct_effects "
        "find_circuit find_links head_evidence head_examples head_rules head_scores "
        "knockout_chances load logit_lens "
        "patching_effects score_sources study_pairs train_tiny what_and_where where_it_matters"
    )
    assert models.__all__ == promised.split()
    assert all(callable(getattr(models, name)) for name in models.__all__)


@pytest.mark.parametrize(
    ("module", "absent"), [("cli", "numpy"), ("options", "PySide6"), ("app", "torch")]
)
def test_the_window_can_come_up_before_torch_is_imported(module, absent):
    code = f"import sys, headscope.explorer.{module}; sys.exit({absent!r} in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


def test_no_views_panel_needs_torch_to_be_built():
    code = "import sys; from headscope.explorer.registry import View\n"
    code += "[view.part('panel') for view in View]; sys.exit('torch' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
