import csv
import io
import json
import random
from dataclasses import astuple

import numpy as np
import pytest
from PySide6.QtWidgets import QApplication

from headscope.explorer import cli
from headscope.explorer.document.state import Pair
from headscope.explorer.registry import View
from headscope.explorer.shell.pairs_preview import PairsPreview
from headscope.explorer.tables.columns import given_columns
from headscope.explorer.tables.files import tables_in
from headscope.explorer.tables.layouts import PARTS as COLUMNS
from headscope.explorer.tables.pairs import UnclearError, bundled, pairs_of, read_pairs
from headscope.models import HeadscopeError, study_pairs
from support.fresh import close
from support.texts import awkward

ROWS = [
    ['Well, the "keys"; all', "Well, the key; one", "are", "is"],
    ["Café 猫\nand", "b c", "x", "y"],
]
PAIRS = tuple(Pair(*row) for row in ROWS)
PUBLISHED = (  # Wang et al. 2022
    "0.1 0.10 2.2 3.0 4.11 5.5 5.8 5.9 6.9 7.3 7.9 8.6 8.10 9.0 9.6 9.7 9.9 10.0 10.1 10.2 10.6 "
    "10.7 10.10 11.2 11.9 11.10"
)


def read_when_asked(text):
    """The pairs of a file that is not a full rectangle, once the user has confirmed its columns."""
    with pytest.raises(UnclearError):
        read_pairs(text)
    return pairs_of(given_columns(tables_in(text), "text=text"))


def table(rows, **dialect):
    csv.writer(text := io.StringIO(), **dialect).writerows(rows)
    return text.getvalue()


@pytest.mark.parametrize("delimiter", ",;\t")
@pytest.mark.parametrize(
    "rows",
    [
        [COLUMNS, *ROWS],
        ROWS,
        [
            ["My pairs", "", "", ""],
            [],
            [" Text", "OTHER ", "Target", "Against"],
            ROWS[0],
            [""] * 4,
            ROWS[1],
        ],
        [["n", *COLUMNS[::-1], "notes", ""], *([7, *row[::-1], "a, b", ""] for row in ROWS)],
        [COLUMNS, ROWS[0], COLUMNS, ROWS[1]],
    ],
    ids=["plain", "no header", "title and blanks", "other columns", "header again"],
)
def test_tables_read_the_same_however_they_were_saved(rows, delimiter):
    assert read_pairs("\ufeff" + table(rows, delimiter=delimiter))[:2] == (PAIRS, [])


def test_json_lines_and_answers_that_continue_a_word():
    lines = [json.dumps(dict(zip(COLUMNS, row, strict=True))) for row in ROWS]
    lines.append('{"text": "Mr Durs", "other": "Mr Bl", "target": "|ley", "against": null}')
    found = read_when_asked(",\n\n".join(lines))
    assert found[:2] == ((*PAIRS, Pair("Mr Durs", "Mr Bl", "|ley")), [])


@pytest.mark.parametrize(
    ("bad", "why"),
    [
        ("When a, b,When c, d,x,y", "more cells"),
        ('"never closed,b,x,y', "quotation marks"),
        ("a,,x,y", "no other"),
        ("a note", "fewer cells"),
    ],
)
def test_a_bad_row_is_named_and_the_rest_are_read(bad, why):
    found = read_when_asked(f'text,other,target,against\n{bad}\n"a, b",c,x,y')
    assert found.pairs == (Pair("a, b", "c", "x", "y"),)
    assert found.warning.startswith("Line 2 was skipped") and why in found.warning


@pytest.mark.parametrize("bad", ["[1]", "{", '{"text": "a", "other": "b", "target": true}'])
def test_a_bad_json_line_is_named(bad):
    found = read_when_asked(f'{{"text": "a", "other": "b", "target": "c"}}\n{bad}')
    assert len(found.pairs) == 1 and found.warning.startswith("Line 2")


def test_a_stray_quote_or_an_unknown_header_is_never_read_as_a_pair():
    found = read_when_asked('text,other,target,against\n"A cat,Cats,is,are\nThe 5",The 6,is,are')
    assert [pair.text for pair in found.pairs] == ['The 5"'] and "Line 2" in found.warning
    found = read_pairs('prompt\tcorrupt\tanswer\n"Hi" said he\t"Ho" said he\tand')
    assert [pair.text for pair in found.pairs] == ['"Hi" said he'] and not found.warning
    with pytest.raises(HeadscopeError, match="among 'first', 'second', 'word'"):
        read_pairs("first,second,word\nthe cat,a cat,sat")


def test_a_header_that_lacks_a_column_is_not_taken_for_a_pair():
    with pytest.raises(HeadscopeError, match="which column has the text"):
        read_pairs("other,target,against\na,b,c")


def test_only_our_error_comes_out_of_any_text():
    rng = random.Random(0)
    refused = 0
    for _ in range(1000):
        pieces = [",", ",", "\n", '"', "\t", "{", "text,other,target\n", "a", "b", awkward(rng, 2)]
        try:
            tables = tables_in("".join(rng.choices(pieces, k=20)))
            found = pairs_of(given_columns(tables, "text=1,target=3"))
            assert all(pair.text and pair.target for pair in found.pairs)
        except HeadscopeError:
            refused += 1
    assert 100 < refused < 990


def test_the_indirect_object_set_finds_the_published_circuit(gpt2):
    pairs = bundled("indirect-objects")
    assert not any({p.target, p.against} & {f" {word}" for word in p.other.split()} for p in pairs)
    study = study_pairs(gpt2, list(map(astuple, pairs)))
    top = [divmod(n, 12) for n in np.argsort(-abs(study.circuit.mean(0)), axis=None)[:26]]
    assert len({f"{layer}.{head}" for layer, head in top} & set(PUBLISHED.split())) >= 20
    assert study.faithfulness(top) >= 0.75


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
