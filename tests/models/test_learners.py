"""The models that learners bring, each against a forward pass of its own."""

import argparse
import json
import pickle
import random
import shutil

import numpy as np
import pytest
import sentencepiece
import torch
import transformers
from numpy.testing import assert_allclose
from safetensors.torch import load_file

from headscope import models
from headscope.models import HeadscopeError, HeadscopeWarning, load
from headscope.models.analysis.metric import Metric
from headscope.models.assumptions import LoadOptions
from headscope.models.core import memory
from headscope.models.formats.native import write_new
from headscope.models.loading.timelines import open_work
from headscope.models.rules.passages import reference_text
from headscope.models.tokenizers.base import Chat
from headscope.models.tokenizers.characters import SHAKESPEARE
from headscope.models.work import finish
from support.checkpoints import CONTEXT, Book, Nano, at_step
from support.head_output import head_output
from support.learners import Lecture, Rotating
from support.texts import awkward
from support.tiny import change_config

IDS = torch.randint(60, (1, 20), generator=torch.Generator().manual_seed(0))
CHARACTERS = sorted(SHAKESPEARE)


def same(model, module, ids=IDS):
    theirs = module(ids)
    theirs = (theirs[0] if isinstance(theirs, tuple) else theirs)[0].detach()
    trace = model.run(ids)
    assert_allclose([trace.logits(n) for n in (0, 7, -1)], theirs[[0, 7, -1]], atol=2e-4)


def saved(content, path):
    torch.save(content, path)
    return path


@pytest.mark.parametrize("notebook", [False, True])
def test_the_lectures_model_opens_and_only_a_module_proves_its_divisor(notebook, tmp_path):
    module = Lecture(notebook=notebook)
    same(model := load(module), module)
    assert model.run("First").ids == [CHARACTERS.index(x) for x in "First"]
    write_new(model, tmp_path / "kept")
    same(load(tmp_path / "kept"), module)
    path = saved(module.state_dict(), tmp_path / "model.pt")
    if notebook:
        same(load(path, divisor=24**0.5), module)
    else:
        with pytest.warns(HeadscopeWarning, match="√8, as in the lecture's script. Its notebook"):
            same(load(path), module)


@pytest.mark.slow
@pytest.mark.parametrize("notebook", [False, True])
def test_a_trained_lectures_model_shows_its_divisor(notebook):
    torch.manual_seed(0)
    module = Lecture(width=48, heads=6, notebook=notebook).requires_grad_()
    for layer in (x for x in module.modules() if hasattr(x, "reset_parameters")):
        layer.reset_parameters()
    text = torch.tensor([CHARACTERS.index(x) for x in reference_text() if x in CHARACTERS])
    optimiser = torch.optim.AdamW(module.parameters(), 0.01)
    for _ in range(250):
        rows = text.unfold(0, CONTEXT + 1, 1)[torch.randint(3000, (16,))]
        torch.nn.functional.cross_entropy(module(rows[:, :-1])[0].mT, rows[:, 1:]).backward()
        optimiser.step()
        optimiser.zero_grad()
    with pytest.warns(HeadscopeWarning, match=f"√{48 if notebook else 8}, which predicts"):
        same(load(module.state_dict()), module)


def test_the_characters_come_from_the_training_text_a_list_or_a_dict(tmp_path):
    text = "猫 sat\r\non"
    (tmp_path / "input.txt").write_bytes(text.encode())
    characters = sorted(set(text) - {"\r"})
    path = saved(Lecture(len(characters)).state_dict(), tmp_path / "model.pt")
    for given in (
        None,
        tmp_path / "input.txt",
        characters,
        {x: n for n, x in enumerate(characters)},
    ):
        assert load(path, tokenizer=given).run("猫s").ids == [*map(characters.index, "猫s")]
    (tmp_path / "input.txt").write_text("sat")
    for given, why in ((None, r"name the \.txt file"), (tmp_path / "input.txt", "has 3 tokens")):
        with pytest.raises(HeadscopeError, match=why):
            load(path, tokenizer=given)


def test_an_output_bias_is_in_every_lead_and_in_no_heads_share():
    model = load(Lecture())
    trace = model.run(IDS)
    logits = trace.logits()
    assert Metric(((3,),), ((4,),), -1 % 20, model).value(trace) == pytest.approx(
        logits[3] - logits[4], abs=1e-4
    )
    assert Metric(((3,),), (), 19, model).value(trace) == pytest.approx(
        logits[3] - logits.mean(), abs=1e-4
    )
    own = model.transformer.unembed(head_output(trace, 1, 2, 19)) - model.transformer.unembed(
        torch.zeros(model.config.d_model)
    )
    assert float(own[3] - own[4]) == pytest.approx(
        models.direct_effects(trace, 3, 4)[1, 2], abs=1e-4
    )
    masked = model.run(IDS, masks={(0, 1): "zero"}).logits()
    change = masked[3] - masked[4] - logits[3] + logits[4]
    assert models.ablation_effects(trace, 3, 4)[0, 1] == pytest.approx(change, abs=1e-4)


