import numpy as np
import pytest
import torch
from PySide6.QtCore import QPointF
from PySide6.QtGui import QColor

from headscope.explorer.document.state import Fold, Pattern, Show
from headscope.explorer.registry import View
from headscope.models import head_rules, load
from headscope.models.core.scoring import Stage
from headscope.models.masks import Mode
from headscope.widgets.base import theme
from support.driver import RIGHT, SHIFT
from support.fresh import close
from support.oracle import oracle, run
from support.texts import CAT, DRINK


def masked(ui):
    ui.check()
    return sorted(ui.wall.badges)


def colour_at(widget, point):
    return widget.viewport().grab().toImage().pixelColor(point.toPoint())


def test_a_click_or_the_arrows_choose_a_head(ui):
    assert ui.click_head((4, 10)).wall.head == (4, 10)
    ui.press("Right").press("Right").check()
    assert ui.card.heading.text() == "Layer 4, head 11"
    assert ui.ribbon.weights.argmax() == 6


def test_masks_by_mouse(ui):
    assert masked(ui.click_head((4, 11), RIGHT)) == [(4, 11)]
    assert masked(ui.click(ui.masks.rows[0].remove)) == []
    name = QPointF(10, ui.wall.tile((2, 0)).center().y())
    assert masked(ui.click(ui.wall, name)) == [(2, h) for h in range(12)]
    assert ui.listed == ["Layer 2, every head: off"]
    assert masked(ui.click_head((2, 0), RIGHT, SHIFT)) == [(2, h) for h in range(1, 12)]
    assert masked(ui.click(ui.masks.clear)) == []
    assert len(masked(ui.click(ui.card.only))) == 11
    assert len(masked(ui.click(ui.card.whole_layer))) == 12


@pytest.mark.parametrize(
    ("head", "layer", "only"), [("M", "L", "O"), ("Ctrl+M", "Ctrl+L", "Ctrl+Shift+L")]
)
def test_masks_by_keyboard(ui, head, layer, only):
    assert masked(ui.press(head, ui.wall)) == [(3, 2)]
    assert masked(ui.press(head)) == []
    assert masked(ui.press(layer)) == [(3, h) for h in range(12)]
    assert masked(ui.press(only)) == [(3, h) for h in range(12) if h != 2]
    assert masked(ui.press("Ctrl+Shift+M")) == []


@pytest.mark.parametrize(("mode", "badge"), [(Mode.ZERO, "Z"), (Mode.MEAN, "M"), (Mode.RULE, "R")])
def test_each_mode_is_badged_and_applied(ui, mode, badge):
    ui.click(ui.card.modes.buttons[mode]).check()
    assert ui.wall.badges == {(3, 2): badge}
    assert ui.grid.data.badge == f"masked: {mode}"


def test_the_next_token_panel_says_how_far_the_distribution_moved(ui, gpt2):
    ui.click_head((0, 10), RIGHT).settle()
    ids = gpt2.run(CAT).ids
    plain, zeroed = (
        run(oracle("gpt2"), ids, r).logits[0, -1].softmax(0) for r in ({}, {(0, 10): 0.0})
    )
    assert f"moved {(plain - zeroed).abs().sum() / 2:.1%}" in ui.window.predictions.note.text()
    assert ui.window.predictions.table.columns[3].values.max() == pytest.approx(
        plain.max().item(), abs=1e-4
    )


def test_both_favourites_are_listed_however_far_apart_they_are(ui, gpt2):
    ui.click_head((0, 0)).press("L").check()
    listed = ui.window.predictions.table.columns[0].tips
    for masks in ({}, ui.store.frame.masks.written()):
        assert gpt2.tokenizer.label(gpt2.run(CAT, masks=masks).logits().argmax()) in listed


