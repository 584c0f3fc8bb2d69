"""One question over a set of pairs, in the window."""

import csv
from dataclasses import astuple, replace

import numpy as np
import pytest
from numpy.testing import assert_allclose
from PySide6.QtWidgets import QApplication

from headscope.explorer import cli
from headscope.explorer.document.state import Pair
from headscope.explorer.exports.export import Style, export_view
from headscope.explorer.registry import View
from headscope.explorer.shell.pairs_preview import PairsPreview
from headscope.explorer.tables.pairs import bundled
from headscope.explorer.views.effects.choices import EffectsChoices, Method
from headscope.models import study_pairs
from support.fresh import close
from support.window import copied, drafts, paste_pairs, table

PUBLISHED = (  # Wang et al. 2022
    "0.1 0.10 2.2 3.0 4.11 5.5 5.8 5.9 6.9 7.3 7.9 8.6 8.10 9.0 9.6 9.7 9.9 10.0 10.1 10.2 10.6 "
    "10.7 10.10 11.2 11.9 11.10"
)
PAIRS = (
    Pair("a cat of the to", "", " the, a", " of"),
    Pair("a big red dog of the to", "", " a", ""),
    Pair("a of a of the to", "", " of", " the, a"),
)


@pytest.mark.slow
def test_the_indirect_object_set_finds_the_published_circuit(gpt2):
    pairs = bundled("indirect-objects")
    assert not any({p.target, p.against} & {f" {word}" for word in p.other.split()} for p in pairs)
    study = study_pairs(gpt2, list(map(astuple, pairs)))
    top = [divmod(n, 12) for n in np.argsort(-abs(study.circuit.mean(0)), axis=None)[:26]]
    assert len({f"{layer}.{head}" for layer, head in top} & set(PUBLISHED.split())) >= 20
    assert study.faithfulness(top) >= 0.75


@pytest.mark.slow
def test_the_agreement_set_shows_the_mean_and_the_spread_and_a_click_opens_a_pair(ui, gpt2):
    view = ui.type("!").open_view(View.EFFECTS)
    ui.choose("Subject-verb agreement").settle()
    pairs = bundled("agreement")
    study = ui.store.frame.focus.view
    assert not study.skipped and (study.metrics[:, 0] > study.metrics[:, 1]).all()
    _, dots, means, errors = view.study.ranking.columns
    error = dots.samples[0].std(ddof=1) / len(pairs) ** 0.5
    close([means.values[0], errors.values[0]], [dots.samples[0].mean(), error])
    assert dots.samples.shape == (12 * 13, len(pairs))
    ui.click_row(view.study.pairs, 3).check()
    assert (ui.editor.text(), ui.editors.b.text()) == (pairs[3].text, pairs[3].other)
    close(view.map.content.values, study.effects[3])
    assert next(ui.window.document.autosave.drafts()).state.text.endswith("!")
    frames = []
    ui.store.framed.connect(lambda: frames.append(ui.store.frame))
    ui.click(view.finding.scope.buttons[True]).settle()
    assert [frame.focus.view.done for frame in frames] == [len(pairs)]  # it was remembered


def test_pairs_whose_answers_begin_alike_are_used_and_said_to(ui):
    pairs = (
        Pair("The carnival is held in", "", " Rio de Janeiro", " Rio Grande"),
        Pair("The smells", "", " disgust", " disgusts"),
    )
    ui.store.reset(replace(ui.store.state.with_pairs(pairs), view=View.EFFECTS))
    assert ui.settle().store.frame.focus.view.done == 2
    assert ui.view.finding.headline.text() == "No head makes a difference to the first token."
    remarks = ui.window.remarks.label.text()
    assert "In 2 of the pairs, the answer and its rival share that token" in remarks
    assert "In 1 of the pairs, one answer begins with the other" in remarks


def test_pasted_pairs_name_their_bad_rows_and_can_be_undone(launch, tiny):
    ui = launch("--model", tiny("llama"), "--view", "circuit").settle()
    QApplication.clipboard().setText("of the\tof a\tthe\ta\nlonely\nof the the\tof a\tthe\ta\n")
    (dialog,) = ui.choose("Paste pairs").children(PairsPreview)
    ui.click(dialog.use).activate().check()
    assert "Line 2 was skipped" in ui.error
    assert "Pair 2: A circuit needs two texts of the same length" in ui.view.finding.summary.text()
    assert "These 12 heads make 100%" in ui.view.finding.headline.text()
    ui.open_view(View.EFFECTS)
    assert ui.store.frame.focus.view.done == 2  # direct effects need no equal lengths
    assert ui.press("Ctrl+Z", ui.editor).store.state.pairs == ()
    QApplication.clipboard().setText("just words")
    assert "no pairs" in ui.choose("Paste pairs").error