def test_llama2_cs_checkpoint_opens_with_its_own_tokenizer(tmp_path):
    module = Rotating("llama2.c", 1e4, vocabulary=400)
    arguments = {"dim": 32, "n_layers": 2, "n_heads": 4, "n_kv_heads": 2, "max_seq_len": 64}
    state = {f"_orig_mod.{name}": x for name, x in module.state_dict().items()}
    saved({"model": state, "model_args": arguments, "iter_num": 9}, tmp_path / "ckpt.pt")
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=iter(reference_text().splitlines()), model_prefix=tmp_path / "tokenizer",
        vocab_size=400, model_type="bpe", byte_fallback=True, minloglevel=3,
        normalization_rule_name="identity", remove_extra_whitespaces=False,
    )  # fmt: skip
    same(model := load(tmp_path), module)
    write_new(model, tmp_path / "kept")
    same(kept := load(tmp_path / "kept"), module)
    theirs = sentencepiece.SentencePieceProcessor(str(tmp_path / "tokenizer.model"))
    rng = random.Random(0)
    assert model.config.n_ctx == 64 and model.metadata.eos_ids == (2,)
    assert model.run("the 猫").labels[-3:] == ["猫 1/3", "猫 2/3", "猫 3/3"]
    assert (
        model.tokenizer.encode_continuation(" the")
        == theirs.encode("the")
        != model.tokenizer.encode_continuation("the")
    )
    for text in (awkward(rng, 5) for _ in range(200)):
        tokens = kept.tokenizer.tokenize(text, None, 500)
        assert list(tokens.ids) == theirs.encode(text)
        assert all(0 <= start < stop <= len(text) for start, stop in tokens.spans)


@pytest.mark.parametrize(
    ("style", "base", "options", "asked"),
    [
        ("book", 5e5, {"factor": 32}, {"n_heads": 4, "rotary": (5e5, 32)}),
        ("book", 1e6, {"qk_norm": True, "size": 16}, {}),
        ("minimind", 1e6, {"vocabulary": 6400}, {"n_heads": 4}),
        ("minimind", 1e6, {"vocabulary": 6400, "qk_norm": True}, {}),
        ("minimind", 777, {}, {"n_heads": 4, "rotary": 777}),
        ("llama2.c", 300, {}, {"n_heads": 4, "rotary": 300}),
    ],
)
def test_llamas_maths_opens_under_each_name_and_asks_what_a_file_lacks(
    tiny, tmp_path, style, base, options, asked
):
    module = Rotating(style, base, **options)
    given = {"tokenizer": tiny("gpt2")}
    long = torch.randint(60, (1, 600), generator=torch.Generator().manual_seed(0))
    assert not [x for x in load(module, **given).metadata.assumed if "record" in x]
    same(load(module, **given), module)
    path = saved(module.state_dict(), tmp_path / "model.pth")
    for name, value in asked.items():
        with pytest.raises(HeadscopeError, match=f"does not record.*{name}"):
            load(path, **given)
        given[name] = value
    same(model := load(path, **given), module, long)
    assert ("rotary" in asked) != any("as is usual" in x for x in model.metadata.assumed)


def test_settings_are_read_from_a_modules_config_or_a_file_beside_the_weights(tiny, tmp_path):
    module = Rotating("book", 5e5, factor=32)
    words = {"tokenizer": tiny("gpt2")}
    scaling = {
        "factor": 32,
        "low_freq_factor": 1,
        "high_freq_factor": 4,
        "original_context_length": 8192,
    }
    module.cfg = {
        "emb_dim": 32,
        "n_heads": 4,
        "rope_base": 5e5,
        "rope_freq": scaling,
        "context_length": 99,
    }
    saved(module.state_dict(), tmp_path / "model.pth")
    (tmp_path / "config.json").write_text(json.dumps(module.cfg))
    for source in (module, tmp_path, tmp_path / "model.pth", tmp_path / "config.json"):
        same(model := load(source, **words), module)
        assert (model.config.n_ctx, model.config.rotary.factor) == (99, 32)
    with pytest.raises(HeadscopeError, match="leaves no doubt"):
        load(tmp_path, rotary=1e4, **words)
    module = Rotating("minimind", 1e6)
    module.config = transformers.PretrainedConfig(num_attention_heads=4, rope_theta=1e6)
    module.config.model_type = "minimind"
    same(load(module, **words), module)


