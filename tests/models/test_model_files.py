"""Models as people really have them."""

import copy
import json
import pickle
import random
import shutil
import warnings
from argparse import Namespace
from dataclasses import dataclass

import numpy as np
import pytest
import tokenizers
import torch
import transformers
from numpy.testing import assert_allclose
from safetensors.torch import load_file, save_file, save_model

from headscope import models
from headscope.models import HeadscopeError, HeadscopeWarning, load
from headscope.models.analysis.answer_tokens import token_id
from headscope.models.core import memory
from support.checkpoints import Book, Nano
from support.oracle import gaps, oracle, run
from support.texts import CAT, CORRUPTED, DRINK
from support.tiny import change_config, tokenizer

LETTERS = sorted(set(CAT + "\n"))
META = {"stoi": {c: n for n, c in enumerate(LETTERS)}, "itos": dict(enumerate(LETTERS))}


@dataclass
class GPTConfig:
    n_head: int


class AttributeDict(dict):
    pass


@pytest.fixture
def copy_of(tiny, tmp_path):
    return lambda name: shutil.copytree(tiny(name), tmp_path / name)


@pytest.fixture
def saved(tmp_path, gpt2):
    def save(content, name="model.pt"):
        torch.save(content, tmp_path / name)
        return tmp_path / name

    return save


def loaded(source, **options):
    """The model, and what `load` warned of."""
    with warnings.catch_warnings(record=True, action="always") as caught:
        model = load(source, **options)
    return model, " ".join(str(w.message) for w in caught if w.category is HeadscopeWarning)


def assert_same_logits(model, module):
    trace = model.run(CAT[:18])
    assert_allclose(trace.logits(), module(trace.ids)[-1], atol=2e-4)


def test_the_file_that_is_named_is_the_one_that_loads(copy_of):
    folder = copy_of("gpt2")
    others = {name: -x for name, x in load_file(folder / "model.safetensors").items()}
    for name in ("pytorch_model.bin", "epoch-3.pt"):
        torch.save(others, folder / name)
        assert np.array_equal(
            load(folder / name).run("a").residual(0), -load(folder).run("a").residual(0)
        )


def test_added_tokens_beside_a_vocabulary_and_merges(copy_of):
    (folder := copy_of("gpt2")).joinpath("tokenizer.json").unlink()
    tokenizer().save_model(str(folder))
    (folder / "added_tokens.json").write_text('{"<ask>": 900, "<reply>": 901}')
    theirs = transformers.GPT2Tokenizer.from_pretrained(folder)("<ask>The<reply>").input_ids
    assert load(folder).run("<ask>The<reply>", start_token=False).ids == theirs
    assert (theirs[0], theirs[-1]) == (900, 901)


def test_the_start_token_is_the_one_that_the_tokenizer_adds_and_is_never_doubled(copy_of):
    path = copy_of("llama") / "tokenizer.json"
    own = tokenizers.Tokenizer.from_file(str(path))
    own.add_special_tokens(["<s>"])
    own.post_processor = tokenizers.processors.TemplateProcessing(
        "<s> $A", special_tokens=[("<s>", 900)]
    )
    own.save(str(path))
    model = load(path.parent)
    assert model.run("The").ids == model.run("<s>The").ids == own.encode("The").ids
    assert load(path.parent, start_id=5).run("The").ids[0] == 5


@pytest.mark.slow
@pytest.mark.parametrize(
    ("changes", "start", "assumed"),
    [
        ({"bos_token_id": 50256, "eos_token_id": 50256}, None, False),
        ({"bos_token_id": None, "eos_token_id": None}, None, False),
        ({"bos_token_id": None, "eos_token_id": 7}, 7, True),
    ],
)
def test_a_model_with_no_start_token_opens(copy_of, changes, start, assumed):
    change_config(folder := copy_of("gpt2"), **changes)
    model, said = loaded(folder)
    trace = model.run(CAT, masks={(0, 0): "mean", (1, 1): "rule"})
    assert trace.ids == [start] * (start is not None) + tokenizer().encode(CAT).ids
    assert ("names no start token" in said) == assumed


