"""Matrices that come in 16 bits stay so, and give what float32 gives."""

import shutil
from types import SimpleNamespace

import psutil
import pytest
import torch
from numpy.testing import assert_allclose
from safetensors.torch import load_file, save_file
from transformers import AutoModelForCausalLM

from headscope import models
from headscope.models import HeadscopeError, load
from headscope.models.core import half_precision
from headscope.models.core.parameters import tensors_in
from headscope.models.formats.native import write_new
from support.oracle import gaps, run
from support.texts import CAT, CORRUPTED, DRINK
from support.tiny import FAMILIES, change_config

CPU = torch.device("cpu")


@pytest.fixture
def narrowed(tiny, tmp_path, monkeypatch):
    """A tiny model's folder in 16 bits. Its config still says float32."""
    monkeypatch.setattr(half_precision, "SLAB", 200)
    monkeypatch.setattr(half_precision, "BLOCK", 24)  # so that some columns are kept apart

    def make(name, dtype=torch.bfloat16, change=lambda name, tensor: tensor):
        path = shutil.copytree(tiny(name), tmp_path / name) / "model.safetensors"
        save_file({k: change(k, x).to(dtype) for k, x in load_file(path).items()}, path)
        return path.parent

    return make


def widened(folder):
    return AutoModelForCausalLM.from_pretrained(
        folder, attn_implementation="eager", dtype=torch.float32
    ).requires_grad_(False)


def widths(model):
    """The bytes for each number, of the largest matrices."""
    parameters = model.transformer.parameters
    matrices = tensors_in((*((x.qkv, x.mlp) for x in parameters.blocks), parameters.unembedding))
    return {tensor.itemsize for tensor in matrices if tensor.ndim == 2}


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
@pytest.mark.parametrize("name", FAMILIES)
def test_every_family_stays_in_16_bits_and_matches_transformers(narrowed, name, dtype):
    model = load(folder := narrowed(name, dtype))
    assert widths(model) == {2 if half_precision.keeps_16_bits(CPU) else 4}
    trace = model.run(DRINK, masks={(1, 1): "zero"}, reuse=model.run(DRINK[:20]))
    assert max(gaps(trace, run(widened(folder), trace.ids, {(1, 1): 0.0}))) < 1e-4


@pytest.mark.parametrize("name", ["neox", "gemma"])
def test_the_analyses_equal_those_of_the_fallback_to_float32(narrowed, monkeypatch, name):
    def results(model):
        a = model.run(DRINK)
        b = model.run(DRINK.replace(" to", " of"))
        circuit = models.find_circuit(a, b, 850, 3)
        return [
            models.direct_effects(a, 850),
            circuit.effects,
            [link[-1] for link in circuit.links(8)],
            list(models.score_sources(a, (2, 1), 8, 6).key.values()),
            model.head_parameters((1, 2))["W_key"],
        ]

    ours = results(load(folder := narrowed(name)))
    monkeypatch.setattr(half_precision, "_has_fbgemm", lambda: False)
    wide = load(folder)
    assert widths(wide) == {4}
    for own, theirs in zip(ours, results(wide), strict=True):
        assert_allclose(own, theirs, rtol=1e-4, atol=1e-5)


@pytest.mark.parametrize("size", [1e-9, 1e6])
def test_bfloat16_beyond_the_range_of_float16_keeps_every_digit(narrowed, size):
    name = "model.layers.0.self_attn.v_proj.weight"
    folder = narrowed("llama", change=lambda k, x: x * size if k == name else x)
    model = load(folder)
    stored = load_file(folder / "model.safetensors")[name].float()
    assert torch.equal(model.head_parameters((0, 0))["W_value"], stored[:8].T)
    trace = model.run(CAT)
    expected = run(widened(folder), trace.ids).contexts[0][0, :, 0]
    assert_allclose(trace.context((0, 0)) / size, expected / size, atol=1e-5)


def test_one_huge_number_leaves_its_matrix_in_float32(narrowed):
    def spike(name, tensor):
        if name == "model.layers.0.mlp.down_proj.weight":
            tensor[0, 0] = 1e12
        return tensor

    model = load(folder := narrowed("llama", change=spike))
    stored = load_file(folder / "model.safetensors")["model.layers.0.mlp.down_proj.weight"]
    assert torch.equal(model.transformer.parameters.blocks[0].mlp.down.matrix, stored.float())


@pytest.mark.parametrize("name", ["neox", "gemma"])
def test_a_copy_for_the_window_stays_in_16_bits(narrowed, tmp_path, name):
    write_new(model := load(narrowed(name)), tmp_path / "copy")
    copy = load(tmp_path / "copy")
    assert widths(copy) == widths(model)
    assert (copy.run(CORRUPTED).logits() == model.run(CORRUPTED).logits()).all()


def test_the_memory_check_goes_by_the_weights_and_not_by_what_the_config_says(
    narrowed, tiny, tmp_path, monkeypatch
):
    small = narrowed("llama")
    wide = shutil.copytree(tiny("llama"), tmp_path / "wide")
    change_config(wide, dtype="bfloat16")
    memory = SimpleNamespace(available=0.7 * load(wide).config.float32_bytes)
    monkeypatch.setattr(psutil, "virtual_memory", lambda: memory)
    with pytest.raises(HeadscopeError, match="in float32"):
        load(wide)
    if half_precision.keeps_16_bits(CPU):
        assert load(small) and load(widened(small).half(), tokenizer=small)
    monkeypatch.setattr(half_precision, "_has_fbgemm", lambda: False)
    with pytest.raises(HeadscopeError, match="in float32"):
        load(small)


@pytest.mark.parametrize("name", ["neox", "gemma"])
def test_later_gradients_unpack_nothing_unless_memory_is_short(narrowed, monkeypatch, name):
    unpacked = []
    unpack = torch.ops.quantized.linear_unpack_fp16

    def spy(packed):
        unpacked.append(packed)
        return unpack(packed)

    monkeypatch.setattr(torch.ops.quantized, "linear_unpack_fp16", spy)
    transformer = load(narrowed(name)).transformer

    def gradient(free):
        monkeypatch.setattr(half_precision, "free_memory", lambda device: free)
        unpacked.clear()
        x = transformer.embed(torch.tensor([[1, 2, 3]])).requires_grad_()
        logits = transformer.unembed(transformer.block(0, x).output)
        return torch.autograd.grad(logits[..., 5].sum(), x)[0]

    first = gradient(0)
    again = gradient(0)
    assert bool(unpacked) == half_precision.keeps_16_bits(CPU)
    gradient(10**10)
    assert torch.equal(gradient(10**10), first) and torch.equal(again, first) and not unpacked