def test_the_steps_add_up(ui):
    view = ui.click_token(3).arithmetic()
    token, position, total, read, *projected = (vector.values for vector in view.inputs.vectors)
    assert np.array_equal(token, oracle("gpt2").transformer.wte.weight[3797])
    assert np.array_equal(token + position, total)
    block = oracle("gpt2").transformer.h[3]
    expected = block.attn.c_attn(torch.from_numpy(read)).view(3, 12, 64)[:, 2]
    close(projected, expected)
    close([x.vectors[0].values for x in ui.view.picture.strips], [token, position, read])
    _, keys, products, _, scores, _, weights, values = view.keys.columns
    close(products.vectors, keys.vectors * expected[0].numpy())
    close(products.vectors.sum(1) / 8, scores.values)
    close(torch.from_numpy(scores.values).softmax(0), weights.values)
    close(weights.values @ values.vectors, view.context.vectors[0].values)


def test_subtracting_the_mean_key_leaves_the_weights(ui):
    before = ui.ribbon.weights
    ui.choose("Subtract the mean key").check()
    _, keys, products, scores, *_ = ui.view.arithmetic.keys.columns
    close(keys.vectors.mean(0), 0)
    close(products.vectors.sum(1) / 8, scores.values)
    close(torch.from_numpy(scores.values).softmax(0), before)


def test_hovering_a_strip_gives_its_number_to_four_digits(ui):
    table = ui.view.picture.cards[1].strip
    left, width = table.spans()[0]
    text = ui.tooltip(table, QPointF(left + width * 10.5 / 64, table.row_rect(0).center().y()))
    name, number = text.splitlines()[0].split(": ")
    assert name == "dimension 10"
    assert np.float32(number.replace("−", "-")) == pytest.approx(
        table.vectors[0].values[10], rel=5e-4
    )


@pytest.mark.parametrize("stage", Stage)
def test_each_stage_of_the_grid(ui, stage):
    ui.click(ui.window.grid.stages.buttons[stage]).check()
    future = ui.grid.figure.cell_rect(1, 3)
    hidden = colour_at(ui.grid, future.topLeft() + QPointF(4, 4)) == QColor(theme.LIGHT.future)
    assert hidden == (stage in (Stage.CAUSAL, Stage.SOFTMAX))
    assert ("−∞" in ui.tooltip(ui.grid, future.center())) == (stage is Stage.CAUSAL)


@pytest.mark.parametrize("text", [CAT, CAT + " and the" * 30], ids=["cells", "image"])
def test_rows_are_queries_on_the_rendered_grid(ui, text):
    ui.replace_text(text)
    cell = ui.grid.figure.cell_rect

    def shade(row, column):
        rect = cell(row, column)
        return colour_at(ui.grid, rect.center() - QPointF(0, rect.height() / 3 * (text == CAT)))

    assert shade(3, 1).lightness() < 160 < shade(3, 3).lightness()  # cat looks at The, not itself
    assert shade(1, 3) == QColor(theme.LIGHT.future)
    assert ui.tooltip(ui.grid, cell(3, 1).center()).startswith(
        "query 3: cat\nkey 1: The\nweight 0.75"
    )
    assert ui.click(ui.grid, cell(3, 1).center()).ribbon.marks.chosen == 3


def test_rows_are_queries_on_the_rendered_wall(ui):
    tile = ui.wall.tile((4, 11))

    def shade(row, column):
        inside = QPointF(tile.width() * (column + 0.4) / 7, tile.height() * (row + 0.4) / 7)
        return colour_at(ui.wall, tile.topLeft() + inside)

    assert shade(5, 4).lightness() < 140 < shade(5, 2).lightness()
    assert shade(2, 5) == QColor(theme.LIGHT.future)


def test_a_long_grid_zooms_in_to_the_chosen_token_and_back(ui):
    ui.replace_text(DRINK * 10).check()
    assert 24 < ui.wall.content.weights.shape[-2] <= 32
    for _ in range(9):
        ui.click(ui.window.grid.zoom_in)
    last = len(ui.ribbon.labels) - 1
    corner = ui.grid.figure.cell_rect(last, last)
    assert corner.width() > 40
    assert ui.grid.figure.cell_at(corner.center()) == (last, last)
    assert ui.click(ui.window.grid.fit).grid.zoom == 1
    assert ui.type("++", ui.grid).type("!").settle().grid.zoom > 2
    assert ui.replace_text(DRINK * 2).grid.zoom == 1  # another text starts whole


