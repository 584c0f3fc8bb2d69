import random
import shutil

import pytest
import tokenizers
from transformers import AutoTokenizer, PreTrainedTokenizerFast

from headscope.models import load
from headscope.models.loading.catalog import CATALOG, cached_model, hub_repo
from headscope.models.loading.vocabulary import read_tokenizer
from headscope.models.tokenizers.bpe import Gpt2Tokenizer
from support.texts import CAT, MARKUP, awkward
from support.tiny import tokenizer


def labels(model, text):
    return list(model.tokenize(text, start_token=False).labels)


@pytest.mark.slow
@pytest.mark.parametrize("name", CATALOG)
def test_awkward_texts_get_the_ids_of_transformers_and_readable_labels(real, name):
    model = real(name)
    rng = random.Random(name)
    repo = CATALOG[name].repo
    if name.startswith("smollm2"):
        # AutoTokenizer rebuilds this one as GPT-2's, and so drops its rule that splits digits.
        file = cached_model(hub_repo(name)) / "tokenizer.json"
        theirs = PreTrainedTokenizerFast(tokenizer_file=str(file))
    else:
        theirs = AutoTokenizer.from_pretrained(repo)
    for _ in range(1500):
        text = awkward(rng)
        tokens = model.tokenize(text, start_token=False)
        assert list(tokens.ids) == theirs.encode(text, add_special_tokens=False), text
        for label in tokens.labels:
            assert label.strip() and label.isprintable(), text
            assert "\ufffd" not in label and "Ġ" not in label


@pytest.mark.slow
def test_only_gpt2s_vocabulary_goes_to_tiktoken(real):
    found = [name for name in CATALOG if isinstance(real(name).tokenizer, Gpt2Tokenizer)]
    assert found == ["gpt2", "distilgpt2"]


def test_every_token_is_found_again_by_its_anchor(gpt2):
    rng = random.Random(0)
    for _ in range(300):
        tokens = gpt2.tokenize(awkward(rng), start_token=True)
        assert [tokens.find(tokens.anchor(n)) for n in range(len(tokens))] == [*range(len(tokens))]


def test_a_split_character_shows_with_its_piece_number(gpt2):
    chinese = labels(gpt2, "猫坐在垫子上")
    assert len(chinese) == 13
    assert chinese[:3] + chinese[6:8] == ["猫 1/3", "猫 2/3", "猫 3/3", "在 1/2", "在 2/2"]
    assert labels(gpt2, "🙂 cat") == ["🙂 1/2", "🙂 2/2", "·cat"]


def test_a_character_cut_by_the_token_limit_keeps_its_label(gpt2):
    tokens = gpt2.tokenize(" a" * 1022 + "猫", start_token=True)
    assert (tokens.labels[-1], tokens.n_truncated, tokens.fitting) == ("猫 1/…", 2, None)


def test_blanks_are_kept_and_told_apart(gpt2):
    assert "".join(labels(gpt2, "a\n\nb\t c  ")) == "a↵↵b⇥·c··"
    assert "".join(labels(gpt2, MARKUP)) == MARKUP.replace(" ", "·")


def test_a_typed_end_of_text_is_the_special_token(gpt2):
    assert gpt2.run("one<|endoftext|>two").ids == [50256, 505, 50256, 11545]


@pytest.mark.slow
def test_every_id_has_a_label_also_in_a_padded_vocabulary(real):
    model = real("pythia-70m")
    every = [model.tokenizer.label(token) for token in range(model.config.vocab_size)]
    assert all(label and label.isprintable() and "\ufffd" not in label for label in every)
    assert every[-1] == "⟨unused 50303⟩"


def test_vocab_and_merges_serve_in_place_of_tokenizer_json(tiny, tmp_path):
    folder = shutil.copytree(tiny("gpt2"), tmp_path / "model")
    (folder / "tokenizer.json").unlink()
    tokenizer().save_model(str(folder))
    text = CAT + "<|endoftext|>猫"
    assert load(folder).run(text).ids == load(tiny("gpt2")).run(text).ids


def test_sentencepiece_style_tokens_are_labelled_too(tmp_path):
    words = ["<unk>", "▁", "a", "▁a", *(f"<0x{byte:02X}>" for byte in range(256))]
    vocabulary = {word: n for n, word in enumerate(words)}
    made = tokenizers.Tokenizer(tokenizers.models.BPE(vocabulary, [("▁", "a")], byte_fallback=True))
    made.pre_tokenizer = tokenizers.pre_tokenizers.Metaspace()
    made.save(str(tmp_path / "tokenizer.json"))
    tokens = read_tokenizer(tmp_path).tokenize("a aé", None, 99)
    assert tokens.labels == ("·a", "·a", "é 1/2", "é 2/2")
