"""What the examples and the tour say of GPT-2, each with a student's first control."""

import random

import numpy as np
import pytest
import torch

from headscope.explorer.document.example import CAT, DAYS, DRINK, JORDAN, LIST, MADRID
from headscope.explorer.shell.tour.stops import WINDOW
from headscope.explorer.views.read.choices import FORGETTING
from headscope.explorer.views.sources.choices import INDUCTION
from headscope.models import ablation_effects, direct_effects, logit_lens, score_sources, train_tiny
from support.oracle import every_head


def favourite(model, text, *zeroed):
    logits = model.run(text, masks=dict.fromkeys(zeroed, "zero")).logits()
    return model.tokenizer.label(int(logits.argmax()))


def test_head_3_2_looks_at_the_start_of_a_phrase_article_or_not(gpt2):
    the, big = (gpt2.run(text).attention((3, 2)) for text in (CAT, CAT.replace("The", "Big")))
    assert the[3].argmax() == big[3].argmax() == 1 and abs(the[3, 1] - big[3, 1]) < 0.05
    later = gpt2.run("Then we saw big fat cats").attention((3, 2))[6]
    assert later[1] < 0.05 < later[4]  # so it is not simply the first word


@pytest.mark.parametrize("mode", ["zero", "mean"])
def test_head_0_7_holds_up_basketball_and_most_heads_hardly_matter(gpt2, mode):
    plain = gpt2.run(JORDAN)

    def chance(masks):
        logits = torch.from_numpy(gpt2.run(JORDAN, masks=masks, reuse=plain).logits())
        return float(logits.softmax(0)[plain.logits().argmax()])

    assert favourite(gpt2, JORDAN) == "·basketball" and round(chance({}), 2) == 0.5
    assert chance({(0, 7): mode}) < 0.2 and plain.attention((0, 7))[2, 1] > 0.8
    assert np.mean([abs(chance({head: mode}) - 0.5) < 0.05 for head in every_head(gpt2)]) > 0.75


def test_the_place_decides_the_language_and_the_name_does_not(gpt2):
    assert favourite(gpt2, MADRID) == favourite(gpt2, MADRID.replace("Anna", "Mary")) == "·Spanish"
    assert favourite(gpt2, MADRID.replace("Madrid", "Paris")) == "·French"


def test_a_short_memory_costs_much_more_without_the_first_token(gpt2):
    whole, with_first, without = (
        gpt2.run(FORGETTING.state.text, masks=masks).losses().mean()
        for masks in ({}, {"memory": (1, 15)}, {"memory": (0, 16)})
    )
    assert whole < with_first < without - 1


def test_a_memory_of_16_tokens_loses_the_name_and_one_of_32_has_it(gpt2):
    plain = gpt2.run(FORGETTING.state.text)
    first, second = (n - 1 for n, label in enumerate(plain.labels) if label == "·Point")
    short, longer = (
        gpt2.run(plain.ids, masks={"memory": (1, last)}).losses()[second] for last in (16, 32)
    )
    assert FORGETTING.state.memory == (1, 16)
    assert short > plain.losses()[first] - 1 and longer < 1


def test_zeroing_head_0_10_loses_friday_and_its_mean_does_not(gpt2):
    trace = gpt2.run(DAYS)
    assert (favourite(gpt2, DAYS), favourite(gpt2, DAYS, (0, 10))) == ("·Friday", "·Thursday")
    assert "Friday" not in gpt2.generate(DAYS, 8, masks={(0, 10): "zero"}).text
    assert "Friday, Saturday" in gpt2.generate(DAYS, 8, masks={(0, 10): "mean"}).text
    leaders = logit_lens(trace).argmax(1) == trace.logits().argmax()
    assert np.flatnonzero(leaders).tolist() == [10, 11, 12]  # “only after layer 9”


def test_head_4_11_looks_one_back_in_any_text(gpt2):
    for text in (CAT, "x = [1, 2]; y = x", "猫坐在垫子上", "mat the on sat cat fat"):
        trace = gpt2.run(text)
        assert trace.attention((4, 11)).diagonal(-1)[1:].mean() > 0.9


def test_head_5_5_follows_the_repeat_and_rests_without_one(gpt2):
    def looks_at(text):
        trace = gpt2.run(text)
        return trace.labels[trace.attention((5, 5))[-1].argmax()]

    assert (looks_at(LIST), looks_at(LIST.replace("tiger", "horse"))) == ("·tiger", "·horse")
    assert looks_at("Say: river lemon tiger piano apple stone candle") == "⟨start⟩"


def test_head_4_11_writes_the_most_of_that_key_and_others_can_stand_in(gpt2):
    text = INDUCTION.state.text
    writers = score_sources(gpt2.run(text), (5, 5), -1, 4).key
    assert max(writers, key=writers.get) == (4, 11)
    assert gpt2.run(text, masks={(4, 11): "zero"}).attention((5, 5))[-1, 4] > 0.9


def test_head_9_9_pushes_hardest_and_is_not_missed(gpt2):
    trace = gpt2.run(DRINK)
    assert direct_effects(trace, " Mary", " John").argmax() == 9 * 12 + 9
    assert abs(ablation_effects(trace, " Mary", " John")[9, 9]) < 0.5
    assert favourite(gpt2, DRINK, (9, 9)) == "·Mary"


def test_rules_for_all_heads_lie_between_the_real_heads_and_either_way_of_switching_off(gpt2):
    real, rules, *off = (
        gpt2.run(WINDOW, masks=dict.fromkeys(every_head(gpt2) * bool(x), x)).losses().mean()
        for x in ("", "rule", "mean", "zero")
    )
    assert real + 0.2 < rules < min(off) - 0.5


@pytest.mark.parametrize("mode", ["mean", 0])
def test_the_link_that_joins_the_name_matters_and_its_neighbour_does_not(gpt2, mode):
    def chance(*site):
        logits = torch.from_numpy(gpt2.run(JORDAN, masks={site: mode}).logits())
        return float(logits.softmax(0)[gpt2.run(JORDAN).logits().argmax()])

    assert chance(0, 7, 2, 1) < 0.25 < 0.4 < chance(0, 7, 4, 3)


@pytest.mark.parametrize("mode", ["zero", "mean"])
def test_copying_needs_the_head_that_looks_one_back_and_not_its_neighbour(copying, mode):
    model = copying.model()
    previous = copying.training.result.previous_token_head.head
    rng = random.Random(0)
    right = {previous: [], (0, 1 - previous[1]): []}
    for _ in range(30):
        phrase = rng.sample(copying.words, rng.randint(5, 9))
        for head, tally in right.items():
            logits = model.run(" ".join(phrase + phrase[:3]), masks={head: mode}).logits()
            tally.append(model.tokenizer.label(int(logits.argmax())).strip("·") == phrase[3])
    without, control = map(np.mean, right.values())
    assert without < 0.3 and control > 0.6


@pytest.fixture(scope="module")
def copying():
    return train_tiny("copy")
