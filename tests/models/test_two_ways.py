"""One model, run by our own pass and by its own code: every analysis must agree."""

import numpy as np
import pytest
import transformers
from numpy.testing import assert_allclose

from headscope import models
from headscope.models import HeadscopeError, load
from support import own_code, tiny

TEXT = "When Mary and John went to the store, John gave a drink to"
OTHER = "When Mary and John went to the store, Mary gave a drink to"
HEAD = 1, 2
MASKS = {(0, 1): "mean", (1, None, 3): 0.5, (1, 2, -1, 2): 0.4, (2, 0, -1, -3): "mean"}
REAL = {"gpt2": "openai-community/gpt2", "smollm2-135m": "HuggingFaceTB/SmolLM2-135M"}


@pytest.fixture(
    scope="module",
    params=["gpt2", "gemma", *(pytest.param(f"real {x}", marks=pytest.mark.slow) for x in REAL)],
)
def both(request, tmp_path_factory):
    if name := request.param.partition("real ")[2]:
        source, ours = REAL[name], load(name)
    else:
        source = tiny.save_variant(request.param, tmp_path_factory.mktemp("both"))
        ours = load(source)
    module = transformers.AutoModelForCausalLM.from_pretrained(source, dtype="float32")
    theirs = load(own_code.Hidden(module), tokenizer=str(source))
    assert ours.config.shows_blocks and not theirs.config.shows_blocks
    return ours, theirs


def agree(both, measure, atol=2e-3):
    ours, theirs = (np.asarray(measure(model)) for model in both)
    assert np.abs(ours).max() > 10 * atol
    assert_allclose(theirs, ours, atol=atol)


def run(model, text=TEXT):
    return model.run(text, masks=MASKS)


def test_the_same_sizes_and_scoring(both):
    ours, theirs = (model.config for model in both)
    assert [theirs.scoring(n) for n in range(theirs.n_layers)] == [
        ours.scoring(n) for n in range(ours.n_layers)
    ]
    assert (theirs.d_model, theirs.start_id) == (ours.d_model, ours.start_id)


@pytest.mark.parametrize("part", ["query", "key", "value", "context", "attention", "resting"])
def test_the_same_vectors_and_weights(both, part):
    agree(both, lambda model: getattr(run(model), part)(HEAD), atol=2e-4)


def test_the_same_embedding_losses_and_writing(both):
    agree(both, lambda model: run(model).residual(0))
    agree(both, lambda model: run(model).losses())
    agree(both, lambda model: model.generate(TEXT, 5, masks=MASKS).ids)


def test_the_same_sweeps(both):
    agree(both, lambda model: models.ablation_effects(run(model), 50, 60, "mean"), 1e-3)
    agree(both, lambda model: models.patching_effects(run(model), run(model, OTHER), 50), 5e-4)

    def knockouts(model):
        trace = run(model)
        return np.log(models.knockout_chances(trace, 50, [[2], [3, 4]], layers=2))

    agree(both, knockouts)

    def study(model):
        return models.study_pairs(model, [("The cat sat on", None, 50, 60)]).ablation()

    agree(both, study)


def test_the_same_links(both):
    ours, theirs = (models.find_links(run(model)) for model in both)
    assert_allclose(theirs.effects, ours.effects, atol=1e-3)
    assert theirs.links(5) == ours.links(5)
    assert theirs.probability(5) == pytest.approx(ours.probability(5), rel=2e-3)


def test_the_same_words(both):
    ours, theirs = (models.describe_link(run(model), HEAD, 6, 4) for model in both)
    shared = sorted(ours.tried.keys() & theirs.tried.keys())
    assert len(shared) > 0.9 * len(ours.tried)
    assert_allclose([theirs.tried[x] for x in shared], [ours.tried[x] for x in shared], atol=1e-3)
    assert_allclose(theirs.writes(70), ours.writes(70), atol=1e-4)
    agree(both, lambda model: models.what_and_where(run(model), HEAD, 5).log_odds)


def test_the_same_scores_of_heads_but_for_copying(both):
    ours, theirs = map(models.head_scores, both)
    assert np.isnan(theirs.pop("copying")).all()
    for name, scores in theirs.items():
        assert_allclose(scores, ours[name], atol=2e-3)


def test_the_same_passages(both):
    texts = [TEXT + " Mary. The cat sat on the mat, and then the cat sat on the mat again."]
    head = (9, 9) if both[0].config.n_heads == 12 else HEAD
    ours, theirs = (models.where_it_matters(model, head, texts=texts) for model in both)
    assert [x.text for x in theirs] == [x.text for x in ours]
    assert_allclose([x.without for x in theirs], [x.without for x in ours], atol=1e-3)
    agree(both, lambda model: [x.weight for x in models.head_examples(model, HEAD, texts=texts)])


def test_the_same_rules(both):
    if both[0].config.n_layers > 3:
        pytest.skip("fitting a real model takes minutes")
    ours, theirs = map(models.head_rules, both)
    assert theirs[HEAD].terms == pytest.approx(ours[HEAD].terms, abs=1e-2)
    agree(both, lambda model: model.run(TEXT, masks={HEAD: "rule"}).logits(), 1e-2)


def test_the_two_can_be_compared(both):
    assert models.compare_models(*reversed(both), [TEXT]).max() < 1e-4


@pytest.mark.parametrize(
    "ask",
    [
        lambda trace: trace.residual(1),
        lambda trace: trace.model.head_parameters(HEAD),
        lambda trace: trace.model.untrained(),
        lambda trace: trace.model.run(TEXT, masks={"mlp 0": "zero"}),
        lambda trace: models.direct_effects(trace, 50),
        lambda trace: models.logit_lens(trace),
        lambda trace: models.score_sources(trace, HEAD, 5, 2),
        lambda trace: models.ablation_effects(trace, 50, mlps=True),
        lambda trace: models.patching_effects(trace, trace, 50, by="token"),
        lambda trace: models.find_circuit(trace, run(trace.model, OTHER), 50, 60),
        lambda trace: models.study_pairs(trace.model, [(TEXT, None, 50, 60)]).direct,
    ],
)
def test_what_needs_the_inside_of_a_block_says_so(both, ask):
    with pytest.raises(HeadscopeError, match="needs the inside of a block"):
        ask(run(both[1]))
