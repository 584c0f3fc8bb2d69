"""A link's table of words: its numbers against transformers, and what is said of them."""

import random

import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose

from headscope.models import HeadscopeError, answer_chance, describe_link, load
from headscope.models.analysis.one_head import swaps
from headscope.models.analysis.one_head.link_writes import find_readers
from headscope.models.analysis.one_head.swaps import Swap
from headscope.models.analysis.one_head.tried_words import (
    Selectivity,
    TriedWords,
    judge,
    outstanding,
)
from headscope.models.analysis.one_head.vocabulary import vocabulary_of
from headscope.models.analysis.one_head.word_list import kind_of, word_list
from headscope.models.analysis.one_head.word_search import search_words
from headscope.models.rules.lexicon import flag
from headscope.models.tokenizers.kept_tokens import with_word
from headscope.models.work import finish
from support.oracle import oracle, projections, run, run_masked
from support.texts import CAT, DRINK
from support.tiny import FAMILIES

NAMED = "article,preposition,noun,plural,verb,past verb,adjective,adverb,name,number"
MADRID = "Anna grew up in Madrid, so she speaks fluent"
KNOWN = [  # a text, its link, a typical weight, and for some words a weight and what is written
    (
        MADRID,
        (11, 2, 10, 5),
        0.04,
        {
            " Madrid": (0.328, " Spanish", 0.708, 0.875),
            " India": (0.599, " Hindi", 0.072, 0.236),
            " Greece": (0.57, " Greek", 0.033, 0.63),
            " Tokyo": (0.417, " Japanese", 0.301, 0.669),
        },
    ),
    (
        "Monday, Tuesday, Wednesday,",
        (9, 1, 6, 5),
        0.06,
        {" Jan": (0.9, " Feb", 0.335, 0.636), " Friday": (0.75, " Saturday", 0.49, 0.764)},
    ),
    (
        "You can either stay here",
        (8, 5, 5, 3),
        0.12,
        {" either": (0.61, " or", 0.254, 0.388), " neither": (0.7, " nor", 0.785, 0.863)},
    ),
]


def searched(trace, head, query, key, place=None):
    return finish(search_words(Swap(trace, head, query, key, key if place is None else place)))


def weights_in_transformers(source, trace, head, query, key, words, place=None):
    ids = np.array([trace.ids[: query + 1]] * len(words))
    ids[:, key if place is None else place] = words
    theirs = oracle(source).base_model(torch.from_numpy(ids), output_attentions=True)
    return theirs.attentions[head[0]][:, head[1], query, key].numpy()


@pytest.mark.parametrize(("text", "site", "typical", "rows"), KNOWN, ids=["11.2", "9.1", "8.5"])
def test_the_known_tables(gpt2, text, site, typical, rows):
    link = describe_link(gpt2.run(text), site[:2], *site[2:])
    assert len(link.best) > 2 and 150 < len(link.tried) < 270
    assert link.typical == pytest.approx(typical, abs=0.03)
    for word, (weight, written, *chances) in rows.items():
        token, *found = link.writes(word)
        assert gpt2.tokenizer.text_of(token) == written
        assert_allclose([link.weight(word), *found], [weight, *chances], atol=0.006)
    assert min(map(link.tried.get, link.best)) > 3 * typical


@pytest.mark.parametrize("name", FAMILIES)
@pytest.mark.parametrize("place", ["key", "query"])
def test_every_number_is_that_of_transformers_under_masks(tiny, name, place, monkeypatch):
    monkeypatch.setattr(swaps, "MAX_BLOCK_TOKENS", 60 if place == "query" else 3)  # in chunks
    model = load(tiny(name))
    masks = {(0, 1): "zero", (1, 0, 7): -1.0, (1, 2, 9, 8): 0.4, ("mlp 0", 8): "mean"}
    trace = model.run(DRINK, masks=masks)
    link = describe_link(trace, (1, 3), 9, 6, place=place)
    means = finish(model.means.work())
    for word in random.Random(0).sample(list(link.tried), 3):
        ids = trace.ids[:10]
        ids[6 if place == "key" else 9] = word
        plain, muted = (
            run_masked(oracle(tiny(name)), ids, masks | more, means)
            for more in ({}, {(1, 3, 9, 6): "mean"})
        )
        assert link.tried[word] == pytest.approx(float(plain.attentions[1][0, 3, 9, 6]), abs=1e-4)
        without, chances = (each.logits[0, 9].softmax(0) for each in (muted, plain))
        token, *found = link.writes(word)
        assert_allclose(found, [without[token], chances[token]], atol=1e-5)
        assert found[1] - found[0] == pytest.approx(float((chances - without).max()), abs=1e-5)


