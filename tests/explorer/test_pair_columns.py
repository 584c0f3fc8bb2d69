"""Which columns of a file are the pairs, and what is asked when that is unclear."""

import csv
import json
import re

import pytest
from PySide6.QtCore import Qt
from PySide6.QtWidgets import QApplication

from headscope.explorer import cli
from headscope.explorer.document import saved
from headscope.explorer.document.state import Pair
from headscope.explorer.registry import View
from headscope.explorer.shell.pairs_preview import PairsPreview
from headscope.explorer.tables import pairs
from headscope.explorer.tables.columns import find_columns, given_columns
from headscope.explorer.tables.files import read_tables, tables_in
from headscope.models import direct_effects
from support.fresh import close
from support.pair_rows import ANN, BOB, EXPECTED, ROW, A, B, workbook

UNCLEAR = {
    "two answers": (
        json.dumps({"items": [{"clean": A, "corrupted": B, "answers": [" Ann", " Bob"]}]}),
        "a right and a wrong",
        [EXPECTED],
    ),
    "two lists": (
        json.dumps({"train": [ROW], "test": [ROW, ROW]}),
        "several tables: 'train', 'test'",
        [EXPECTED],
    ),
    "ragged": (
        json.dumps({"text": ["a", "b"], "target": ["x", "y"], "against": ["p"]}),
        "differ in length",
        [Pair("a", "", "x", "p"), Pair("b", "", "y")],
    ),
    "short row": (
        "text,other,target,against\nthe keys,the key,are,is\nthe dogs,are,is",
        "Line 3 would be skipped: it has fewer cells",
        [Pair("the keys", "the key", "are", "is")],
    ),
    "some rivals": (
        "text,target,against\nthe keys,are,is\nthe dogs,are,",
        "rival is missing in 1 of the 2",
        [Pair("the keys", "", "are", "is"), Pair("the dogs", "", "are")],
    ),
    "unknown column": (
        "prompt,answer,worse\nthe keys,are,is",
        "whether to read 'worse'",
        [Pair("the keys", "", "are")],
    ),
    "two names": (
        "prompt,answer,label\nthe keys,are,plural",
        "'label'",
        [Pair("the keys", "", "are")],
    ),
    "no header": (
        "the keys,are,is\nthe key,is,are",
        "no header",
        [Pair("the keys", "", "are", "is"), Pair("the key", "", "is", "are")],
    ),
    "template": (
        "prompt,answer,id\nThe capital of {} is,Oslo,Norway",
        "look like templates",
        [Pair("The capital of Norway is", "", "Oslo")],
    ),
    "header like a pair": (
        "Sentence A,Sentence B,Expected,Unexpected\nthe keys,the key,are,is",
        "which column has the text",
        [Pair("the keys", "the key", "are", "is")],
    ),
    "an old answer": (
        "prompt,target_new,target_old\nthe keys,is,are",
        "whether to read 'target_old'",
        [Pair("the keys", "", "is")],
    ),
    "odd names": (
        'Sentence, as shown to "them";Gold $\nthe cat here;sat\na dog there;ran',
        "which column has the text",
        [Pair("the cat here", "", "sat"), Pair("a dog there", "", "ran")],
    ),
}


def preview(ui):
    return next((x for x in ui.children(PairsPreview) if x.isVisible()), None)


def test_columns_are_matched_by_their_index_and_read_however_far_to_the_right():
    text = '{"text": {"0": "the keys", "1": "the key"}, "target": {"1": "is", "0": "are"}}'
    assert [x.target for x in pairs.read_pairs(text).pairs] == ["are", "is"]
    header = ",".join(["text", "other", "target", *map(str, range(150)), "against"])
    assert pairs.read_pairs(f"{header}\na,b,c{',' * 151}d").pairs == (Pair(*"abcd"),)


@pytest.mark.slow
@pytest.mark.parametrize("case", UNCLEAR)
def test_a_file_with_two_readings_is_asked_about_and_the_offered_one_works(
    launch, tmp_path, capsys, case
):
    content, why, expected = UNCLEAR[case]
    (path := tmp_path / "a.csv").write_text(content)
    arguments = ["--model=toy", f"--pairs={path}", f"--save={(out := tmp_path / 'a.headscope')}"]
    assert cli.main(arguments) == 2 and why in (said := capsys.readouterr().err)
    assert cli.main([*arguments, "--columns", re.search('--columns "(.*)"', said)[1]]) == 0
    assert list(saved.read_file(out).state.pairs) == expected
    ui = launch("--model", "toy").settle().drop(path)
    assert why in preview(ui).why.text() and not ui.store.state.pairs
    assert list(ui.click(preview(ui).use).store.state.pairs) == expected


