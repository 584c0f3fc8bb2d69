"""Why there?, in the window."""

import pytest

from headscope.explorer.registry import View
from support.driver import RIGHT
from support.texts import DRINK


def test_why_there_follows_a_head_to_its_sources_and_back(ui):
    view = ui.choose("One head feeds another").settle().view
    ui.check()
    assert "MLP 0 helps the query most, and L4 H11 the key" in view.finding.headline.text()
    names, looks, _, shares = view.lists[1].columns
    assert (names.texts[0], looks.texts[0]) == ("L4 H11", "→urs")
    assert shares.values[0] == pytest.approx(3.902, abs=0.005)
    before = ui.store.state
    assert ui.click_row(view.lists[0], 0).store.state == before  # an MLP has no query
    ui.click_row(view.lists[1], 0).click_row(view.lists[1], 0).check()
    assert "In layer 4, head 11, “…ley” gives “…urs” #1" in view.finding.summary.text()
    assert view.back.text() == "Back to L5 H5"
    assert ui.click(view.back).store.state == before
    ui.settle().click_row(view.lists[1], 0, RIGHT).check()
    assert "L4 H11" not in view.lists[1].columns[0].texts
    ui.type("ley").check()
    assert "In layer 5, head 5, “…ley” #2 gives" in view.finding.summary.text()


@pytest.mark.slow
def test_why_there_compares_two_chosen_keys(ui):
    view = ui.replace_text(DRINK).click_head((9, 9)).open_view(View.SOURCES)
    ui.choose("“John”", view.versus.menu()).check()
    assert "leads “John” #1 by +2.25" in ui.said
    ui.press("Home", ui.editor).type("So: ").check()
    assert "leads “John”" in ui.said
    ui.choose("The mean of", view.versus.menu()).click_token(9, RIGHT).check()
    assert "does not favour" in view.finding.headline.text()
    ui.click_token(6, RIGHT).check()
    assert view.finding.headline.text().startswith("For “John”")
    ui.click_token(0).check()
    assert "sees only itself" in view.finding.summary.text()


@pytest.mark.slow
def test_why_there_names_no_winner_where_the_parts_cancel(ui):
    view = ui.open_view(View.SOURCES)
    seen = set()
    for head in [(layer, h) for layer in (1, 2, 3) for h in range(12)]:
        ui.store.choose_head(head)
        sources = ui.settle().store.frame.focus.view.sources
        largest = max(map(abs, [*sources.query.values(), *sources.key.values()]))
        if sources.lead > 0:
            seen.add(cancels := largest > 2 * sources.lead)
            assert ("helps the query most" in view.finding.headline.text()) != cancels
    assert seen == {True, False}
