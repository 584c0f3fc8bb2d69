"""What a checkpoint records is obeyed or asked about, and a refusal names its true cause."""

import base64
import json
import pickle
import shutil

import pytest
import tiktoken
import torch
from safetensors.torch import save_file
from torch import nn
from transformers import AutoModelForCausalLM

from headscope.models import HeadscopeError, load
from headscope.models.assumptions import LoadOptions
from headscope.models.loading.timelines import open_work
from headscope.models.tokenizers import ranks
from headscope.models.work import finish
from support import chapter3, checkpoints
from support.checkpoints import Book, Nano
from support.fresh import close
from support.learners import Rotating
from support.tiny import change_config

IDS = list(range(5, 25))
CHARACTERS = [chr(n) for n in range(32, 102)]
NANOGPTS_CONFIG = {  # what its train.py saves
    **{"out_dir": "out", "eval_interval": 250, "log_interval": 10, "eval_iters": 200},
    **{"eval_only": False, "always_save_checkpoint": False, "init_from": "scratch"},
    **{"wandb_log": False, "wandb_project": "a", "wandb_run_name": "b", "dataset": "plays"},
    **{"gradient_accumulation_steps": 1, "batch_size": 64, "block_size": 24, "n_layer": 2},
    **{"n_head": 2, "n_embd": 16, "dropout": 0.2, "bias": False, "learning_rate": 1e-3},
    **{"max_iters": 5000, "weight_decay": 0.1, "beta1": 0.9, "beta2": 0.99, "grad_clip": 1.0},
    **{"decay_lr": True, "warmup_iters": 100, "lr_decay_iters": 5000, "min_lr": 1e-4},
    **{"backend": "nccl", "device": "cpu", "dtype": "float32", "compile": False},
}


def nanogpts(module, **more):
    return {
        "model": module.state_dict(),
        "optimizer": torch.optim.AdamW(module.parameters()).state_dict(),
        "model_args": {"n_layer": 2, "n_head": 2, "n_embd": 16, "vocab_size": 70, **more},
        "iter_num": 10,
        "best_val_loss": torch.tensor(1.0),
        "config": NANOGPTS_CONFIG,
    }


def agrees(model, logits):
    close(model.run(IDS).logits(), logits.detach().reshape(len(IDS), -1)[-1])
    return True


@pytest.mark.parametrize(
    "setting",
    [
        *({"use_rope": True}, {"pos_emb": "alibi"}, {"post_ln": True}, {"scale_attn": False}),
        *({"position_embedding": "rope"}, {"embedding_multiplier": 12.0}, {"clip_qkv": 8.0}),
        *({"activation": "relu2"}, {"window_size": [4, 0]}, {"n_loops": 3}),
    ],
)
def test_a_setting_that_is_not_understood_is_asked_about(setting):
    saved = nanogpts(module := Nano(vocabulary=70), **setting)
    (name,) = setting
    with pytest.raises(HeadscopeError, match=f"records {name} = .*--ignore {name},"):
        load(saved, tokenizer=CHARACTERS)
    model = load(saved, tokenizer=CHARACTERS, ignore=[name])
    assert agrees(model, module(IDS)) and "which is ignored" in " ".join(model.metadata.assumed)


def test_training_settings_and_additions_that_are_off_need_no_question():
    saved = nanogpts(module := Nano(vocabulary=70), use_rope=False, qk_norm=False)
    saved["scheduler"] = {"patience": 10, "eps": 1e-8}
    saved["data_config"] = {"window_size": 8, "shuffle": True, "lowercase": True}
    saved["config"] = NANOGPTS_CONFIG | {"eps": 1e-8}
    model = load(saved, tokenizer=CHARACTERS)
    assert agrees(model, module(IDS)) and model.config.epsilon == 1e-5
    (said,) = model.metadata.assumed
    assert "the maths of nanoGPT" in said and "give your module to load()" in said
    assert not load(module, tokenizer=CHARACTERS).metadata.assumed


def test_a_recorded_activation_or_window_is_obeyed():
    saved = nanogpts(Nano(vocabulary=70), activation="ReLU", window_size=4)
    config = load(saved, tokenizer=CHARACTERS).config
    assert (config.activation, config.window_sizes) == ("relu", (4, 4))


def test_the_books_weights_with_no_mask_and_no_english_are_asked_for_their_window():
    state = Book(width=16, vocabulary=70).state_dict()
    assert load(state, n_heads=2, tokenizer=CHARACTERS)
    state = {name: x for name, x in state.items() if not name.endswith(".mask")}
    with pytest.raises(HeadscopeError, match=r"has no att.mask.*--window"):
        load(state, n_heads=2, tokenizer=CHARACTERS)
    assert load(state, n_heads=2, tokenizer=CHARACTERS, window=0)


@pytest.mark.parametrize("is_applied", [True, False], ids=["window", "only its cache's"])
def test_a_module_with_a_window_on_its_blocks_opens(monkeypatch, is_applied):
    module = Book(width=16, vocabulary=70)
    sizes = [5, None]
    for block, size in zip(module.trf_blocks, sizes, strict=True):
        block.att.window_size = size

    def attend(q, k, v, heads):
        sizes.append(size := sizes.pop(0))
        seen = torch.ones(len(q), len(q)).tril().triu(1 - (size or 99)).bool()
        q, k, v = (x.view(len(x), heads, -1).transpose(0, 1) for x in (q, k, v))
        return nn.functional.scaled_dot_product_attention(q, k, v, seen).transpose(0, 1).flatten(1)

    if is_applied:
        monkeypatch.setattr(checkpoints, "attend", attend)
    module.register_forward_pre_hook(lambda _, given: given[0].flatten())
    model = load(module, tokenizer=CHARACTERS)
    assert any(model.config.window_sizes) == is_applied and agrees(model, module(torch.tensor(IDS)))