def test_another_table_of_a_file_is_chosen_by_name(launch, tmp_path):
    (path := tmp_path / "a.json").write_text(UNCLEAR["two lists"][0])
    assert len(pairs.pairs_of(given_columns(read_tables(path), "table=Test")).pairs) == 2
    with pytest.raises(pairs.UnclearError, match="several tables"):
        pairs.pairs_of(given_columns(read_tables(path), "text=text"))
    dialog = preview(ui := launch("--model", "toy").settle().drop(path))
    ui.qtbot.keyClick(dialog.table, Qt.Key.Key_Down)
    assert len(ui.click(dialog.use).store.state.pairs) == 2


@pytest.mark.parametrize(
    "text", ["form{who}", "In {who}, they speak", "3{1}"], ids=["column", "own", "numbers"]
)
def test_the_flag_fills_in_a_template(text):
    tables = tables_in('who,what,form\nPeru,Spanish,"In {}, they speak"')
    found = pairs.pairs_of(given_columns(tables, f"text={text},target=what"))
    assert found.pairs == (Pair("In Peru, they speak", "", "Spanish"),)


@pytest.mark.parametrize(
    "text",
    [
        "prompt,subject,target\n{subject} is in,Lima,Peru\nOslo is in,Oslo,Norway",
        "prompt,subject,target\n[X] is in,Lima,Peru\n[X] is in,Oslo,Norway",
        'prompt, target\n"Lima is in", Peru\nOslo is in, Norway',
        '{"version": 1, "text": ["Lima is in", "Oslo is in"], "target": ["Peru", "Norway"]}',
        '{"a": {"text": "Lima is in", "target": "Peru"}, "b": {"text": "Oslo is in", "target": '
        '"Norway"}}',
    ],
)
def test_other_ways_to_keep_the_same_pairs_need_no_question(text):
    expected = Pair("Lima is in", "", "Peru"), Pair("Oslo is in", "", "Norway")
    assert pairs.read_pairs(text).pairs == expected


def test_a_mean_over_pairs_with_and_without_a_rival_says_so(launch):
    ui = launch("--model", "toy").settle()
    ui.store.take_pairs((Pair("the cat", "", "sat", "ran"), Pair("a dog", "", "ran")))
    assert "rival is missing in 1 of the 2" in ui.settle().window.remarks.label.text()


def test_the_user_assigns_columns_that_are_not_known(launch, tmp_path):
    path = workbook(
        tmp_path / "a.xlsx",
        [["Good word", "Sentence <b>one", "n"], ["sat", "the cat", 1], ["ran", "a dog", 2]],
    )
    ui = launch("--model", "toy").settle().drop(path)
    dialog = preview(ui)
    assert "among 'Good word'" in dialog.why.text() and not ui.store.state.pairs
    ui.qtbot.keyClick(dialog.boxes["target"], Qt.Key.Key_Up)
    assert not dialog.use.isEnabled()
    ui.qtbot.keyClick(dialog.boxes["target"], Qt.Key.Key_Down)
    assert [x.texts[1] for x in dialog.pairs.columns] == ["a dog", "", "ran", ""]
    ui.click(dialog.use).activate().check()
    assert ui.store.state.pairs == (Pair("the cat", "", "sat"), Pair("a dog", "", "ran"))
    dialog = preview(ui.choose("Choose the columns"))
    assert len(ui.click(dialog.has_header).store.state.pairs) == 2
    dialog.close()


def test_pairs_with_no_b_have_direct_effects_and_no_circuit(launch, tiny):
    ui = launch("--model", "toy").settle()
    QApplication.clipboard().setText("prompt\tanswer\trival\nthe cat\tsat\tran\na dog\tran\tsat")
    study = ui.choose("Paste pairs").check().store.frame.focus.view
    model = ui.window.session._engine.model
    close(study.effects[1], direct_effects(model.run("a dog"), "ran", "sat"))
    assert "in B" not in ui.said and ui.store.state.other is None
    assert "has none" in ui.open_view(View.CIRCUIT).finding.summary.text()