def test_a_checkpoint_takes_the_tokenizer_beside_it_and_says_what_it_assumes(saved, tmp_path):
    path = saved({"model": Nano().state_dict(), "model_args": {"n_head": 2}})
    said = loaded(path)[1]
    assert said.startswith("model.pt comes with no tokenizer, and is assumed to use GPT-2's.")
    tokenizer().save(str(tmp_path / "tokenizer.json"))
    model, said = loaded(path)
    assert model.run(CAT).ids == [0, *tokenizer().encode(CAT).ids]
    assert "assumed to use <|endoftext|>" in said


@pytest.mark.slow
def test_a_head_count_that_is_given_needs_no_warning(saved):
    path = saved((module := Book(heads=4)).state_dict())
    model, said = loaded(path, n_heads=np.int64(4), tokenizer="gpt2")
    assert said.startswith("model.pt is taken to have the maths") and "head" not in said
    assert_same_logits(model, module)


def test_the_activation_is_what_the_file_tells_or_a_stated_assumption(saved):
    module = Nano(approximate="tanh")
    extras = {"config": GPTConfig(2), "step": 5, "val_loss": np.float32(3)}
    model, said = loaded(saved({"model": module.state_dict()} | extras))
    assert (model.config.activation, model.config.n_heads) == ("gelu_tanh", 2)
    assert "activation" not in said and "head count" not in said
    path = saved(module.state_dict())
    assert "read with nanoGPT's gelu" in loaded(path, n_heads=2)[1]
    assert_same_logits(load(path, n_heads=2, activation="gelu_tanh"), module)
    with pytest.raises(HeadscopeError, match="uses gelu_tanh, not relu"):
        load("gpt2", activation="relu")


@pytest.mark.parametrize("style", ["prepend", "metaspace"])
def test_a_target_is_the_token_that_would_follow_where_a_space_is_prepended(copy_of, style):
    pieces = [
        "<unk>",
        "<0x0A>",
        "▁",
        ".",
        "1",
        *"ingMary",
        "in",
        "ing",
        "▁M",
        "ar",
        "ary",
        "▁Mary",
        "▁ing",
        "▁.",
    ]
    merges = [
        ("i", "n"),
        ("in", "g"),
        ("▁", "M"),
        ("a", "r"),
        ("ar", "y"),
        ("▁M", "ary"),
        ("▁", "ing"),
        ("▁", "."),
    ]
    vocabulary = {piece: n for n, piece in enumerate(pieces)}
    own = tokenizers.Tokenizer(tokenizers.models.BPE(vocabulary, merges, byte_fallback=True))
    if style == "prepend":
        steps = [tokenizers.normalizers.Prepend("▁"), tokenizers.normalizers.Replace(" ", "▁")]
        own.normalizer = tokenizers.normalizers.Sequence(steps)
    else:
        own.pre_tokenizer = tokenizers.pre_tokenizers.Metaspace(prepend_scheme="first", split=False)
    model = load(copy_of("llama"), tokenizer=own)
    for target in (".", "ing", "1", "\n", " Mary"):
        assert token_id(model, target) == own.encode("Mary" + target).ids[-1]


@pytest.mark.parametrize("setting", ["autocast", "float64"])
def test_torchs_own_settings_change_nothing(tiny, setting):
    def numbers():
        model = load(tiny("llama"))
        a, b = (
            model.run(text, masks={(0, 1): "rule", (1, 1): "mean"})
            for text in (DRINK, DRINK[:-2] + "a")
        )
        circuit = models.find_circuit(a, b, 7)
        study = models.study_pairs(model, [("a", "b", 7, 9)])
        return [
            *(model.run(" the" * 150).logits(), a.attention((0, 1)), a.scores((1, 2)), a.losses()),
            *(f(a, 7) for f in (models.direct_effects, models.ablation_effects, models.logit_lens)),
            *(models.patching_effects(a, b, 7), circuit.effects, study.circuit),
            np.float32(
                [circuit.links(9)[0][3], circuit.faithfulness(9), study.faithfulness([(0, 0)])]
            ),
            np.float32([*models.score_sources(a, (2, 1), 5, 3).key.values()]),
        ]

    expected = numbers()
    try:
        torch.set_default_dtype(torch.float64 if setting == "float64" else torch.float32)
        with torch.autocast("cpu", enabled=setting == "autocast"):
            found = numbers()
            assert torch.is_autocast_enabled("cpu") or torch.get_default_dtype() == torch.float64
    finally:
        torch.set_default_dtype(torch.float32)
    for ours, usual in zip(found, expected, strict=True):
        assert ours.dtype == np.float32 and np.array_equal(ours, usual)


