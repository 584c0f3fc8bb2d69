"""A window and another scale, set in the Config alone, must hold everywhere."""

import shutil

import numpy as np
import pytest
from numpy.testing import assert_allclose

from headscope.models import HeadscopeError, ablation_effects, head_rules, load
from headscope.models.analysis.one_head.space import LowRank
from headscope.models.core.scoring import Scoring, Visibility
from support.oracle import gaps, oracle, run
from support.texts import CAT, DRINK
from support.tiny import DIVISOR, WINDOWS, change_config, windowed


@pytest.fixture(scope="module")
def model(tiny):
    return windowed(tiny("qwen2"))


@pytest.fixture(scope="module")
def theirs(tiny, tmp_path_factory):
    folder = shutil.copytree(tiny("qwen2"), tmp_path_factory.mktemp("window") / "model")
    kinds = ["sliding_attention" if window else "full_attention" for window in WINDOWS]
    change_config(folder, use_sliding_window=True, sliding_window=WINDOWS[0], layer_types=kinds)
    for layer in oracle(folder).model.layers:
        layer.self_attn.scaling = 1 / DIVISOR
    return oracle(folder)


@pytest.mark.parametrize("window", [None, 1, 3, 20])
@pytest.mark.parametrize(("new", "total"), [(0, 0), (1, 1), (1, 7), (3, 7), (7, 7)])
def test_what_each_query_sees(window, new, total):
    scoring = Scoring(1.0, window)
    sight = scoring.visibility(new, total)
    assert sight.shape == (new, total)
    for row, query in enumerate(range(total - new, total)):
        seen = [key for key in range(query + 1) if window is None or query - key < window]
        assert list(scoring.visible_keys(query)) == seen
        hidden = [Visibility.DISTANT] * seen[0], [Visibility.FUTURE] * (total - query - 1)
        assert sight[row].tolist() == hidden[0] + [Visibility.SEEN] * len(seen) + hidden[1]


def test_the_pass_and_the_trace_match_transformers_also_with_reuse(model, theirs):
    trace = None
    for text in (CAT, " ".join([CAT, DRINK] * 4), " ".join([CAT, DRINK] * 4) + " the"):
        trace = model.run(text, reuse=trace)
        assert max(gaps(trace, run(theirs, trace.ids))) < 1e-4
    assert len(trace.ids) > 128


def test_a_sweep_keeps_to_the_window(model, theirs):
    trace = model.run(DRINK)
    before, after = (run(theirs, trace.ids, r).logits[0, -1] for r in ({}, {(0, 1): 0.0}))
    change = (after - before)[7] - (after - before)[9]
    assert ablation_effects(trace, 7, 9)[0, 1] == pytest.approx(float(change), abs=1e-4)


def test_rules_and_thinned_spaces_keep_to_the_window(model):
    trace = model.run(DRINK, masks={(0, 1): "rule"})
    scoring = model.config.scoring(0)
    seen = scoring.visibility(len(trace.ids)) == Visibility.SEEN
    low = LowRank(trace.query((0, 2)), trace.key((0, 2)), scoring)
    for weights in (trace.attention((0, 1)), low.attention(1).numpy()):
        assert np.array_equal(weights > 0, seen)
    assert_allclose(low.attention(low.max_rank), trace.attention((0, 2)), atol=1e-4)
    assert_allclose(trace.context((0, 1)), trace.attention((0, 1)) @ trace.value((0, 1)), atol=1e-5)


def test_a_rule_is_fitted_on_the_keys_that_its_head_sees(tiny):
    """With a huge divisor every head is even over what it sees, which needs no term."""
    for rule in head_rules(windowed(tiny("qwen2"), divisor=1e9)).values():
        assert rule.overlap > 0.99
        assert str(rule) == "Looks about evenly at the words that it sees."


def test_the_stages_of_a_traces_scores(tiny):
    trace = load(tiny("gpt2")).run(CAT)
    head = (1, 1)
    scaled = trace.scores(head) / 8**0.5
    assert_allclose(trace.scores(head, "scaled"), scaled, rtol=1e-6)
    assert_allclose(trace.scores(head, "causal"), np.where(np.tri(len(scaled)), scaled, -np.inf))
    assert np.array_equal(trace.scores(head, "softmax"), trace.attention(head))
    with pytest.raises(HeadscopeError, match="raw, scaled, causal, softmax"):
        trace.scores(head, "masked")
