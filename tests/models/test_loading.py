import json
import random
import shutil
import socket
import subprocess
from functools import cache
from types import SimpleNamespace

import psutil
import pytest
import torch
from numpy.testing import assert_allclose
from safetensors.torch import load_file, save_file

from headscope.models import HeadscopeError, load
from headscope.models.assumptions import Setting
from headscope.models.loading import vocabulary
from support.checkpoints import Book, Nano
from support.oracle import gaps, oracle, run
from support.texts import CAT
from support.tiny import change_config

JUNK = [
    None,
    True,
    0,
    -1,
    1,
    3,
    2**31 - 1,
    10**400,
    0.5,
    1e308,
    float("nan"),
    "",
    "x",
    [],
    [[]],
    {},
]


@pytest.fixture
def copy_of(tiny, tmp_path):
    return lambda name: shutil.copytree(tiny(name), tmp_path / name)


@pytest.fixture
def saved(tmp_path, gpt2):  # single files take GPT-2's tokenizer
    def save(content):
        torch.save(content, tmp_path / "model.pt")
        return tmp_path / "model.pt"

    return save


def prefixed(module, prefix):
    return {prefix + name: tensor for name, tensor in module.state_dict().items()}


def assert_same_logits(model, module):
    trace = model.run(CAT)
    assert trace.ids[:3] == [50256, 464, 3735]
    assert_allclose([trace.logits(n) for n in range(8)], module(trace.ids), atol=2e-4)


@pytest.mark.parametrize(("bias", "prefix"), [(False, "_orig_mod."), (True, "")])
def test_nanogpt_checkpoints(saved, bias, prefix):
    module = Nano(bias=bias)
    extras = {"model_args": {"n_head": 2}, "iter_num": 7, "best_val_loss": torch.tensor(3.0)}
    model = load(saved({"model": prefixed(module, prefix)} | extras))
    assert not model.metadata.leaves_open(Setting.HEADS)
    assert_same_logits(model, module)


@pytest.mark.slow
@pytest.mark.parametrize("bias", [False, True])
@pytest.mark.parametrize("fast", [False, True])
def test_checkpoints_from_raschkas_book(saved, bias, fast):
    module = Book(bias=bias, fast=fast)
    wrapped = {
        "model_state_dict": prefixed(module, "module."),
        "optimizer_state_dict": {"state": {}},
    }
    model = load(saved(wrapped if bias else module.state_dict()), n_heads=2)
    assert (model.config.n_heads, model.metadata.leaves_open(Setting.HEADS)) == (2, True)
    assert_same_logits(model, module)


@pytest.mark.slow
def test_a_head_count_can_be_given_only_where_the_file_lacks_one(saved, tiny):
    module = Book(width=24, heads=3)
    path = saved(module.state_dict())
    assert_same_logits(load(path, n_heads=3), module)
    for source, n_heads, message in [
        (path, None, "does not record how many heads"),
        (path, 5, "5 heads cannot share a width of 24"),
        (path, 0, "1 or more"),
        (tiny("gpt2"), 2, "records 4 heads"),
    ]:
        with pytest.raises(HeadscopeError, match=message):
            load(source, n_heads=n_heads)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"out_head.weight": (2, 64)}, "classifier head"),
        ({"trf_blocks.0.att.W_query.lora.A": (64, 4)}, "LoRA"),
        ({"trf_blocks.0.att.W_key.weight": (32, 64)}, "W_value.weight has the shape"),
        ({"trf_blocks.0.att.W_DKV.weight": (8, 64)}, "MLA"),
        ({"trf_blocks.0.ff.gate.weight": (8, 64)}, "MoE"),
        ({"trf_blocks.0.att.extra": (1,)}, "att.extra"),
        ({"tok_emb.weight": (66, 64), "out_head.weight": (66, 64)}, "vocabulary of 66"),
    ],
)
def test_other_models_in_a_checkpoint_are_refused_by_name(saved, changes, message):
    state = Book(width=64, heads=1).state_dict() | {k: torch.ones(v) for k, v in changes.items()}
    with pytest.raises(HeadscopeError, match=message):
        load(saved(state))


