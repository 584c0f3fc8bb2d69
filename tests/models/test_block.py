"""`trace.block`, against hooks on `transformers`."""

import pytest
import torch
from numpy.testing import assert_allclose

from headscope.models import HeadscopeError, load
from support.oracle import oracle
from support.tiny import FAMILIES

IDS = [0, 17, 301, 44, 17, 650, 9, 301, 120]
NORMS = "ln_1", "input_layernorm"
OUTPUTS = "attn.c_proj", "attention.dense", "o_proj", "out_proj"
LAST_MATRICES = "mlp.c_proj", "dense_4h_to_h", "down_proj"


@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.parametrize("is_masked", [False, True])
def test_a_blocks_steps_equal_hooks_and_add_up(tiny, family, is_masked):
    module = oracle(tiny(family))
    is_gemma = family == "gemma"  # it norms what the heads and the MLP add

    def part(layer, *endings):
        named = module.named_modules()
        (found,) = (x for name, x in named if f".{layer}." in name and name.endswith(endings))
        return found

    def adding(layer):
        if is_gemma:
            return part(layer, "post_attention_layernorm"), part(
                layer, "post_feedforward_layernorm"
            )
        return part(layer, *OUTPUTS), part(layer, *LAST_MATRICES)

    seen = {}
    hooks = []
    masks = {(0, 1): "zero", (1, 2): 0.5, ("mlp 1", 3): "zero", "mlp 0": 2.0} if is_masked else {}
    if is_masked:
        for layer, gains in ((0, [1, 0, 1, 1]), (1, [1, 1, 0.5, 1])):
            projection = part(layer, *OUTPUTS)

            def scale(_, inputs, gains=gains):
                return (inputs[0].unflatten(-1, (4, -1)) * torch.tensor(gains)[:, None]).flatten(-2)

            hooks.append(projection.register_forward_pre_hook(scale))
        at_token = (torch.arange(len(IDS)) != 3)[:, None]
        hooks.append(adding(0)[1].register_forward_hook(lambda *call: 2 * call[2]))
        hooks.append(adding(1)[1].register_forward_hook(lambda *call: at_token * call[2]))
    outputs = dict(zip(("attention", "mlp"), adding(1), strict=True)) | {"normed": part(1, *NORMS)}
    for name, source in outputs.items():
        hooks.append(
            source.register_forward_hook(lambda *call, name=name: seen.update({name: call[2]}))
        )
    hooks.append(
        part(1, *LAST_MATRICES).register_forward_pre_hook(lambda _, x: seen.update(hidden=x[0]))
    )
    with torch.no_grad():
        module(torch.tensor([IDS]))
    for hook in hooks:
        hook.remove()

    trace = load(tiny(family)).run(IDS, masks=masks)
    for name, expected in seen.items():
        assert_allclose(getattr(trace.block(1), name), expected[0], atol=1e-4, err_msg=name)
    assert len(seen) == 4
    for layer in range(3):
        block = trace.block(layer)
        total = trace.residual(layer) + block.attention + block.mlp
        assert_allclose(total, trace.residual(layer + 1), atol=1e-4)


def test_a_block_with_no_mlp_an_empty_text_and_a_layer_too_many():
    toy = load("toy")
    trace = toy.run("the fat cat")
    block = trace.block(0)
    assert block.hidden.shape == (4, 0) and not block.mlp.any()
    assert_allclose(trace.residual(0) + block.attention, trace.residual(1), atol=1e-6)
    assert toy.run([]).block(0).normed.shape == (0, toy.config.d_model)
    with pytest.raises(HeadscopeError, match="from 0 to 0"):
        trace.block(1)
