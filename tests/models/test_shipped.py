"""The measurements that come with headscope. If these fail, run scripts/ship_measurements.py."""

import random

import numpy as np
import pytest
from numpy.testing import assert_allclose

from headscope.models import head_evidence, head_examples, head_rules, load, where_it_matters
from headscope.models.analysis.one_head import search, vocabulary
from headscope.models.analysis.passages import candidates
from headscope.models.analysis.passages.own_writing import unfit_words
from headscope.models.loading.catalog import CATALOG
from headscope.models.rules import cache, fitting, means, order, traits
from headscope.models.runs.model import Model
from headscope.models.work import finish
from support.oracle import chances_with_and_without, oracle

pytestmark = pytest.mark.slow


def afresh(model):
    """The same weights, with nothing measured yet."""
    return Model(model.transformer, model.tokenizer, model.metadata)


def test_they_take_under_6_mb():
    files = list(cache.SHIPPED.iterdir())
    assert len(files) == 7 * len(CATALOG) and sum(x.stat().st_size for x in files) < 6e6


@pytest.mark.parametrize("name", CATALOG)
def test_a_model_in_the_menu_is_not_measured_and_its_scores_are_current(
    real, name, tmp_path, monkeypatch
):
    monkeypatch.setenv("HEADSCOPE_CACHE", str(tmp_path))
    with monkeypatch.context() as patch:
        measuring = (fitting, "_fit"), (order, "_order"), (search, "_search")
        measuring += (candidates, "_search"), (vocabulary, "_chances_of_more_letters")
        for module, function in (*measuring, (means, "run_passages"), (traits, "run_passages")):
            patch.setattr(module, function, lambda *_: pytest.fail("It was measured."))
        model = afresh(real(name))
        assert len(head_rules(model)) == len(model.config.all_heads)
        assert head_evidence(model, (1, 1)).strongest and finish(model.means.work())
        assert len(head_examples(model, (1, 1))) == 10 and where_it_matters(model, (1, 1))
        assert finish(vocabulary.vocabulary_of(model)).typical
        shipped = finish(model.traits.work())
    assert not list(tmp_path.iterdir())
    short = model.cache.reference.passages.short
    for trait, values in finish(traits._on_repeats(model.transformer, short)).items():
        assert_allclose(shipped[trait], values, atol=0.01)


@pytest.mark.parametrize("name", CATALOG)
def test_shipped_passages_are_fit_to_show_and_a_sample_of_them_equals_real_runs(real, name):
    model = real(name)
    heads = model.config.all_heads
    passages = [(head, x) for head in heads for x in where_it_matters(model, head, 12)]
    texts = [x.text + model.tokenizer.text_of(x.target) for _, x in passages]
    assert list(filter(unfit_words().search, texts)) == []
    for head, passage in random.Random(0).sample(passages, 12):
        expected = chances_with_and_without(oracle(name), model, head, passage)
        assert_allclose([passage.chance, passage.without], expected, atol=2e-3)


def test_nearly_every_head_of_gpt2_has_a_passage_that_needs_it(gpt2):
    found = [where_it_matters(gpt2, head) for head in gpt2.config.all_heads]
    assert sum(abs(passages[0].effect) >= 0.1 for passages in found) >= 140
    halves = [[x.chance >= max(0.2, 2 * x.without) for x in passages] for passages in found]
    assert sum(map(any, halves)) >= 110


def test_measuring_one_model_anew_gives_what_is_shipped(real, tmp_path, monkeypatch):
    shipped = real("distilgpt2")
    rules = head_rules(shipped)
    scores = finish(shipped.traits.work())
    averages = finish(shipped.means.work())
    evidence = head_evidence(shipped, (3, 2))
    monkeypatch.setenv("HEADSCOPE_CACHE", str(tmp_path))
    monkeypatch.setattr(cache, "SHIPPED", tmp_path / "none")
    model = afresh(shipped)

    for ours, theirs in zip(finish(model.means.work()), averages, strict=True):
        assert_allclose(ours, theirs, rtol=1e-3, atol=1e-3)
    for trait, values in finish(model.traits.work()).items():
        assert_allclose(values, scores[trait], atol=1e-3)
    words = (finish(vocabulary.vocabulary_of(x)).texts.keys() for x in (model, shipped))
    assert len(next(words) ^ next(words)) < 10  # of 16,000
    own = head_rules(model)
    for head, rule in rules.items():
        assert own[head].terms == pytest.approx(rule.terms, abs=0.02)
        assert own[head].fit == pytest.approx(rule.fit, abs=2e-3) and str(own[head]) == str(rule)
    # Another processor's rounding can swap heads that are about equally safe.
    assert np.corrcoef([list(rules).index(head) for head in own], range(len(own)))[0, 1] > 0.99
    found = head_evidence(model, (3, 2))
    assert found.pairs == evidence.pairs
    assert_allclose(found.distances, evidence.distances, atol=1e-4)
    for ours, theirs in (
        (found.strongest, evidence.strongest),
        (found.wrongest, evidence.wrongest),
    ):
        assert [x.weight for x in ours] == pytest.approx([x.weight for x in theirs], abs=1e-3)
    assert len(list(tmp_path.glob(cache.OURS))) == 6


def test_weights_that_differ_in_one_number_get_none_of_them(tmp_path, monkeypatch):
    monkeypatch.setenv("HEADSCOPE_CACHE", str(tmp_path))
    model = load("distilgpt2")
    model.transformer.parameters.final_norm.scale[0] += 1e-3
    finish(model.traits.work())
    assert len(list(tmp_path.glob(cache.OURS))) == 1
