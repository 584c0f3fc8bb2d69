"""Numbers and sentences in the window that a student's first control once refuted."""

import csv
import pickle
import re
from dataclasses import astuple, replace

import numpy as np
import pytest
import torch
from PySide6.QtWidgets import QApplication

from headscope import models
from headscope.explorer.compute.scheduler import Task
from headscope.explorer.document.example import DRINK, MARY_GIVES
from headscope.explorer.document.history import UndoLabel
from headscope.explorer.document.masks import of_heads
from headscope.explorer.document.state import Answer, Fold, Pair, Question, Side, State
from headscope.explorer.panels.words import quoted_at
from headscope.explorer.registry import View
from headscope.explorer.tables.pairs import read_pairs
from headscope.explorer.views.effects.choices import EffectsChoices, Method
from headscope.explorer.views.evidence.choices import EvidenceChoices, Listing
from headscope.explorer.views.steps.content import caveat
from headscope.explorer.views.write.choices import WriteChoices
from headscope.models import HeadscopeWarning, direct_effects, load, patching_effects, study_pairs
from headscope.models.masks import Mode
from support.checkpoints import Book
from support.driver import RIGHT
from support.oracle import oracle, run

EIFFEL = "The Eiffel Tower is located in the city of"
YEAR = "The contract lasted from the year 1352 to the year 13"
IN_PARIS = State(text=EIFFEL, view=View.EFFECTS, question=Question("Paris", "London"))


def show(ui, state):
    ui.store.set(state, UndoLabel.EXAMPLE)
    while Task.VIEW in ui.settle().store.frame.stopped:  # on a slow machine
        ui.click(ui.view.finding.start)
    return ui.view


def numbers(text):
    return [float(x.replace("−", "-")) for x in re.findall(r"[+−]\d+\.\d\d|0\.00", text)]


def logits(gpt2, text):
    return run(oracle("gpt2"), gpt2.run(text).ids).logits[0, -1]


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
    (token,) = gpt2.tokenizer.following(meant)
    expected = logits(gpt2, text)
    asked = ui.store.frame.focus.question
    assert asked.target == (token,) and "has a chance of" in view.finding.summary.text()
    assert asked.chance == pytest.approx(float(expected.softmax(0)[token]), rel=1e-2)
    assert ("taken as written" in ui.window.text.remarks.text()) == (typed == "|are")
    show(ui, State().with_pairs((Pair(text, text, typed),)))
    assert ui.store.frame.focus.view.rows[0][2] == meant


def test_an_answer_whose_likelier_spelling_is_several_tokens_is_refused(ui, gpt2):
    assert len(gpt2.tokenizer.following("ley")) == 1 < len(gpt2.tokenizer.following(" ley"))
    text = "Here a ley line, there a ley line, and everywhere a"
    view = show(ui, State(text=text, view=View.EFFECTS, question=Question("ley")))
    assert "' ley' is 2 tokens" in view.finding.summary.text()


def test_python_takes_an_answer_as_written_and_says_when_a_space_seems_to_be_missing(gpt2):
    with pytest.warns(HeadscopeWarning, match="'Mary' is taken as written") as caught:
        direct_effects(gpt2.run(DRINK), "Mary")
    assert caught[0].filename == __file__


@pytest.mark.parametrize(
    ("rows", "pair", "said"),
    [
        ('text,other,target\n" a, b"," c ",d', (" a, b", " c ", "d", ""), ""),
        ('text, other, target\n"a ""x""", " b", d', ('a "x"', " b", "d", ""), ""),
        ("Text A,Text B,Answer,Rival\na,b, c, d", ("a", "b", " c", " d"), ""),
        ("text\tother\ttarget\n a\t b\tc", ("a", "b", "c", ""), "space around a text"),
        ("text,other,target\n3 + 4 = ,3 + 5 = ,7", ("3 + 4 =", "3 + 5 =", "7", ""), "space around"),
        ('text,other,target\n"Q: \nA:",b,"c" ', ("Q: \nA:", "b", "c", ""), ""),
        ("text,other,target\ntarget,other,text\nc,b,a", ("a", "b", "c", ""), ""),
        ("id,text,other,target,note\n1,a,b,c,d", ("a", "b", "c", ""), "not read: 'id', 'note'"),
        (
            '{"text": " a", "other": "b", "target": "c", "Rival": "d", "n": 1}',
            (" a", "b", "c", "d"),
            "'n'",
        ),
    ],
)
def test_no_space_or_column_of_a_file_of_pairs_is_dropped_without_a_word(rows, pair, said):
    found = read_pairs(rows)
    assert astuple(found.pairs[0]) == pair
    assert said in found.warning and bool(said) == bool(found.warning)