def test_nanogpts_character_model_opens_and_says_what_it_lacks(saved, tmp_path):
    module = Nano(vocabulary=len(LETTERS))
    path = saved({"model": module.state_dict(), "model_args": {"n_head": 2}})
    with pytest.raises(HeadscopeError, match=r"meta\.pkl.*--tokenizer"):
        load(path)
    (chosen := tmp_path / "data.pkl").write_bytes(pickle.dumps(META))
    assert_same_logits(load(path, tokenizer=chosen), module)
    chosen.rename(tmp_path / "meta.pkl")
    with pytest.warns(HeadscopeWarning, match="left out: Z é"):
        assert load(path).run("café Z").labels == ["c", "a", "f", "·"]


def test_a_tokenizer_json_that_drops_characters_says_so(tiny):
    own = tokenizers.Tokenizer(tokenizers.models.BPE(META["stoi"], []))
    with pytest.warns(HeadscopeWarning, match="left out: Z"):
        load(tiny("gpt2"), tokenizer=own).run("caZt")


def test_only_our_error_comes_out_of_a_mangled_meta_and_nothing_in_it_runs(tiny, tmp_path):
    class Trap:
        def __reduce__(self):
            return (tmp_path / "sprung").touch, ()

    rng = random.Random(0)
    path = tmp_path / "meta.pkl"
    refused = 0
    path.write_bytes(pickle.dumps(META | {"more": Trap()}))
    with pytest.raises(HeadscopeError, match="only plain data"):
        load(tiny("gpt2"), tokenizer=path)
    assert not (tmp_path / "sprung").exists()
    for _ in range(150):
        junk = rng.choice(
            [{}, [1], {"ab": 1}, {"a": -1}, {"a": "1"}, {"a": 10**30}, *[META["stoi"]] * 5]
        )
        data = pickle.dumps({"stoi": junk})
        path.write_bytes(data[: rng.choice([None, None, rng.randrange(len(data))])])
        try:
            load(tiny("gpt2"), tokenizer=path).run("cat").logits()
        except HeadscopeError:
            refused += 1
    assert 80 < refused < 150


@pytest.mark.slow
@pytest.mark.parametrize("make", [Nano, Book])
def test_tied_weights_of_which_safetensors_kept_one_name(make, tmp_path, gpt2):
    module = make()
    if make is Book:
        module.out_head.weight = module.tok_emb.weight
    save_model(module, str(path := tmp_path / "tied.safetensors"))
    assert_same_logits(load(path, n_heads=2), module)


@pytest.mark.slow
def test_the_books_layout_from_the_hub_runs_no_code_and_needs_no_second_visit(hub, tmp_path):
    module = Book(width=24, heads=3, vocabulary=900)
    (folder := tmp_path / "repo").mkdir()
    save_file(
        {f"model.{k}": v for k, v in module.state_dict().items()}, folder / "model.safetensors"
    )
    sizes = {"vocab_size": 900, "context_length": 24, "emb_dim": 24, "n_heads": 3, "n_layers": 2}
    config = {"model_type": "gpjtgpt2", "auto_map": {"AutoConfig": "code.Config"}, "cfg": sizes}
    (folder / "config.json").write_text(json.dumps(config))
    (folder / "code.py").write_text("raise SystemExit")
    tokenizer().save(str(tmp_path / "tokenizer.json"))
    hub.repos["test/book"] = folder
    with pytest.raises(HeadscopeError, match="--tokenizer"):
        load("test/book")
    assert not any(path.endswith(("safetensors", "code.py")) for _, path in hub.requests)
    assert_same_logits(load("test/book", tokenizer=tmp_path), module)
    hub.requests.clear()
    assert load("test/book", tokenizer=tmp_path).config.n_heads == 3 and not hub.requests


