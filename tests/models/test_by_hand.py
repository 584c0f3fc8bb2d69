"""Heads made by hand, against torch's own attention and the book's printed numbers."""

import random
from dataclasses import replace

import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose
from torch.nn.functional import scaled_dot_product_attention

from headscope import models
from headscope.models import HeadscopeError, HeadscopeWarning, by_hand, load
from headscope.models.designs import edits, starts
from headscope.models.designs.edits import Axis, Table
from headscope.models.designs.tasks import HandTask
from headscope.models.formats.native import write_new
from headscope.models.hand import model_of
from headscope.models.training.hand_tasks import attempts, is_like_ours, train_design
from support import chapter3

HEAD = (0, 0)
JOURNEY = "Your journey starts with one step"
WORDS = dict(zip(starts.BOOK.words, starts.BOOK.embeddings, strict=True))
X = torch.tensor(starts.BOOK.embeddings)
EYE = np.eye(3)


def test_the_books_numbers_come_out():
    plain = by_hand(WORDS, EYE, EYE, EYE, causal=False, scaled=False).run(JOURNEY)
    assert plain.labels == JOURNEY.split()
    assert_allclose(
        plain.attention(HEAD)[1], [0.1385, 0.2379, 0.2333, 0.124, 0.1082, 0.1581], atol=5e-5
    )
    assert_allclose(plain.context(HEAD)[1], [0.4419, 0.6515, 0.5683], atol=5e-5)
    torch.manual_seed(123)
    matrices = [torch.nn.Parameter(torch.rand(3, 2)) for _ in range(3)]
    trace = by_hand(WORDS, *matrices, causal=False).run(JOURNEY.upper())
    assert_allclose(
        trace.attention(HEAD)[1], [0.15, 0.2264, 0.2199, 0.1311, 0.0906, 0.182], atol=5e-5
    )
    assert_allclose(trace.context(HEAD)[1], [0.3061, 0.821], atol=5e-5)
    ours = starts.BOOK.query, starts.BOOK.key, starts.BOOK.value
    assert_allclose(ours, torch.stack(matrices).detach(), atol=1e-7)


