"""Opening a user's script, and the families that only `transformers` has."""

import json
import subprocess
import sys
from pathlib import Path

import pytest
import tiktoken
import torch

from headscope.models import HeadscopeError, load
from headscope.models.loading.vocabulary import read_tokenizer
from support import own_code, tiny

TOKENIZER = "tiny.tokenizer()._tokenizer"


def script(folder, body):
    return own_code.save_script(folder, f"from support import own_code, tiny\n{body}\n")


@pytest.mark.parametrize(
    "body",
    [
        f"def build(): return own_code.written(), {TOKENIZER}",
        f"build = own_code.written(), {TOKENIZER}",
        "build = own_code.written()\nif __name__ == '__main__': raise RuntimeError('training')",
        "import argparse\nargparse.ArgumentParser().parse_args()\nbuild = own_code.written",
    ],
)
def test_a_script_names_a_module_or_a_function_with_or_without_its_tokenizer(tmp_path, body):
    if TOKENIZER not in body:
        tiny.tokenizer().save(str(tmp_path / "tokenizer.json"))
    trace = load(script(tmp_path, body)).run("The cat")
    own = own_code.written()(torch.tensor([trace.ids]))[0, -1]
    assert trace.logits() == pytest.approx(own.numpy(), abs=1e-4)


def test_a_script_that_our_own_pass_can_run_gets_that(tmp_path):
    folder = tiny.save_variant("llama", tmp_path / "llama")
    body = f"import transformers as t\nbuild = t.LlamaForCausalLM.from_pretrained({str(folder)!r})"
    assert load(script(tmp_path, body)).config.shows_blocks


def test_the_files_beside_a_script_are_read_anew_and_leave_no_trace(tmp_path):
    body = (
        f"from my_sizes import N\nbuild = own_code.Written(n_ctx=N), {TOKENIZER}\n"
        "import os, torch\nos.chdir('..')\ntorch.set_default_dtype(torch.float64)"
    )
    path = list(sys.path)
    folder = Path.cwd()
    for n_ctx in (40, 50):
        (tmp_path / "my_sizes.py").write_text(f"N = {n_ctx}")
        assert load(script(tmp_path, body)).max_tokens == n_ctx
    assert "my_sizes" not in sys.modules and sys.path == path
    assert Path.cwd() == folder and torch.get_default_dtype() == torch.float32


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("def build():\n    return 1 / 0", r"mine\.py, line 3: ZeroDivisionError"),
        ("def build(:", r"mine\.py, line 2: SyntaxError"),
        ("raise SystemExit(2)", r"mine\.py, line 2: SystemExit"),
        ("import torch\ntorch.load('gone.pt')", r"mine\.py, line 3: FileNotFoundError"),
        ("import json\njson.loads('{')", r"mine\.py, line 3: JSONDecodeError"),
        ("model = 3", "nothing named build"),
        ("build = 3", "must give a torch module"),
    ],
)
def test_a_fault_in_a_script_is_named_with_its_line(tmp_path, body, message):
    with pytest.raises(HeadscopeError, match=message):
        load(script(tmp_path, body))


def test_a_script_with_no_name_is_not_run(tmp_path):
    own_code.save_script(tmp_path)
    with pytest.raises(HeadscopeError, match=r"as in mine\.py:build"):
        load(tmp_path / "mine.py")
    assert not (tmp_path / "ran").exists()


def test_a_tiktoken_encoding_is_a_tokenizer_that_can_be_saved(tmp_path):
    ranks = {bytes([n]): n for n in range(256)} | {b"at": 256}
    encoding = tiktoken.Encoding(
        "mine", pat_str=r" ?\w+|.", mergeable_ranks=ranks, special_tokens={"<|bos|>": 257}
    )
    model = load(own_code.written(), tokenizer=encoding, start_id=257)
    model.tokenizer.save(tmp_path)
    assert model.run("a cat").ids == [257, *encoding.encode("a cat")]
    assert read_tokenizer(tmp_path).encode_continuation("a cat") == encoding.encode("a cat")


def test_weights_that_cannot_be_read_point_to_a_script(tmp_path):
    torch.save(own_code.written().state_dict(), tmp_path / "mine.pt")
    torch.save(own_code.written(), tmp_path / "whole.pt")
    for name in ("mine.pt", "whole.pt"):
        with pytest.raises(HeadscopeError, match=r"file\.py:name"):
            load(tmp_path / name)


@pytest.mark.parametrize("family", ["phi", "llama", "never_heard_of"])
def test_code_beside_the_weights_is_never_run(tmp_path, family):
    own_code.save_family("phi", tmp_path)
    (tmp_path / "theirs.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w')")
    auto_map = {"AutoConfig": "theirs.Config", "AutoModelForCausalLM": "theirs.Model"}
    tiny.change_config(
        tmp_path, model_type=family, auto_map=auto_map, attn_implementation="someone/kernel"
    )
    if family == "phi":
        assert "That of transformers is used" in load(tmp_path).metadata.remark
    else:
        with pytest.raises(HeadscopeError, match="is never run"):
            load(tmp_path)
    assert not (tmp_path / "ran").exists()


def test_a_setting_that_our_pass_lacks_goes_to_transformers(tmp_path):
    tiny.save_variant("gpt2", tmp_path)
    tiny.change_config(tmp_path, scale_attn_by_inverse_layer_idx=True)
    config = load(tmp_path).config
    assert [config.scoring(n).divisor ** 2 for n in range(3)] == pytest.approx([8, 32, 72])


def test_other_tasks_and_missing_weights_are_refused(tmp_path):
    (tmp_path / "config.json").write_text(
        json.dumps({"model_type": "bert", "architectures": ["BertForMaskedLM"]})
    )
    (tmp_path / "model.safetensors").touch()
    with pytest.raises(HeadscopeError, match="not a causal language model"):
        load(tmp_path)
    own_code.save_family("phi", tmp_path)
    tiny.change_config(tmp_path, num_hidden_layers=4)
    with pytest.raises(HeadscopeError, match=r"lack model\.layers\.3"):
        load(tmp_path)


@pytest.mark.slow
def test_transformers_is_imported_only_when_it_is_needed(tmp_path):
    folder = tiny.save_variant("llama", tmp_path)
    code = (
        f"import sys; from headscope.models import load; load({str(folder)!r}).run('a cat')\n"
        "assert 'transformers' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", code], check=True)
