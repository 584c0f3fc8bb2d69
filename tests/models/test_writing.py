import json
import random
import shutil
from contextlib import ExitStack

import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose
from transformers import AutoTokenizer, PreTrainedTokenizerFast

from headscope.models import HeadscopeError, load
from headscope.models.analysis.whole_text.losses import LossCache
from headscope.models.formats import native
from headscope.models.loading.catalog import CATALOG
from headscope.models.runs.generation import Sampler, complete_character
from headscope.models.tokenizers.kept_tokens import incomplete_character, with_continuation
from headscope.models.work import finish
from support.oracle import gaps, oracle, projections, run
from support.texts import CAT, DRINK, awkward
from support.tiny import FAMILIES, change_config

DAYS = "Monday, Tuesday, Wednesday, Thursday,"
CHAT = "smollm2-135m-instruct"


def their_greedy(theirs, ids, count, zeroed=()):
    def zero(head, module, inputs):
        inputs[0].unflatten(-1, (theirs.config.num_attention_heads, -1))[:, :, head] = 0

    with ExitStack() as hooks:
        for layer, head in zeroed:
            hook = lambda *x, head=head: zero(head, *x)  # noqa: E731
            hooks.enter_context(projections(theirs)[layer].register_forward_pre_hook(hook))
        ids = torch.tensor([ids])
        options = {"attention_mask": torch.ones_like(ids), "do_sample": False}
        return theirs.generate(ids, max_new_tokens=count, **options)[0].tolist()


@pytest.mark.parametrize("name", FAMILIES)
@pytest.mark.parametrize("zeroed", [[], [(0, 1), (2, 3)]])
def test_greedy_ids_are_those_of_transformers(tiny, name, zeroed):
    model = load(tiny(name))
    trace = model.generate(CAT, 40, masks=dict.fromkeys(zeroed, "zero"))
    assert trace.ids == their_greedy(oracle(tiny(name)), model.run(CAT).ids, 40, zeroed)
    assert max(gaps(trace, run(oracle(tiny(name)), trace.ids, dict.fromkeys(zeroed, 0)))) < 1e-4


@pytest.mark.parametrize("mode", ["mean", "rule"])
def test_each_token_is_the_favourite_of_a_fresh_masked_run(tiny, mode):
    model = load(tiny("llama"))
    masks = {(0, 1): mode, (1, 0): mode}
    ids = model.generate(CAT, 10, masks=masks).ids
    given = len(model.run(CAT).ids)
    fresh = model.run(ids, masks=masks)
    assert [fresh.logits(n).argmax() for n in range(given - 1, len(ids) - 1)] == ids[given:]


def test_gpt2_stutters_without_one_head_and_not_without_its_neighbour(gpt2):
    def written(*heads):
        return gpt2.generate(DAYS, 8, masks=dict.fromkeys(heads, "zero")).tokens.text[len(DAYS) :]

    assert written() == written((0, 11)) == " Friday, Saturday, Sunday, Monday,"
    assert written((0, 10)) == " Thursday," * 4


def test_writing_stops_at_an_end_token_and_at_the_context(tiny, tmp_path):
    model = load(tiny("gpt2"))
    assert len(model.generate(list(range(1, 196)), 50).ids) == 200
    given = model.run(CAT).ids
    assert model.generate(CAT, 0).ids == given
    new = model.generate(CAT, 12).ids[len(given) :]
    folder = shutil.copytree(tiny("gpt2"), tmp_path / "model")
    end = new[-1]
    (folder / "generation_config.json").write_text(json.dumps({"eos_token_id": [3, end]}))
    assert load(folder).generate(CAT, 50).ids == given + new[: new.index(end) + 1]
    (folder / "generation_config.json").write_text("damaged")
    change_config(folder, eos_token_id=end)
    assert load(folder).generate(CAT, 50).ids == given + new[: new.index(end) + 1]