def test_a_word_of_several_tokens_is_read_at_its_last_and_masks_keep_their_tokens(gpt2):
    masks = {(9, 8, 10): "zero", (4, 11, 3, 2): 0.2}
    link = describe_link(gpt2.run(MADRID, masks=masks), (11, 2), 10, 5)
    longer = gpt2.run(MADRID.replace("Madrid", "Reykjavik"))
    last = len(longer.ids) - 1
    longer = gpt2.run(longer.ids, masks={(9, 8, last): "zero", (4, 11, 3, 2): 0.2})
    assert last > 11
    weight = longer.attention((11, 2))[last, last - 5]
    assert link.weight(" Reykjavik") == pytest.approx(weight, abs=1e-4)
    token, _, chance = link.writes(" Reykjavik")
    assert chance == pytest.approx(answer_chance(longer, token), abs=1e-4)


def test_later_heads_reuse_the_survey_and_find_what_they_would_alone(tiny, monkeypatch):
    n_run = []
    batch = swaps.SwappedBatch.of
    monkeypatch.setattr(swaps.SwappedBatch, "of", lambda *x: n_run.append(len(x[1])) or batch(*x))
    trace = load(tiny("llama")).run(DRINK)
    for head, is_cheap in (((1, 0), False), ((1, 3), True), ((0, 2), True), ((2, 1), False)):
        n_run.clear()
        tried = describe_link(trace, head, 9, 6).tried
        assert (sum(n_run) < 0.4 * len(tried)) == is_cheap
        alone = describe_link(load(tiny("llama")).run(DRINK), head, 9, 6).tried
        assert tried == pytest.approx(alone, abs=1e-5)


@pytest.mark.slow
@pytest.mark.parametrize("name", ["gpt2", "smollm2-135m"])
def test_named_words_beat_nine_in_ten_random_ones(real, name):
    """benchmarks/link_tables.py has thirty links of each."""
    rng = random.Random(0)
    trace = real(name).run("Omar lent Julia his bicycle because hers had a flat tyre.")
    strong = [
        (head, query, key)
        for head in trace.model.config.all_heads
        for query, key in np.argwhere(trace.attention(head) >= 0.3).tolist()
        if 0 < key < query
    ]
    n_named = 0
    for link in rng.sample(strong, 4):
        if best := describe_link(trace, *link).best:
            words = [*best, *rng.sample(range(trace.model.config.vocab_size), 100)]
            weights = weights_in_transformers(name, trace, *link, words)
            assert weights[: len(best)].min() > np.quantile(weights[len(best) :], 0.9)
            n_named += 1
    assert n_named >= 2


@pytest.mark.slow
def test_the_previous_token_head_is_never_said_to_want_anything(gpt2):
    verdicts = set()
    for text, links in {
        CAT: [(2, 1, 1), (4, 3, 3), (4, 3, 4), (7, 6, 7), (6, 4, 4)],
        "the the the the": [(3, 1, 1), (3, 2, 2), (3, 3, 3)],  # these throw it off
        "Le chat dort.\nIl (rêve) 1914": [(7, 6, 7), (12, 10, 10)],
    }.items():
        for link in links:
            tried = searched(gpt2.run(text), (4, 11), *link)
            assert not tried.best and not tried.kind
            verdicts.add(tried.selectivity)
    assert {Selectivity.ANY, Selectivity.PLACE} <= verdicts


def test_weights_that_have_nothing_to_do_with_the_words_are_seldom_called_choosy():
    rng = np.random.default_rng(0)
    typical = tuple(range(96))
    control = tuple(range(194, 210))

    def verdict(chosen):
        weights = dict(enumerate(rng.beta(3, 9, 210))) | dict.fromkeys(chosen, 0.8)
        best = tuple(outstanding(weights, typical, random=()))
        return judge(TriedWords(100, weights, {}, np.zeros(0), (), typical, best), control, [100])

    assert sum(verdict(()) in (Selectivity.CHOOSY, Selectivity.FEW) for _ in range(200)) <= 10
    assert verdict(control) is Selectivity.CHOOSY


def test_a_head_that_wants_the_same_word_names_that_alone(gpt2):
    tried = searched(gpt2.run("The fat cat sat on the cat"), (3, 0), 7, 3)
    assert tried.selectivity is Selectivity.FEW
    assert {gpt2.tokenizer.label(token)[:4] for token in tried.best} == {"·cat"}
    trace = gpt2.run("The cat sat on the mat")  # the word that it wants is elsewhere in the text
    assert trace.ids[6] in searched(trace, (3, 0), 6, 2).best