@pytest.mark.parametrize("name", ["gpt2", "llama", "qwen3"])
def test_a_folder_with_model_pth_opens(tiny, tmp_path, name):
    folder = shutil.copytree(tiny(name), tmp_path / "m")
    saved(load_file(folder / "model.safetensors"), folder / "model.pth")
    (folder / "model.safetensors").unlink()
    assert np.array_equal(load(folder).run(IDS).logits(), load(tiny(name)).run(IDS).logits())
    shutil.copy(folder / "model.pth", folder / "best.pth")
    with pytest.raises(HeadscopeError, match=r"several weights files: best\.pth, model\.pth"):
        load(folder)
    assert load(folder / "best.pth").config.n_layers == 3


def test_a_model_with_no_output_layer_opens_only_if_that_is_tied(tiny):
    for name in ("gpt2", "gemma"):
        bare = transformers.AutoModel.from_pretrained(tiny(name))
        assert_allclose(
            load(bare).run(IDS).logits(), load(tiny(name)).run(IDS[0]).logits(), atol=1e-5
        )
    with pytest.raises(HeadscopeError, match=r"not logits. Give the whole language model"):
        load(transformers.AutoModel.from_pretrained(tiny("gpt2-untied-relu")))
    with pytest.raises(HeadscopeError, match="list of token ids"):
        load(tiny("gpt2")).run(IDS.repeat(2, 1))


def test_gpt2s_state_dict_opens_with_no_config(tiny):
    state = transformers.AutoModelForCausalLM.from_pretrained(tiny("gpt2")).state_dict()
    model = load(state, n_heads=4, tokenizer=tiny("gpt2"))
    assert_allclose(model.run(IDS).logits(), load(tiny("gpt2")).run(IDS).logits(), atol=1e-5)


def test_the_books_cached_keys_are_no_weights():
    module = Book(width=16)
    cached = {f"trf_blocks.{n}.att.cache_{x}": torch.ones(1, 5, 2, 8) for n in (0, 1) for x in "kv"}
    model = load(module.state_dict() | cached, n_heads=2, window=0)
    assert_allclose(model.run(IDS).logits(), module(IDS[0])[-1].detach(), atol=2e-4)


@pytest.mark.parametrize("protocol", [4, 5])
def test_a_newer_pickle_is_told_its_true_cause(tmp_path, protocol):
    state = Nano(vocabulary=50).state_dict()
    torch.save(state, tmp_path / "a.pt", pickle_protocol=protocol)
    (tmp_path / "b.pt").write_bytes(pickle.dumps(state, protocol))
    for name in ("a.pt", "b.pt"):
        with pytest.raises(HeadscopeError, match=f"pickle protocol {protocol}"):
            load(tmp_path / name)


def test_damaged_checkpoints_give_only_our_error_or_a_model_that_runs(tiny):
    rng = random.Random(0)
    outcomes = set()
    modules = (
        Lecture(),
        Rotating("book", 1e6, qk_norm=True),
        Rotating("llama2.c", 1e4),
        Nano(vocabulary=65),
    )
    for _ in range(300):
        state = dict(rng.choice(modules).state_dict())
        name = rng.choice(list(state))
        shape = [rng.choice([0, 1, 3, 8, 32]) for _ in range(rng.randrange(4))]
        state |= {rng.choice([name, name, f"{name}.x", name.replace("0", "7")]): torch.ones(shape)}
        state.pop(rng.choice([*state, *[""] * 60]), None)
        told = {
            rng.choice(
                ["n_heads", "rope_theta", "max_seq_len", "norm_eps", "rope_freq"]
            ): rng.choice([0, 4, 4, -1, 1e99, "x", [], {"a": 1}])
        }
        try:
            model = load(
                {"model": state, "model_args": {"n_heads": 4} | told}, tokenizer=CHARACTERS
            )
            outcomes.add(model.run([1, 2]).logits().shape == (model.config.vocab_size,))
        except HeadscopeError:
            outcomes.add(None)
    assert outcomes == {True, None}


