"""The texts B that are suggested for a circuit."""

import pytest

from headscope.models.analysis.circuits.suggestions import suggest_contrasts
from headscope.models.analysis.metric import Metric
from headscope.models.tokenizers.answer_syntax import parse_answer_set
from headscope.models.work import finish
from support import oracle as theirs
from support.oracle import oracle
from support.texts import WAR


@pytest.mark.slow
@pytest.mark.parametrize(
    ("text", "target", "against", "expected"),
    [
        (WAR, parse_answer_set("33-99"), parse_answer_set("00-32"), WAR.replace("32", "01")),
        ("Monday, Tuesday, Wednesday,", " Thursday", None, None),
    ],
)
def test_each_suggested_b_changes_one_word_and_the_answer(gpt2, text, target, against, expected):
    trace = gpt2.run(text)
    metric = Metric.of(trace, target, against, -1)
    found = finish(suggest_contrasts(trace, trace, metric))
    assert found and expected in (None, found[0].text)
    for each in found:
        ids = gpt2.run(each.text).ids
        assert [(x, y) for x, y in zip(trace.ids, ids, strict=True) if x != y] == [each[1:3]]
        chances = theirs.run(oracle("gpt2"), ids).logits[0, -1].softmax(0)
        real = [
            float(chances[[token for (token,) in x]].sum()) for x in (each.rival, metric.target)
        ]
        assert real == pytest.approx([each.rival_chance, each.target_chance], abs=1e-3)
        assert real[0] > real[1]