def test_characters_that_the_pairs_lose_are_named(launch, tmp_path):
    (tmp_path / "meta.pkl").write_bytes(
        pickle.dumps({"stoi": {x: n for n, x in enumerate("abc ")}})
    )
    torch.save(Book(vocabulary=4).state_dict(), book := tmp_path / "book.pth")
    with pytest.warns(HeadscopeWarning, match="of the pairs, which are left out: é"):
        study_pairs(load(book, n_heads=2), [("ab", "cb", "a", None), ("aé", "cé", "a", None)])
    (path := tmp_path / "pairs.csv").write_text("text,other,target\nab,cb,|a\naé,cé,|a\n")
    ui = launch("--model", book, "--n-heads", 2, "--pairs", path).settle()
    assert "of the pairs, which are left out: é" in ui.window.text.remarks.text()


def test_a_text_b_that_is_cut_is_said_in_every_view(launch):
    ui = launch("the cat", "--model", "toy", "--compare", "the cat " * 20)
    for view in (View.STEPS, View.EFFECTS):
        ui.open_view(view)
        assert ui.window.text.remarks.isVisible()
        assert "last 9 of text B are left out" in ui.window.text.remarks.text()


def test_patching_heads_says_which_tokens_it_skips(ui, gpt2):
    other = "The Louvre is located in the city of"
    view = show(ui, replace(IN_PARIS, other=other).choosing(EffectsChoices(Method.PATCH)))
    assert "unpaired" in view.finding.headline.text()
    with pytest.warns(HeadscopeWarning, match="·Tower") as caught:
        patching_effects(gpt2.run(EIFFEL), gpt2.run(other), " Paris")
    assert ui.window.text.remarks.text() == str(caught[0].message)


def test_a_right_click_gives_the_mask_whose_effect_is_on_show(ui):
    view = show(ui, IN_PARIS.choosing(EffectsChoices(Method.MEAN)))
    head = view.ranked[0]
    before = ui.store.frame.focus.question.lead
    promised = view.map.content.values[head]
    ui.click_row(view.ranking, 0, RIGHT).wait(lambda: ui.store.frame.masks)
    assert ui.store.state.masks == of_heads([head], Mode.MEAN)
    assert ui.store.frame.focus.question.lead - before == pytest.approx(promised, abs=1e-3)


def test_the_direct_effects_add_up_to_the_lead(ui, gpt2):
    view = show(ui, IN_PARIS)
    heads, mlps, rest, lead = numbers(view.note.text())
    assert heads + mlps == pytest.approx(view.map.content.values.sum(), abs=0.011)
    paris, london = logits(gpt2, EIFFEL)[gpt2.tokenizer.following(" Paris London")].tolist()
    assert heads + mlps + rest == pytest.approx(lead) and abs(rest) > 0.5
    assert lead == pytest.approx(paris - london, abs=0.006)


def test_what_feeds_a_head_adds_up_and_no_wire_passes_behind_a_box(ui):
    for size in ((1280, 690), (1440, 900)):
        ui.window.resize(*size)
        view = show(ui, State(text=DRINK, other=MARY_GIVES, head=(9, 9), view=View.CIRCUIT))
        effect = view.canvas.data.boxes[view.canvas.marked].effect
        assert view.feeds.table.columns[-1].values.sum() == pytest.approx(effect, abs=1e-4)
        figure = view.canvas.figure
        insides = [rect.adjusted(0.5, 0, -0.5, 0) for rect in figure.layout.rects]
        for path in figure.paths.values():
            points = map(path.pointAtPercent, np.linspace(0, 1, 200))
            assert not any(rect.contains(point) for point in points for rect in insides)