def test_sampling_follows_the_seed_and_the_probabilities(tiny):
    model = load(tiny("neox"))
    state = torch.get_rng_state()
    a, b, c, d, e = (
        model.generate(CAT, 12, temperature=1, seed=x).ids for x in (1, 1, 2, None, None)
    )
    assert a == b != c and d != e and torch.equal(state, torch.get_rng_state())
    sampler = Sampler(2.0, 0)
    logits = torch.tensor([0.0, 1.0, 3.0])
    shares = np.bincount([sampler.choose(logits) for _ in range(5000)]) / 5000
    assert_allclose(shares, (logits / 2).softmax(0), atol=0.02)


@pytest.mark.parametrize(
    ("call", "says"),
    [
        (lambda m: m.generate(CAT, -1), "count"),
        (lambda m: m.generate(CAT, 1.5), "count"),
        (lambda m: m.generate(CAT, 1, temperature=float("nan")), "temperature"),
        (lambda m: m.generate(CAT, 1, temperature=1, seed="a"), "seed"),
        (lambda m: m.generate("", 1, start_token=False), "no tokens"),
        (lambda m: m.run([1, 10**6]), "no token 1000000"),
        (lambda m: m.run([-1]), "no token -1"),
        (lambda m: m.run([1.0]), "token ids"),
        (lambda m: m.run([[1, 2]]), "token ids"),
        (lambda m: m.run([1] * 33), "takes 32"),
        (lambda m: m.chat_text([{"role": "user", "content": "a"}]), "no chat template"),
    ],
)
def test_bad_arguments_are_refused(call, says):
    with pytest.raises(HeadscopeError, match=says):
        call(load("toy"))


def test_ids_are_run_exactly_as_given(gpt2):
    ids = [464, 886, 13, 198, 198]  # a fresh split makes one token of the two newlines
    for given in (ids, np.array(ids), torch.tensor(ids)):
        assert gpt2.run(given).ids == ids != gpt2.run("The end.\n\n", start_token=False).ids
    assert gaps(gpt2.run(ids), run(oracle("gpt2"), ids))[1] < 2e-3
    assert gpt2.run(gpt2.run(f"{CAT} 猫").ids).labels == gpt2.run(f"{CAT} 猫").labels


@pytest.mark.slow
@pytest.mark.parametrize("name", ["gpt2", "pythia-70m", "smollm2-135m", "toy"])
def test_any_ids_after_any_start_of_any_text_come_back_from_the_text(real, name):
    model = real(name)
    rng = random.Random(name)
    for _ in range(300):
        tokens = model.tokenize(awkward(rng, 4), True)
        for _ in range(2):
            count = rng.randint(1, min(len(tokens), 26))
            new = [
                rng.randrange(
                    rng.choice([min(300, model.config.vocab_size), model.config.vocab_size])
                )
                for _ in range(3)
            ]
            wanted = (*tokens.ids[:count], *new)
            made = with_continuation(model.tokenizer, tokens, count, new)
            tokens = model.tokenize(made.text, True, made.kept)
            assert tokens.ids == made.ids == wanted, made
            assert len(made.labels) == len(made.spans) == len(wanted) and all(made.labels)


@pytest.mark.slow
def test_tokens_kept_for_another_model_are_plain_text(real):
    kept = real("gpt2").generate(DAYS, 4).tokens
    other = real("pythia-70m")
    assert other.tokenize(kept.text, True, kept.kept) == other.tokenize(kept.text, True)


def test_a_part_of_a_character_is_carried_on_to_the_whole(gpt2):
    ids = gpt2.run("猫坐在垫子上，猫坐在垫子上，猫").ids
    assert incomplete_character(gpt2.tokenizer, ids[:-2])
    assert finish(complete_character(gpt2.run(ids[:-2]))).ids == tuple(ids)
    assert finish(complete_character(gpt2.run(ids))) is None


def test_a_reader_scores_only_what_changed(tiny, monkeypatch):
    model = load(tiny("llama"))
    reader = LossCache()
    rows = []
    unembed = model.transformer.unembed
    monkeypatch.setattr(model.transformer, "unembed", lambda x: rows.append(len(x)) or unembed(x))
    ids = model.run(DRINK * 3).ids
    steps = [(ids, {}, len(ids) - 1), ([*ids, 5], {}, 1), ([*ids, 6, 7], {}, 2), (ids[:9], {}, 0)]
    for given, masks, scored in [*steps, (ids[:9], {(0, 0): "zero"}, 8)]:
        rows.clear()
        reading = finish(reader.read(model.run(given, masks=masks)))
        logs = (
            run(oracle(tiny("llama")), given, dict.fromkeys(masks, 0)).logits[0, :-1].log_softmax(1)
        )
        assert sum(rows) == scored
        assert_allclose(reading.losses, -logs[range(len(logs)), given[1:]], atol=1e-4)
        assert reading.top_ids.tolist() == logs.argmax(1).tolist()
        assert_allclose(reading.top_probs, logs.amax(1).exp(), atol=1e-4)


