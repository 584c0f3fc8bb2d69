"""The headline and the band beside the arcs: where a token looks, in this head and in any."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from headscope.explorer.views.steps.choices import TABLES
from headscope.models import load
from support.oracle import oracle, run
from support.texts import DRINK
from support.tiny import FAMILIES
from support.window import show


def test_the_headline_names_a_word_and_the_band_its_strongest_heads(ui):
    show(ui, TABLES[0].state)
    text = ui.window.text
    band = text.links.band
    assert text.heading.text() == "“fluent” looks at “Madrid”"
    assert text.share.text() == "33% in layer 11, head 2. Another 45% rests on the start."
    assert ui.ribbon.data.sinks == {0}
    weights = np.stack(run(oracle("gpt2"), ui.store.frame.a.ids).attentions)[:, 0, :, -1]
    for row, (word, key) in zip(band.rows, [("speaks", 9), ("Madrid", 5)], strict=False):
        strongest = np.argsort(-weights[..., key], axis=None)[:3]
        heads = zip(*np.unravel_index(strongest, (12, 12)), strict=True)
        chips = [f"L{layer} H{n}  {weights[layer, n, key]:.0%}" for layer, n in heads]
        assert (row.word, [chip.text for chip in row.chips]) == (word, chips)
    assert [chip.is_chosen for chip in band.rows[1].chips] == [False, True, False]


def test_every_chip_leads_to_its_link_by_mouse_or_by_keys(ui):
    band = ui.window.text.links.band
    ui.click(band, band.chip_rect((0, 0)).center()).check()
    assert ui.store.state.head == (4, 11) and ui.store.state.second is None
    assert len(band.rows) > 3
    for row in band.rows[1:]:
        ui.press("Down", band).press("Return").settle()
        picture = ui.view.picture.data
        assert picture.labels[1] == row.word
        assert picture.match.text.split()[-1] == row.chips[0].text.split()[-1]
    assert not ui.click_token(1).settle().window.text.links.band.rows
    assert band.title.startswith("No head looks")


@pytest.mark.parametrize("name", FAMILIES)
def test_resting_is_attention_on_the_start_and_on_nearly_empty_values(tiny, name):
    model = load(tiny(name))
    trace = model.run(DRINK)
    for head in model.config.all_heads:
        lengths = np.linalg.norm(trace.value(head), axis=1)
        empty = [n for n in range(1, len(lengths)) if 3 * lengths[n] <= np.median(lengths[1:])]
        keys = [0, *empty] if trace.labels[0] == "⟨start⟩" else empty
        assert_allclose(trace.resting(head), trace.attention(head)[:, keys].sum(1), atol=1e-6)
    assert model.run("", start_token=False).resting((0, 0)).shape == (0,)


@pytest.mark.slow
def test_a_head_of_smollm2_rests_far_more_than_the_start_token_shows(real):
    trace = real("smollm2-135m").run(DRINK * 4)
    assert trace.resting((6, 0))[1:].mean() > 0.8 > 0.6 > trace.attention((6, 0))[1:, 0].mean()
