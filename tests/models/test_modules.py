"""A model that is already in memory."""

import json
import random

import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose
from torch import nn
from transformers import AutoModelForCausalLM

from headscope.models import HeadscopeError, load
from headscope.models.formats import native
from support.checkpoints import Book, Nano
from support.oracle import oracle
from support.texts import CAT
from support.tiny import FAMILIES, VARIANTS


@pytest.mark.parametrize("name", [*FAMILIES, "llama-bfloat16-sharded", "neox-float16"])
def test_a_transformers_module_is_copied_and_left_as_it_was(tiny, name):
    module = AutoModelForCausalLM.from_pretrained(tiny(name)).train()
    module.get_output_embeddings().eval()

    def condition():
        tensors = [(x.dtype, x.requires_grad, x.grad, x.tolist()) for x in module.parameters()]
        return tensors, [m.training for m in module.modules()], torch.get_rng_state().tolist()

    before = condition()
    model = load(module)
    assert condition() == before
    for tensor in module.state_dict().values():
        tensor.zero_()
    assert np.array_equal(model.run(CAT).logits(), load(tiny(name)).run(CAT).logits())


@pytest.mark.slow
@pytest.mark.parametrize("name", ["gpt2", "pythia-70m", "smollm2-135m"])
def test_real_modules_pass_the_comparison_and_find_their_tokenizers(real, name):
    as_stored = oracle.__wrapped__(name, "auto")
    expected = real(name).run(CAT)
    assert np.array_equal(load(as_stored).run(CAT).logits(), expected.logits())
    assert load(as_stored.float()).run(CAT).ids == expected.ids


@pytest.mark.parametrize(
    "make", [lambda: Book(heads=4), lambda: Nano(heads=4), lambda: Nano(approximate="tanh")]
)
def test_a_module_tells_its_head_count_and_its_activation(gpt2, make):
    model = load(module := make(), tokenizer="gpt2")
    activation = "gelu" if getattr(module, "approximate", "") == "none" else "gelu_tanh"
    assert (model.config.n_heads, model.config.activation) == (module.heads, activation)
    assert not model.metadata.assumptions
    assert_allclose((trace := model.run(CAT)).logits(), module(trace.ids)[-1], atol=2e-4)


def test_a_state_dict_is_copied(gpt2):
    state = Book().state_dict()
    model = load(state, n_heads=2)
    names = list(state)
    before = model.run(CAT).logits()
    for tensor in state.values():
        tensor.zero_()
    assert list(state) == names and np.array_equal(model.run(CAT).logits(), before)


def test_a_changed_architecture_is_run_by_its_own_code_and_never_misread(gpt2, tiny):
    other_activation = Book().eval()
    other_activation.trf_blocks[1].ff.layers[1] = nn.Tanh()
    rescaled = AutoModelForCausalLM.from_pretrained(tiny("llama"))
    rescaled.model.layers[2].self_attn.scaling *= 1.2
    for module in (other_activation, rescaled):
        trace = load(module).run(CAT)
        own = module(trace.ids)[None] if isinstance(module, Book) else module(trace.id_batch(None))
        assert not trace.model.config.shows_blocks
        assert np.allclose(trace.logits(), getattr(own, "logits", own)[0, -1].detach(), atol=1e-4)
    for source, message in [
        (rescaled.model, "not logits"),
        (rescaled.state_dict(), "no tokenizer.json"),
        (nn.Linear(2, 2), "own code failed"),
        ({}, "no named weights"),
    ]:
        with pytest.raises(HeadscopeError, match=message):
            load(source)


def written(model, folder):
    native.write(model, folder)
    model.tokenizer.save(folder)
    return folder


@pytest.mark.parametrize("name", [*VARIANTS, "book"])
def test_a_model_that_is_handed_over_is_the_same_model(tiny, gpt2, tmp_path, name):
    model = load(Book() if name == "book" else tiny(name))
    copied = load(written(model, tmp_path))
    assert (copied.config, copied.metadata.assumed) == (model.config, model.metadata.assumed)
    assert np.array_equal(copied.run(CAT).logits(), model.run(CAT).logits())


@pytest.mark.slow
@pytest.mark.parametrize("name", ["gemma", "llama3"])
def test_only_our_error_comes_out_of_its_mangled_config(tiny, tmp_path, name):
    path = written(load(tiny(name)), tmp_path) / "config.json"
    rng = random.Random(0)
    original = path.read_text("utf-8")
    refused = 0
    for _ in range(200):
        config = json.loads(original)
        place = rng.choice([config, config, config["rotary"]])
        place[rng.choice(list(place))] = rng.choice(
            [None, True, 0, -1, 3, 0.5, "x", [], [1, 1], [[]], {}]
        )
        path.write_text(json.dumps(config))
        try:
            load(tmp_path).run("a cat").logits()
        except HeadscopeError:
            refused += 1
    assert 80 < refused < 200