@pytest.mark.slow
def test_a_chat_is_that_of_transformers_with_one_start_token(real):
    model = real(CHAT)
    theirs = AutoTokenizer.from_pretrained(CATALOG[CHAT].repo)
    question = [{"role": "user", "content": "What is the capital of France? {{ 1 + 1 }}"}]
    longer = [
        {"role": "system", "content": "Be brief."},
        *question,
        {"role": "assistant", "content": "猫"},
    ]
    for messages, how in ((longer, "continue_final_message"), (question, "add_generation_prompt")):
        expected = theirs.apply_chat_template(messages, tokenize=False, **{how: True})
        assert model.chat_text(messages) == expected
    ids = model.run(
        text := model.chat_text([{"role": "user", "content": "What is the capital of France?"}])
    ).ids
    assert ids == theirs.encode(text, add_special_tokens=False)
    answer = model.generate(text, 30)
    assert answer.ids == their_greedy(oracle(CHAT), ids, 30)
    assert answer.tokens.text.endswith("Paris.<|im_end|>")


def with_template(folder, template):
    (folder / "chat_template.jinja").write_text(template)
    (folder / "tokenizer_config.json").write_text('{"bos_token": {"content": "<|endoftext|>"}}')
    return load(folder)


def test_a_template_has_the_names_that_transformers_gives_it(tiny, tmp_path):
    template = """{{ bos_token }}{% for m in messages %}
      {% if loop.index > 2 %}{% break %}{% endif %}
      {% generation %}{{ m | tojson }}{% endgeneration %}
    {% endfor %}{{ tools is none }} {{ strftime_now("%Y") }}
    {% if add_generation_prompt %}A:{% endif %}"""
    model = with_template(folder := shutil.copytree(tiny("gpt2"), tmp_path / "model"), template)
    theirs = PreTrainedTokenizerFast(
        tokenizer_file=str(folder / "tokenizer.json"),
        bos_token="<|endoftext|>",
        chat_template=template,
    )
    messages = [{"role": "user", "content": "<é>"}] * 3
    expected = theirs.apply_chat_template(messages, tokenize=False, add_generation_prompt=True)
    assert (
        model.chat_text(messages) == load(folder, tokenizer=theirs).chat_text(messages) == expected
    )
    native.write(model, tmp_path)
    assert load(tmp_path).chat_text(messages) == expected
    assert load(tmp_path).metadata.eos_ids == (0,)
    for bad in ([], "a", [{"role": "user"}], [{"role": "user", "content": 3}]):
        with pytest.raises(HeadscopeError, match="a list"):
            model.chat_text(bad)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("template", "says"),
    [
        (
            "{% for a in range(99999) %}{% for b in range(99999) %}{% endfor %}{% endfor %}",
            "not finish",
        ),
        ("{{ 9 ** (9 ** 99) }}", "not finish|failed"),
        ("{% for a in range(99999) %}{{ 'a' * 999 }}{% endfor %}", "1 MB"),
        ("{{ 'a' * 10 ** 10 }}", "failed"),
        ("{% macro f() %}{{ f() }}{% endmacro %}{{ f() }}", "recursion"),
        ("{{ messages.__class__.__mro__ }}", "unsafe"),
        ("{{ raise_exception('Roles must alternate') }}", "Roles must alternate"),
        ("{% if %}", "failed"),
    ],
)
def test_a_template_that_loops_or_fails_is_refused(tiny, tmp_path, template, says):
    model = with_template(shutil.copytree(tiny("gpt2"), tmp_path / "model"), template)
    with pytest.raises(HeadscopeError, match=says):
        model.chat_text([{"role": "user", "content": "a"}])