def test_no_code_in_a_checkpoint_is_run(saved, tmp_path):
    class Trap:
        def __reduce__(self):
            return (tmp_path / "sprung").touch, ()

    for content in (Trap(), torch.nn.Linear(2, 2)):
        with pytest.raises(HeadscopeError, match=r"torch\.save\(model\.state_dict"):
            load(saved(content))
    assert not (tmp_path / "sprung").exists()


@pytest.mark.parametrize("name", ["gpt2", "gpt2-bin"])
@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda data: data[: len(data) // 2], "cut short"),
        (lambda data: b"", "is empty"),
        (lambda data: b"version https://git-lfs.github.com/spec/v1\noid sha256:0\n", "LFS pointer"),
    ],
)
def test_a_damaged_weights_file_is_named_for_what_it_is(copy_of, name, damage, message):
    (path,) = copy_of(name).glob("*model.*")
    path.write_bytes(damage(path.read_bytes()))
    with pytest.raises(HeadscopeError, match=message):
        load(path.parent)


@pytest.mark.parametrize(
    ("tensor", "message"),
    [
        (None, "lack the tensor h.1.attn.c_attn.bias"),
        (torch.ones(5), r"shape \[5\]"),
        (torch.ones(96, dtype=torch.int8), "not quantized"),
        (torch.full((96,), torch.nan), "diverged"),
    ],
)
def test_a_bad_tensor_is_never_filled_in(copy_of, tensor, message):
    path = copy_of("gpt2") / "model.safetensors"
    tensors = {k: v.clone() for k, v in load_file(path).items()}
    tensors["transformer.h.1.attn.c_attn.bias"] = tensor
    save_file({k: v for k, v in tensors.items() if v is not None}, path)
    with pytest.raises(HeadscopeError, match=message):
        load(path)


@pytest.mark.parametrize(
    ("name", "pattern", "message"),
    [
        ("llama", "config.json", "no config.json"),
        ("llama", "tokenizer.json", "no tokenizer.json"),
        ("llama", "model.safetensors", "no weights"),
        ("llama-bfloat16-sharded", "model-00002*", "model-00002.*cannot be read"),
    ],
)
def test_a_missing_file_is_named(copy_of, name, pattern, message):
    folder = copy_of(name)
    next(folder.glob(pattern)).unlink()
    with pytest.raises(HeadscopeError, match=message):
        load(folder)


@pytest.mark.parametrize(
    ("name", "changes", "named"),
    [
        ("gpt2", {"model_type": "mamba"}, "lack backbone"),
        ("gpt2", {"auto_map": {"AutoModel": "own.Model"}}, "is never run"),
        ("llama", {"quantization_config": {"bits": 4}}, "quantization_config"),
        ("llama", {"rope_interleaved": True}, "rope_interleaved"),
    ],
)
def test_a_setting_that_no_code_here_has_is_refused_by_name(copy_of, name, changes, named):
    change_config(folder := copy_of(name), **changes)
    with pytest.raises(HeadscopeError, match=named):
        load(folder)


@pytest.mark.parametrize(
    ("name", "changes"),
    [
        ("gpt2", {"scale_attn_weights": False}),
        ("gpt2", {"activation_function": "mish"}),
        ("llama", {"rope_scaling": {"type": "dynamic", "factor": 2}}),
        ("llama", {"rope_parameters": {"rope_type": "yarn", "factor": 2.0}}),
        ("gemma", {"final_logit_softcapping": 3.0}),
        ("qwen2", {"use_sliding_window": True, "sliding_window": 2}),
    ],
)
def test_a_setting_that_our_pass_lacks_is_run_by_transformers(copy_of, name, changes):
    change_config(folder := copy_of(name), **changes)
    trace = load(folder).run(CAT)
    assert not trace.model.config.shows_blocks
    assert max(gaps(trace, run(oracle(folder), trace.ids))) < 1e-4


def test_a_model_too_large_for_memory_is_refused_before_it_is_read(copy_of, monkeypatch):
    change_config(folder := copy_of("llama"), vocab_size=40_000_000)
    (folder / "model.safetensors").write_bytes(b"")
    monkeypatch.setattr(psutil, "virtual_memory", lambda: SimpleNamespace(available=2e9))
    with pytest.raises(HeadscopeError, match=r"needs 10\.2 GB in float32, and 2\.0 GB"):
        load(folder)


