import random
from collections import Counter

import numpy as np
import pytest
from numpy.testing import assert_allclose

from headscope.models import HeadscopeError, head_examples, load
from headscope.models.analysis.one_head import search as searching
from headscope.models.analysis.one_head.corpus import Corpus, split_corpus
from headscope.models.analysis.one_head.evidence import head_evidence
from support.oracle import oracle, run
from support.texts import CAT, DRINK, awkward
from support.tiny import FAMILIES

TEXTS = [CAT, f"{DRINK} her. {DRINK}", "", "a b c d e f g a b c"]


@pytest.mark.parametrize("name", FAMILIES)
def test_the_evidence_is_what_transformers_gives(tiny, name):
    model = load(tiny(name))
    head = (1, 2)
    links = []
    errors = []
    pairs = Counter()
    near = []
    for text in filter(None, TEXTS):
        trace = model.run(text, masks={head: "rule"})
        ids = trace.ids
        real = run(oracle(tiny(name)), trace.ids).attentions[1][0, 2].numpy()
        links += real[:, 1:].flatten().tolist()
        errors += abs(real - trace.attention(head))[:, 1:].flatten().tolist()
        near += [real[n, n - 1] * (n > 1) for n in range(1, len(ids))]
        for n, row in enumerate(real[:, 1:]):
            pair = tuple(model.tokenizer.label(ids[at]) for at in (n, row.argmax() + 1))
            pairs[pair] += row.max() >= 0.25

    found = head_examples(model, head, iter(TEXTS), count=20)
    assert_allclose([link.weight for link in found], sorted(links)[::-1][:20], atol=1e-4)
    for link in found:
        real = run(oracle(tiny(name)), link.ids).attentions[1][0, 2]
        assert link.key > 0 and real[link.query, link.key] == pytest.approx(link.weight, abs=1e-4)

    evidence = head_evidence(model, head, TEXTS)
    wrong = [abs(link.weight - link.by_rule) for link in evidence.wrongest]
    assert_allclose(wrong, sorted(errors)[::-1][:12], atol=1e-4)
    assert evidence.distances[1] == pytest.approx(np.mean(near), abs=1e-4)
    assert evidence.pairs[0].times == max(pairs.values())
    assert all(pairs[query, key] == times for query, key, times in evidence.pairs)


@pytest.mark.slow
def test_an_induction_heads_examples_follow_a_copy_and_a_previous_token_heads_do_not(gpt2):
    induction, previous = (head_examples(gpt2, head) for head in [(5, 5), (4, 11)])
    assert [link.ids[link.key - 1] == link.ids[link.query] for link in induction] == [True] * 10
    assert [link.query - link.key for link in previous] == [1] * 10
    assert sum(link.ids[link.key - 1] == link.ids[link.query] for link in previous) < 2


def test_one_pass_serves_every_head_and_the_next_start(tiny):
    head_examples(load(tiny("neox")), (0, 0), [DRINK])
    model = load(tiny("neox"))
    model.transformer.block = None  # any pass would now fail
    assert len(head_examples(model, (2, 3), [DRINK], count=5)) == 5
    with pytest.raises(TypeError):
        head_examples(model, (2, 3), [DRINK + "."])


def test_pieces_cover_any_text_and_fit_the_model(gpt2):
    rng = random.Random(0)
    texts = [awkward(rng, 400) for _ in range(6)] + ["x" * 9000, " " * 9000, f"{CAT}. " * 200]
    cut = list(split_corpus(gpt2, corpus := Corpus(texts, True)))
    for n, text in enumerate(texts):
        assert "".join(text[a:b] for number, a, b in cut if number == n) == text
    assert not any(piece.tokens(gpt2, corpus).n_truncated for piece in cut)
    assert all(texts[-1][b - 1] == "." for number, _, b in cut[:-1] if number == len(texts) - 1)


@pytest.mark.slow
def test_pairs_are_counted_exactly_however_many_there_are(tiny, monkeypatch):
    monkeypatch.setattr(searching, "STRONG", 0.0)
    model = load(tiny("gpt2"))
    rng = random.Random(1)
    texts = [awkward(rng, 20) for _ in range(100)]
    pairs = Counter()
    corpus = Corpus(texts, True)
    for piece in split_corpus(model, corpus):
        ids = piece.tokens(model, corpus).ids
        keys = model.run(ids).attention((0, 0))[1:, 1:].argmax(1) + 1
        pairs.update(zip(ids[1:], (ids[key] for key in keys), strict=True))
    found = head_evidence(model, (0, 0), texts).pairs
    assert [pair.times for pair in found] == [times for _, times in pairs.most_common(12)]


@pytest.mark.parametrize(
    ("arguments", "says"),
    [
        ({"texts": ["a" * 600_000] * 2}, "1 MB"),
        ({"texts": [3]}, "must be a str"),
        ({"texts": 3}, "list of str"),
        ({"count": -1}, "0 to 200"),
        ({"head": (40, 0)}, "40"),
    ],
)
def test_bad_arguments_are_refused(arguments, says):
    with pytest.raises(HeadscopeError, match=says):
        head_examples(load("toy"), **{"head": (0, 0)} | arguments)


def test_no_text_gives_no_examples():
    assert head_examples(load("toy"), (0, 0), []) == head_examples(load("toy"), (0, 0), "") == []
