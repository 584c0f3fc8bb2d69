"""What the cards of real models say, put to controls on texts that people wrote.

The rules were fitted on other texts, and nothing here uses their terms or their checks.
"""

import re
from functools import cache
from pathlib import Path

import numpy as np
import pytest

from headscope.models import train_tiny
from headscope.models.work import finish

TEXTS = Path(__file__).parents[2] / "benchmarks" / "texts"
MODELS = ["gpt2", "pythia-70m", "smollm2-135m"]
CLASSES = {
    "articles": " a| his| this| their| every| some| the",
    "nouns in its clause": " house| money| letter| horse| window| soldiers| king",
    "nearest article or similar word": " a| his| this| their| every| some| the",
    "nearest noun": " house| money| letter| horse| window| soldiers| king",
    "nearest verb": " walked| found| threw| keep| told| carry| bought",
    "nearest name": " John| Mary| Susan| Kevin| Robert| Jane| Henry",
    "prepositions": " of| with| from| under| into| at| by",
    "pronouns": " he| they| she| we| it| you| them",
    "conjunctions": " and| but| if| when| or| because| while",
    "helper verbs": " is| had| will| were| could| has| been",
    "content words": " house| walked| green| money| slowly| letter| found",
    "capitalised words": " John| London| Mary| The| Monday| French| He",
    "punctuation": ",|.|;|:|!|?|)",
    "the ends of sentences": ".|!|?|\n",
    "later pieces of words": "ing|ed|ly|er|ness|s|able",
}
PLACES = (9, 17, 25)
LENGTH = 40


@cache
def passages(model):
    start = [model.config.start_id]
    each = (
        model.tokenizer.encode_continuation(x.read_text("utf-8"))
        for x in sorted(TEXTS.glob("*.txt"))
    )
    return [start + ids[n : n + LENGTH] for ids in each for n in range(40, 1000, 160)]


def weights(model, ids):
    """[layers, heads, queries, keys]"""
    trace = model.run(ids)
    return np.stack([trace.layer_attention(n, 0, len(ids)) for n in range(model.config.n_layers)])


@cache
def drawn_by(model, word):
    """[layers, heads] the weight that a word gets from later tokens, put in a few places."""
    (token,) = model.tokenizer.encode_continuation(word)
    total = 0
    for passage in passages(model)[::4]:
        ids = [token if n in PLACES else each for n, each in enumerate(passage)]
        total += weights(model, ids)[..., PLACES].sum((2, 3))
    return total


def cards(model):
    return {head: str(rule).lower() for head, rule in finish(model.rules.work()).items()}


@pytest.mark.slow
@pytest.mark.parametrize("name", MODELS)
def test_a_class_that_a_card_names_holds_for_most_of_its_words(real, name):
    model = real(name)
    wrong = []
    for head, card in cards(model).items():
        for found in re.finditer(rf"({'|'.join(CLASSES)}) \(", card):
            wants = re.findall("prefers|looks|avoids", card[: found.start()])[-1] != "avoids"
            is_content = re.search("content|noun\\b|nouns in|nearest verb|name", found[1])
            rival = "prepositions" if is_content else "content words"
            own, others = (
                [drawn_by(model, word)[head] for word in CLASSES[each].split("|")]
                for each in (found[1], rival)
            )
            if np.mean((np.array(own) > np.median(others)) == wants) <= 0.5:
                wrong.append((head, card))
    assert not wrong


@pytest.mark.slow
@pytest.mark.parametrize("name", MODELS)
def test_the_places_that_a_card_names_get_more_than_others(real, name):
    model = real(name)
    checked = 0
    wrong = []
    grids = np.stack([weights(model, ids) for ids in passages(model)])
    ids = np.array(passages(model))
    back = np.arange(LENGTH + 1)[:, None] - np.arange(LENGTH + 1)
    seen = np.broadcast_to((back >= 0) & (np.arange(LENGTH + 1) > 0), (len(ids), *back.shape))
    same = ids[:, :, None] == ids[:, None]
    cells = {
        "at nearby tokens": (back > 0) & (back < 4),
        "at the previous token(?! when)": back == 1,
        "at itself": back == 0,
        "at earlier copies of the same token": same & (back > 0),
        "after an earlier copy": np.roll(same, 1, axis=2) & (back > 0),
    }
    for head, card in cards(model).items():
        grid = grids[:, *head]
        for phrase, inside in cells.items():
            if re.search(f"looks.*{phrase}", card):
                checked += 1
                if grid[seen & inside].mean() <= grid[seen & ~inside].mean():
                    wrong.append((head, phrase))
        if card.startswith("mostly rests") and grid[:, 1:, 0].mean() <= 0.5:
            wrong.append((head, "rests"))
    assert checked and not wrong


@pytest.mark.parametrize("name", MODELS)
def test_a_poor_rule_states_no_more_than_a_kind_of_word(real, name):
    poor = [rule for rule in finish(real(name).rules.work()).values() if rule.overlap < 0.64]
    assert poor and all(
        re.search(r"no simple rule|evenly|ften [^(]+\([^(]+\)\.$", str(rule)) for rule in poor
    )


@pytest.mark.slow
def test_smollm2s_heads_that_rest_on_the_are_not_said_to_prefer_determiners(real):
    rules = finish(real("smollm2-135m").rules.work()).values()
    terms = "determiner", "nearest determiner"
    fitted = [rule for rule in rules if max(rule.terms.get(x, 0) for x in terms) > 0.3]
    assert len(fitted) > 40 and sum("article" in str(rule) for rule in fitted) <= 10


def test_the_card_of_a_trained_head_says_what_the_training_found():
    run = train_tiny("article")
    head = run.training.result.answer_head.head
    assert "looks at its article" in cards(run.model())[head]
    assert not any("article" in card for card in cards(run.model(0)).values())
