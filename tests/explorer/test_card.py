"""What the head card and the wall say of a head and its rule, and when that work starts."""

import numpy as np
import pytest

from headscope.explorer.compute import reference_jobs
from headscope.explorer.compute.scheduler import Task
from headscope.explorer.document.state import Fold, Pattern
from headscope.explorer.registry import View
from headscope.models import head_rules, load
from headscope.models.masks import Mode
from headscope.models.work import finish
from support.driver import RIGHT
from support.fresh import close
from support.texts import CAT, DRINK


@pytest.fixture
def empty_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("HEADSCOPE_CACHE", str(tmp_path / "cache"))


@pytest.mark.slow
def test_the_card_says_what_a_head_writes(ui):
    ui.replace_text(DRINK)
    for head, change in ((9, 9), "likelier"), ((10, 7), "less likely"):
        assert f"looks at {change}" in ui.click_head(head).settle().card.rule.text()
    assert "likel" not in ui.click_head((4, 11)).settle().card.rule.text()


def test_the_card_judges_the_rule_on_the_users_text(ui, gpt2):
    chinese = "今天天气很好，我们一起去公园散步，然后回家吃饭。"
    for text, holds in (DRINK, True), (chinese, False):
        real, rule = (gpt2.run(text, masks=m).attention((3, 2)) for m in (None, {(3, 2): "rule"}))
        overlap = np.minimum(real, rule)[1:][-64:].sum(1).mean()
        assert f"On your text: {overlap:.0%}" in ui.replace_text(text).card.figures.text()
        assert ("nearest article" in ui.card.rule.text()) == holds
        assert ("describes the head in part" in ui.card.figures.text()) == holds
    assert "describes the head well" in ui.click_head((4, 11)).settle().card.figures.text()


def test_the_toys_card_gives_its_wiring(launch):
    ui = launch("--model", "toy").settle().click_head((0, 0)).settle()
    toy = load("toy")
    assert "nearest article" in ui.card.rule.text() and not ui.store.frame.rules
    favourites = toy.run("the cat saw a big dog on mat").attention((0, 0)).argmax(1)
    assert favourites.tolist() == [0, 0, 1, 0, 0, 0, 4, 0, 4]
    assert (
        ui.click_head((0, 1)).settle().card.rule.text().startswith("Looks at the previous token.")
    )
    assert toy.run(CAT).attention((0, 1)).argmax(1).tolist() == [0, *range(7)]


def test_the_wall_ranks_heads_and_hover_gives_the_number(ui, gpt2):
    wall = ui.window.heads.all
    traits = finish(gpt2.traits.work())
    for trait, values in traits.items():
        wall.choice.options[trait].trigger()
        best = divmod(int(values.argmax()), 12)
        assert ui.settle().wall.content.caption(values[best]) == "1"
        assert wall.ranking.columns[0].texts[0] == "L{} H{}".format(*best)
        tip = ui.tooltip(ui.wall, ui.wall.tile(best).center())
        assert "rank 1 of 144" in tip
        assert float(tip.split(": ")[1].split()[0]) == pytest.approx(values[best], abs=1e-3)


@pytest.mark.slow
def test_a_long_fit_waits_until_it_is_asked_for(launch, tiny, monkeypatch, empty_cache):
    monkeypatch.setattr(reference_jobs, "FIT", 0.0)
    ui = launch("--model", tiny("gpt2")).settle()
    assert Task.RULES in ui.store.frame.stopped and not ui.store.frame.rules
    assert "which takes about" in ui.card.rule.text()
    ui.click(ui.card.modes.buttons[Mode.RULE]).settle()
    assert ui.store.frame.rules and not ui.store.frame.rule_order
    assert launch("--model", tiny("gpt2")).settle().store.frame.rules  # from the cache


@pytest.mark.slow
def test_a_reload_starts_no_fit(launch, tiny, tmp_path, monkeypatch, empty_cache):
    ui = launch("--model", tiny("gpt2")).settle()
    assert ui.store.frame.rules
    monkeypatch.setenv("HEADSCOPE_CACHE", str(tmp_path / "as for new weights"))
    assert not ui.choose("Reload").settle().store.frame.rules
    assert ui.click(ui.window.status.resume).settle().store.frame.rules


def test_the_card_and_the_grid_show_rules(ui):
    assert "the nearest article" in ui.card.rule.text()
    assert ": looks at the nearest article" in ui.card.figures.toolTip()
    ui.window.grid.pattern.options[Pattern.RULE].trigger()
    ui.check()


def test_a_good_rule_is_still_stated_while_its_head_rests(ui):
    ui.click_head((5, 5)).settle()
    assert ui.store.frame.focus.head.attention[1:, 0].mean() > 0.9
    assert "rests" in ui.card.rule.text() and ui.store.frame.rules[5, 5].does in ui.card.rule.text()


@pytest.mark.slow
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
    assert "nearest nouns" in ui.card.rule.text() and "rough" in ui.card.rule.text()


def test_the_slider_replaces_the_safest_heads_and_scores_the_text(launch, tiny):
    ui = launch("--model", tiny("llama")).settle()
    model = load(tiny("llama"))
    slider = ui.window.views.rules.slider
    assert not slider.isVisible() and ui.open_view(View.READ) and slider.isVisible()
    safest = list(head_rules(model))[: 2 * slider.pageStep()]
    ui.click_head(safest[0], RIGHT).press("PgUp", slider).press("PgUp").check()
    assert ui.wall.badges == dict.fromkeys(safest, "R") | {safest[0]: "0"}

    def perplexity(mode):
        masks = mode and dict.fromkeys(safest, mode) | {safest[0]: "zero"}
        return np.exp(model.run(CAT, masks=masks).losses().mean())

    score = ui.store.frame.perplexity
    close([score.masked, score.unmasked, score.means], [*map(perplexity, ["rule", None, "mean"])])
    close(ui.window.views.rules.scores.columns[1].values, score)
    change = abs(perplexity("rule") / perplexity(None) - 1)
    said = ui.window.views.rules.headline.text()
    assert "8 of 12 heads replaced by rules, and your own masks" in said
    assert (f"{change:.0%}" if change >= 0.005 else "as sure") in said