@pytest.mark.parametrize(
    ("words", "kind"),
    [
        (" the a An", "articles"),
        (" the a my", ""),
        (" in under From", "prepositions"),
        (" in under dogs", ""),
        (" 12 7", "numbers"),
        (" the", ""),
    ],
)
def test_a_kind_is_named_only_if_every_word_is_of_it(gpt2, words, kind):
    assert kind_of(gpt2, gpt2.tokenizer.encode_continuation(words)) == kind


def test_the_words_that_are_searched_are_whole_and_need_no_list(gpt2):
    words = set(finish(vocabulary_of(gpt2)).texts.values())
    assert {" India", " Friday", " either", " father", " hotel"} <= words
    assert not {" sugg", " recomm", " streng", " prejud", "<|endoftext|>"} & words


def test_the_head_that_reads_the_previous_token_head_is_found(gpt2):
    trace = gpt2.run("Mr Dursley was the director of a firm. Mr Durs")
    readers = finish(find_readers(trace, (4, 11, 4, 3)))
    muted = gpt2.run(trace.ids, masks={(4, 11, 4, 3): "mean"})
    head, query, shift = readers[0]
    moved = abs(muted.attention(head) - trace.attention(head))[query].sum() / 2
    assert head[0] > 4 and shift == pytest.approx(moved, abs=1e-4) and shift > 0.1
    assert finish(find_readers(trace, (11, 0, 4, 3))) == []


@pytest.mark.parametrize("name", FAMILIES)
def test_the_output_matrices_are_those_of_transformers(tiny, name):
    model = load(tiny(name))
    theirs = oracle(tiny(name))
    trace = model.run(DRINK)
    every_id = torch.arange(model.config.vocab_size)
    assert_allclose(model.embedding(), theirs.get_input_embeddings()(every_id), atol=1e-6)
    assert_allclose(model.unembedding(), theirs.get_output_embeddings().weight)
    projection = projections(theirs)[1]
    contexts = run(theirs, trace.ids).contexts[1][0].flatten(-2)
    written = sum(
        trace.context((1, head)) @ model.head_parameters((1, head))["W_output"].numpy()
        for head in range(model.config.n_heads)
    )
    assert_allclose(written, projection(contexts) - projection(0 * contexts), atol=1e-4)
    model.unembedding().zero_(), model.embedding().zero_()  # they are copies
    assert_allclose(model.run(DRINK).logits(), trace.logits())


def check_medians(trace, source, head, query, key, replace=None):
    link = describe_link(trace, head, query, key)
    for kind, words in link.words.items():
        for place, medians in ((key, link.looks_for), (query, link.found_by)):
            ids = np.array([trace.ids[: query + 1]] * len(words))
            ids[:, place] = words
            weights = run(oracle(source), ids, replace).attentions[head[0]][:, head[1], query, key]
            assert medians[kind] == pytest.approx(np.median(weights), abs=2e-4), kind


@pytest.mark.slow
def test_each_kinds_weight_is_the_median_of_runs_in_transformers(gpt2):
    check_medians(gpt2.run(CAT), "gpt2", (3, 2), 3, 1)


@pytest.mark.parametrize("name", FAMILIES)
def test_so_it_is_in_every_family_under_a_mask(tiny, name):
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
@pytest.mark.parametrize("typed", [" dog", " Reykjavik", "猫"])
def test_a_word_that_is_put_in_a_text_changes_no_other(gpt2, text, typed):
    tokens = gpt2.tokenize(text, True)
    word = gpt2.tokenizer.encode_continuation(typed)
    fitted = 0
    for place in range(len(tokens)):
        if changed := with_word(gpt2.tokenizer, tokens, place, word):
            ids = gpt2.tokenize(changed.text, True, changed.kept).ids
            assert ids == (*tokens.ids[:place], *word, *tokens.ids[place + 1 :])
            fitted += 1
    assert fitted == sum("/" not in label for label in tokens.labels[1:])


def test_mistakes_say_what_to_do(gpt2):
    trace = gpt2.run(CAT)
    for arguments, message in (
        ((trace, (3, 2), 1, 3), "does not see token 3. It sees 0–1"),
        ((trace, (3, 2), 9, 1), "no token 9"),
        ((trace, (30, 2), 3, 1), "30"),
        ((gpt2, (3, 2), 3, 1), "model.run"),
    ):
        with pytest.raises(HeadscopeError, match=message):
            describe_link(*arguments)
    with pytest.raises(HeadscopeError, match='"key" or "query"'):
        describe_link(trace, (3, 2), 3, 1, place="value")
    for word, message in (("", "0 tokens"), (-1, "not a token"), (None, "not a token")):
        with pytest.raises(HeadscopeError, match=message):
            describe_link(trace, (3, 2), 3, 1).writes(word)
    full = load("toy").run("the " * 31)
    with pytest.raises(HeadscopeError, match="too long"):
        describe_link(full, (0, 0), 31, 30).weight("the cat")
