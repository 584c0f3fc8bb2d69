"""Files of pairs in the shapes that public sets and spreadsheets have. The rows are our own."""

import csv
import datetime
import json
import random
import re
import subprocess
import sys
import zipfile

import openpyxl
import pytest
from PySide6.QtCore import Qt
from PySide6.QtWidgets import QApplication

from headscope.explorer import cli
from headscope.explorer.document import saved
from headscope.explorer.document.state import Pair
from headscope.explorer.registry import View
from headscope.explorer.shell.pairs_preview import PairsPreview
from headscope.explorer.tables import delimited, pairs
from headscope.explorer.tables.columns import find_columns, given_columns
from headscope.explorer.tables.files import read_tables, tables_in
from headscope.models import HeadscopeError, direct_effects
from support.fresh import close

A = "Ann met Bob, and Bob waved at"
B = "Ann met Bob, and Tom waved at"
ANN = 5506
BOB = 5811  # in GPT-2
ROW = {"text": A, "other": B, "target": " Ann", "against": " Bob"}
EXPECTED = Pair(*ROW.values())


def read(path, tokenizer=None):
    return pairs.pairs_of(find_columns(read_tables(path)), tokenizer)


def workbook(path, *sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for rows in sheets:
        sheet = book.create_sheet()
        for row in rows:
            sheet.append(row)
    book.save(path)
    return path


@pytest.mark.parametrize(
    ("name", "content", "expected"),
    [
        (
            "a.csv",
            f',clean,corrupted,corrupted_hard,correct_idx,incorrect_idx\n7,"{A}","{B}",x,{ANN},{BOB}',
            EXPECTED,
        ),
        (
            "a.csv",
            "clean,city,who,who_idx,corrupted,corrupted_city,corrupted_who,corrupted_who_idx\n"
            f'"{A}",Rome,Ann Lee,{ANN},"{B}",Oslo,Bob Ray,{BOB}.0',
            EXPECTED,
        ),
        (
            "a.csv",
            "clean,corrupted,label\nFrom 1207 to 12,From 1201 to 12,07",
            Pair("From 1207 to 12", "From 1201 to 12", "07"),
        ),
        ("a.csv", f'Text A;Text B;Answer;Rival\n{A};{B};" Ann";" Bob"', EXPECTED),
        (
            "a.json",
            json.dumps(
                {
                    "clean_prefix": A,
                    "patch_prefix": B,
                    "clean_answer": " Ann",
                    "patch_answer": " Bob",
                }
            ),
            EXPECTED,
        ),
        (
            "a.json",
            json.dumps(
                {
                    "seed": 1,
                    "prompts": [
                        {"clean": A, "corrupt": B, "answers": [" Ann"], "wrong_answers": [" Bob"]}
                    ],
                },
                indent=2,
            ),
            EXPECTED,
        ),
        (
            "a.jsonl",
            json.dumps(
                {
                    "sentence_good": "x",
                    "one_prefix_prefix": A,
                    "one_prefix_word_good": "Ann",
                    "one_prefix_word_bad": "Bob",
                    "one_prefix_method": True,
                }
            ),
            Pair(A, "", "Ann", "Bob"),
        ),
        (
            "a.jsonl",
            json.dumps(
                {"two_prefix_prefix_good": A, "two_prefix_prefix_bad": B, "two_prefix_word": "Ann"}
            ),
            Pair(A, B, "Ann"),
        ),
        ("a.json", json.dumps([ROW], indent=1), EXPECTED),
        ("a.json", json.dumps([[*ROW], [*ROW.values()]]), EXPECTED),
        ("a.json", json.dumps({"data": {"train": [ROW]}, "n": 1}), EXPECTED),
        ("a.json", json.dumps({name: [text] for name, text in ROW.items()}), EXPECTED),
        ("a.json", json.dumps({name: {"0": text} for name, text in ROW.items()}), EXPECTED),
        ("a.json", json.dumps({"columns": [*ROW], "data": [[*ROW.values()]]}), EXPECTED),
        (
            "a.json",
            json.dumps([{"meta": {"id": 1}, "text": A, "target": 52}]),
            Pair(A, "", "52"),
        ),
        (
            "counterfact.json",
            json.dumps(
                [
                    {
                        "case_id": 0,
                        "requested_rewrite": {
                            "prompt": "{} waved at",
                            "subject": "Bob",
                            "target_new": {"str": "Tom", "id": "Q2"},
                            "target_true": {"str": "Ann", "id": "Q1"},
                        },
                        "paraphrase_prompts": ["a b", "c d"],
                    }
                ]
            ),
            Pair("Bob waved at", "", "Ann", "Tom"),
        ),
        (
            "known.json",
            json.dumps([{"subject": "Bob", "attribute": "Ann", "prediction": "x", "prompt": A}]),
            Pair(A, "", "Ann"),
        ),
        (
            "edits.json",
            json.dumps([{"prompt": A, "target_new": "Tom", "ground_truth": ["Ann"], "cond": "x"}]),
            Pair(A, "", "Ann", "Tom"),
        ),
        (
            "spans.jsonl",
            json.dumps(
                {
                    "base": ["<|endoftext|>", "Ann", "", " waved as"],
                    "src": ["<|endoftext|>", "Bob", "", " waved as"],
                    "base_label": " she",
                    "src_label": " he",
                }
            ),
            Pair("Ann waved as", "Bob waved as", " she", " he"),
        ),
        (
            "mib.jsonl",
            json.dumps(
                {
                    "prompt": A,
                    "choices": ["Ann", "Bob"],
                    "metadata": {"indirect_object": "Ann", "subject": "Bob"},
                    "s2_io_flip_counterfactual": {"prompt": B},
                }
            ),
            Pair(A, B, "Ann", "Bob"),
        ),
    ],
)
def test_the_shapes_of_public_sets_open(gpt2, tmp_path, name, content, expected):
    (tmp_path / name).write_text(content)
    assert read(tmp_path / name, gpt2.tokenizer)[:2] == ((expected,), [])


def test_a_spreadsheet_opens_past_its_title_and_its_notes(tmp_path):
    rows = [["My pairs"], [], [None, "Text A", "Text B", "Answer"], [None, " 猫 a", "b", 52.0]]
    assert read(workbook(tmp_path / "a.xlsx", [["Notes"]], rows)).pairs == (
        Pair(" 猫 a", "b", "52"),
    )


def test_a_workbook_is_read_as_it_shows(tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["text", "target"])
    book.active.append(["an old", "sheet"])
    book.active.sheet_state = "hidden"
    sheet = book.create_sheet()
    for row in (
        ["text", "target", "target", "against"],
        ["one_x000D_\ntwo", "hidden", 5, "is"],
        ["filtered out", "hidden", 1],
        ["rounded", "hidden", 0.125],
    ):
        sheet.append(row)
    sheet["C2"].number_format = "00"
    sheet["C4"].number_format = "0%"
    sheet.merge_cells("D2:D4")
    sheet.row_dimensions[3].hidden = sheet.column_dimensions["B"].hidden = True
    book.active = 1
    book.save(path := tmp_path / "a.xlsx")
    assert read(path).pairs == (Pair("one\ntwo", "", "05", "is"), Pair("rounded", "", "13%", "is"))


@pytest.mark.parametrize(
    ("rival", "cause"),
    [("#N/A", "is #N/A"), ("=C2", "never calculated"), (datetime.date(2020, 1, 2), "a date")],
)
def test_a_cell_that_shows_no_answer_is_named_with_its_cause(tmp_path, rival, cause):
    rows = [[*ROW], [*ROW.values()], [A, B, "x", rival]]
    with pytest.raises(pairs.UnclearError, match=f"Row 3 would be skipped: .*{cause}"):
        read(workbook(tmp_path / "a.xlsx", rows))


def test_a_large_file_gives_the_same_fair_sample_each_time():
    text = "text,target\n" + "".join(f"row {n},{['is', 'are'][n % 2]}\n" for n in range(1000))
    found = pairs.read_pairs(text)
    numbers = [int(pair.text[4:]) for pair in found.pairs]
    assert found == pairs.read_pairs(text) and numbers == sorted(set(numbers))
    assert 220 < sum(n % 2 for n in numbers) < 280 and 220 < sum(n < 500 for n in numbers) < 280
    assert "500 of the 1,000 pairs are used: a random sample" in found.warning


def test_columns_are_matched_by_their_index_and_read_however_far_to_the_right():
    text = '{"text": {"0": "the keys", "1": "the key"}, "target": {"1": "is", "0": "are"}}'
    assert [x.target for x in pairs.read_pairs(text).pairs] == ["are", "is"]
    header = ",".join(["text", "other", "target", *map(str, range(150)), "against"])
    assert pairs.read_pairs(f"{header}\na,b,c{',' * 151}d").pairs == (Pair(*"abcd"),)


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
    assert "rival is missing in 1 of the 2" in ui.settle().window.text.remarks.text()


def test_stray_quotes_make_it_read_each_line_only_a_few_times(monkeypatch):
    closed = delimited._closed
    calls = []
    monkeypatch.setattr(delimited, "_closed", lambda line: calls.append(1) or closed(line))
    with pytest.raises(HeadscopeError):
        pairs.read_pairs("text,other,target\n" + 'a","b\n' * 10_000)
    assert len(calls) < 12 * 10_000


def test_files_at_and_over_the_limits_end_within_a_cap_on_memory_and_time(tmp_path):
    files = {
        "full.csv": "text,other,target\n" + f"{'word ' * 35},{'word ' * 35},x\n" * 50_000,
        "rows.csv": "a b,c d,e\n" * 50_001,
        "large.csv": "a" * 20_000_001,
        "wide.csv": "text,target" + ",x" * 5_000_000,
        "blank.csv": "\n" * 5_000_000,
        "deep.json": "[[" * 1_000_000,
        "keys.jsonl": "".join(f'{{"k{n}": 1}}\n' for n in range(20_000)),
    }
    for name, text in files.items():
        (tmp_path / name).write_text(text)
    with zipfile.ZipFile(tmp_path / "bomb.xlsx", "w", zipfile.ZIP_DEFLATED) as packed:
        packed.writestr("xl/sharedStrings.xml", b" " * 101_000_000)
    program = f"""
import pathlib, resource
from headscope.explorer.tables import columns, files, pairs
resource.setrlimit(resource.RLIMIT_DATA, (10**9, 10**9))
resource.setrlimit(resource.RLIMIT_CPU, (120, 120))
for path in sorted(pathlib.Path({str(tmp_path)!r}).iterdir()):
    try:
        print(path.name, len(pairs.pairs_of(columns.find_columns(files.read_tables(path))).pairs))
    except pairs.HeadscopeError as error:
        print(path.name, error)
"""
    lines = subprocess.check_output([sys.executable, "-c", program], text=True).splitlines()
    said = dict(line.split(" ", 1) for line in lines)
    assert len(said) == 8 and said["full.csv"] == "500" and "50,000 rows" in said["rows.csv"]
    assert (
        "20 MB" in said["large.csv"]
        and "20 MB" in said["bomb.xlsx"]
        and "damaged" in said["deep.json"]
    )


def test_only_our_error_comes_out_of_any_json_or_damaged_spreadsheet(tmp_path, gpt2):
    rng = random.Random(0)
    outcomes = set()
    names = ["text", "target", "correct_idx", "columns", "data", "0", "clean", "\ud800", ""]

    def value(depth):
        if not depth or rng.random() < 0.3:
            return rng.choice(["a b", "", 7, -1, 10**30, 0.5, None, True, "\udc00", float("nan")])
        inner = [value(depth - 1) for _ in range(rng.randrange(4))]
        return inner if rng.random() < 0.4 else dict(zip(rng.sample(names, 4), inner, strict=False))

    whole = workbook(tmp_path / "whole.xlsx", [[*ROW], [*ROW.values()]])
    with zipfile.ZipFile(whole) as packed:
        parts = {name: packed.read(name) for name in packed.namelist()}
    for n in range(1500):
        if n % 10 == 1:
            (path := tmp_path / "a.json").write_text(json.dumps([ROW | {"target": value(1)}]))
        elif n % 10:
            (path := tmp_path / "a.json").write_text(
                json.dumps([value(3), value(3)] if n % 2 else value(4))
            )
        else:
            name = rng.choice(list(parts))
            at = rng.randrange(900)
            with zipfile.ZipFile(path := tmp_path / "a.xlsx", "w") as packed:
                for each, data in parts.items():
                    packed.writestr(
                        each, data[:at] + b"9" + data[at + 1 :] if each == name else data
                    )
        try:
            outcomes.add(
                (
                    path.suffix,
                    all(x.text.encode() and x.target for x in read(path, gpt2.tokenizer).pairs),
                )
            )
        except HeadscopeError as error:
            outcomes.add((path.suffix, str(error).encode() and None))
    assert outcomes == {(suffix, x) for suffix in (".json", ".xlsx") for x in (True, None)}


def preview(ui):
    return next((x for x in ui.children(PairsPreview) if x.isVisible()), None)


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