def test_hiding_the_start_token_changes_scales_and_no_number(ui):
    before = ui.grid.data.values
    ui.choose("Hide the start token").check()
    assert np.array_equal(ui.grid.data.values, before)
    assert ui.grid.data.scale.limit == before[1:, 1:].max()
    assert ui.wall.content.weights.shape == (12, 12, 7, 7)


def test_the_wall_shows_which_head_joins_mat_to_the(ui):
    ui.window.heads.all.choice.options[Show.LINK].trigger()
    assert "Right-click a token" in ui.settle().window.heads.all.legend.note
    ui.click_token(6, RIGHT).check()
    assert ui.wall.content.values[3, 2] == pytest.approx(0.418, abs=1e-3)


def test_the_wall_and_the_grid_show_what_the_masks_changed(ui):
    ui.window.heads.all.choice.options[Show.CHANGE].trigger()
    ui.window.grid.pattern.options[Pattern.CHANGE].trigger()
    ui.click_head((2, 2), RIGHT).check()
    assert not ui.wall.content.values[:3].any()
    assert ui.wall.content.values[3:].all()
    assert ui.grid.data.values.min() < 0 < ui.grid.data.values.max()


def test_the_card_the_grid_and_the_wall_show_rules(ui):
    assert "the nearest article" in ui.card.rule.text()
    assert ": looks at the nearest article" in ui.card.figures.toolTip()
    ui.window.heads.all.choice.options[Show.KIND].trigger()
    ui.window.grid.pattern.options[Pattern.RULE].trigger()
    ui.check()
    assert ui.wall.content.caption(ui.wall.content.values[5, 5]) == "I"


def test_a_head_that_the_slider_replaced_shows_as_ruled(launch, tiny):
    ui = launch("--model", tiny("llama")).settle()
    ui.open_view(View.READ)
    ui.press("End", ui.window.views.rules.slider).settle()
    buttons = ui.card.modes.buttons
    assert buttons[Mode.RULE].isChecked()
    assert "slider" in ui.click(buttons[None]).error
    assert buttons[Mode.RULE].isChecked()


def test_tab_lands_on_the_mode_in_force_and_arrows_change_it(ui):
    ui.unfold(Fold.CARD).press("Ctrl+M").press("Tab", ui.card.more.button)
    assert ui.window.focusWidget() is ui.card.modes.buttons[Mode.ZERO]
    assert ui.press("Right").wall.badges == {(3, 2): "M"}


def test_a_poor_rule_is_called_poor(ui):
    assert ui.store.frame.rules[4, 3].fit.is_poor
    ui.click_token(4).click_head((4, 3)).settle()
    assert "nearest nouns" in ui.card.rule.text() and "rough" in ui.card.verdict.text()


def test_the_slider_replaces_the_safest_heads_and_scores_the_text(launch, tiny):
    ui = launch("--model", tiny("llama")).settle()
    model = load(tiny("llama"))
    slider = ui.window.views.rules.slider
    assert not slider.isVisible() and ui.open_view(View.READ) and slider.isVisible()
    safest = list(head_rules(model))[: 2 * slider.pageStep()]
    ui.click_head(safest[0], RIGHT).press("PgUp", slider).press("PgUp").check()
    assert ui.wall.badges == dict.fromkeys(safest, "R") | {safest[0]: "Z"}

    def perplexity(mode):
        masks = mode and dict.fromkeys(safest, mode) | {safest[0]: "zero"}
        return np.exp(model.run(CAT, masks=masks).losses().mean())

    score = ui.store.frame.perplexity
    close([score.masked, score.untouched, score.means], [*map(perplexity, ["rule", None, "mean"])])
    close(ui.window.views.rules.scores.columns[1].values, score)
    change = abs(perplexity("rule") / perplexity(None) - 1)
    said = ui.window.views.rules.headline.text()
    assert "8 of 12 heads replaced by rules, and your own masks" in said
    assert (f"{change:.0%}" if change >= 0.005 else "as sure") in said