@pytest.mark.parametrize("causal", [True, False])
def test_random_heads_equal_torchs_attention_with_and_without_reuse(causal):
    rng = random.Random(0)
    torch.manual_seed(0)
    for _ in range(25):
        width, d, d_value = (rng.randint(1, 16) for _ in range(3))
        words = {f"w{n}": torch.randn(width) for n in range(rng.randint(1, 64))}
        matrices = [torch.randn(width, each) / 3 for each in (d, d, d_value)]
        positions = rng.choice([None, torch.randn(200, width)])
        scaled = rng.random() < 0.5
        model = by_hand(words, *matrices, positions=positions, causal=causal, scaled=scaled)
        text = rng.choices(list(words), k=rng.choice([1, 7, 200]))
        trace = None
        for length in (len(text) // 2 + 1, len(text), len(text) // 3 + 1):
            trace = model.run(" ".join(text[:length]), reuse=trace)
            x = torch.stack([words[word] for word in text[:length]])
            x = x if positions is None else x + positions[:length]
            q, k, v = (x @ each for each in matrices)
            options = {"is_causal": causal, "scale": None if scaled else 1}
            assert_allclose(trace.residual(0), x, atol=1e-6)
            assert_allclose(
                trace.context(HEAD), scaled_dot_product_attention(q, k, v, **options), atol=2e-4
            )
            assert_allclose(
                trace.attention(HEAD),
                scaled_dot_product_attention(q, k, torch.eye(length), **options),
                atol=2e-4,
            )


def analyses(model):
    trace = model.run(JOURNEY)
    other = model.run(JOURNEY.replace("Your", "one"))
    target = "step"
    return [
        lambda: models.ablation_effects(trace, target),
        lambda: models.describe_link(trace, HEAD, 3, 1),
        lambda: models.direct_effects(trace, target),
        lambda: models.find_circuit(trace, other, target),
        lambda: models.find_links(trace).links(2),
        lambda: models.head_evidence(model, HEAD),
        lambda: models.head_examples(model, HEAD),
        lambda: models.head_rules(model),
        lambda: models.logit_lens(trace),
        lambda: models.patching_effects(trace, other, target),
        lambda: models.score_sources(trace, HEAD, 3, 1),
        lambda: models.study_pairs(model, [(trace.text, other.text, target, "one")]),
        lambda: models.what_and_where(trace, HEAD),
        lambda: model.generate(JOURNEY, 2),
        lambda: model.run(JOURNEY, masks={HEAD: "mean"}),
        lambda: model.run(JOURNEY, masks={HEAD: "rule"}),
        trace.losses,
    ]


def test_every_analysis_runs_with_the_future_hidden_and_refuses_with_it_visible():
    for analyse in analyses(by_hand(WORDS, EYE, EYE, EYE)):
        assert analyse() is not None
    for analyse in analyses(by_hand(WORDS, EYE, EYE, EYE, causal=False)):
        with pytest.raises(HeadscopeError, match="sees the future"):
            analyse()


def test_a_link_to_a_visible_future_can_be_held():
    model = by_hand(WORDS, EYE, EYE, EYE, causal=False)
    own = model.run(JOURNEY)
    held = model.run(JOURNEY, masks={(0, 0, 1, 4): 0.5})
    expected = own.attention(HEAD)[1] * 0.5 / (1 - own.attention(HEAD)[1, 4])
    expected[4] = 0.5
    assert_allclose(held.attention(HEAD)[1], expected, atol=1e-6)
    assert_allclose(held.context(HEAD)[1], expected @ X.numpy(), atol=1e-6)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"words": {}}, "must map each word"),
        ({"words": {"a b": [1, 2, 3]}}, "not one word"),
        ({"words": {"a": [1, 2, 3], "b": [1, 2]}}, "rows of 2 or 3"),
        ({"words": {"a": "abc"}}, "list of numbers"),
        ({"words": {f"w{n}": [0, 0, 0] for n in range(65)}}, "1 to 64 words"),
        ({"words": {"a": [0] * 17}}, "1 to 16 dimensions"),
        ({"W_key": np.ones((3, 2))}, "W_key has 3 rows of 2, and needs 3 rows of 3"),
        ({"W_value": np.ones((2, 3))}, "W_value has 2 rows"),
        ({"W_query": [[1, 2], [3]]}, "rows of one length"),
        ({"W_query": np.ones((2, 3))}, "turned over"),
        ({"W_query": EYE * np.nan}, "finite"),
        ({"W_query": EYE * 1e30}, "up to a million"),
        ({"positions": np.ones((4, 2))}, "positions has 4 rows of 2"),
    ],
)
def test_bad_numbers_are_refused_with_their_name(change, message):
    with pytest.raises(HeadscopeError, match=message):
        by_hand(**{"words": WORDS, "W_query": EYE, "W_key": EYE, "W_value": EYE} | change)


def contexts(model):
    trace = model.run(JOURNEY)
    return np.concatenate([trace.context(head) for head in model.config.all_heads], -1)