def test_b_is_read_at_its_own_end(ui, gpt2):
    longer = "The keys to the cabinet"
    state = State(text="The keys", other=longer, view=View.EFFECTS, question=Question("are", "is"))
    said = show(ui, state).finding.statistics.text()
    are, is_ = (gpt2.tokenizer.following(word)[0] for word in (" are", " is"))
    expected = logits(gpt2, longer)
    assert numbers(said)[1] == pytest.approx(float(expected[are] - expected[is_]), abs=0.006)
    assert "B is read after “cabinet”" in ui.view.finding.summary.text()


@pytest.mark.parametrize("start_token", [True, False])
def test_evidence_follows_the_start_token_and_compares_token_for_token(ui, gpt2, start_token):
    own = EvidenceChoices(name="a", text=DRINK)
    state = State(start_token=start_token, view=View.EVIDENCE, head=(1, 10)).choosing(own)
    grid = gpt2.run(DRINK, start_token=start_token).attention((1, 10))[1:, 1:]
    assert show(ui, state).tables[0].columns[1].values[0] == pytest.approx(grid.max(), abs=1e-4)
    view = show(ui, state.choosing(replace(own, listing=Listing.FAVOURED)))
    each = [
        np.concatenate([grid.diagonal(-back) for back in group]).mean()
        for group in ([0], [1], [2], [3], range(4, 8), range(8, 16))
    ]
    assert view.tables[1].columns[2].values[:6] == pytest.approx(each, abs=1e-4)
    assert f"{max(each):.1%}" in view.finding.headline.text()


def test_what_and_where_names_the_token_that_it_is_about(ui):
    assert "“mat”" in show(ui, State(view=View.PROBE)).finding.headline.text()


def test_a_head_that_rests_on_this_text_says_so(ui, gpt2):
    trace = gpt2.run(State.text)
    rules = gpt2.rules.result
    resting = [head for head in rules if trace.attention(head)[1:, 0].min() > 0.7]
    assert any("nearby" in str(rules[head]) for head in resting)
    for head in resting:
        ui.click_head(head).settle()
        assert (
            f"resting here: it gives the start token {trace.attention(head)[1:, 0].mean():.0%}"
            in ui.card.rule.text()
        )


def test_the_grid_and_the_arcs_show_the_chosen_heads_mask(ui):
    def is_violet():
        image = ui.ribbon.grab().toImage()
        colours = (
            image.pixelColor(x, y)
            for x in range(0, image.width(), 2)
            for y in range(0, image.height(), 2)
        )
        return any(x.blue() > x.red() + 60 > x.green() + 70 for x in colours)

    assert is_violet() and "rule" not in ui.window.grid.pattern.text()
    ui.click(ui.card.modes.buttons[Mode.RULE]).settle()
    assert "rule's" in ui.window.grid.pattern.text() and "rule's" in ui.grid.data.meaning
    for mode in (Mode.ZERO, Mode.MEAN):
        ui.click(ui.card.modes.buttons[mode]).settle()
        assert not is_violet() and "(off)" in ui.window.text.share.text()


PAIRS = Pair("The keys", "The key", "are", "is"), Pair("The dogs", "The dog", "are", "is")
SEARCH = State(view=View.EVIDENCE, start_token=False)


