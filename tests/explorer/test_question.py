"""The answer and its rival: how they are typed, spelled and read."""

import numpy as np
import pytest

from headscope.explorer.document.state import Answer, Pair, Question, State
from headscope.explorer.registry import View
from headscope.explorer.views.circuit.choices import WAR
from headscope.explorer.views.effects.choices import EffectsChoices, Method
from headscope.models import HeadscopeWarning, answer_chance, direct_effects
from support.fresh import close
from support.oracle import logits
from support.texts import CAT, CORRUPTED, DRINK
from support.window import compare, copied, numbers, show, table

YEAR = "The contract lasted from the year 1352 to the year 13"


@pytest.mark.slow
def test_the_question_is_as_top_against_bs_and_outlasts_looking_around(ui):
    view = compare(ui.replace_text(DRINK), CORRUPTED).open_view(View.EFFECTS)
    assert [field.placeholderText() for field in ui.fields.values()] == ["·Mary", "·John"]
    values = ui.click(view.bar.methods.buttons[Method.ZERO]).settle().view.map.content.values
    counts = []
    ui.store.framed.connect(lambda: counts.append(len(view.ranked)))
    ui.click(ui.grid, ui.grid.figure.cell_rect(4, 1).center())
    assert len(view.ranked) == 144
    ui.settle().click(view.map, view.map.cell_rect((2, 2)).center()).settle()
    assert counts == [144, 144] and np.array_equal(view.map.content.values, values)
    ui.click(view.bar.methods.buttons[Method.DIRECT]).settle().choose(
        "After the chosen token"
    ).check()
    assert view.finding.summary.text().startswith("After “John”")
    ui.press("Home", ui.editor).type("So: ").check()
    assert view.finding.summary.text().startswith("After “John”")
    ui.choose("After the last token").choose("Against the average token").check()
    assert "leads the average token" in ui.said


def test_an_answer_stays_as_typed_and_a_space_in_it_shows(ui):
    ui.open_view(View.EFFECTS)
    field = ui.fields["target"]

    def dot():
        image = field.grab().toImage()
        middle = field.height() // 2
        pixels = [image.pixelColor(x, middle) for x in range(6, 20)]
        return any(pixel.blue() > pixel.green() + 100 for pixel in pixels)

    assert ui.type(" are", field).store.state.question.target == " are"
    assert dot()
    ui.press("Home").press("Del").check()
    assert ui.store.state.question.target == "are" and not dot()
    assert ui.press("End").type("a", field).store.state.question.target == "area"
    assert ui.press("Ctrl+A").type(",", field).store.state.question.target == ","
    assert ui.press("Ctrl+Z", ui.editor).store.state.question.target == "" == field.text()


def test_an_answer_of_several_tokens_is_whole_but_for_direct_effects_and_the_lens(ui, gpt2):
    text = "The largest carnival in Brazil takes place in"
    view = ui.replace_text(text).open_view(View.EFFECTS)
    ui.type("Rio de Janeiro", ui.fields["target"]).check()
    assert "“Rio” has a chance" in ui.said and "first token alone" in ui.said
    ui.store.choose(EffectsChoices, method=Method.KNOCKOUT)
    chance = answer_chance(gpt2.run(text), " Rio de Janeiro")
    assert f"“Rio de Janeiro” has a chance of {chance:.1%}" in ui.check().said
    assert "first token" not in ui.said
    ui.store.choose(EffectsChoices, method=Method.DIRECT)
    ui.type("Rio Grande", ui.fields["rival"]).check()
    assert "begin with the same token" in view.finding.headline.text()


def test_pairs_whose_answers_have_several_tokens_are_all_used(small):
    ui = small("--view", "effects")
    rows = [("the cats", "haven't", "hasn't"), ("a dog", "of the war", "to")]
    state = ui.store.state.with_pairs(tuple(Pair(text, "", *answers) for text, *answers in rows))
    ui.store.set(state.choosing(EffectsChoices(Method.ZERO)))
    assert ui.check().store.frame.focus.view.done == 2


def test_it_says_where_b_is_read_if_that_is_after_another_token(ui):
    note = ui.window.predictions.note
    assert compare(ui, CAT + " all day") and note.text().endswith("B is read after “day”.")
    assert compare(ui, "The fat dog") and note.text().endswith("B is read after “dog”.")
    assert "B is read after “dog”" in ui.open_view(View.EFFECTS).finding.summary.text()


