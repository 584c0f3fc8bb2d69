"""A new family is a reader, Config fields and a change to the forward pass. The rest follows."""

from dataclasses import dataclass

import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose

from headscope import models
from headscope.models.analysis.one_head.space import LowRank
from headscope.models.core.config import Config
from headscope.models.core.scoring import Scoring
from headscope.models.core.transformer import Transformer
from headscope.models.formats import families, native
from headscope.models.rules import cache
from headscope.models.runs.model import Model
from headscope.models.work import finish
from support.frozen import FROZEN
from support.head_output import head_output
from support.texts import DRINK
from support.tiny import FAMILIES, VARIANTS

CAP = 1.5  # low enough that most logits and scores feel it


def test_every_family_of_transformers_that_opens_is_in_the_one_list():
    tested = {VARIANTS[name][0] for name in FAMILIES}
    assert tested == set(families.FAMILIES) - {"gpjtgpt2", "headscope"}


@pytest.fixture
def capped(tiny, monkeypatch, tmp_path):
    """A run of a model whose logits and scores are capped, each in its one place."""

    def capping(method):
        return lambda *arguments: CAP * torch.tanh(method(*arguments) / CAP)

    monkeypatch.setenv("HEADSCOPE_CACHE", str(tmp_path))  # its means are not the plain model's
    monkeypatch.setattr(Transformer, "unembed", capping(Transformer.unembed))
    monkeypatch.setattr(Scoring, "scaled", capping(Scoring.scaled))
    return models.load(tiny("llama")).run(DRINK)


def logit_diff(logits, against):
    return logits[7] - (logits.mean() if against is None else logits[against])


@pytest.mark.parametrize("against", [None, 9])
def test_a_sweep_follows_a_change_to_the_read_out(capped, against):
    assert 0.99 * CAP < abs(capped.logits()).max() <= CAP
    effects = models.ablation_effects(capped, 7, against)
    for head in capped.model.config.all_heads:
        ablated = capped.model.run(DRINK, masks={head: "zero"})
        change = logit_diff(ablated.logits(), against) - logit_diff(capped.logits(), against)
        assert effects[head] == pytest.approx(change, abs=1e-4)


@pytest.mark.parametrize("against", [None, 9])
def test_direct_effects_follow_a_change_to_the_read_out(capped, against):
    transformer = capped.model.transformer
    normed = transformer.final_norm(capped.final_resid(-1))[0]
    written = head_output(capped, 1, 2, len(capped.ids) - 1)
    more, less = (transformer.unembed(normed + step * written) for step in (0.01, -0.01))
    slope = float(logit_diff(more, against) - logit_diff(less, against)) / 0.02
    assert models.direct_effects(capped, 7, against)[1, 2] == pytest.approx(slope, abs=1e-3)


def test_a_links_table_follows_both_changes(capped):
    link = models.describe_link(capped, (1, 2), 9, 3)
    own = capped.ids[3]
    assert link.points[own][0] == pytest.approx(capped.scores((1, 2), "scaled")[9, 3], abs=1e-4)
    token, _, chance = link.writes(own)
    assert chance == pytest.approx(models.answer_chance(capped, token, position=9), abs=1e-6)


def test_the_analyses_of_scores_follow_a_change_to_their_scaling(capped):
    head = (2, 1)
    scaled = capped.scores(head, "scaled")
    assert 0.9 * CAP < abs(scaled).max() <= CAP
    sources = models.score_sources(capped, head, 9, 3, versus=5)
    assert sources.lead == pytest.approx(scaled[9, 3] - scaled[9, 5], abs=1e-4)
    for shares in (sources.query, sources.key):
        assert sum(shares.values()) == pytest.approx(sources.lead, abs=1e-4)
    scoring = capped.model.config.scoring(head[0])
    low_rank = LowRank(capped.query(head), capped.key(head), scoring)
    assert_allclose(low_rank.attention(low_rank.max_rank), capped.attention(head), atol=1e-4)


@dataclass(frozen=True)
class LaterConfig(Config):
    later_field: float | None = None


def with_later_config(model, **new):
    config = LaterConfig(**vars(model.config), **new)
    return Model(Transformer(config, model.transformer.parameters), model.tokenizer, model.metadata)


def test_a_new_field_of_the_config_is_saved_and_read(tiny, tmp_path, monkeypatch):
    monkeypatch.setattr(native, "Config", LaterConfig)
    model = with_later_config(models.load(tiny("gemma")), later_field=30.0)
    native.write_new(model, tmp_path / "saved")
    assert models.load(tmp_path / "saved").config == model.config


def test_a_new_field_renames_only_the_measurements_of_models_that_use_it(
    tiny, tmp_path, monkeypatch
):
    monkeypatch.setenv("HEADSCOPE_CACHE", str(tmp_path))
    model = models.load(tiny("gpt2"))
    counts = []
    for each in (model, with_later_config(model), with_later_config(model, later_field=30.0)):
        finish(each.means.work())
        counts.append(len(list(tmp_path.glob(cache.OURS))))
    assert counts == [1, 1, 2]


def test_a_model_that_an_earlier_release_saved_gives_the_logits_of_transformers():
    logits = models.load(FROZEN / "gemma-model").run([0, 3, 1, 4, 1, 5, 2, 6, 5, 3]).logits()
    expected = [1.62873, 0.27497, 0.60793, 1.70027, 0.80226, 1.60230, -0.67224, -2.94357]
    assert_allclose(logits, np.float32(expected), atol=1e-4)