@pytest.mark.slow
def test_ids_are_spelled_by_the_model_and_asked_about_if_they_may_be_anothers(
    launch, tmp_path, capsys
):
    (path := tmp_path / "a.csv").write_text(
        f'clean,corrupted,correct_idx,incorrect_idx\n"{A}","{B}",{ANN},{BOB}'
    )
    ui = launch("--pairs", path).settle()
    assert ui.store.state.pairs == (EXPECTED,) and "the first is ' Ann'" in ui.error
    out = ["--pairs", str(path), "--save", str(tmp_path / "a.headscope")]
    assert cli.main(out) == 0 and saved.read_file(tmp_path / "a.headscope").state.pairs == (
        EXPECTED,
    )
    assert (
        cli.main([*out, "--model=pythia-70m"]) == 2 and "another model's" in capsys.readouterr().err
    )
    assert cli.main([*out, "--model=pythia-70m", "--columns=target=correct_idx"]) == 0
    ui = launch("--pairs", path, "--model", "pythia-70m").settle()
    assert not ui.store.state.pairs and preview(ui).pairs.columns[2].texts[0] not in (
        "·Ann",
        str(ANN),
    )
    preview(ui).close()


def test_the_command_names_the_columns_and_takes_them_by_name_or_number(tmp_path, capsys):
    (path := tmp_path / "a.csv").write_text(
        "Stimuli\n\nn;Sentence;Gold\n1;the cat;sat\n2;a dog;ran"
    )
    arguments = ["--model=toy", f"--pairs={path}", f"--export-view={tmp_path / 'out.csv'}"]
    assert cli.main(arguments) == 2
    said = capsys.readouterr().err
    assert "among 'n', 'Sentence', 'Gold'" in said
    assert '--columns "text=Sentence,other=,target=Gold,against="' in said
    assert cli.main([*arguments, "--columns=text=sentence, target=3"]) == 0
    rows = list(csv.reader((tmp_path / "out.csv").read_text("utf-8-sig").splitlines()))
    assert rows[2][:3] == ["[2] a dog", "[2] ", "[2]  ran"]
    for bad, why in (("text=nope,target=3", "no column 'nope'"), ("txt=1", "names 'txt'")):
        assert cli.main([*arguments, f"--columns={bad}"]) == 2 and why in capsys.readouterr().err


@pytest.mark.parametrize(
    ("text", "columns"),
    [
        ("0,1,2,3\nThe keys,The key,are,is", "text=1,other=2,target=3,against=4"),
        ("句子,对照,答案,错误\nThe keys,The key,are,is", ""),
        (
            "Sentence one,Sentence two,Good,Bad\nThe keys,The key,are,is",
            "text=1,other=2,target=3,against=4",
        ),
        (
            "|text|other|target|against|\n|---|:---|---|---|\n|The keys|The key|are|is|",
            "",
        ),
        ("text,other,target,label,against\nThe keys,The key,are,plural,is", ""),
    ],
)
def test_a_header_is_never_taken_for_a_pair(text, columns):
    tables = tables_in(text)
    found = pairs.pairs_of(given_columns(tables, columns) if columns else find_columns(tables))
    assert found.pairs == (Pair("The keys", "The key", "are", "is"),)


def test_what_may_be_meant_otherwise_is_said_or_left_out():
    assert "read as text, such as '389'" in pairs.read_pairs("text,label\nThe keys,389").warning
    assert pairs.read_pairs('text,target,against\n"The keys","are",NA').pairs[0].against == ""


@pytest.mark.parametrize(
    "flag",
    [
        "text=The capital of {country} is,target=2",
        "text=The capital of {Country} is",
        "text=The capital of {1} is,target=capital[0]",
    ],
)
def test_a_name_anywhere_in_the_flag_makes_its_row_the_header(flag):
    columns = given_columns(tables_in("country,capital\nSpain,Madrid\nPeru,Lima"), flag)
    assert columns.names == ["country", "capital"] and len(columns.rows) == 2
    assert (
        columns.sources["text"].read_cell(columns.rows[0].cells).text == "The capital of Spain is"
    )
