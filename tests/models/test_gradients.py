import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose
from transformers import AutoModelForCausalLM

from headscope.models import load
from headscope.models.core.parameters import tensors_in, trainable
from headscope.models.core.transformer import Transformer
from headscope.models.formats.families import read_transformers_config
from headscope.models.formats.settings import Settings, read_json
from headscope.models.formats.tensors import Tensors
from headscope.models.work import finish
from support.oracle import oracle, run
from support.texts import CAT, DRINK
from support.tiny import FAMILIES, VARIANTS


def loss(logits, ids):
    return torch.nn.functional.cross_entropy(logits[0, :-1], ids[0, 1:])


def assert_same(ours, theirs, share=1e-4):
    assert theirs.abs().max() > 0
    assert_allclose(ours, theirs, rtol=0, atol=share * float(theirs.abs().max()))


def input_gradient(trace):
    """Of the loss at the input embedding, through the products that a loaded model really uses."""
    transformer = trace.model.transformer
    x = torch.from_numpy(trace.residual(0))[None].requires_grad_()
    *_, last = transformer.blocks(x, edit=trace.masking)
    logits = transformer.logits(last.output)
    return torch.autograd.grad(loss(logits, torch.tensor([trace.ids])), x)[0]


def their_input_gradient(model, ids, replace):
    rows = []

    def watch(module, inputs, output):
        rows.append(output.requires_grad_())

    with model.get_input_embeddings().register_forward_hook(watch):
        logits = run(model, ids, replace).logits
    return torch.autograd.grad(loss(logits, torch.tensor([ids])), rows[0])[0]


@pytest.mark.parametrize("name", VARIANTS)
@pytest.mark.parametrize("text", [CAT, " ".join([DRINK, CAT] * 4)], ids=["short", "long"])
def test_gradients_at_the_input_match_transformers(tiny, name, text):
    trace = load(tiny(name)).run(text, masks={(1, 2): "zero"})
    expected = their_input_gradient(oracle(tiny(name)), trace.ids, {(1, 2): 0.0})
    assert_same(input_gradient(trace), expected)


@pytest.mark.slow
@pytest.mark.parametrize("name", ["gpt2", "smollm2-135m"])
def test_gradients_through_real_models_match_transformers(real, name):
    trace = real(name).run(DRINK)
    assert_same(input_gradient(trace), their_input_gradient(oracle(name), trace.ids, {}), 1e-3)


def test_a_head_under_its_rule_passes_the_gradient_that_differences_give(tiny):
    trace = load(tiny("llama")).run(CAT, masks={(1, 2): "rule", (0, 1): "mean"})
    transformer = trace.model.transformer
    gradient = input_gradient(trace)

    def loss_at(step):
        x = torch.from_numpy(trace.residual(0))[None] + step * gradient / gradient.norm()
        *_, last = transformer.blocks(x, edit=trace.masking)
        logits = transformer.logits(last.output)
        return float(loss(logits, torch.tensor([trace.ids])))

    assert (loss_at(0.002) - loss_at(-0.002)) / 0.004 == pytest.approx(
        float(gradient.norm()), rel=2e-3
    )


@pytest.mark.parametrize("name", [*FAMILIES, "gpt2-untied-relu"])
def test_gradients_at_every_parameter_match_transformers(tiny, name):
    model = load(tiny(name))
    ids = torch.tensor([model.run(DRINK).ids])
    ours = Transformer(model.config, trainable(model.transformer.parameters))
    loss(ours.forward(ids), ids).backward()

    theirs = AutoModelForCausalLM.from_pretrained(tiny(name), attn_implementation="eager").eval()
    loss(theirs(ids).logits, ids).backward()
    # Their gradients are brought into our layout as their parameters would be.
    added = {
        n: 1 * (name.startswith("gemma") and "norm" in n) for n, _ in theirs.named_parameters()
    }
    readers = {n: (lambda n=n, p=p: p.grad - added[n]) for n, p in theirs.named_parameters()}
    config, layout = read_transformers_config(Settings(read_json(tiny(name) / "config.json")))
    expected = finish(layout.convert(config, Tensors(readers, torch.device("cpu"))))
    for own, gradient in zip(tensors_in(ours.parameters), tensors_in(expected), strict=True):
        assert_same(own.grad, gradient)


def test_a_model_loaded_with_gradients_off_still_passes_them(tiny):
    with torch.inference_mode():
        model = load(tiny("gpt2"))
    expected = input_gradient(load(tiny("gpt2")).run(CAT))
    assert np.array_equal(input_gradient(model.run(CAT)), expected)