@pytest.mark.parametrize(
    ("state", "finding"),
    [
        (State(text=DRINK, other=MARY_GIVES, view=View.CIRCUIT), r"\d+%"),
        (State(text=DRINK, other=MARY_GIVES, side=Side.B, view=View.EFFECTS), r"\d+\.\d+"),
        (State(view=View.CIRCUIT).with_pairs(PAIRS), r"\d+%"),
        (State(view=View.CIRCUIT).with_pairs((Pair("a b", "a b", " c"),)), "no difference"),
        (State().with_pairs(PAIRS), r"MLP \d+|\d+\.\d+"),
        (SEARCH.choosing(EvidenceChoices(Listing.STRONGEST, "a", DRINK)), r"(?<=“)\w+"),
        (SEARCH.choosing(EvidenceChoices(Listing.WRONGEST, "a", DRINK)), r"(?<=“)\w+"),
        (SEARCH.choosing(EvidenceChoices(Listing.FAVOURED, "a", DRINK)), r"\d back"),
        (
            State(view=View.WRITE, masks=of_heads([(0, 7)])).choosing(WriteChoices(6)),
            r"(?<=“)\w+",
        ),
    ],
)
def test_copy_as_python_prints_the_finding_on_screen(ui, gpt2, capsys, monkeypatch, state, finding):
    headline = show(ui, state).finding.headline.text().replace("almost no", "no")
    headline = re.sub(r"layer (\d+), head (\d+)", r"\1.\2", headline)
    ui.choose("Copy as Python")
    monkeypatch.setattr(models, "load", lambda _, revision: gpt2, raising=False)
    exec(QApplication.clipboard().text(), {})
    printed = capsys.readouterr().out
    found = re.findall(finding, headline)
    assert found and all(each in printed for each in found), headline


def test_only_a_text_in_another_language_is_said_to_be_one(ui):
    for text, is_foreign in (("Monday, Tuesday, Wednesday,", False), ("Le chat est sur", True)):
        frame = ui.replace_text(text).store.frame
        assert ("another language" in caveat(frame, frame.focus.view)) == is_foreign


def test_the_banner_on_a_script_goes_with_the_text(ui):
    assert ui.replace_text("猫坐在垫子上").notices.model.isVisible()
    assert not ui.replace_text("The cat").notices.model.isVisible()


def test_two_tokens_never_share_a_label_and_repeated_words_are_told_apart(ui):
    ui.replace_text("Monday, Tuesday, Wednesday,")
    words = ui.window.predictions.table.columns[0].texts
    assert {"·Thursday", "Thursday"} <= set(words) and len(set(words)) == len(words)
    tokens = ui.store.frame.tokens
    assert [quoted_at(tokens, n) for n in (1, 2, 4)] == ["“Monday”", "“,” #1", "“,” #2"]


def test_the_direct_effects_of_a_csv_add_up_and_each_is_named(launch, tmp_path, answer):
    def exported():
        ui.choose("View as CSV")
        return list(csv.reader(path.read_text("utf-8-sig").splitlines()))

    path = answer(tmp_path / "a.csv")
    ui = launch("The Digital Trade Group (DT", "--view=effects", "--target=G").settle()
    rows = {name: [float(x) for x in cells if x] for name, *cells in exported()[1:]}
    parts = [x for name in (*map(str, range(12)), "rest") for x in rows[name]]
    assert sum(parts) == pytest.approx(rows["lead in A"][0], abs=1e-4)
    ui.store.take_pairs((Pair("The Digital Trade Group (DT", "", "|G", "|N"),))
    study = ui.unfold(Fold.NUMBERS).store.frame.focus.view
    own = dict(zip(*exported()[:2], strict=True))
    parts = [float(x) for name, x in own.items() if name.startswith(("head", "MLP", "rest"))]
    assert sum(parts) == pytest.approx(float(own["lead in A"]), abs=1e-4)
    head = next(cell for cell in study.ranked if cell[1] < 12)
    assert f"of layer {head[0]}, head {head[1]} is {study.effect.mean[head]:+.2f}" in ui.said


def test_a_setting_that_is_not_understood_can_be_ignored_in_the_banner(launch, tmp_path):
    torch.save({"model": Book().state_dict(), "cfg": {"n_heads": 2, "odd": 1}}, tmp_path / "a.pt")
    ui = launch("--model", tmp_path / "a.pt").settle()
    ui.click(ui.notices.model.buttons["Ignore and open"]).check()
    assert ui.store.opened.choice.ignore == ("odd",)
    assert "odd = 1, which is ignored" in ui.notices.model.label.text()