def test_lightnings_names_and_two_start_tokens_make_timelines(tiny, tmp_path):
    for epoch, loss in ((0, "2.50"), (2, "1.98"), (10, "1.10")):
        state = {f"model.{name}": x for name, x in Nano().state_dict().items()}
        saved(
            {"state_dict": state, "hyper_parameters": {"n_head": 2}},
            tmp_path / f"epoch={epoch}-val_loss={loss}.ckpt",
        )
    assert finish(open_work(str(tmp_path), LoadOptions(activation="gelu"), "cpu"))[1].steps == [
        0,
        2,
        10,
    ]
    at_step(tiny("llama"), tmp_path / "run/step-0", 0)
    change_config(
        at_step(tiny("llama"), tmp_path / "run/step-1", 1), bos_token_id=5, eos_token_id=6
    )
    last, timeline = finish(open_work(str(tmp_path / "run"), LoadOptions(), "cpu"))
    assert (finish(timeline.open(0)).config.start_id, last.config.start_id) == (0, 5)


def test_a_chinese_gpt2_with_berts_vocabulary_reads_spells_and_stops(tiny, tmp_path):
    folder = shutil.copytree(
        tiny("gpt2"), tmp_path / "m", ignore=shutil.ignore_patterns("token*", "gener*")
    )
    words = [
        "[PAD]",
        "[UNK]",
        "[CLS]",
        "[SEP]",
        "[MASK]",
        "猫",
        "坐",
        "。",
        "##猫",
        "play",
        "##ing",
        "2020",
        "\u2028",
    ]
    (folder / "vocab.txt").write_text("\n".join(words) + "\n", "utf-8")
    change_config(folder, bos_token_id=50256, eos_token_id=50256)
    model = load(folder)
    text = "猫坐 Playing 2020年。"
    theirs = transformers.BertTokenizer.from_pretrained(folder)
    trace = model.run(text)
    assert trace.ids == theirs(text).input_ids[:-1]
    assert trace.labels == ["⟨start⟩", "猫", "坐", "·play", "ing", "·2020", "[UNK]", "。"]
    assert model.tokenizer.spelled([5, 8, 9, 10, 7]) == "猫猫 playing。"
    with pytest.raises(HeadscopeError, match="'狗' is not in the vocabulary"):
        models.direct_effects(trace, "狗")
    model.transformer.unembed = lambda x: torch.eye(model.config.vocab_size)[[3]]
    assert model.generate("猫", 5).ids == [2, 5, 3]


def test_further_keywords_reach_the_chat_template(tiny):
    model = load(tiny("llama"))
    messages = [{"role": "user", "content": "Hi"}]
    template = (
        "{{ messages[0].content }}{% if enable_thinking is false %}<no>{% endif %}{{ tools }}"
    )
    model.tokenizer.chat = Chat(template, {})
    assert model.chat_text(messages) == "HiNone"
    assert model.chat_text(messages, enable_thinking=False, tools=[1]) == "Hi<no>[1]"
    with pytest.raises(HeadscopeError, match="plain values"):
        model.chat_text(messages, tools=print)


@pytest.mark.parametrize("by_new_name", [False, True])
def test_a_module_is_compared_and_run_in_full_precision_whatever_torch_was_told(by_new_name):
    module = Lecture()
    matmul = torch.backends.cuda.matmul
    seen = []
    module.register_forward_hook(lambda *_: seen.append(matmul.fp32_precision))
    try:
        setattr(matmul, *(("fp32_precision", "tf32") if by_new_name else ("allow_tf32", True)))
        model = load(module)
        block = model.transformer.block
        model.transformer.block = lambda *x: seen.append(matmul.fp32_precision) or block(*x)
        model.run(IDS)
        assert set(seen) == {"ieee"} and len(seen) == 3 and matmul.fp32_precision == "tf32"
        assert by_new_name or matmul.allow_tf32
    finally:
        torch.set_float32_matmul_precision("highest")


def test_blocks_that_torch_only_holds_count_as_free(monkeypatch):
    for name, value in (
        ("mem_get_info", (10, 100)),
        ("memory_reserved", 70),
        ("memory_allocated", 20),
    ):
        monkeypatch.setattr(torch.cuda, name, lambda _, value=value: value)
    assert memory.free_memory(torch.device("cuda")) == 60


def test_a_saved_mask_gives_the_context_and_arguments_in_memory_the_heads(tiny):
    module = Rotating("book", 1e4)
    words = {"tokenizer": tiny("gpt2"), "rotary": 1e4}
    state = module.state_dict() | {"trf_blocks.0.att.mask": torch.ones(64, 64)}
    model = load({"model_state_dict": state, "args": argparse.Namespace(n_heads=4)}, **words)
    assert (model.config.n_ctx, model.config.n_heads) == (64, 4)
    same(model, module)