def test_a_file_of_pairs_opens_from_the_menu_a_drop_and_the_flag(launch, tmp_path, answer):
    path = answer(tmp_path / "a.csv")
    path.write_text("text;other;target\r\nthe cat;a cat;cat\r\n\r\n=the;=a;dog\r\n", "utf-16")
    expected = (Pair("the cat", "a cat", "cat"), Pair("=the", "=a", "dog"))
    ui = launch("--model", "toy").settle()
    assert ui.drop(path).settle().store.state.pairs == expected
    assert ui.choose("Remove the pairs").choose("Open pairs").store.state.pairs == expected
    out = tmp_path / "out.csv"
    assert cli.main(["--model=toy", f"--pairs={path}", f"--export-view={out}"]) == 0
    _, first, second, mean, _, _ = csv.reader(out.read_text("utf-8-sig").splitlines())
    assert second[:3] == ["[2] =the", "[2] =a", "[2]  dog"]
    close(np.float32(mean[5:]), np.float32([first[5:], second[5:]]).mean(0))


@pytest.mark.slow
@pytest.mark.parametrize("method", list(Method))
def test_every_method_runs_over_a_set_with_its_standard_error(launch, tiny, method):
    ui = launch("--model", tiny("llama")).settle()
    needs_b = method in (Method.PATCH, Method.TOKENS)
    fitted = tuple(replace(x, other=x.text.replace("of the", "to the") * needs_b) for x in PAIRS)
    ui.store.set(ui.store.state.with_pairs(fitted).choosing(EffectsChoices(method, layers=1)))
    study = ui.check().store.frame.focus.view
    names = copied(ui)
    assert study.done == 3 and "standard error" in ui.said
    assert_allclose(study.effect.mean, names["effects"], atol=2e-3)
    assert_allclose(study.effect.error, names["errors"], atol=2e-3)
    close(ui.view.study.ranking.columns[3].values[0], names["errors"][study.ranked[0]])
    rows = table(ui)
    assert rows[-1][0] == "standard error"
    assert f"{study.effect.error[study.ranked[0]]!s}" in rows[-1]
    with_words, bare = (
        export_view(ui.store.frame, ".svg", style=Style(has_caption=x)).decode()
        for x in (True, False)
    )
    for words in "3 texts such as “a cat of the to”", "standard error", ">layer<":
        assert words in bare
    assert "Over the pairs" in with_words and "Over the pairs" not in bare


def test_a_pair_whose_sides_share_a_token_is_skipped(launch, tiny):
    ui = launch("--model", tiny("gpt2")).settle()
    ui.store.take_pairs((*PAIRS, Pair("a", "", " the, a", " a"), Pair("a", "", " a", " a")))
    assert ui.check().store.frame.focus.view.skipped.keys() == {3, 4} and "both have" in ui.said


def test_beside_all_pairs_the_panels_show_a_pair_and_the_users_text_waits(launch):
    ui = launch("my own cat", "--model", "toy").settle()
    paste_pairs(ui, "the dog,a dog,cat\nthe fox,a fox,cat").check()
    assert (ui.editor.text(), list(ui.grid.data.labels[1:])) == ("the dog", ["the", "dog"])
    ui.click(ui.view.finding.scope.buttons[False]).check()
    assert ui.editor.text() == "my own cat"
    ui.click(ui.view.finding.scope.buttons[True]).press("End", ui.editor).type("!").check()
    assert ui.editor.text() == "the dog!" and "my own cat" in [x.text for x in drafts(ui)]


def test_the_pair_on_show_is_the_one_last_opened_and_a_prediction_goes_on_from_it(launch):
    ui = launch("my own cat", "--model", "toy").settle()
    paste_pairs(ui, "the dog,a dog,cat\nthe fox,a fox,cat").check()
    assert ui.store.state.text == "my own cat"
    ui.click_row(ui.view.study.pairs, 1).press("End", ui.editor).type(" sat").check()
    ui.click(ui.view.finding.scope.buttons[True]).check()
    assert (ui.editor.text(), ui.store.state.text) == ("the fox", "the fox sat")
    ui.click_row(ui.window.predictions.table, 0).check()
    assert ui.editor.text().startswith("the fox") and not ui.store.state.shows_pairs
    assert ui.press("Ctrl+Z", ui.editor).check().editor.text() == "the fox"
