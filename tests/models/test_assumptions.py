"""What a model's files do not say is measured or asked, and what they say is obeyed."""

import json
import shutil
from functools import cache

import pytest
import torch
import transformers
from tokenizers import AddedToken, Tokenizer, decoders, normalizers
from tokenizers.models import BPE
from torch.nn import functional

from headscope.models import HeadscopeError, HeadscopeWarning, load
from headscope.models.rules.passages import reference_text
from support import checkpoints
from support.checkpoints import CONTEXT, Book, Nano
from support.oracle import oracle
from support.tiny import VOCABULARY, tokenizer

TEMPLATE = (
    "{% for m in messages %}[{{ m.role }}] {{ m.content FILTER }}{{ eos_token }}{% endfor %}"
    "{% if add_generation_prompt %}[assistant] {% endif %}"
)


def as_nanogpt(name):
    """A real model's weights as a bare state dict in nanoGPT's layout."""
    transposed = ("c_attn.weight", "c_proj.weight", "c_fc.weight")
    return {k: v.T if k.endswith(transposed) else v for k, v in oracle(name).state_dict().items()}


@pytest.mark.slow
def test_the_head_count_of_a_trained_model_is_measured(real):
    with pytest.warns(HeadscopeWarning, match="12 heads of width 64, which predict"):
        model = load(as_nanogpt("distilgpt2"), activation="gelu_tanh")
    assert model.run("The cat").logits() == pytest.approx(
        real("distilgpt2").run("The cat").logits(), abs=1e-3
    )


@pytest.mark.slow
@pytest.mark.parametrize("module", [Book(width=128, heads=4), Book(), Nano(64, 1), Nano(24, 3)])
def test_a_head_count_that_cannot_be_measured_is_asked_for(module):
    with pytest.raises(HeadscopeError, match="--n-heads"):
        load(module.state_dict())


def test_a_module_that_does_not_name_its_head_count_is_read_by_its_logits():
    class Quiet(Book):
        heads = property(lambda _: torch.tensor(8), lambda *_: None)

    assert load(Quiet(width=32)).config.n_heads == 8


def windowed(window):
    def attend(q, k, v, heads):
        q, k, v = (x.view(len(x), heads, -1).transpose(0, 1) for x in (q, k, v))
        seen = torch.ones(q.shape[1], q.shape[1]).tril().triu(1 - window).bool()
        return functional.scaled_dot_product_attention(q, k, v, seen).transpose(0, 1).flatten(1)

    return attend


@cache
def trained(window):
    """The book's model after a few hundred steps, on the text that the trials read."""
    module = Book(width=32, vocabulary=VOCABULARY).requires_grad_()
    for each in module.parameters():
        each.data *= 0.3 if each.ndim > 1 else 1
    ids = torch.tensor(tokenizer().encode(reference_text()[:3000]).ids)
    optimizer = torch.optim.AdamW(module.parameters(), 5e-3)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(checkpoints, "attend", windowed(window))
        for starts in torch.randint(len(ids) - CONTEXT - 1, (200, 4)).tolist():
            rows = [ids[n : n + CONTEXT + 1] for n in starts]
            sum(functional.cross_entropy(module(x[:-1]), x[1:]) for x in rows).backward()
            optimizer.step()
            optimizer.zero_grad()
    return module.requires_grad_(False)


@pytest.mark.slow
def test_a_sliding_window_is_noticed_and_asked_for(tiny, monkeypatch):
    options = {"n_heads": 2, "tokenizer": tiny("gpt2")}
    assert not load(trained(CONTEXT).state_dict(), **options).config.windows
    with pytest.raises(HeadscopeError, match=r"sliding window.*--window"):
        load(trained(2).state_dict(), **options)
    monkeypatch.setattr(checkpoints, "attend", windowed(2))
    ids = list(range(20))
    recorded = {"model": trained(2).state_dict(), "cfg": {"sliding_window_size": 2}}
    for model in (load(trained(2).state_dict(), window=2, **options), load(recorded, **options)):
        assert model.run(ids).logits() == pytest.approx(trained(2)(ids)[-1].numpy(), abs=1e-4)


def test_windows_may_differ_by_layer_and_a_config_is_obeyed(tiny):
    state = Book().state_dict()
    assert load(state, n_heads=2, window=[4, 0]).config.windows == (4, None)
    recorded = {"model": state, "cfg": {"sliding_window_size": 4, "sliding_window_stride": 1}}
    assert load(recorded, n_heads=2).config.windows == (4, None)
    for source, window in ((tiny("llama"), 4), (state, -1), (state, "four")):
        with pytest.raises(HeadscopeError, match="window"):
            load(source, n_heads=4, window=window)


def test_a_start_token_that_the_files_disagree_about_is_stated(tiny, tmp_path):
    folder = shutil.copytree(tiny("llama"), tmp_path / "model")
    own = transformers.PreTrainedTokenizerFast(tokenizer_file=str(folder / "tokenizer.json"))
    own.add_special_tokens({"bos_token": "<bos>"})
    own.save_pretrained(folder)
    with pytest.warns(HeadscopeWarning, match=rf"disagree.*\(id 0\).*<bos> \(id {VOCABULARY}\)"):
        load(folder)
    assert not load(folder, start_id=VOCABULARY).metadata.assumed


def test_a_module_stops_at_the_end_token_of_its_generation_config(tiny):
    module = transformers.AutoModelForCausalLM.from_pretrained(tiny("llama"))
    second = load(module).generate("the", 5).ids[3]
    module.generation_config.eos_token_id = [0, second]
    expected = module.generate(torch.tensor([load(module).run("the").ids]), max_new_tokens=5)
    assert load(module).generate("the", 5).ids == expected[0].tolist() and expected.shape[1] < 7


@pytest.mark.parametrize("trims", ["", "| trim"])
def test_a_chat_has_the_text_and_the_ids_that_transformers_gives(tiny, tmp_path, trims):
    folder = shutil.copytree(tiny("llama"), tmp_path / "model")
    options = {"chat_template": TEMPLATE.replace("FILTER", trims)}
    (folder / "tokenizer_config.json").write_text(json.dumps(options))
    (folder / "special_tokens_map.json").write_text('{"eos_token": {"content": "<|endoftext|>"}}')
    model = load(folder)
    theirs = transformers.PreTrainedTokenizerFast.from_pretrained(folder)
    asked = [{"role": "user", "content": "Hello"}]
    for messages, how in [
        (asked, "add_generation_prompt"),
        ([*asked, {"role": "assistant", "content": "The answer is "}], "continue_final_message"),
    ]:
        text = model.chat_text(messages)
        assert text == theirs.apply_chat_template(messages, tokenize=False, **{how: True})
        assert model.run(text).ids == theirs.apply_chat_template(messages, **{how: True}).input_ids
        assert "<|endoftext|>" in text and not model.run(text + "so").tokens.has_start


def test_added_tokens_for_runs_of_spaces_are_spaces(tiny, tmp_path):
    made = Tokenizer(BPE({"a": 0, "▁": 1}, []))
    made.normalizer = normalizers.Replace(" ", "▁")
    made.decoder = decoders.Replace("▁", " ")
    made.add_tokens([AddedToken("▁▁▁▁", normalized=False)])
    made.save(str(path := tmp_path / "tokenizer.json"))
    trace = load(tiny("gemma"), tokenizer=path, start_id=5).run([0, 2, 0])
    assert (trace.text, trace.labels[1]) == (made.decode([0, 2, 0]), "····")
