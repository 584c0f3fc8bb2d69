"""A link in words: the medians against transformers, and what is said of them."""

import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose

from headscope.models import HeadscopeError, describe_link, load
from headscope.models.analysis.one_head.preference import Selectivity, WordPreference
from headscope.models.analysis.one_head.swaps import Swap, swap_work
from headscope.models.analysis.one_head.vectors import link_effect
from headscope.models.analysis.one_head.word_list import word_list
from headscope.models.rules.lexicon import flag
from headscope.models.tokenizers.kept_tokens import with_token
from headscope.models.work import finish
from support.oracle import oracle, projections, run
from support.texts import CAT, DRINK
from support.tiny import FAMILIES

NAMED = "article,preposition,noun,plural,verb,past verb,adjective,adverb,name,number"


def taste(trace, head, query, key, place):
    words = word_list(trace.model)
    weights = finish(swap_work(Swap(trace, head, place, query), words.ids)).weights[:, key]
    return WordPreference.of(words.kinds, words.ids, weights, trace.attention(head)[query, key])


def check_medians(trace, source, head, query, key, replace=None):
    link = describe_link(trace, head, query, key)
    for kind, words in link.words.items():
        for place, medians in ((key, link.looks_for), (query, link.found_by)):
            ids = np.array([trace.ids[: query + 1]] * len(words))
            ids[:, place] = words
            weights = run(oracle(source), ids, replace).attentions[head[0]][:, head[1], query, key]
            assert medians[kind] == pytest.approx(np.median(weights), abs=2e-4), kind


@pytest.mark.slow
def test_every_bar_of_the_first_screen_is_the_median_of_runs_in_transformers(gpt2):
    check_medians(gpt2.run(CAT), "gpt2", (3, 2), 3, 1)


@pytest.mark.parametrize("name", FAMILIES)
def test_so_is_every_bar_in_every_family_under_a_mask(tiny, name):
    trace = load(tiny(name)).run(DRINK, masks={(0, 1): "zero"})
    check_medians(trace, tiny(name), (2, 3), 9, 7, {(0, 1): 0.0})


def test_masks_at_a_token_and_on_a_link_hold_in_the_reruns(gpt2):
    masks = {(1, 0, 2): -1, (3, 2, 3, 2): 0.5, (2, 2): "rule", ("mlp 1", 3): "zero"}
    trace = gpt2.run(CAT, masks=masks)
    link = describe_link(trace, (3, 2), 3, 1)
    texts = [[trace.ids[0], word, *trace.ids[2:]] for word in link.words["article"]]
    weights = [gpt2.run(ids, masks=masks).attention((3, 2))[3, 1] for ids in texts]
    assert link.looks_for["article"] == pytest.approx(np.median(weights), abs=2e-4)


@pytest.mark.parametrize("name", ["gpt2", "pythia-70m", "smollm2-135m"])
def test_each_named_kind_has_eight_words(real, name):
    kinds = word_list(real(name)).kinds
    assert [len(kinds[kind]) for kind in NAMED.split(",")] == [8] * 10


@pytest.mark.parametrize(
    ("text", "head", "query", "key", "looks_for", "found_by"),
    [
        (CAT, (3, 2), 3, 1, {"article"}, {"plural", "noun"}),
        (CAT, (4, 3), 4, 3, {"name", "noun"}, {"past verb"}),
        (DRINK, (9, 9), 14, 2, {"name"}, Selectivity.HARDLY_ANY),
        (CAT, (4, 11), 4, 3, Selectivity.ANY, Selectivity.ANY),
    ],
)
def test_the_known_links(gpt2, text, head, query, key, looks_for, found_by):
    for place, expected in ((key, looks_for), (query, found_by)):
        found = taste(gpt2.run(text), head, query, key, place)
        if isinstance(expected, Selectivity):
            assert found.verdict is expected
        else:
            assert found.verdict is Selectivity.KINDS and expected <= set(found.favourites)


@pytest.mark.slow
def test_the_previous_token_head_is_never_said_to_want_a_kind(gpt2):
    for text in (CAT, DRINK, "the the the the", "Monday, Tuesday, Wednesday,"):
        trace = gpt2.run(text)
        for query in range(2, len(trace.ids)):
            for place in (query - 1, query):
                assert (
                    taste(trace, (4, 11), query, query - 1, place).verdict is not Selectivity.KINDS
                )


def test_kinds_that_are_shuffled_are_seldom_named(gpt2):
    found = taste(gpt2.run(CAT), (3, 2), 3, 1, 1)
    rng = np.random.default_rng(0)
    ids = word_list(gpt2).ids
    shuffled = (
        WordPreference.of(found.words, ids, rng.permutation(found.every_weight)) for _ in range(200)
    )
    assert np.mean([each.verdict is Selectivity.KINDS for each in shuffled]) <= 0.05


def test_what_a_link_writes_is_its_weighted_value_through_the_frozen_norm(gpt2):
    trace = gpt2.run(DRINK)
    model = oracle("gpt2")
    streams = []
    with model.transformer.ln_f.register_forward_pre_hook(lambda _, x: streams.append(x[0][0, -1])):
        real = run(model, trace.ids)
    block = model.transformer.h[9]
    value = block.attn.c_attn(block.ln_1(real.hidden_states[9][0, 2])).view(3, 12, 64)[2, 9]
    written = real.attentions[9][0, 9, -1, 2] * value @ projections(model)[9].weight[576:640]
    normed = (written - written.mean()) / (streams[0].var(correction=0) + 1e-5).sqrt()
    without = (real.logits[0, -1] - model.lm_head(normed * model.transformer.ln_f.weight)).softmax(
        0
    )
    label, *chances = finish(link_effect(trace, (9, 9), 14, 2)).changes[0]
    assert label == "·Mary"
    assert_allclose(chances, [without[5335], real.logits[0, -1].softmax(0)[5335]], atol=1e-3)


def test_kinds_are_read_from_the_embeddings_of_words_that_are_not_listed(gpt2):
    unseen = {
        "noun": "cat river bottles",
        "verb": "threw drove choose",
        "name": "Susan Kevin Linda",
    }
    for kind, words in unseen.items():
        described = gpt2.lexicon.describe(gpt2.tokenizer.encode_continuation(f" {words}"))
        assert [bool(torch.all(flag(described, x))) for x in unseen] == [x == kind for x in unseen]


@pytest.mark.parametrize("text", [CAT, "Mr Dursley is", "a\n b 猫 c"])
def test_a_token_that_is_put_in_a_text_changes_no_other(gpt2, text):
    tokens = gpt2.tokenize(text, True)
    word = gpt2.tokenizer.encode_continuation(" dog")[0]
    fitted = 0
    for place in range(len(tokens)):
        if changed := with_token(gpt2.tokenizer, tokens, place, word):
            ids = gpt2.tokenize(changed.text, True, changed.kept).ids
            assert ids == (*tokens.ids[:place], word, *tokens.ids[place + 1 :])
            fitted += 1
    assert fitted == sum("/" not in label for label in tokens.labels[1:])


def test_mistakes_say_what_to_do(gpt2):
    trace = gpt2.run(CAT)
    for arguments, message in (
        ((trace, (3, 2), 1, 3), "cannot see token 3. Choose a key from 0 to 1"),
        ((trace, (3, 2), 9, 1), "no token 9"),
        ((trace, (30, 2), 3, 1), "30"),
        ((gpt2, (3, 2), 3, 1), "model.run"),
    ):
        with pytest.raises(HeadscopeError, match=message):
            describe_link(*arguments)