@pytest.mark.parametrize(
    ("kind", "arguments"),
    [
        (chapter3.WithParameters, (3, 2)),
        (chapter3.WithLinears, (3, 2)),
        (chapter3.WithLinears, (3, 4, True)),
        (chapter3.Causal, (3, 2)),
        (chapter3.Causal, (5, 2, True)),
        (chapter3.Wrapper, (3, 2, 2)),
        (chapter3.MultiHead, (3, 2, 2)),
        (chapter3.MultiHead, (3, 6, 3, True)),
    ],
)
def test_the_books_attention_classes_open_as_modules_dicts_and_files(kind, arguments, tmp_path):
    torch.manual_seed(0)
    module = kind(*arguments)
    x = torch.nn.functional.pad(X, (0, arguments[0] - 3))[None]
    with pytest.warns(HeadscopeWarning, match="reads the book's six"):
        model = load(module)
    assert module.training
    expected = getattr(module.eval(), "contexts", module)(x)[0].detach()
    torch.save(module.state_dict(), path := tmp_path / "attention.pth")
    heads = {"n_heads": module.num_heads} if kind is chapter3.MultiHead else {}
    write_new(model, tmp_path / "kept")
    for each in (
        model,
        load(module.state_dict(), **heads),
        load(path, **heads),
        load(tmp_path / "kept"),
    ):
        assert_allclose(contexts(each), expected, atol=1e-5)


def test_a_class_that_cannot_open_is_told_why():
    class Unscaled(chapter3.WithParameters):
        def forward(self, x):
            return (x @ self.W_query @ (x @ self.W_key).T).softmax(-1) @ x @ self.W_value

    class Changed(chapter3.WithParameters):
        def forward(self, x):
            return 2 * super().forward(x)

    assert not load(Unscaled(3, 2)).metadata.designs[0].scaled
    for source, message in (
        (Changed(3, 2), "other context vectors"),
        (chapter3.MultiHead(3, 2, 2).state_dict(), "does not record its head count"),
        (chapter3.MultiHead(768, 768, 12), "reads 768 dimensions"),
        ({"W_query": torch.ones(3, 2)}, "needs three matrices"),
    ):
        with pytest.raises(HeadscopeError, match=message):
            load(source)


def misses(design, task):
    return sum(not each.passes for each in attempts(model_of(design), 0, task, task.test_sentences))


@pytest.mark.parametrize("task", HandTask)
def test_a_task_is_judged_on_sentences_that_nobody_trained_on(task):
    assert len(task.test_sentences) == 40 and not set(task.test_sentences) & set(
        task.training_sentences
    )
    assert tuple(task.example.split()) not in task.test_sentences
    assert misses(task.start, task) > 20 and misses(task.solution, task) == 0
    model = model_of(task.start)
    for each in attempts(model, 0, task, task.test_sentences[:5]):
        weights = model.run(" ".join(each.words)).attention(HEAD)
        assert each.share == pytest.approx(weights[each.query, each.target_key].sum(), abs=1e-6)


@pytest.mark.parametrize("task", HandTask)
def test_gradient_descent_finishes_each_task_from_the_users_numbers(task):
    first, *_, last = train_design(task.start, task)
    assert np.abs(np.subtract(first.key, task.start.key)).max() < 0.2
    assert misses(last, task) == 0
    assert last == replace(task.start, query=last.query, key=last.key)


def test_numbers_count_as_ours_whatever_their_size():
    task = HandTask.NEAREST_ARTICLE
    assert is_like_ours(
        edits.with_table(task.solution, Table.KEY, 3 * np.array(task.solution.key)), task
    )
    assert not is_like_ours(list(train_design(starts.BLANK, task))[-1], task)


@pytest.mark.parametrize("axis", [Axis.DIMENSIONS, Axis.VALUES])
def test_a_new_dimension_changes_no_weight_and_can_be_removed(axis):
    grown = edits.with_dimension(design := starts.NEAREST_ARTICLE, axis)
    text = "a cat saw the dog"
    assert_allclose(*(model_of(x).run(text).attention(HEAD) for x in (grown, design)), atol=1e-6)
    assert edits.without(grown, axis, len(getattr(design, axis))) == design


def test_the_toy_has_the_numbers_that_it_was_released_with():
    trace = load("toy").run("The fat cat sat on the mat")
    assert_allclose(trace.query(HEAD)[3], np.array([22.8, 12.8, 17.8]) * 3**0.5, rtol=1e-6)
    assert trace.residual(0).shape == (8, 36) and trace.ids == [0, 2, 35, 5, 49, 65, 2, 19]
