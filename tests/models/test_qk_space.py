"""A head's keys in a plane, and its attention at a lower rank."""

import math

import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose

from headscope.models.analysis.one_head.space import LowRank, project_keys
from support.texts import CAT, DRINK


@pytest.mark.parametrize("first", [0, 1, 7])
def test_the_plane_reproduces_the_centred_scores(gpt2, first):
    trace = gpt2.run(CAT)
    query = trace.query((3, 2))[7]
    keys = trace.key((3, 2))[first:]
    length, points = project_keys(query, keys)
    scores = trace.scores((3, 2))[7, first:] / 8
    assert_allclose(points[:, 0] * length / 8, scores - scores.mean(), atol=1e-4)
    rest = keys - keys.mean(0) - np.outer(points[:, 0], query / length)
    assert np.linalg.norm(points[:, 1]) == pytest.approx(np.linalg.norm(rest, 2), abs=1e-3)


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