@pytest.mark.slow
@pytest.mark.parametrize("extras", [AttributeDict(n_heads=4), Namespace(model=GPTConfig(4))])
def test_a_lightning_checkpoint_with_any_prefix(saved, extras):
    module = Book(heads=4)
    state = {f"gpt.net._orig_mod.{name}": x for name, x in module.state_dict().items()}
    model, said = loaded(saved({"state_dict": state, "hyper_parameters": extras}, "last.ckpt"))
    assert "head count" not in said
    assert_same_logits(model, module)


def test_a_pad_token_with_no_embedding_refuses_only_the_texts_that_use_it(copy_of):
    own = tokenizers.Tokenizer.from_str(tokenizer().to_str())
    own.add_special_tokens(["<a>", "<b>", "<c>", "<d>", "[PAD]"])
    own.save(str((folder := copy_of("gpt2")) / "tokenizer.json"))
    trace = load(folder).run("The<d>")
    for mistake in (
        lambda: trace.model.run("a[PAD]"),
        lambda: models.direct_effects(trace, "[PAD]"),
    ):
        with pytest.raises(HeadscopeError, match=r"\[PAD\] was added"):
            mistake()


def test_a_folder_with_no_tokenizer_opens_once_one_is_named(copy_of, tiny):
    (folder := copy_of("llama")).joinpath("tokenizer.json").rename(folder / "tokenizer.model")
    with pytest.raises(HeadscopeError, match="Name one with --tokenizer"):
        load(folder)
    fast = transformers.PreTrainedTokenizerFast(
        tokenizer_file=str(tiny("llama") / "tokenizer.json")
    )
    for named in (tiny("gpt2"), str(tiny("gpt2") / "tokenizer.json"), fast):
        assert load(folder, tokenizer=named).run(CAT).ids[1:] == tokenizer().encode(CAT).ids
    for bad, message in [
        ("/no/such", "no tokenizer at"),
        (3, "not a tokenizer"),
        ("gpt2", "the model 904"),
    ]:
        with pytest.raises(HeadscopeError, match=message):
            load(folder, tokenizer=bad)


def test_a_lora_adapter_says_how_to_merge_it(tmp_path):
    (tmp_path / "adapter_config.json").write_text("{}")
    for source in (tmp_path, tmp_path / "adapter_config.json"):
        with pytest.raises(HeadscopeError, match="merge_and_unload"):
            load(source)


def test_the_memory_check_counts_an_optimizer_heeds_a_container_and_can_be_overruled(
    saved, tmp_path, monkeypatch
):
    state = Nano().state_dict()
    light = saved(state, "light.pt")
    heavy = saved({"model": state, "optimizer": torch.ones(4_000_000)})
    (group := tmp_path / "cgroup" / "job").mkdir(parents=True)
    for name, text in {
        "max": "30000000",
        "current": "25000000",
        "stat": "inactive_file 5000000",
    }.items():
        (group / f"memory.{name}").write_text(text)
    (own := tmp_path / "own").write_text("0::/job/step\n")
    monkeypatch.setattr(memory, "CGROUPS", group.parent)
    monkeypatch.setattr(memory, "OWN_GROUP", own)
    assert load(light, n_heads=2).config.n_layers == 2
    with pytest.raises(HeadscopeError, match="needs 19 MB to read, and 10 MB of memory is free"):
        load(heavy, n_heads=2)
    assert load(heavy, n_heads=2, check_memory=False).config.n_layers == 2


@pytest.mark.parametrize("name", ["neo", "gemma"])
def test_past_the_window_with_reuse(tiny, name):
    model = load(tiny(name))
    trace = None
    for text in (CAT, f"{CAT} {DRINK}", f"{CAT} {CORRUPTED}", f"{CAT} {CORRUPTED} the"):
        trace = model.run(text, masks={(1, 1): "zero"}, reuse=trace)
        assert max(gaps(trace, run(oracle(tiny(name)), trace.ids, {(1, 1): 0.0}))) < 1e-4
    assert np.count_nonzero(trace.attention((2, 0))[-1]) == 5


def test_a_model_or_a_trace_says_what_to_do_in_place_of_pickling(real):
    for each in (model := real("toy"), model.run(CAT)):
        with pytest.raises(HeadscopeError, match=r"Call load\(\) and run\(\)"):
            pickle.dumps(each)
        assert copy.copy(each) is copy.deepcopy(each) is each
