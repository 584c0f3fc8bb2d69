"""A head's keys in a plane, and its attention at a lower rank."""

import math

import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose

from headscope.models import describe_link
from headscope.models.analysis.one_head.space import LowRank
from support.oracle import oracle
from support.texts import CAT, DRINK


@pytest.mark.slow
def test_the_map_has_each_words_real_score_and_the_main_direction_across_the_query(gpt2):
    trace = gpt2.run(CAT)
    words, points = zip(*describe_link(trace, (3, 2), 3, 2).points.items(), strict=True)
    texts = [[*trace.ids[:2], word, trace.ids[3]] for word in words]
    model = oracle("gpt2").transformer
    inputs = model.h[3].ln_1(model(torch.tensor(texts), output_hidden_states=True).hidden_states[3])
    queries, keys, _ = (
        model.h[3].attn.c_attn(inputs).unflatten(-1, (3, 12, 64))[..., 2, :].unbind(2)
    )
    x, y = np.array(points).T
    assert_allclose(x, (queries[:, 3] * keys[:, 2]).sum(1) / 8, atol=1e-3)
    along = trace.query((3, 2))[3] / np.linalg.norm(trace.query((3, 2))[3])
    centred = (keys[:, 2] - keys[:, 2].mean(0)).numpy()
    rest = centred - np.outer(centred @ along, along)
    assert np.linalg.norm(y) == pytest.approx(np.linalg.norm(rest, 2), rel=1e-3)


@pytest.mark.parametrize("text", [CAT, DRINK * 6], ids=["short", "long"])
def test_low_rank_attention_is_that_of_the_full_svd(gpt2, text):
    trace = gpt2.run(text)
    q = trace.query((3, 2)).astype(float)
    k = trace.key((3, 2)).astype(float)
    scores = q @ (k - k.mean(0)).T / 8
    low = LowRank(trace.query((3, 2)), trace.key((3, 2)), gpt2.config.scoring(3))
    for rank in (1, 3):
        basis = np.linalg.svd(scores[1:])[2][:rank]
        thinned = np.where(np.tri(len(q)), scores @ basis.T @ basis, -math.inf)
        expected = torch.from_numpy(thinned).softmax(1).numpy()
        assert_allclose(low.attention(rank), expected, atol=1e-4)
        variation = abs(expected - trace.attention((3, 2))).sum(1)[1:].mean() / 2
        assert low.overlap(rank) == pytest.approx(1 - variation, abs=1e-4)
    assert low.overlap(low.max_rank) == pytest.approx(1, abs=1e-4)