@pytest.mark.slow
def test_cached_and_local_models_open_with_the_network_down(real, tiny, saved, monkeypatch):
    real("pythia-70m")
    book = saved({"model": Book().state_dict(), "n_heads": 2})
    sources = ["pythia-70m", "EleutherAI/pythia-70m", tiny("qwen3"), book]
    for owner, name in [(socket.socket, "connect"), (socket, "getaddrinfo"), (subprocess, "Popen")]:
        monkeypatch.setattr(owner, name, lambda *_, **__: pytest.fail("used the network"))
    assert [load(source).config.n_layers for source in sources] == [6, 6, 3, 2]


@pytest.mark.parametrize("source", ["", "/no/such/folder", "model.pt", "a b", "x" * 5000, "a\0", 3])
def test_a_source_that_is_nothing_gets_a_message(source):
    with pytest.raises(HeadscopeError, match="model"):
        load(source)


@pytest.mark.parametrize("device", ["cuda:99", "abacus", "meta"])
def test_an_unusable_device_gets_a_message(device):
    with pytest.raises(HeadscopeError, match=r"(Try|use) cpu"):
        load("toy", device=device)


@pytest.mark.slow
@pytest.mark.parametrize(
    "name",
    [
        "gpt2",
        "neox-old-config",
        "llama3",
        "llama3-old-config",
        "qwen3",
        "neo",
        "gemma",
        "gemma-old-config",
    ],
)
def test_only_our_error_comes_out_of_a_mangled_config(copy_of, name):
    path = copy_of(name) / "config.json"
    rng = random.Random(name)
    refused = 0
    original = path.read_text("utf-8")
    for _ in range(250):
        config = json.loads(original)
        for _ in range(rng.randint(1, 2)):
            inner = [value for value in config.values() if isinstance(value, dict) and value]
            place = rng.choice([config, config, *inner])
            place[rng.choice(list(place))] = json.loads(json.dumps(rng.choice(JUNK)))
        path.write_text(json.dumps(config))
        try:
            load(path).run("a cat").logits()
        except HeadscopeError:
            refused += 1
    assert 50 < refused < 250


@pytest.mark.slow
@pytest.mark.parametrize("make", [Nano, lambda: Book(width=8)], ids=["nanogpt", "book"])
def test_only_our_error_comes_out_of_a_mangled_checkpoint(saved, make, monkeypatch):
    monkeypatch.setattr(vocabulary, "read_tokenizer", cache(vocabulary.read_tokenizer))
    original = make().state_dict()
    rng = random.Random(1)
    refused = 0
    for _ in range(120):
        state = dict(original)
        name = rng.choice(list(state))
        tensor = state.pop(name)
        shapes = [(), (0,), (0, 0), (3,), (3, 3), (2, 2, 2)]
        others = [rng.choice(JUNK[:7]), torch.ones(rng.choice(shapes)), tensor.to_sparse(), tensor]
        state[rng.choice([name, name, name + ".x", name.replace("0", "9"), "h", 3])] = rng.choice(
            others
        )
        path = saved(
            {"model": state, "model_args": rng.choice([3, {"n_head": rng.choice(JUNK[:7])}])}
        )
        if rng.random() < 0.1:
            data = bytearray(path.read_bytes())
            data[rng.randrange(2000)] ^= 0xFF
            path.write_bytes(data)
        try:
            load(path, n_heads=2).run("a cat").logits()
        except HeadscopeError:
            refused += 1
    assert refused > 60


@pytest.mark.parametrize("pattern", ["config.json", "tokenizer.json", "*.index.json"])
def test_only_our_error_comes_out_of_mangled_json(copy_of, pattern):
    folder = copy_of("llama-bfloat16-sharded")
    (path,) = folder.glob(pattern)
    outside = '{"weight_map": {"a": "../b"}}'
    for text in [
        "",
        "[]",
        "{}",
        "[" * 99999,
        path.read_text("utf-8")[:99],
        '{"weight_map": 3}',
        outside,
    ]:
        path.write_text(text)
        with pytest.raises(HeadscopeError):
            load(folder)