@pytest.mark.parametrize(
    ("without", "cause"),
    [("wpe", "no table of positions"), (".mlp.", "no MLP"), ("ln_", "no norm's weights")],
)
def test_another_architecture_is_not_called_a_damaged_file(without, cause):
    state = {name: x for name, x in Nano().state_dict().items() if without not in name}
    with pytest.raises(HeadscopeError, match=f"{cause}.*another architecture"):
        load(state)


@pytest.mark.parametrize("kept", ["lm_head.weight", "model.embed_tokens.weight"])
def test_miniminds_folder_opens_with_tied_weights_and_its_own_start_token(tiny, tmp_path, kept):
    module = Rotating("minimind", 1e6)
    module.lm_head.weight = module.model.embed_tokens.weight
    tied = {"lm_head.weight", "model.embed_tokens.weight"} - {kept}
    state = {name: x for name, x in module.state_dict().items() if name not in tied}
    save_file(state, tmp_path / "model.safetensors")
    shutil.copy(tiny("llama") / "tokenizer.json", tmp_path)
    config = {
        **{"model_type": "minimind", "architectures": ["MiniMindForCausalLM"], "bos_token_id": 1},
        **{"eos_token_id": 2, "hidden_size": 32, "num_attention_heads": 4, "hidden_act": "silu"},
        **{"num_key_value_heads": 2, "rope_theta": 1e6, "rope_scaling": None, "use_moe": False},
        **{"inference_rope_scaling": False, "flash_attn": True, "n_routed_experts": 4},
        **{"scoring_func": "softmax", "aux_loss_alpha": 0.1, "norm_topk_prob": True},
        **{"auto_map": {"AutoConfig": "model.Config"}, "transformers_version": "4.57.1"},
    }
    (tmp_path / "config.json").write_text(json.dumps(config))
    model = load(tmp_path)
    assert model.run("a").ids[0] == 1 and agrees(model, module(torch.tensor([IDS])))


def test_mingpts_folder_has_its_own_gelu(tmp_path):
    module = Nano(width=24, heads=3, vocabulary=70, bias=True, approximate="tanh")
    torch.save(module.state_dict(), tmp_path / "model.pt")
    config = {
        "system": {"seed": 3407, "work_dir": "out"},
        "model": {"model_type": "gpt-nano", "n_head": None, "embd_pdrop": 0.1},
        "trainer": {"num_workers": 4, "betas": [0.9, 0.95], "grad_norm_clip": 1.0},
    }
    (tmp_path / "config.json").write_text(json.dumps(config))
    model = load(tmp_path, tokenizer=CHARACTERS)
    assert model.config.activation == "gelu_tanh" and agrees(model, module(IDS))


def test_gemmas_rope_scaling_holds_beside_its_rope_parameters(tiny, tmp_path):
    folder = shutil.copytree(tiny("gemma"), tmp_path / "model")
    change_config(folder, rope_scaling={"rope_type": "linear", "factor": 3.0})
    theirs = AutoModelForCausalLM.from_pretrained(folder, dtype=torch.float32)
    assert agrees(load(folder), theirs(torch.tensor([IDS])).logits)
    assert load(folder).config.rotary != load(tiny("gemma")).config.rotary


def test_a_runs_folder_opens_among_its_other_files(tmp_path):
    for folder in ("out", "data/plays"):
        (tmp_path / folder).mkdir(parents=True)
    torch.save(nanogpts(module := Nano(vocabulary=70)), tmp_path / "out/ckpt.pt")
    (tmp_path / "out/model.bin").write_bytes((288).to_bytes(4, "little") * 9)  # llama2.c's export
    (tmp_path / "out/._ckpt.pt").write_bytes(b"\0\5\26\7")
    meta = {"stoi": {x: n for n, x in enumerate(CHARACTERS)}}
    (tmp_path / "data/plays/meta.pkl").write_bytes(pickle.dumps(meta))
    model, _ = finish(open_work(str(tmp_path / "out"), LoadOptions(), "cpu"))
    assert agrees(model, module(IDS)) and model.run("AB").ids == [33, 34]


def test_a_16_bit_module_that_casts_to_its_own_type_is_compared_in_float32(tiny):
    module = Rotating("book", 1e4).bfloat16()
    module.cos = module.cos.float()
    module.sin = module.sin.float()
    module.final_norm.register_forward_hook(lambda *seen: seen[2].to(torch.bfloat16))
    assert load(module, tokenizer=tiny("llama")).config.rotary.base == 1e4


def test_a_tokenizer_model_of_tiktokens_opens(tmp_path):
    pieces = [*(bytes([n]) for n in range(256)), b"th", b"the", b" the"]
    lines = (base64.b64encode(piece) + b" %d\n" % n for n, piece in enumerate(pieces))
    (path := tmp_path / "tokenizer.model").write_bytes(b"".join(lines))
    model = load(Rotating("book", 1e4, vocabulary=len(pieces) + 256), tokenizer=path)
    theirs = tiktoken.Encoding(
        "theirs",
        pat_str=ranks.PATTERN,
        mergeable_ranks={piece: n for n, piece in enumerate(pieces)},
        special_tokens={"<|eot_id|>": len(pieces) + 9},
    )
    text = "the 猫 the<|eot_id|>"
    assert model.run(text).ids == [len(pieces), *theirs.encode(text, allowed_special="all")]


def test_chapter_3s_wrapper_opens_with_an_output_layer():
    module = chapter3.Wrapper(3, 2, 2)
    module.out_proj = nn.Linear(4, 4)
    module.register_forward_hook(lambda own, _, output: own.out_proj(output))
    assert load(module).config.n_heads == load(module.state_dict()).config.n_heads == 2