def test_a_question_that_loses_its_token_or_cannot_be_asked_still_says_where_it_is(ui):
    view = compare(ui.click_token(2), "The very thin cat sat on the mat").open_view(View.EFFECTS)
    ui.choose("After the chosen token").press("Esc").settle()
    assert "After “fat”" in view.finding.summary.text()
    assert (
        "read at the end" in ui.type("headscope", ui.fields["target"]).click(ui.editors.swap).error
    )
    assert "“mat”" in ui.settle().window.views.question.place.text()


@pytest.mark.slow
@pytest.mark.parametrize(
    ("text", "typed", "meant"),
    [
        (YEAR, "52", "52"),
        (YEAR, " 52", " 52"),
        ('The "keys"', "are", " are"),
        ("The keys, 90%", "are", " are"),
        ("The two cafe\u0301s near the cafe\u0301", "are", " are"),
        ("The keys", "|are", "are"),
        ("Mr Dursley met Mrs Durs", "ley", "ley"),
    ],
)
def test_an_answer_gets_the_spelling_that_the_model_finds_likelier(ui, gpt2, text, typed, meant):
    view = show(ui, State(text=text, view=View.EFFECTS))
    ui.type(typed, ui.fields[Answer.TARGET]).settle()
    (token,) = gpt2.tokenizer.encode_continuation(meant)
    expected = logits(gpt2, text)
    asked = ui.store.frame.focus.question
    assert asked.target == ((token,),) and "has a chance of" in view.finding.summary.text()
    assert asked.target_prob == pytest.approx(float(expected.softmax(0)[token]), rel=1e-2)
    assert ("taken as written" in ui.window.remarks.label.text()) == (typed == "|are")
    show(ui, State().with_pairs((Pair(text, text, typed),)))
    assert ui.store.frame.focus.view.rows[0][2] == meant


def test_an_answer_whose_likelier_spelling_is_several_tokens_is_taken_so(ui, gpt2):
    assert (
        len(gpt2.tokenizer.encode_continuation("ley"))
        == 1
        < len(gpt2.tokenizer.encode_continuation(" ley"))
    )
    text = "Here a ley line, there a ley line, and everywhere a"
    view = show(ui, State(text=text, view=View.EFFECTS, question=Question("ley")))
    assert view.finding.summary.text() and ui.store.frame.focus.question.spelled.target == " ley"


def test_python_takes_an_answer_as_written_and_says_when_a_space_seems_to_be_missing(gpt2):
    with pytest.warns(HeadscopeWarning, match="'Mary' is taken as written") as caught:
        direct_effects(gpt2.run(DRINK), "Mary")
    assert caught[0].filename == __file__


def test_b_is_read_at_its_own_end(ui, gpt2):
    longer = "The keys to the cabinet"
    state = State(text="The keys", other=longer, view=View.EFFECTS, question=Question("are", "is"))
    said = show(ui, state).finding.statistics.text()
    are, is_ = (gpt2.tokenizer.encode_continuation(word)[0] for word in (" are", " is"))
    expected = logits(gpt2, longer)
    assert numbers(said)[1] == pytest.approx(float(expected[are] - expected[is_]), abs=0.006)
    assert "B is read after “cabinet”" in ui.view.finding.summary.text()


@pytest.mark.slow
def test_a_range_is_typed_and_each_side_has_its_chance(ui):
    ui.replace_text(WAR).open_view(View.EFFECTS)
    ui.type("33-99", ui.fields[Answer.TARGET]).type("00-32", ui.fields[Answer.RIVAL]).check()
    assert "“33–99” has a chance of 97.8%, and “00–32” 2.1%." in ui.said
    assert "local linear split" in ui.said
    close(copied(ui)["effects"], ui.view.map.content.values)
    assert float({row[0]: row[1] for row in table(ui)}["chance in A"]) == pytest.approx(0.978, 1e-3)
    ui.open_view(View.LAYERS)
    ui.check().type(", 40", ui.fields[Answer.RIVAL]).settle()
    assert "both have “40”" in ui.store.frame.focus.view.problem
