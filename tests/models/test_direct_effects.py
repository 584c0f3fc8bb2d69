"""Direct effects, the logit lens, and what each layer takes in."""

import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose

from headscope.models import (
    direct_effects,
    load,
    logit_lens,
)
from headscope.models.analysis.attribution.lens import contribution_norms
from support.head_output import head_output
from support.oracle import metric, mlp_outputs, oracle, projections, run
from support.texts import CAT, DRINK, JOHN, MARY
from support.tiny import FAMILIES


def test_the_lens_first_has_friday_on_top_after_layer_9(gpt2):
    trace = gpt2.run("Monday, Tuesday, Wednesday, Thursday,")
    lens = logit_lens(trace)
    assert [gpt2.tokenizer.label(n) for n in lens.argmax(1)].index("·Friday") == 9 + 1
    assert_allclose(lens[-1], trace.logits(), atol=1e-4)
    model = oracle("gpt2")
    entering = torch.cat(run(model, trace.ids).hidden_states[:-1])[:, 3]
    assert_allclose(
        logit_lens(trace, 3)[:-1], model.lm_head(model.transformer.ln_f(entering)), atol=2e-3
    )


@pytest.mark.parametrize("name", [*FAMILIES, "real"])
@pytest.mark.parametrize("against", [None, 9])
def test_direct_effects_and_the_remaining_parts_sum_to_the_metric(tiny, gpt2, name, against):
    model = gpt2 if name == "real" else load(tiny(name))
    theirs = oracle("gpt2" if name == "real" else tiny(name))
    trace = model.run(DRINK)
    mlps = [each[0, -1] for each in mlp_outputs(theirs, trace.ids)]
    embedding = run(theirs, trace.ids).hidden_states[0][0, -1]
    rest = embedding + sum(mlps) + sum(p.bias for p in projections(theirs) if p.bias is not None)

    norm = model.transformer.parameters.final_norm
    last = torch.from_numpy(trace.residual(len(mlps))[-1])
    if model.config.norm == "layer":
        rest = rest - rest.mean()
        last = last - last.mean()
    rest = rest / (last.square().mean() + model.config.epsilon).sqrt() * norm.scale
    rest_logits = theirs.get_output_embeddings()(rest if norm.shift is None else rest + norm.shift)
    effects = direct_effects(trace, 7, against)
    total = effects.sum() + metric(rest_logits, 7, against)
    assert total == pytest.approx(metric(trace.logits(), 7, against), abs=2e-3)
    promoted = model.transformer.unembed(head_output(trace, 1, 2, len(trace.ids) - 1))
    assert metric(promoted, 7, against) == pytest.approx(effects[1, 2], abs=1e-4)


def test_intake_is_the_length_of_what_the_heads_write_from_each_token(tiny):
    trace = load(tiny("llama")).run(CAT, masks={(1, 3): "zero"})
    output = projections(oracle(tiny("llama")))[1].weight.view(32, 4, 8).numpy()
    written = sum(
        trace.attention((1, h))[6, :7, None] * trace.value((1, h))[:7] @ output[:, h].T
        for h in range(3)
    )
    written[0] = 0  # heads only rest on the start token
    assert_allclose(contribution_norms(trace, 1, 6), np.linalg.norm(written, axis=1), atol=1e-5)


def test_an_mlps_direct_effect_is_its_output_through_the_frozen_norm(gpt2):
    trace = gpt2.run(DRINK)
    theirs = oracle("gpt2")
    written = torch.cat(mlp_outputs(theirs, trace.ids))[:, -1]
    spread = (trace.residual(12)[-1].var() + 1e-5) ** 0.5
    read = (written - written.mean(1, keepdim=True)) / spread * theirs.transformer.ln_f.weight
    logits = theirs.lm_head(read)
    effects = direct_effects(trace, MARY, JOHN, mlps=True)
    assert_allclose(effects[:, -1], logits[:, MARY] - logits[:, JOHN], atol=1e-3)
